"""The gateway's heartbeat."""

from datetime import datetime

from msgspec import field

from plumewatch.messages.base import DeliveryClass, Message
from plumewatch.text import printable


class Status(Message, frozen=True, kw_only=True):
    """Sent every 5 s. Counts run from the daemon's start. The last will has `online` false."""

    TOPIC = "status"
    RETAINED = True

    online: bool
    time: datetime | None = None
    readings: int = 0  # accepted
    rejected: int = 0  # payloads that could not be read, and readings past the rate limit
    frames: int = 0  # evaluated: one for each area or surrogate in each period
    dropped: dict[str, int] = field(default_factory=dict)  # all that went unused, by reason
    active_alarms: int = 0
    outbox: int = 0  # messages that the broker has not acknowledged
    problems: tuple[str, ...] = ()

    def headline(self) -> str:
        counts = f"{self.active_alarms} active alarms; {self.readings:,} readings"
        return printable("; ".join((counts, *self.problems)))


class Summary(Message, frozen=True, kw_only=True):
    """Sent at midnight UTC, for the time since the last one or since the daemon started."""

    TOPIC = "summary"
    RETAINED = True
    DELIVERY = DeliveryClass.SAMPLE

    time: datetime
    raised: dict[str, int]  # how often each alarm called for attention, the worst first
    standing: tuple[str, ...]  # alarms that are active now
