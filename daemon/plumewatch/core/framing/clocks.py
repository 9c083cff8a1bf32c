"""Tells a wrong clock from a queue, and keeps the offset that puts its readings right."""

import math
from statistics import median_low
from typing import NamedTuple

from plumewatch.core.framing.window import Window
from plumewatch.readings import Now

STEADY_FRAMES = 5  # a lag that lasts this long is a clock
BEGINNING_FRAMES = 2000  # a first stamp further than this behind the others is wrong


class Stray(NamedTuple):
    """A reading outside the open frames."""

    slot: int
    value: float
    stamp: float
    area_time: float  # when it arrived


class _Lag(NamedTuple):
    seconds: float
    since: float  # area time
    last_on_time: float


class Clocks:
    def __init__(self, window: Window) -> None:
        self.window = window
        self.offsets = [0.0] * window.size  # how far each tag's clock is ahead of the area's
        self._lags: dict[int, _Lag] = {}

    def place(self, stray: Stray) -> float:
        return stray.stamp - self.offsets[stray.slot]

    def is_in_future(self, stray: Stray, area_time: float, now: Now) -> bool:
        """The gateway's clock is a witness only while the area is not ahead of it too."""
        return self.place(stray) > now.wall + self.window.period >= area_time

    def beginning(self, held: list[Stray], agreed: float) -> float:
        horizon = agreed - BEGINNING_FRAMES * self.window.period
        return min((at for at in map(self.place, held) if at >= horizon), default=agreed)

    def notice_jumps(self, overtaken: list[Stray], area_time: float, now: Now) -> None:
        """Later readings put the area at `area_time`, so a tag that jumped beyond it is wrong.

        One whose stamps carry on from its own past is only being delivered before the others.
        """
        window = self.window
        horizon = area_time + window.period
        for slot, stray in {stray.slot: stray for stray in reversed(overtaken)}.items():
            at, expected = self.place(stray), self._expected(slot)
            jumped = abs(at - expected) >= window.period
            drifted = self.offsets[slot] or self.is_in_future(stray, area_time, now)
            if at > horizon and (jumped or drifted):
                places = (expected if jumped else math.nan, stray.area_time, area_time)
                place = next((p for p in places if window.start <= p <= horizon), window.start)
                self.offsets[slot] = stray.stamp - place

    def notice_steady_lag(self, stray: Stray) -> bool:
        """A queue that is catching up gains on the area's time; a slow clock does not."""
        slot, window = stray.slot, self.window
        lag = _Lag(stray.area_time - stray.stamp, stray.area_time, window.last[slot])
        first = self._lags.setdefault(slot, lag)
        drifted = abs(lag.seconds - first.seconds) > window.period
        if drifted or lag.last_on_time != first.last_on_time:
            self._lags[slot] = lag
        elif lag.since - first.since >= STEADY_FRAMES * window.period:
            # Kept off the frame's edge, where rounding could make it late again.
            self.offsets[slot] = stray.stamp - max(stray.area_time, window.start + 1e-3)
            del self._lags[slot]
            return True
        return False

    def notice_repair(self, stray: Stray) -> bool:
        """A clock has been put right once its own stamp fits better than the corrected one."""
        offset, is_live = self.offsets[stray.slot], self.window.live[stray.slot]
        expected = self._expected(stray.slot) if is_live else stray.area_time
        if offset and abs(stray.stamp - expected) < abs(stray.stamp - offset - expected):
            self.offsets[stray.slot] = 0.0
            return True
        return False

    def review(self, area_time: float) -> float:
        """Drops offsets that are no longer needed, and gives the step that the area must follow.

        There is one when most clocks have stepped alike, one after another.
        """
        window, offsets = self.window, self.offsets
        for slot, last in enumerate(window.last):
            if -window.period <= last + offsets[slot] - area_time <= window.grace:
                offsets[slot] = 0.0
        live = [offset for offset, live in zip(offsets, window.live, strict=True) if live]
        step = median_low(live or [0.0])
        if not step or sum(abs(o - step) <= window.period for o in live) <= window.size / 2:
            return 0.0
        offsets[:] = [o - step if abs(o - step) > window.period else 0.0 for o in offsets]
        return step

    def _expected(self, slot: int) -> float:
        last, gap = self.window.last[slot], self.window.gap[slot]
        return last + (gap if math.isfinite(gap) else self.window.period)
