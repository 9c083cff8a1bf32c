"""Evaluates an area again from the journal, beside the live evaluation, and then takes its place.

One mechanism serves late readings, new settings and a new model. The caller feeds a review the
journal's readings in time order, in slices of any size, until it has caught up. Messages that were
published stay so: `conclude` publishes only what the review found to be otherwise.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import replace

from plumewatch.core import checkpoint
from plumewatch.core.checkpoint import Evaluation
from plumewatch.core.frames import AreaFrame
from plumewatch.core.framing.cells import Frame, cell_limit, put
from plumewatch.core.instruments.panel import PanelState
from plumewatch.core.leak.monitor import LeakMonitor
from plumewatch.core.records import Placed
from plumewatch.core.watches.area import AreaWatch
from plumewatch.messages.leak import LeakAlarm
from plumewatch.readings import utc

NEW_RATE = 1.4  # a rate that differs by less than this factor is not worth a message
WITHDRAWN = "Withdrawn: with the readings and settings as they now stand, there was no leak."


class _Episode(NamedTuple):
    start: float
    latest: LeakAlarm  # while it was active; one that identified a source if any did
    cleared: LeakAlarm | None = None


class Review:
    def __init__(
        self,
        watch: AreaWatch,
        leaks: LeakMonitor,
        start: Evaluation | None,
        index: int,
        with_model: bool = True,
    ) -> None:
        """From a stored evaluation, or else from fresh state; `index` is its first frame."""
        self._watch, self._area, self.index = watch, watch.area, index
        self._timeline, self._model = watch.framer.state.timeline, leaks.watches[watch.name].model
        self._panel = watch.panel_for(start.panel if start else PanelState())
        self._leaks = leaks.copy_for(watch.name, start.leak if start else None)
        self._frame: Frame | None = None
        self._start = index * self._area.period_s
        self._passed = self._start + self._area.period_s / 2  # closes before this are done
        if not start and (live := watch.state.panel.holds) and (held := self._panel.state.holds):
            # A value that has not changed since lies further back in the journal.
            steady = [s for s in live.values if watch.framer.state.newest[s] < self._start]
            held.values = {slot: live.values[slot] for slot in steady}
            held.until = {slot: live.until.get(slot, -math.inf) for slot in steady}
        self._with_model = with_model
        self._first_start = math.inf
        self._episodes: list[_Episode] = []
        if start and start.leak.last_alarm and start.leak.last_alarm.active:
            self._episodes.append(_Episode(-math.inf, start.leak.last_alarm))

    @property
    def last_frame(self) -> int | None:
        return self._panel.state.index

    @property
    def is_whole(self) -> bool:
        """Whether the journal has all the readings that the live evaluation has had."""
        return self._start >= self._watch.state.whole_from

    def is_current(self, watch: AreaWatch | None, leaks: LeakMonitor) -> bool:
        """False after a reload, a new model or a step of the area's clocks."""
        return (
            watch is self._watch
            and watch.framer.state.timeline == self._timeline
            and leaks.watches[watch.name].model is self._model
        )

    def feed(self, placed: Iterable[Placed], end: int) -> list[AreaFrame]:
        """Takes those from `index` to the frame before `end`, and gives those completed."""
        period_s, size = self._area.period_s, len(self._watch.tags)
        frames, frame, limit = [], self._frame, cell_limit(period_s)
        for slot, value, at, is_hold in placed:
            index = int(at // period_s)
            if frame is None or index != frame.index:
                if not self.index <= index < end:
                    continue
                frames += [frame] if frame else []
                frame = Frame.empty(index, size)
            if is_hold:
                frame.holds[slot] = at + value
            elif at in (cell := frame.cells[slot]) or len(cell) >= limit:
                put(cell, at, value, limit)
            else:
                cell[at] = value
        self._frame = frame
        return self._evaluate(frames)

    def reach(self, index: int) -> list[AreaFrame]:
        """It has been fed all that lies before this frame."""
        frames, self._frame = [self._frame] if self._frame else [], None
        if index > self.index and not (frames and frames[0].index == index - 1):
            frames.append(Frame.empty(index - 1, len(self._watch.tags)))  # for what is held
        self.index = max(self.index, index)
        return self._evaluate(frames)

    def evaluation(self) -> tuple[int | None, bytes]:
        """Its last frame, and its state after that."""
        state = Evaluation(self._panel.state, self._leaks.watches[self._area.name].state)
        return state.panel.index, checkpoint.encode(state)

    def conclude(self, leaks: LeakMonitor, late_from: int | None, time: float) -> None:
        """`late_from` is the first frame with late readings, if those were the cause."""
        watch, topic = self._watch, self._watch.leak_topic
        live, found = leaks.watches[watch.name], self._leaks.watches[watch.name]
        was_rerun = watch.end_review()
        if self._panel.state.index is None:  # the journal has nothing to go by
            return
        late_s = math.inf if late_from is None else late_from * self._area.period_s
        self._report_ended(late_s)
        entry, alarm = watch.book.entries.get(topic), found.state.last_alarm
        shown = entry.condition if entry and isinstance(entry.condition, LeakAlarm) else None
        if not self.is_whole:  # it can only add to what is suspected
            if not (alarm and alarm.active):
                return
            if live.state.decision.active:
                live.heed(found.state.decision)
                return
            found.state.is_carried = True
        watch.state.panel, watch.panel = self._panel.state, self._panel
        leaks.watches[watch.name] = found
        watch.report_health(time)
        if alarm and alarm.active:
            if not (shown and shown.active):
                start = self._episodes[-1].start
                watch.book.report(topic, _dated(alarm, start) if start >= late_s else alarm)
            elif _differs(shown, alarm):
                watch.report_leak(alarm)
        elif entry and shown and shown.active:
            raised_at = entry.spans[-1][0] if entry.spans else -math.inf
            is_explained = live.state.is_rescaled or not was_rerun
            if alarm and alarm.time.timestamp() > raised_at and self._episodes:
                watch.book.report(topic, alarm)
            elif is_explained and self._first_start <= raised_at and not live.state.is_carried:
                watch.book.report(topic, LeakAlarm(time=utc(time), active=False, message=WITHDRAWN))
            else:
                found.carry(live.state)

    def _report_ended(self, late_s: float) -> None:
        """The leaks that came and went in late readings."""
        book, topic = self._watch.book, self._watch.leak_topic
        for start, latest, cleared in self._episodes:
            end = cleared.time.timestamp() if cleared else -math.inf
            if cleared and end >= late_s and not book.was_active(topic, start, end):
                book.report_past(topic, _dated(latest, start, cleared), cleared)

    def _evaluate(self, frames: list[Frame]) -> list[AreaFrame]:
        watch, evaluated, waiting = self._watch, list[AreaFrame](), list[AreaFrame]()
        for frame in frames:
            checked = self._panel.take(frame, watch.inhibited_in(frame.index))
            waiting += [each.area_frame for each in checked if each.area_frame]
            is_closed = self._has_passed_a_close(frame)
            if is_closed or frame is frames[-1]:
                self._note(alarm for _, alarm in self._leaks.evaluate(waiting * self._with_model))
                evaluated, waiting = evaluated + waiting, []
            if is_closed:
                self._leaks.watches[watch.name].close(working=())
                self._episodes = [each for each in self._episodes if each.cleared]
        self._first_start = min([self._first_start, *(frame.start for frame in evaluated[:1])])
        return evaluated

    def _has_passed_a_close(self, frame: Frame) -> bool:
        before, self._passed = self._passed, (frame.index + 1.5) * self._area.period_s
        return any(before <= each < self._passed for each in self._watch.state.closes)

    def _note(self, alarms: Iterable[LeakAlarm]) -> None:
        episodes = self._episodes
        for alarm in alarms:
            if not episodes or episodes[-1].cleared:
                episodes += [_Episode(alarm.time.timestamp(), alarm)] * alarm.active
            elif not alarm.active:
                episodes[-1] = episodes[-1]._replace(cleared=alarm)
            elif not alarm.waiting_for and (alarm.leaks or not episodes[-1].latest.leaks):
                episodes[-1] = episodes[-1]._replace(latest=alarm)


def _dated(alarm: LeakAlarm, start: float, cleared: LeakAlarm | None = None) -> LeakAlarm:
    time = utc(start) if start > -math.inf else alarm.time
    span = f"from {time:%Y-%m-%d %H:%M} UTC"
    if cleared:
        span += f", and over by {cleared.time:%Y-%m-%d %H:%M} UTC. At that time"
    return replace(alarm, time=time, message=f"Found in late readings, {span}: {alarm.message}")


def _differs(shown: LeakAlarm, found: LeakAlarm) -> bool:
    gists = [
        (a.source, a.subjects(), a.unlisted, not a.waiting_for, a.unconfirmed)
        for a in (shown, found)
    ]
    low, high = sorted(alarm.rate_kg_h or 0 for alarm in (shown, found))
    return gists[0] != gists[1] or high > NEW_RATE * low
