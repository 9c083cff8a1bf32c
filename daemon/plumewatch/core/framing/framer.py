"""Takes the readings of one area or surrogate, and returns its frames in order.

Invariants:

1. Every reading has one place in time: its timestamp, less its clock's offset (clocks.py).
2. Frames before `index` are closed, and never reopen. A reading for one is *late*: it is not kept
   here, and `late_from` tells the caller from where the journal must be evaluated again.
3. A frame closes when every live tag has moved past it, or when the area's time has passed its end
   by half a period.
4. One timestamp moves the area's time only as far as real time has moved. Readings further ahead
   wait in their frames until most tags have stepped ahead together, the stream pauses, or many have
   come. The time then goes to their median. So a backlog runs at full speed, queues may be emptied
   one after another, and one clock moves nothing.
5. Time goes back only when the whole area's clocks do. That starts a new `timeline`.
"""

import math
from statistics import median_low

from msgspec import Struct, field

from plumewatch.core.framing.cells import Frame, cell_limit, put
from plumewatch.core.framing.clocks import Doubt
from plumewatch.core.framing.deliveries import ONE_DELIVERY_S
from plumewatch.core.framing.state import FramerState
from plumewatch.readings import Now

GRACE = 0.5  # of a period
JITTER_S = 2.0  # how far one timestamp may outrun the time that has really passed
PAUSE_S = 3.0  # a backlog that is quiet for this long has ended
AHEAD_PER_TAG = 200  # readings that wait for the other tags
MAX_OPEN_FRAMES = 5000
BEGINNING_FRAMES = 2000  # a first reading further than this behind the others is late
STEP_FRAMES, STEP_S = 2, 30.0  # when only late readings come for both, the clocks have stepped back
WILD_S = 30 * 86_400.0  # a timestamp so far beyond the tag's next one is forgotten
BEHIND_PER_TAG = 2000  # readings that are kept for that case


class Framed(Struct, gc=False):
    """What came of a reading or a tick."""

    frames: list[Frame] = field(default_factory=list)
    refusal: str | None = None  # why the reading was not accepted
    # Slot, value, timestamp and place of readings that do not lie at their timestamps.
    moves: list[tuple[int, float, float, float]] = field(default_factory=list)
    stepped: bool = False  # a new timeline began, with the readings in `moves`


