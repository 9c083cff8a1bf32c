"""Keeps readings from outside the open frames until it is clear whether the area has stepped."""

import math
from statistics import median_high, median_low

from plumewatch.core.framing.clocks import Clocks, Stray
from plumewatch.readings import Now

AHEAD_PER_TAG = 200
BEHIND_PER_TAG = 2000
STEP_FRAMES = 2  # stamps that stay behind for this long have stepped


class _Strays:
    def __init__(self, clocks: Clocks) -> None:
        self._clocks, self._window = clocks, clocks.window
        self.strays: list[Stray] = []
        self._first: dict[int, float] = {}  # places, by slot
        self._reached: dict[int, float] = {}
        self._since = 0.0  # monotonic
        self._places: list[float] = []  # of all tags then: any reading on time changes them

    def keep(self, stray: Stray, now: Now) -> None:
        if not self.strays:
            self._since, self._places = now.monotonic, self._window.last[:]
        self.strays.append(stray)
        self._reached[stray.slot] = at = self._clocks.place(stray)
        self._first.setdefault(stray.slot, at)

    def take(self) -> list[Stray]:
        strays, self.strays = self.strays, []
        self._first.clear()
        self._reached.clear()
        return strays

    def is_alone(self) -> bool:
        """Whether nothing has arrived on time since the first of these."""
        return self._places == self._window.last


class Ahead(_Strays):
    def agreed_time(self, now: Now, patience: float) -> float | None:
        """Where the area has got to, once most of its tags are held."""
        window = self._window
        # With no time of its own yet, an area needs three tags to outvote one.
        needed = window.majority if window.index is not None else max(window.majority, 3)
        if len(self._reached) < min(needed, window.size):
            return None
        agreed = median_low(self._reached.values())
        if self._are_queues() and now.monotonic - self._since < patience:
            awaited = [slot for slot, live in enumerate(window.live) if live] or range(window.size)
            if any(self._reached.get(slot, -math.inf) < agreed for slot in awaited):
                return None
        return agreed

    def _are_queues(self) -> bool:
        """After an outage, devices may each empty their own queue, one after another."""
        if len(self.strays) == len(self._reached):
            return False
        spans = (at - self._first[slot] for slot, at in self._reached.items())
        return median_high(spans) >= self._window.period

    def alone_for(self, now: Now) -> float:
        return now.monotonic - self._since if self.strays and self.is_alone() else 0.0

    def is_full(self) -> bool:
        return len(self.strays) >= AHEAD_PER_TAG * max(self._window.size, 10)


class Behind(_Strays):
    def keep(self, stray: Stray, now: Now) -> None:
        if not self.is_alone():
            self.take()
        elif self._is_full():
            del self.strays[: len(self.strays) // 2]
        super().keep(stray, now)

    def has_stepped(self, now: Now) -> bool:
        """A burst of old readings is soon followed by present ones. After a step, none come."""
        if self.strays and not self.is_alone():
            self.take()
        if not self.strays or len(self._reached) < self._window.majority:
            return False
        span, place = STEP_FRAMES * self._window.period, self._clocks.place
        # No real time passes in a backlog, so there the number of readings has to do.
        is_backlog = now.wall > self._window.end + span
        stayed = now.monotonic - self._since >= span or (is_backlog and self._is_full())
        return stayed and place(self.strays[-1]) - min(map(place, self.strays)) >= span

    def _is_full(self) -> bool:
        return len(self.strays) >= BEHIND_PER_TAG * max(self._window.size, 10)
