"""The watch over an area: set points on each reading, and frames for the leak monitor."""

import math
from collections.abc import Collection

from msgspec import Struct, field

from plumewatch.core.alarms import wording
from plumewatch.core.alarms.book import AlarmBook
from plumewatch.core.alarms.set_points import Excess, set_points_of
from plumewatch.core.frames import AreaFrame
from plumewatch.core.framing.holds import Holds
from plumewatch.core.framing.state import FramerState
from plumewatch.core.instruments.panel import AreaPanel, Checked, PanelState
from plumewatch.core.timers import Timer
from plumewatch.core.watches.watch import Watch, WatchState
from plumewatch.errors import UserError
from plumewatch.messages.alarms import Alarm, BlindAlarm, HighAlarm, InhibitAlarm
from plumewatch.messages.leak import LeakAlarm
from plumewatch.readings import Now
from plumewatch.site.areas import Area
from plumewatch.site.schema import Site
from plumewatch.text import topic_level


class Inhibit(Struct, array_like=True):
    """`start` and `end` are in the area's time, so that late readings are ignored too."""

    tag: str
    start: float
    end: float  # as planned, while the timer runs
    timer: Timer | None

    def covers(self, start: float, end: float) -> bool:
        return self.start < end and (self.timer is not None or start < self.end)


class AreaState(WatchState, tag="area"):
    excesses: dict[str, Excess] = field(default_factory=dict)  # by topic
    inhibits: list[Inhibit] = field(default_factory=list)  # for as long as the journal is kept
    closes: list[float] = field(default_factory=list)  # when operators closed, in the area's time
    whole_from: float = -math.inf  # the journal may lack readings from before this
    settings: str = ""  # a digest of all that the evaluation depends on
    is_rerun_due: bool = False  # the recent journal has yet to be run under those settings
    is_converted: bool = False  # the open frames hold a loop's gas, not its current
    reviewing_from: int | None = None  # the first late frame that a review under way will cover


def _gist(alarm: Alarm) -> object:
    waits = isinstance(alarm, LeakAlarm) and (alarm.unlisted, alarm.waiting_for is not None)
    return alarm.active, alarm.subjects(), alarm.unconfirmed, waits