class Framer:
    def __init__(self, state: FramerState, period_s: float, stale_s: float, keep_s: float) -> None:
        """Late readings are accepted for `keep_s`."""
        self.state, self.period_s, self._size = state, period_s, len(state.newest)
        self._stale_s, self._keep_s = stale_s, keep_s
        self._limit, self._jitter_s = cell_limit(period_s), min(JITTER_S, period_s * GRACE / 2)
        self._delivery_s = max(ONE_DELIVERY_S, period_s)
        self._step_s = max(STEP_FRAMES * period_s, STEP_S)
        self._open_at(state.index)

    def present(self, now: Now) -> float:
        """The area's time, carried on in real time."""
        state = self.state
        if state.index is not None:
            return state.time + now.monotonic - state.moved_at
        return max(state.newest) if state.open else now.wall

    def is_late(self, at: float) -> bool:
        return at < self._start

    def place(self, slot: int, timestamp: float) -> float:
        return timestamp - self.state.clocks.offsets.get(slot, 0.0)

    def add(self, slot: int, value: float, timestamp: float, now: Now) -> Framed | None:
        """None when it joined an open frame and nothing else happened, as is usual."""
        state, clocks = self.state, self.state.clocks
        if now.monotonic - state.deliveries.began_at[slot] > self._delivery_s:
            state.deliveries.note(slot, now.monotonic, now.wall - timestamp)
        if not self._start <= timestamp < self._end or clocks.offsets or clocks.doubts:
            return self._add_with_care(slot, value, timestamp, now)
        cell = self._frame(timestamp).cells[slot]
        if not cell:
            cell[timestamp] = value
        elif refusal := put(cell, timestamp, value, self._limit):
            return Framed(refusal=refusal)
        if not self._has_moved_on(slot, timestamp, now):
            return None
        self._close_due(out := Framed(), now)
        return out

    def hold(
        self, slot: int, seconds: float, timestamp: float | None, now: Now
    ) -> tuple[float, Framed]:
        """Gives its place too, which is never before the present."""
        state, out = self.state, Framed()
        at = max(self.present(now), self._start)
        is_believed = timestamp is not None and slot not in state.clocks.offsets
        is_later = is_believed and at < (timestamp or 0.0) <= max(now.wall, at) + self.period_s
        at = (timestamp or at) if is_later else at
        self._frame(at).holds[slot] = state.held_until[slot] = at + seconds
        if is_later:
            self._note_moved_ahead(slot, at, out, now)
            self._close_due(out, now)
        return at, out

    def tick(self, now: Now) -> Framed:
        """Settles what no further reading has come to settle."""
        state, out = self.state, Framed()
        if state.ahead and now.monotonic - state.ahead_at >= PAUSE_S:
            self._settle(out, now)
        if state.index is None:
            return out
        due = math.floor(self.present(now) / self.period_s - GRACE)
        if due > state.index and any(t >= self._start for t in state.held_until.values()):
            state.open.setdefault(due - 1, Frame.empty(due - 1, self._size))
            if max(state.held_until.values()) >= self.present(now):
                state.heard_at = now.monotonic
        # Empty frames stay open, since a backlog may yet fill them.
        if filled := [index for index in state.open if index < due]:
            self._close_before(max(filled) + 1, out)
        if now.monotonic - state.heard_at >= PAUSE_S and self._is_complete(now):
            self._close_before(state.index + 1, out)
        return out

    def finish(self, now: Now) -> Framed:
        """A recording has ended."""
        state, out = self.state, Framed()
        self._settle(out, now)
        self._close_before(max(state.open, default=-math.inf) + 1, out)
        return out

    def _frame(self, at: float) -> Frame:
        index, frames = int(at // self.period_s), self.state.open
        return frames.get(index) or frames.setdefault(index, Frame.empty(index, self._size))

    def _has_moved_on(self, slot: int, at: float, now: Now) -> bool:
        """Notes a reading that is not late, and says whether a frame is due to close."""
        state = self.state
        state.heard_at = now.monotonic
        if state.behind:
            state.behind = []
        gap_s = at - state.newest[slot]
        if gap_s > 0 or gap_s < -WILD_S or at <= now.wall + self.period_s < state.newest[slot]:
            state.newest[slot], state.gaps_s[slot] = at, gap_s
        if state.time < at <= state.time + now.monotonic - state.moved_at + self._jitter_s:
            state.time, state.moved_at = at, now.monotonic
        self._live.add(slot)
        if state.newest[slot] < self._middle:
            self._awaited.add(slot)
            return False
        self._awaited.discard(slot)
        return not self._awaited or state.time >= self._middle + GRACE * self.period_s

    def _add_with_care(self, slot: int, value: float, timestamp: float, now: Now) -> Framed:
        state, out = self.state, Framed()
        if state.index is None and not state.open and abs(timestamp - now.wall) <= self.period_s:
            self._begin(timestamp, timestamp, now)
        present = self.present(now) if state.index is not None else min(timestamp, now.wall)
        expected = state.newest[slot] + state.gaps_s[slot]
        state.clocks.note(slot, value, timestamp, present, expected, now.wall, self.period_s)
        doubt, at = state.clocks.doubts.get(slot), self.place(slot, timestamp)
        out.refusal = self._put(slot, value, at, out, now)
        if at != timestamp and not out.refusal:
            out.moves.append((slot, value, timestamp, at))
        if doubt and doubt.is_steady(self.period_s) and not self._has_stepped_back(now):
            if sum(each.ahead_s > 0 for each in state.clocks.doubts.values()) >= self._majority:
                self._settle(out, now)  # it is the rest that lag
                state.clocks.doubts.clear()
            elif slot in state.clocks.doubts:
                self._set_offset(slot, out, now)
        if state.behind and self._has_stepped_back(now):
            self._follow_back(out, now)
        elif state.index is None and min(state.newest) > -math.inf:
            self._begin_at_oldest(now)
        if state.index is not None:
            self._close_due(out, now)
        return out

    def _put(self, slot: int, value: float, at: float, out: Framed, now: Now) -> str | None:
        state = self.state
        if at >= self._start:
            if not (refusal := put(self._frame(at).cells[slot], at, value, self._limit)):
                self._note_moved_ahead(slot, at, out, now)
            return refusal
        if at == state.newest[slot]:
            return "duplicate"
        if state.behind and self._is_gaining(at, now):
            state.behind = []
        state.behind_at = state.behind_at[0] if state.behind else now.monotonic, now.monotonic
        state.behind.append((slot, value, at))
        if len(state.behind) > BEHIND_PER_TAG * self._size:
            del state.behind[: len(state.behind) // 2]
        if at < state.time - self._keep_s:
            return "too old" if self._keep_s else "late"
        if at > state.newest[slot]:
            state.newest[slot], state.heard_at = at, now.monotonic
            self._open_at(state.index)
        self._note_late(int(at // self.period_s), now)
        return None

    def _note_late(self, index: int, now: Now) -> None:
        state = self.state
        if state.late_from is None:
            state.late_from, state.late_at = index, (now.monotonic, 0.0)
        state.late_from = min(state.late_from, index)
        state.late_at = state.late_at[0], now.monotonic

    def _note_moved_ahead(self, slot: int, at: float, out: Framed, now: Now) -> None:
        """When most tags step ahead together the stream is in order, and no queue is to come."""
        state = self.state
        is_first_step = state.newest[slot] < self._end <= at
        self._has_moved_on(slot, at, now)
        if at < self._end:
            return
        state.ahead_at = state.ahead_at if state.ahead else now.monotonic
        state.ahead += 1
        if (
            is_first_step
            and sum(abs(t - at) < self.period_s for t in state.newest) >= self._majority
        ):
            state.time, state.moved_at, state.ahead = max(at, state.time), now.monotonic, 0
        elif state.ahead >= AHEAD_PER_TAG * max(self._size, 10):
            self._settle(out, now)

    def _close_due(self, out: Framed, now: Now) -> None:
        """Invariant 3."""
        state = self.state
        while state.index is not None:
            due = math.floor(state.time / self.period_s - GRACE)
            if not self._awaited and self._live:
                reached = min(state.newest[slot] for slot in self._live)
                due = max(due, int(reached // self.period_s))
                if reached > state.time:
                    state.time, state.moved_at = reached, now.monotonic
            if due <= state.index:
                break
            self._close_before(due, out)
            self._judge_future_clocks(out, now)

    def _settle(self, out: Framed, now: Now) -> None:
        """Invariant 4."""
        state = self.state
        if state.index is None and state.open:
            self._begin_at_oldest(now)
        waiting = [slot for slot, at in enumerate(state.newest) if at >= self._start > -math.inf]
        doubts = state.clocks.doubts
        believed = [slot for slot in waiting if not (slot in doubts and doubts[slot].is_future)]
        times = [
            state.newest[s]
            for s in (waiting if len(waiting) - len(believed) >= self._majority else believed)
        ]
        agreed = (max if len(state.open) > MAX_OPEN_FRAMES else median_low)(times or [state.time])
        if agreed > state.time:
            state.time, state.moved_at = agreed, now.monotonic
        state.ahead = 0
        self._close_due(out, now)
        self._judge_future_clocks(out, now)
        state.ahead, state.ahead_at = int(max(state.newest) >= self._end > -math.inf), now.monotonic

    def _begin_at_oldest(self, now: Now) -> None:
        frames = self.state.open
        oldest = {
            s: i for i in sorted(frames, reverse=True) for s, c in enumerate(frames[i].cells) if c
        }
        agreed = median_low(oldest.values() or frames)
        first = min(index for index in frames if index >= agreed - BEGINNING_FRAMES)
        for index in [index for index in frames if index < first]:
            del frames[index]
            if index >= first - self._keep_s / self.period_s:
                self._note_late(index, now)
        start, newest = first * self.period_s, self.state.newest
        self._begin(start, start, now)
        reached = median_low(at for at in newest if at > -math.inf) if oldest else math.inf
        for slot, index in oldest.items():
            if index * self.period_s > reached + self.period_s:
                readings = [(value, at, start) for at, value in frames[index].cells[slot].items()]
                self.state.clocks.doubts.setdefault(
                    slot, Doubt(readings[0][1] - start, readings, start)
                )

    def _begin(self, start: float, time: float, now: Now) -> None:
        self.state.time, self.state.moved_at = time, now.monotonic
        self._open_at(int((start + 1e-6) // self.period_s))

    def _judge_future_clocks(self, out: Framed, now: Now) -> None:
        """The area has gone on without them."""
        doubts = self.state.clocks.doubts
        future = [slot for slot, doubt in doubts.items() if doubt.is_future]
        for slot in future:
            if (
                len(future) < self._majority
                and slot in doubts
                and self.state.newest[slot] > self.present(now) + self.period_s
            ):
                self._set_offset(slot, out, now)
            doubts.pop(slot, None)

    def _set_offset(self, slot: int, out: Framed, now: Now) -> None:
        """The readings that showed the clock to be wrong move to where they arrived."""
        state, clocks = self.state, self.state.clocks
        doubt, before = clocks.doubts.pop(slot), clocks.offsets.get(slot, 0.0)
        readings, offset = doubt.readings, doubt.offset(self.period_s)
        clocks.offsets[slot] = offset
        state.newest[slot] = -math.inf
        self._open_at(state.index)
        for _, timestamp, _ in readings:
            if frame := state.open.get(int((timestamp - before) // self.period_s)):
                frame.cells[slot].pop(timestamp - before, None)
                if not (frame.holds or any(frame.cells)):
                    del state.open[frame.index]
        for value, timestamp, present in readings:
            at = (
                timestamp - offset
                if abs(timestamp - offset - present) <= 2 * self.period_s
                else present
            )
            if not self._put(slot, value, at, out, now):
                out.moves.append((slot, value, timestamp - before, at))
        if step := clocks.shared_offset(self._live, self._majority, self.period_s):
            newest = [at + step for at in state.newest]
            self._start_timeline(out, now)
            state.newest = newest
            self._begin(self.present(now) + step, self.present(now) + step, now)

    def _is_gaining(self, at: float, now: Now) -> bool:
        """A queue runs faster than real time, however slow its link. A clock does not."""
        waited_s, paused_s = (now.monotonic - each for each in self.state.behind_at)
        run_s = at - self.state.behind[0][2]
        return (
            paused_s < self._step_s <= waited_s
            and run_s > waited_s + self._step_s / 4 + self.period_s
        )

    def _has_stepped_back(self, now: Now) -> bool:
        """A queue of old readings is soon followed by present ones. After a step, none come."""
        state, span_s = self.state, self._step_s
        if not state.behind or now.monotonic - state.behind_at[0] < span_s:
            return False
        has_run_on = state.behind[-1][2] - state.behind[0][2] >= span_s / 2
        return has_run_on and len({slot for slot, _, _ in state.behind}) >= self._majority

    def _follow_back(self, out: Framed, now: Now) -> None:
        behind = self.state.behind
        self._start_timeline(out, now)
        self.state.clocks.doubts, out.refusal = {}, None
        first = min(at for _, _, at in behind)
        self._begin(first, first, now)
        for slot, value, at in behind:
            if not self._put(slot, value, at, out, now):
                out.moves.append((slot, value, at, at))

    def _start_timeline(self, out: Framed, now: Now) -> None:
        state = self.state
        self._close_before(int(self.present(now) // self.period_s) + 1, out)
        state.open, state.behind, state.held_until = {}, [], {}
        state.newest, state.late_from = [-math.inf] * self._size, None
        state.timeline += 1
        out.stepped, out.moves = True, []

    def _is_complete(self, now: Now) -> bool:
        """Whether the frame is over, and at each live tag's usual pace it will get no more."""
        state = self.state
        is_over = state.index in state.open and now.wall >= self._middle + GRACE * self.period_s
        nexts = (state.newest[slot] + state.gaps_s[slot] for slot in self._awaited)
        return is_over and all(self._middle <= at < math.inf for at in nexts)

    def _close_before(self, index: float, out: Framed) -> None:
        frames = self.state.open
        out.frames += [frames.pop(each) for each in sorted(frames) if each < index]
        if self.state.index is not None and index > self.state.index:
            self._open_at(int(index))

    def _open_at(self, index: int | None) -> None:
        """The first open frame spans `_start` to `_middle`, and the next ends at `_end`."""
        self.state.index, period_s = index, self.period_s
        self._start = self._middle = self._end = -math.inf
        if index is not None:
            self._start, self._middle, self._end = ((index + n) * period_s for n in range(3))
        newest = self.state.newest
        oldest = self._start - self._stale_s if index is not None else math.inf
        self._live = {slot for slot, at in enumerate(newest) if at >= oldest}
        self._awaited = {slot for slot in self._live if newest[slot] < self._middle}

    @property
    def _majority(self) -> int:
        return (len(self._live) or self._size) // 2 + 1
