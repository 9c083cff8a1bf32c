"""The leak alarm."""

from msgspec import Struct

from plumewatch.messages.alarms import Alarm


class Candidate(Struct, frozen=True, kw_only=True):
    source: str | None  # null stands for a source that the site file does not list
    probability: float


class LeakAlarm(Alarm, frozen=True, kw_only=True):
    """Gas is escaping in an area. `time` is the frame's."""

    TOPIC = "alarm/{area}/leak"
    KIND = "leak"

    source: str | None = None  # null while unsure
    candidates: tuple[Candidate, ...] = ()
    rate_kg_h: float | None = None  # null while unsure
