"""What the watch over an area and the watch over a surrogate share."""

from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from msgspec import Struct

from plumewatch.core.alarms.book import AlarmBook
from plumewatch.core.framing.framer import Framer, SavedFramer
from plumewatch.core.framing.window import Cell
from plumewatch.core.instruments.health import Health, HealthState, stale_limit
from plumewatch.core.timers import Timer
from plumewatch.messages.alarms import Fault, FaultAlarm
from plumewatch.readings import Now

Channel = Callable[[float, float, Now], None]  # takes one tag's value, its stamp and the time


class SavedWatch(Struct, array_like=True):
    tags: tuple[str, ...]
    period: float
    framer: SavedFramer
    health: HealthState


class Watch(ABC):
    def __init__(
        self,
        name: str,
        tags: tuple[str, ...],
        period: float,
        stale_s: float | None,
        book: AlarmBook,
        dropped: Counter[str],
        now: Now,
    ) -> None:
        self.name, self.tags = name, tags
        self.frames = 0
        self.inhibits: dict[int, Timer] = {}  # by slot
        self._book, self._dropped = book, dropped
        self._fault_topic = FaultAlarm.TOPIC.format(name=name)
        limit = stale_limit(period, stale_s)
        self.framer = Framer(len(tags), period, limit, self._take_frame, dropped, now)
        self._health = Health(self.framer, stale_s)
        self._unreported = True  # a restored alarm may no longer match the site file

    @property
    def faults(self) -> dict[str, Fault]:
        faults = sorted(self._health.state.faults.items())
        return {self.tags[slot]: fault for slot, fault in faults}

    @abstractmethod
    def channels(self) -> Iterator[tuple[str, Channel]]:
        """Each tag that it reads, with what takes that tag's readings."""

    @abstractmethod
    def topics(self) -> list[str]:
        """The alarms that it can raise and clear."""

    @abstractmethod
    def _take_frame(self, start: float, skipped: int, cells: list[Cell]) -> None: ...

    @abstractmethod
    def _report_health(self, stamp: float) -> None: ...

    def quiet_s(self, now: Now) -> float:
        return now.monotonic - self.framer.heard_at

    def tick(self, now: Now) -> None:
        self.framer.tick(now)
        if self._health.assess_silence(self.quiet_s(now), self.inhibits):
            self._report_health(now.wall)

    def _assess(
        self,
        start: float,
        skipped: int,
        cells: list[Cell],
        values: list[float],
        found: dict[int, Fault],
    ) -> None:
        self.frames += 1
        if self._health.assess(cells, values, skipped, found, self.inhibits) or self._unreported:
            self._unreported = False
            self._report_health(start)

    def _save_framing(self) -> SavedWatch:
        period = self.framer.window.period
        return SavedWatch(self.tags, period, self.framer.save(), self._health.state)

    def _restore_framing(self, saved: SavedWatch, now: Now) -> bool:
        """Open frames mean nothing once the tags or the period have changed."""
        slots = {tag: slot for slot, tag in enumerate(self.tags)}
        moved = {old: slots[tag] for old, tag in enumerate(saved.tags) if tag in slots}
        self._health.restore(saved.health, moved)
        if (saved.tags, saved.period) != (self.tags, self.framer.window.period):
            return False
        self.framer.restore(saved.framer, now)
        return True


def channels_by_tag(watches: Iterable[Watch]) -> dict[str, Channel]:
    takers = defaultdict[str, list[Channel]](list)
    for watch in watches:
        for tag, channel in watch.channels():
            takers[tag].append(channel)
    return {tag: partial(_share, each) if each[1:] else each[0] for tag, each in takers.items()}


def _share(channels: list[Channel], value: float, stamp: float, now: Now) -> None:
    for take in channels:
        take(value, stamp, now)