class AreaWatch(Watch):
    def __init__(
        self, site: Site, area: Area, book: AlarmBook, state: AreaState | None, now: Now
    ) -> None:
        self.area, self.keep_s = area, site.gateway.journal_days * 86_400
        self.state = state = state or AreaState(
            area.tags, area.period_s, FramerState.fresh(len(area.tags), now)
        )
        state.framer.late_from, state.reviewing_from = self.begin_review(), None
        state.fit(area.tags, area.period_s, now)
        super().__init__(book, state, area.stale_s, self.keep_s)
        for frame in state.framer.open.values() if state.is_converted else ():
            for cell, detector in zip(frame.cells, area.detectors, strict=False):
                if loop := detector.loop:
                    cell.update((at, 4 + 16 * gas / loop.span) for at, gas in cell.items())
        state.is_converted = False
        self._has_holds = site.has_holds
        self.panel = self.panel_for(state.panel)
        self.leak_topic = LeakAlarm.TOPIC.format(area=area.name)
        self.closed: list[AreaFrame] = []  # until the leak monitor takes them
        self._slots = {detector.tag: slot for slot, detector in enumerate(area.detectors)}
        self._blind_topic = BlindAlarm.TOPIC.format(area=area.name)
        self._set_points = [set_points_of(book, area, d, state.excesses) for d in area.detectors]
        self._set_points += [[]] * (len(self.tags) - len(area.detectors))
        state.inhibits = [each for each in state.inhibits if each.tag in self._slots]
        for topic in state.excesses.keys() - set(self.topics()):
            del state.excesses[topic]
        # A raw value in this range needs no more than framing.
        self._usual = [
            (
                math.inf if signal.loop else signal.lowest,
                min([signal.highest, *(p.level for p in points)]),
            )
            for signal, points in zip(self.panel.signals, self._set_points, strict=True)
        ]

    @property
    def working(self) -> set[int]:
        """The slots of the detectors that can be relied on."""
        lost = self.state.panel.health.lost | self.state.silent | self._inhibited_now()
        return set(self._slots.values()) - lost

    @property
    def meaning(self) -> str:
        """An evaluation holds only while this stays the same."""
        return f"{self.state.settings} {self.framer.state.timeline}"

    @property
    def is_settled(self) -> bool:
        """Whether its evaluation is that of all its readings, under its present settings."""
        state = self.state
        return state.framer.late_from is state.reviewing_from is None and not state.is_rerun_due

    def report_leak(self, alarm: LeakAlarm) -> None:
        """While uploads are owed, a rate or a probability would swing to and fro with each one."""
        entry = self.book.entries.get(self.leak_topic)
        is_refinement = entry and _gist(entry.condition) == _gist(alarm)
        if not (is_refinement and any(map(self.interval_s, range(len(self.tags))))):
            self.book.report(self.leak_topic, alarm)

    def begin_review(self) -> int | None:
        """Gives the first frame with late readings. Any from now on need another review."""
        state = self.state
        frames = [n for n in (state.reviewing_from, state.framer.late_from) if n is not None]
        state.reviewing_from, state.framer.late_from = min(frames, default=None), None
        return state.reviewing_from

    def note_hole(self, now: Now) -> None:
        """The journal lacks some of what has been evaluated."""
        self.state.whole_from = self.framer.present(now)

    def end_review(self) -> bool:
        """Says whether it was for new settings."""
        was_rerun, self.state.is_rerun_due, self.state.reviewing_from = (
            self.state.is_rerun_due,
            False,
            None,
        )
        return was_rerun

    def panel_for(self, state: PanelState) -> AreaPanel:
        state.holds = state.holds or (Holds() if self._has_holds else None)
        return AreaPanel(state, self.area, self.interval_s)

    def topics(self) -> list[str]:
        return [
            self.leak_topic,
            self._blind_topic,
            self._fault_topic,
            *(point.topic for points in self._set_points for point in points),
            *(self._inhibit_topic(each.tag) for each in self.state.inhibits if each.timer),
        ]

    def take(self, slot: int, value: float, timestamp: float, now: Now) -> None:
        state, (lowest, highest) = self.state, self._usual[slot]
        if state.excesses or state.inhibits or not lowest <= value < highest:
            self._check(slot, value, timestamp)
        self._add(slot, value, timestamp, now)

    def inhibit(self, tag: str, seconds: float, now: Now) -> None:
        """Zero seconds puts the detector back in service."""
        state, present = self.state, self.framer.present(now)
        running = next((each for each in state.inhibits if each.tag == tag and each.timer), None)
        if not (seconds or running):
            raise UserError(f"{tag} is not inhibited.")
        if running is None:
            # From the first open frame, since its readings may hold the start of the test.
            start = min(present, (self.framer.state.index or math.inf) * state.period_s)
            state.inhibits.append(running := Inhibit(tag, start, present, None))
        running.end, running.timer = (
            present + seconds,
            Timer.start(seconds, now) if seconds else None,
        )
        self._report_inhibit(tag, seconds, now)

    def tick(self, now: Now) -> None:
        super().tick(now)
        for each in self.state.inhibits[:]:
            if each.timer and each.timer.has_run_out(now):
                each.end, each.timer = max(each.end, self.framer.state.time), None
                self._report_inhibit(each.tag, 0, now)
            elif not (each.timer or self.framer.present(now) < each.end + self.keep_s):
                self.state.inhibits.remove(each)

    def resume(self, now: Now) -> None:
        super().resume(now)
        for each in self.state.inhibits:
            each.timer = each.timer and each.timer.resumed(now)

    def assume(self, topic: str, alarm: Alarm, now: Now) -> None:
        super().assume(topic, alarm, now)
        if isinstance(alarm, HighAlarm) and topic in self.topics():
            self.state.excesses[topic] = Excess(alarm.time.timestamp())
        elif isinstance(alarm, InhibitAlarm):
            self._report_inhibit(alarm.tag, 0, now)

    def report_health(self, time: float) -> None:
        """One cause gives one alarm: while the area is blind, that alarm lists the faults."""
        working, faults = len(self.working), self.faults
        needed = self.area.min_detectors or math.ceil(len(self.area.detectors) / 2)
        if (working < needed) != self.book.is_raised(self._blind_topic):
            blind = wording.blind_alarm(self.name, working, needed, faults, time)
            self.book.report(self._blind_topic, blind)
        if working >= needed:
            self.book.report(self._fault_topic, wording.fault_alarm(self.name, faults, time))

    def inhibited_in(self, index: int) -> Collection[int]:
        start, end = index * self.state.period_s, (index + 1) * self.state.period_s
        return [self._slots[each.tag] for each in self.state.inhibits if each.covers(start, end)]

    def _follow_step(self) -> None:
        """Earlier times mean nothing on the new timeline."""
        state = self.state
        state.inhibits = [Inhibit(e.tag, 0.0, 0.0, e.timer) for e in state.inhibits if e.timer]
        state.closes, state.whole_from = [], state.framer.time

    def _inhibited_now(self) -> set[int]:
        return {self._slots[each.tag] for each in self.state.inhibits if each.timer}

    def _check(self, slot: int, raw: float, timestamp: float) -> None:
        framer, tag = self.framer, self.tags[slot]
        at, value = framer.place(slot, timestamp), self.panel.signals[slot].read(raw)
        if any(each.tag == tag and each.covers(at, at + 1e-6) for each in self.state.inhibits):
            self.dropped["inhibited"] += 1
        elif value != value:
            self.dropped["bad quality"] += 1
        else:
            for point in self._set_points[slot]:
                point.take(value, at, framer.state.newest[slot], framer.is_late(at))

    def _use_checked(self, checked: Checked) -> None:
        if self.state.excesses:
            index, newest = round(checked.start / self.state.period_s), self.framer.state.newest
            for slot, points in enumerate(self._set_points):
                for point in reversed(points):
                    point.assess(checked.values[slot], index, newest[slot])
        if checked.area_frame:
            self.closed.append(checked.area_frame)

    def _report_inhibit(self, tag: str, seconds: float, now: Now) -> None:
        alarm = wording.inhibit_alarm(self.name, tag, bool(seconds), now.wall + seconds, now.wall)
        self.book.report(self._inhibit_topic(tag), alarm, is_seen=True)
        if not seconds and tag in self._slots:
            self.state.panel.health.await_proof(self._slots[tag])
        self.report_health(now.wall)

    def _inhibit_topic(self, tag: str) -> str:
        return InhibitAlarm.TOPIC.format(area=self.name, tag=topic_level(tag))
