"""Repeats the values of sources that publish only on change, while they are known to be alive.

A held value goes in the middle of each frame in which its tag sent nothing. Frames follow the
stamps of the area's readings, so that a backlog is filled as it would have been live.
"""

import math
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field

from plumewatch.readings import CLOCK_IS_SET, LAST_STAMP, Now, Reading
from plumewatch.site.schema import Site

MAX_SOURCES = 20_000
MAX_FILL = 2000  # frames at once
_TRUSTED_PERIODS = 10  # a stamp further from the area's time needs others to back it
_TRUSTED_S = 300.0


@dataclass(slots=True, eq=False)
class _Source:
    alive: bool = False
    until: dict["_Zone", float] = field(default_factory=dict)  # in each zone's own time
    renewed: tuple[float, float] = (-math.inf, -math.inf)  # stamp and monotonic time


@dataclass(slots=True)
class _Held:
    source: _Source
    value: float | None  # None when it is no longer known
    stamp: float
    frame: int
    topic: str  # on which it came


class _Zone:
    """An area or a surrogate: its time, and the values held in it."""

    def __init__(self, period: float, size: int, trusted_s: float) -> None:
        self.period = period
        self.held: dict[str, _Held] = {}
        self.trusted_s = max(trusted_s, _TRUSTED_PERIODS * period)
        self._size = size
        self._newest: float | None = None  # with no stamps, the gateway's clock serves
        self._newest_at = 0.0  # monotonic
        self._strays = 0
        self._next = 0  # the first frame not yet filled
        self._filled_to = -math.inf

    def time(self, now: Now) -> float:
        if self._newest is None:
            return now.wall
        return self._newest + now.monotonic - self._newest_at

    def see(self, stamp: float | None, now: Now, out: list[Reading]) -> None:
        """Moves time on to a reading's stamp, unless its clock seems to be wrong."""
        newest, time = self._newest, self.time(now)
        if stamp is None:
            self.fill(time, out)
            return
        in_future = stamp > now.wall + self.period >= time and now.wall > CLOCK_IS_SET
        if newest is not None and newest - self.trusted_s <= stamp <= newest:
            self._strays = 0
            return
        if newest is None or in_future or not newest < stamp <= time + self.trusted_s:
            self._strays += 1
            is_present = -self.trusted_s <= stamp - now.wall <= self.period
            is_first = newest is None and not in_future
            if not (is_present or is_first or self._strays > self._size):
                return
            self._step(time, stamp)
        self._newest, self._newest_at, self._strays = stamp, now.monotonic, 0
        self.fill(stamp, out)

    def fill(self, time: float, out: list[Reading]) -> None:
        if self._newest is None and abs(time - self._filled_to) > self.trusted_s:
            self._step(self._filled_to, time)
        self._filled_to = time
        end = math.ceil(min(time, LAST_STAMP) / self.period - 0.5)
        for frame in range(max(self._next, end - MAX_FILL), end):
            middle = (frame + 0.5) * self.period
            for tag, held in self.held.items():
                alive = held.source.alive and middle <= held.source.until[self]
                if alive and held.frame < frame and held.value is not None:
                    out.append((tag, held.value, middle))
        self._next = max(self._next, end)

    def _step(self, before: float, after: float) -> None:
        """The clock has jumped, so there is no gap to fill."""
        self._next = math.floor(after / self.period)
        if math.isfinite(before):
            for source in {held.source for held in self.held.values()}:
                source.until[self] += after - before
        for held in self.held.values():
            held.frame = self._next - 1


