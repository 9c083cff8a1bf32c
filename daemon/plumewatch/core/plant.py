"""The whole core behind one face. `run`, `replay`, evaluation and tests all drive this."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

import msgspec
from msgspec import Struct

from plumewatch.core.alarms.book import AlarmBook, SavedEntry
from plumewatch.core.commands import carry_out
from plumewatch.core.frames import AreaFrame
from plumewatch.core.leak.monitor import LeakMonitor
from plumewatch.core.watches.area import AreaWatch, SavedArea
from plumewatch.core.watches.surrogate import SavedSurrogate, SurrogateWatch
from plumewatch.core.watches.watch import Watch, channels_by_tag
from plumewatch.messages.alarms import Alarm, GatewayAlarm
from plumewatch.messages.base import Publication
from plumewatch.messages.commands import Command
from plumewatch.messages.leak import LeakAlarm
from plumewatch.models.model import Model
from plumewatch.readings import Now, Reading, utc
from plumewatch.site.schema import Site

GATEWAY = "gateway"  # owns the alarms that belong to no area or surrogate


class Results(NamedTuple):
    publications: list[Publication]
    frames: list[AreaFrame]  # that the leak monitor has just evaluated


class _Saved(Struct):
    format: Literal[1]
    alarms: list[SavedEntry]
    watch: SavedArea | SavedSurrogate | None = None
    monitor: bytes = b""


class Plant:
    """Feed it with `ingest`, `tick` and `command`, then `collect` what came of them."""

    def __init__(self, site: Site, models: Mapping[str, Model], now: Now = Now(0, 0)) -> None:  # noqa: B008
        self.site = site
        self.dropped = Counter[str]()  # readings that no frame used, by reason
        self._received = self._accepted = self._arrivals = 0
        self._arrived = now
        self._out: list[Publication] = []
        self._frames: list[AreaFrame] = []
        self._evaluated: list[AreaFrame] = []
        self.book = book = AlarmBook(site, self._out)
        self.leaks = LeakMonitor(site.areas, models)
        self.areas = {
            area.name: AreaWatch(area, self._frames, book, self.dropped, now) for area in site.areas
        }
        self.surrogates = {
            each.name: SurrogateWatch(each, models[each.name], self._emit, book, self.dropped, now)
            for each in site.surrogates
        }
        self.watches: dict[str, Watch] = {**self.areas, **self.surrogates}
        self._channels = channels_by_tag(self.watches.values())

    @property
    def accepted(self) -> int:
        """Readings. It never falls, though one that two areas drop is taken off twice."""
        self._accepted = max(self._accepted, self._received - self.dropped.total())
        return self._accepted

    @property
    def frames(self) -> int:
        return sum(watch.frames for watch in self.watches.values()) - self.frames_waiting

    @property
    def frames_waiting(self) -> int:
        return len(self._frames)

    @property
    def has_messages(self) -> bool:
        return bool(self._out)

    @property
    def owners(self) -> set[str]:
        """Every name that has state, including those that have left the site file."""
        return {*self.watches, *self.book.owners}

    def ingest(self, readings: list[Reading], now: Now) -> None:
        self._received += len(readings)
        channel_of = self._channels.get
        for tag, value, stamp in readings:
            if take := channel_of(tag):
                take(value, self._arrival(now) if stamp is None else stamp, now)
            else:
                self.dropped["unknown tag"] += 1

    def tick(self, now: Now) -> None:
        """About once a second."""
        for watch in self.watches.values():
            watch.tick(now)
        self.book.tick(now)

    def finish(self, now: Now) -> None:
        """A recording has ended."""
        for watch in self.watches.values():
            watch.framer.finish(now)
        for surrogate in self.surrogates.values():
            surrogate.flush()

    def command(self, command: Command, now: Now) -> None:
        """Raises UserError if it cannot be done."""
        self._evaluate()
        self._out.append(carry_out(command, self.book, self.areas.values(), self.leaks, now))

    def report_trouble(self, part: str, trouble: str | None, now: Now) -> None:
        """Raises one of the gateway's own alarms, or clears it."""
        text = trouble or f"The gateway's {part} problem is over."
        alarm = GatewayAlarm(time=utc(now.wall), active=bool(trouble), message=text)
        self.book.report(GatewayAlarm.TOPIC.format(part=part), alarm)

    def troubles(self) -> list[str]:
        return [alarm.message for alarm in self.book.conditions(GATEWAY) if alarm.active]

    def swap(self, name: str, model: Model) -> None:
        """Raises UserError if the model does not fit."""
        if name in self.areas:
            self.leaks.swap(name, model)
        else:
            self.surrogates[name].monitor.swap(model)

    def collect(self) -> Results:
        """Frames wait for this call, so that the leak model takes them in one batch."""
        self._evaluate()
        frames, self._evaluated = self._evaluated, []
        publications, self._out[:] = self._out[:], []
        return Results(publications, frames)

    def snapshot(self, name: str, now: Now, whole: bool = False) -> bytes:
        """One owner's state; call `collect` first. `whole` adds what is too big to write often."""
        saved = _Saved(1, self.book.save(name, now))
        if area := self.areas.get(name):
            saved.watch, saved.monitor = area.save(now), self.leaks.snapshot(name)
        elif surrogate := self.surrogates.get(name):
            saved.watch, saved.monitor = surrogate.save(), surrogate.monitor.snapshot(whole=whole)
        return msgspec.msgpack.encode(saved)

    def restore(self, name: str, snapshot: bytes, now: Now) -> None:
        """The site file may have changed since."""
        saved = msgspec.msgpack.decode(snapshot, type=_Saved)
        self.book.restore(saved.alarms, now)
        if isinstance(saved.watch, SavedArea) and name in self.areas:
            self.areas[name].restore(saved.watch, now)
            self.leaks.restore(name, saved.monitor)
        elif isinstance(saved.watch, SavedSurrogate) and name in self.surrogates:
            self.surrogates[name].restore(saved.watch, now)
            self.surrogates[name].monitor.restore(saved.monitor)
        if name != GATEWAY:
            self.book.retire(name, self.watches[name].topics() if name in self.watches else (), now)

    def _evaluate(self) -> None:
        frames, self._frames[:] = self._frames[:], []
        for area, alarm in self.leaks.evaluate(frames) if frames else ():
            self.book.report(LeakAlarm.TOPIC.format(area=area), alarm)
        self._evaluated += frames

    def _arrival(self, now: Now) -> float:
        """Readings that arrive together get distinct stamps, or they would be duplicates."""
        self._arrivals = self._arrivals + 1 if now is self._arrived else 0
        self._arrived = now
        return now.wall + self._arrivals * 1e-6

    def _emit(self, publications: Iterable[Publication]) -> None:
        for publication in publications:
            if isinstance(publication.message, Alarm):
                self.book.report(publication.topic, publication.message)
            else:
                self._out.append(publication)
