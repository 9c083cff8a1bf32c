"""The watch over an area: set points on each reading, and frames for the leak monitor."""

import math
from collections import Counter
from collections.abc import Iterator
from functools import partial
from operator import mul

from msgspec import Struct

from plumewatch.core.alarms import wording
from plumewatch.core.alarms.book import AlarmBook
from plumewatch.core.alarms.set_points import Excess, set_points_of
from plumewatch.core.frames import AreaFrame
from plumewatch.core.framing.window import Cell
from plumewatch.core.instruments import signals
from plumewatch.core.instruments.checks import Checks
from plumewatch.core.instruments.samples import Samples
from plumewatch.core.timers import SavedTimer, Timer
from plumewatch.core.watches.watch import Channel, SavedWatch, Watch
from plumewatch.errors import UserError
from plumewatch.messages.alarms import BlindAlarm, InhibitAlarm
from plumewatch.messages.leak import LeakAlarm
from plumewatch.readings import OVER_RANGE, Now
from plumewatch.site.areas import Area
from plumewatch.text import topic_level


class SavedArea(Struct, tag="area"):
    watch: SavedWatch
    stuck: Samples
    excesses: dict[str, Excess]  # by topic
    inhibits: dict[str, SavedTimer]  # by tag


class AreaWatch(Watch):
    def __init__(
        self, area: Area, out: list[AreaFrame], book: AlarmBook, dropped: Counter[str], now: Now
    ) -> None:
        super().__init__(area.name, area.tags, area.period_s, area.stale_s, book, dropped, now)
        self.area, self._out = area, out
        self._blind_topic = BlindAlarm.TOPIC.format(area=area.name)
        self._to_ppm = [area.ppm_per_unit(detector) for detector in area.detectors]
        self._set_points = [set_points_of(book, area, detector) for detector in area.detectors]
        self._exceeded: set[int] = set()  # slots with a set point to clear
        self._ambiguous: set[int] = set()  # slots whose current may mean a fault or over-range
        scales = [signals.Scale.of(area, detector) for detector in area.detectors]
        self._checks = Checks(scales, len(self.tags) - len(scales), area.period_s)

    @property
    def working(self) -> set[int]:
        """The slots of the detectors that can be relied on."""
        return set(range(len(self._to_ppm))) - self._health.lost - self.inhibits.keys()

    def channels(self) -> Iterator[tuple[str, Channel]]:
        limits = [signals.gas_limits(self.area, detector) for detector in self.area.detectors]
        limits += signals.wind_limits(self.area.wind) if self.area.wind else []
        for slot, tag in enumerate(self.tags):
            yield tag, self._channel(slot, *limits[slot])

    def topics(self) -> list[str]:
        return [
            LeakAlarm.TOPIC.format(area=self.name),
            self._blind_topic,
            self._fault_topic,
            *(point.topic for points in self._set_points for point in points),
            *map(self._inhibit_topic, self.inhibits),
        ]

    def inhibit(self, slot: int, seconds: float, now: Now) -> None:
        """Zero seconds puts the detector back in service."""
        if not seconds and slot not in self.inhibits:
            raise UserError(f"{self.tags[slot]} is not inhibited.")
        self.inhibits[slot] = timer = Timer.start(seconds, now)
        if not seconds:
            del self.inhibits[slot]
            self._health.forgive(slot)
        tag = self.tags[slot]
        alarm = wording.inhibit_alarm(self.name, tag, bool(seconds), timer.until, now.wall)
        self._book.report(self._inhibit_topic(slot), alarm, is_seen=True)
        self._report_health(now.wall)

    def tick(self, now: Now) -> None:
        super().tick(now)
        for slot in [slot for slot, timer in self.inhibits.items() if timer.has_run_out(now)]:
            self.inhibit(slot, 0, now)

    def _channel(self, slot: int, lowest: float, highest: float) -> Channel:
        add, inhibits, dropped = self.framer.add, self.inhibits, self._dropped
        is_detector = slot < len(self._to_ppm)
        points = self._set_points[slot] if is_detector else []
        alarming = points[0].level if points else math.inf
        detector = self.area.detectors[slot] if is_detector else None
        top = signals.over_range_value(self.area, detector) if detector else math.nan

        def take(value: float, stamp: float, now: Now) -> None:
            if value == OVER_RANGE:
                value = top
            if slot in inhibits:
                dropped["inhibited"] += 1
                value = math.nan
            elif not lowest <= value <= highest:
                dropped["bad quality"] += 1
                value = math.nan
            elif value >= alarming:
                self._check_set_points(slot, value, stamp)
            add(slot, value, stamp, now)

        if detector and (loop := detector.loop):
            read = signals.loop_reader(
                loop,
                lambda: self._health.state.calibrating.add(slot),
                partial(self._ambiguous.add, slot),
            )
            return lambda milliamps, stamp, now: take(read(milliamps), stamp, now)
        return take

    def _check_set_points(self, slot: int, value: float, stamp: float) -> None:
        self._exceeded.add(slot)
        for point in self._set_points[slot]:
            if value >= point.level:
                point.exceeded(value, max(stamp - self.framer.offsets[slot], 0.0))

    def _take_frame(self, start: float, skipped: int, cells: list[Cell]) -> None:
        values = signals.means(cells)
        wind, first, checks = signals.NO_WIND, len(self._to_ppm), self._checks
        if self.area.wind:
            wind = signals.wind_vector(self.area.wind, cells[first:], values[first:])
        ppm = list(map(mul, values, self._to_ppm))
        checks.update(ppm + values[first:], wind)
        found = checks.faults()
        found.update(dict.fromkeys(self._ambiguous, "over range"))
        self._ambiguous -= {slot for slot in self._ambiguous if self._is_in_range(slot, ppm[slot])}
        self._assess(start, skipped, cells, values, found)
        for slot in checks.masked():
            if slot < first:
                values[slot] = ppm[slot] = math.nan
            else:
                wind = signals.NO_WIND
        if self._exceeded:
            self._assess_set_points(start, values)
        frozen = tuple(slot for slot in sorted(checks.samples.frozen) if slot < first)
        is_wind_frozen = len(frozen) < len(checks.samples.frozen)
        self._out.append(AreaFrame(self.name, start, skipped, ppm, *wind, frozen, is_wind_frozen))

    def _is_in_range(self, slot: int, ppm: float) -> bool:
        return ppm < 0.99 * self.area.full_scale_ppm(self.area.detectors[slot])

    def _assess_set_points(self, start: float, values: list[float]) -> None:
        for slot in sorted(self._exceeded):
            if self.framer.is_holding(slot):  # it has said more since this frame
                continue
            raised = [p for p in self._set_points[slot] if self._book.is_raised(p.topic)]
            for point in reversed(raised):
                point.assess(values[slot], start)
            if not raised:
                self._exceeded.remove(slot)

    def _report_health(self, stamp: float) -> None:
        """One cause gives one alarm: while the area is blind, that alarm lists the faults."""
        working, faults = len(self.working), self.faults
        needed = self.area.min_detectors or math.ceil(len(self.area.detectors) / 2)
        if (working < needed) != self._book.is_raised(self._blind_topic):
            blind = wording.blind_alarm(self.name, working, needed, faults, stamp)
            self._book.report(self._blind_topic, blind)
        if working >= needed:
            self._book.report(self._fault_topic, wording.fault_alarm(self.name, faults, stamp))

    def _inhibit_topic(self, slot: int) -> str:
        return InhibitAlarm.TOPIC.format(area=self.name, tag=topic_level(self.tags[slot]))

    def save(self, now: Now) -> SavedArea:
        return SavedArea(
            self._save_framing(),
            self._checks.samples,
            {p.topic: p.excess for points in self._set_points for p in points if p.excess.recent},
            {self.tags[slot]: timer.save(now) for slot, timer in self.inhibits.items()},
        )

    def restore(self, saved: SavedArea, now: Now) -> None:
        if self._restore_framing(saved.watch, now):
            self._checks.samples = saved.stuck
        for slot, points in enumerate(self._set_points):
            if timer := saved.inhibits.get(self.tags[slot]):
                self.inhibits[slot] = Timer.resume(timer, now)
            for point in points:
                point.excess = saved.excesses.get(point.topic, point.excess)
                self._exceeded.add(slot)