class Holder:
    def __init__(self, site: Site) -> None:
        trusted_s = max([_TRUSTED_S, *(each.alive_s or 0 for each in site.inputs)])
        # References are absent here: they are never carried forward.
        readers = [(area.period_s, area.tags) for area in site.areas]
        readers += [(each.period_s, each.measured_inputs) for each in site.surrogates]
        references = {output.tag for each in site.surrogates for output in each.outputs}
        self._zones: list[_Zone] = []
        self._zone_of: dict[str, _Zone] = {}
        self._peers: dict[str, list[_Zone]] = {}
        for period, tags in sorted(readers, key=lambda reader: reader[0]):
            self._zones.append(zone := _Zone(period, len(tags), trusted_s))
            for tag in tags:
                self._peers.setdefault(tag, []).append(zone)
                if tag not in references:
                    self._zone_of.setdefault(tag, zone)  # the shortest period serves the rest
        self._sources: dict[Hashable, _Source] = {}

    def merge(
        self,
        readings: list[Reading],
        key: Hashable,
        now: Now,
        alive_s: float = math.inf,
        topic: str = "",
    ) -> list[Reading]:
        """The readings, each after any held values that are due before it.

        `key` names the source that sent them, or is None when they are not to be held.
        """
        out: list[Reading] = []
        source = self._source(key)
        for reading in readings:
            for zone in self._peers.get(reading[0], ()):
                zone.see(reading[2], now, out)
            if source:
                self._keep(reading, source, now, alive_s, topic)
            out.append(reading)
        if source:
            if alive_s < math.inf:
                self._renew(source, readings[-1][2] if readings else None, now, alive_s, out)
            source.alive = True
        return out

    def remember(self, readings: list[Reading], key: Hashable, alive_s: float, topic: str) -> None:
        """Retained values, to hold once their source shows that it is alive."""
        if source := self._source(key):
            for tag, value, stamp in readings:
                if (zone := self._zone_of.get(tag)) is None:
                    continue
                held, stamp = zone.held.get(tag), stamp or -math.inf
                if held is None or stamp > held.stamp:  # it changed while the broker was lost
                    zone.held[tag] = _Held(source, value, stamp, -1, topic)
                    source.until.setdefault(zone, math.inf if alive_s == math.inf else -math.inf)

    def tick(self, now: Now) -> list[Reading]:
        out: list[Reading] = []
        for zone in self._zones:
            if zone.held:
                zone.fill(zone.time(now), out)
        return out

    def forget(self, key: Hashable) -> None:
        if source := self._sources.pop(key, None):
            for zone, tag in list(_tags_of(source)):
                del zone.held[tag]

    def drop(self, tag: str) -> None:
        if zone := self._zone_of.get(tag):
            zone.held.pop(tag, None)

    def tags_on(self, topic: str, key: Hashable) -> list[str]:
        """The source's held tags whose values came on this topic."""
        source = self._sources.get(key)
        found = _tags_of(source) if source else ()
        return [tag for zone, tag in found if zone.held[tag].topic == topic]

    def mark_bad(self, tags: Iterable[str], now: Now) -> list[Reading]:
        """Their new values could not be read. Each is bad quality until it sends another."""
        out: list[Reading] = []
        for tag in tags:
            if (zone := self._zone_of.get(tag)) and (held := zone.held.get(tag)):
                time = min(zone.time(now), LAST_STAMP - 1)
                zone.fill(time, out)
                held.value = math.nan
                out.append((tag, math.nan, time))
        return out

    def suspend(self, keys: Iterable[Hashable] | None = None) -> None:
        """These sources, or all, are not known to be alive until they are heard from again."""
        for key in self._sources if keys is None else keys:
            if source := self._sources.get(key):
                source.alive = False

    def _source(self, key: Hashable) -> _Source | None:
        if key is not None and key not in self._sources:
            if len(self._sources) >= MAX_SOURCES + len(self._zone_of):
                in_use = {held.source for zone in self._zones for held in zone.held.values()}
                self._sources = {k: s for k, s in self._sources.items() if s in in_use}
            self._sources[key] = _Source()
        return self._sources.get(key)

    def _keep(
        self, reading: Reading, source: _Source, now: Now, alive_s: float, topic: str
    ) -> None:
        tag, value, stamp = reading
        if (zone := self._zone_of.get(tag)) is None:
            return
        time = zone.time(now)
        stamp = time if stamp is None else min(stamp, time)
        held = zone.held.get(tag)
        if held and stamp < held.stamp <= time:
            # Just behind, it came out of order. Far behind, it is history or a clock was reset.
            if math.isnan(value):
                held.value = value  # bad quality may come with the time of the last good value
            elif held.stamp - stamp > zone.trusted_s and value != held.value:
                held.value, held.stamp = None, -math.inf
            return
        zone.held[tag] = _Held(source, value, stamp, math.floor(stamp / zone.period), topic)
        source.until[zone] = time + alive_s

    def _renew(
        self, source: _Source, stamp: float | None, now: Now, alive_s: float, out: list[Reading]
    ) -> None:
        """Any message vouches for all of a source's tags. Doing so now and then is enough."""
        moved = abs((stamp or 0) - source.renewed[0]), now.monotonic - source.renewed[1]
        if source.alive and max(moved) < alive_s / 20:
            return
        source.renewed = stamp or 0, now.monotonic
        for zone in source.until:
            zone.see(stamp, now, out)
            source.until[zone] = zone.time(now) + alive_s


def _tags_of(source: _Source) -> Iterator[tuple[_Zone, str]]:
    for zone in source.until:
        yield from ((zone, tag) for tag, held in zone.held.items() if held.source is source)
