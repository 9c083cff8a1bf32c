"""Keeps readings from outside the open frames until it is clear whether the area has stepped."""

from statistics import median_low

from plumewatch.core.framing.clocks import Clocks, Stray
from plumewatch.readings import Now

AHEAD_PER_TAG = 200
BEHIND_PER_TAG = 2000
STEP_FRAMES = 2  # stamps that stay behind for this long have stepped


class _Strays:
    def __init__(self, clocks: Clocks) -> None:
        self._clocks, self._window = clocks, clocks.window
        self.strays: list[Stray] = []
        self._reached: dict[int, float] = {}  # by slot
        self._since = 0.0  # monotonic
        self._places: list[float] = []  # of all tags then: any reading on time changes them

    def keep(self, stray: Stray, now: Now) -> None:
        if not self.strays:
            self._since, self._places = now.monotonic, self._window.last[:]
        self.strays.append(stray)
        self._reached[stray.slot] = self._clocks.place(stray)

    def take(self) -> list[Stray]:
        strays, self.strays = self.strays, []
        self._reached.clear()
        return strays

    def is_alone(self) -> bool:
        """Whether nothing has arrived on time since the first of these."""
        return self._places == self._window.last


class Ahead(_Strays):
    def agreed_time(self) -> float | None:
        """Where the area has got to, once most of its tags are held."""
        window = self._window
        # With no time of its own yet, an area needs three tags to outvote one.
        needed = window.majority if window.index is not None else max(window.majority, 3)
        if len(self._reached) < min(needed, window.size):
            return None
        return median_low(self._reached.values())

    def alone_for(self, now: Now) -> float:
        return now.monotonic - self._since if self.strays and self.is_alone() else 0.0

    def is_full(self) -> bool:
        return len(self.strays) >= AHEAD_PER_TAG * max(self._window.size, 10)


class Behind(_Strays):
    def keep(self, stray: Stray, now: Now) -> None:
        if not self.is_alone() or self._is_full():
            self.take()
        super().keep(stray, now)

    def has_stepped(self, now: Now) -> bool:
        """A burst of old readings is soon followed by present ones. After a step, none come."""
        if self.strays and not self.is_alone():
            self.take()
        if not self.strays or len(self._reached) < self._window.majority:
            return False
        span, place = STEP_FRAMES * self._window.period, self._clocks.place
        stayed = now.monotonic - self._since >= span or self._is_full()
        return stayed and place(self.strays[-1]) - min(map(place, self.strays)) >= span

    def _is_full(self) -> bool:
        return len(self.strays) >= BEHIND_PER_TAG * max(self._window.size, 10)
