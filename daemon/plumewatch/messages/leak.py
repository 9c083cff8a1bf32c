"""The leak alarm."""

from typing import Literal

from msgspec import Struct

from plumewatch.messages.alarms import Alarm

Awaited = Literal["wind", "anemometer", "detectors"]


class Candidate(Struct, frozen=True, kw_only=True):
    """The chance that this source is leaking, if any is. With two leaks, chances add to over 1."""

    source: str | None  # null stands for a source that the site file does not list
    probability: float


class Leak(Struct, frozen=True, kw_only=True):
    """A named source. Its rate is null while unsure."""

    source: str
    rate_kg_h: float | None = None
    rate_interval_kg_h: tuple[float, float] | None = None  # holds the true rate 9 times in 10


class Sighting(Struct, frozen=True, kw_only=True):
    """The most gas that one detector has lately read, and the wind at that moment."""

    detector: str
    excess_ppm: float  # above its background
    wind_from_deg: float | None  # clockwise from the plan's north; null in a calm or with no wind
    wind_m_s: float | None


class LeakAlarm(Alarm, frozen=True, kw_only=True):
    """Gas is escaping in an area. `time` is the frame's."""

    TOPIC = "alarm/{area}/leak"
    KIND = "leak"

    source: str | None = None  # null while unsure; the first of `leaks`
    candidates: tuple[Candidate, ...] = ()  # likeliest first
    rate_kg_h: float | None = None  # of `source`; null while unsure
    leaks: tuple[Leak, ...] = ()  # every named source
    unlisted: bool = False  # gas comes from off the site, or from something that is not listed
    sightings: tuple[Sighting, ...] = ()  # strongest first
    waiting_for: Awaited | None = None  # no gas is seen now, but nothing shows that it has stopped

    def subjects(self) -> frozenset[str]:
        """A newly named source sends the crew to a new place."""
        return frozenset(leak.source for leak in self.leaks)
