"""Puts each reading in its frame, and moves an area's time on."""

import math
from collections import Counter

from msgspec import Struct

from plumewatch.core.framing.clocks import Clocks, Stray
from plumewatch.core.framing.strays import Ahead, Behind
from plumewatch.core.framing.window import GRACE, Cell, OnClose, SavedWindow, Window
from plumewatch.readings import Now

MAX_RATE_HZ = 200  # of one tag, in its own time
MAX_PER_CELL = 100_000
JITTER_S = 2.0  # how far one stamp may outrun the time that has really passed
PAUSE_S = 3.0  # a backlog that is quiet for this long has ended


class SavedFramer(Struct, array_like=True):
    window: SavedWindow
    offsets: list[float]
    ahead: list[Stray]
    latest: float


class Framer:
    """One stamp moves the area's time only as far as real time has moved. Further takes a
    majority of the live tags, so a backlog runs at full speed and one wrong clock moves nothing.
    """

    def __init__(
        self,
        size: int,
        period: float,
        stale_s: float,
        on_close: OnClose,
        dropped: Counter[str],
        now: Now,
    ) -> None:
        self.window = Window(size, period, stale_s, on_close)
        self._clocks = Clocks(self.window)
        self._ahead, self._behind = Ahead(self._clocks), Behind(self._clocks)
        self.offsets = self._clocks.offsets
        self.heard_at = now.monotonic  # anything new: a repeated stamp is no sign of life
        self._stray_stamps = [math.nan] * size
        self._releasing: list[list[Stray]] = []  # held readings that are being placed
        self._patience = max(period + self.window.grace, JITTER_S)
        self._dropped = dropped
        self._cell_limit = min(MAX_RATE_HZ * max(period, 1), MAX_PER_CELL)
        self._jitter = min(JITTER_S, period * GRACE / 2)
        self._latest = -math.inf  # the area's time
        self._reach = -math.inf  # one stamp may move it as far as this plus the monotonic time

    def add(self, slot: int, value: float, stamp: float, now: Now) -> None:
        window = self.window
        at = stamp - self.offsets[slot]
        if window.middle <= at < window.end:
            cell = window.following[slot]
            if not cell:
                window.waiting -= window.live[slot]
                window.live[slot] = True
        elif window.start <= at < window.middle:
            cell = window.current[slot]
            if not window.live[slot]:
                window.waiting += 1
                window.live[slot] = True
        else:
            self._add_stray(Stray(slot, value, stamp, self._latest), now)
            return
        if cell and (at in cell or len(cell) >= self._cell_limit):
            self._squeeze_in(cell, at, value)
            return
        cell[at] = value
        self.heard_at = monotonic = now.monotonic
        if (gap := at - window.last[slot]) > 0:
            if gap > window.period:
                window.long_gap[slot] = min(gap, window.gap[slot])
            window.last[slot], window.gap[slot] = at, gap
        if not window.waiting and at >= window.middle:
            self._close_up_to(at, now)
        elif self._latest < at <= self._reach + monotonic:
            if at < window.middle + window.grace:
                self._latest, self._reach = at, at - monotonic + self._jitter
            else:
                self._close_up_to(at, now)

    def tick(self, now: Now) -> None:
        """Settles what no further reading has come to settle."""
        window, patience = self.window, self._patience
        if self._behind.has_stepped(now):
            self._follow_back(now)
        if self._ahead.alone_for(now) >= patience:
            self._stop_waiting(now)
        quiet = now.monotonic - self.heard_at
        if quiet >= patience:
            self.finish(now)
        elif quiet >= PAUSE_S and not self._ahead.strays:
            while window.is_complete() and now.wall >= window.middle + window.grace:
                window.close()

    def finish(self, now: Now) -> None:
        """Closes the frames that hold readings and no others, which a backlog may yet fill."""
        if self._ahead.strays:
            self._stop_waiting(now)
        self.window.close_all()

    def is_holding(self, slot: int) -> bool:
        """Whether this tag has sent readings that the frames have yet to reach."""
        place, end = self._clocks.place, self.window.end
        return any(s.slot == slot and place(s) >= end for held in self._releasing for s in held)

    def _squeeze_in(self, cell: Cell, at: float, value: float) -> None:
        """Devices with coarse stamps send several values under one."""
        for _ in range(MAX_RATE_HZ if len(cell) < self._cell_limit else 0):
            if at not in cell:
                cell[at] = value
                return
            if cell[at] == value or (math.isnan(value) and math.isnan(cell[at])):
                self._dropped["duplicate"] += 1
                return
            at = math.nextafter(at, math.inf)
        self._dropped["too fast"] += 1

    def _add_stray(self, stray: Stray, now: Now) -> None:
        at = self._clocks.place(stray)
        if stray.stamp != self._stray_stamps[stray.slot] and at != self.window.last[stray.slot]:
            self.heard_at, self._stray_stamps[stray.slot] = now.monotonic, stray.stamp
        if self._clocks.notice_repair(stray):
            self._retry(stray, now)
        elif at < self.window.start:
            self._add_late(stray, now)
        elif at <= self._reach + now.monotonic:
            self._close_up_to(at, now)
            self._retry(stray, now)
        else:
            self._ahead.keep(stray, now)
            if (agreed := self._ahead.agreed_time(now, self._patience)) is not None:
                self._follow(agreed, now)
            elif self._ahead.is_full():
                self._stop_waiting(now)

    def _add_late(self, stray: Stray, now: Now) -> None:
        if self._clocks.notice_steady_lag(stray):
            self._retry(stray, now)
            return
        self._dropped["late"] += 1
        self._behind.keep(stray, now)
        if self._behind.has_stepped(now):
            self._follow_back(now)

    def _retry(self, stray: Stray, now: Now) -> None:
        heard_at = self.heard_at
        self.add(stray.slot, stray.value, stray.stamp, now)
        self.heard_at = heard_at

    def _move_to(self, at: float, now: Now) -> None:
        self.window.advance(at)
        self._latest, self._reach = at, at - now.monotonic + self._jitter

    def _close_up_to(self, at: float, now: Now) -> None:
        """A reading has ended the current frame, overtaking any that are held."""
        window, held = self.window, self._ahead.take()
        ending = window.middle
        self._releasing.append(held)
        if held:
            self._clocks.notice_jumps(held, at, now)
            due = [stray for stray in held if self._clocks.place(stray) < ending]
            held = [stray for stray in held if self._clocks.place(stray) >= ending]
            for stray in due:
                self._retry(stray, now)
        window.close()
        self._move_to(at, now)
        for stray in held:
            self._retry(stray, now)
        self._releasing.pop()
        self._review_clocks(now)

    def _review_clocks(self, now: Now) -> None:
        if any(self.offsets) and (step := self._clocks.review(self._latest)):
            self.window.restart()
            self._move_to(self._latest + step, now)

    def _follow(self, until: float, now: Now) -> None:
        """Takes the held readings as far as a time that the area has shown to be real."""
        clocks, held = self._clocks, self._ahead.take()
        if self.window.index is None:
            self._move_to(clocks.beginning(held, until), now)
        last_taken = max((n for n, s in enumerate(held) if clocks.place(s) <= until), default=0)
        clocks.notice_jumps(held[:last_taken], until, now)
        self._releasing.append(held)
        for stray in sorted(held, key=clocks.place):
            if self.window.end <= clocks.place(stray) <= until:
                self._move_to(clocks.place(stray), now)
            if clocks.place(stray) < self.window.end:
                self._retry(stray, now)
            else:
                self._ahead.keep(stray._replace(area_time=self._latest), now)
        self._releasing.pop()
        self._review_clocks(now)

    def _stop_waiting(self, now: Now) -> None:
        """No more tags are coming. Short of a majority, they are wrong or are all that is left."""
        if (agreed := self._ahead.agreed_time(now, patience=0)) is not None:
            self._follow(agreed, now)
        if not (held := self._ahead.strays):
            return
        if self.window.index is not None:
            suspects = held
            if self._ahead.is_alone():
                suspects = [s for s in held if self._clocks.is_in_future(s, self._latest, now)]
            self._clocks.notice_jumps(suspects, self._latest, now)
            # Stamps that run on into the future, even so, must not take the area with them.
            credible = [s for s in held if not self._clocks.is_in_future(s, self._latest, now)]
            self._dropped["too fast"] += len(held) - len(credible)
            held[:] = credible
        self._follow(max(map(self._clocks.place, held), default=self._latest), now)

    def _follow_back(self, now: Now) -> None:
        late = self._behind.take()
        self._dropped["late"] -= len(late)
        self.finish(now)
        self.window.restart()
        self._latest = self._reach = -math.inf
        for stray in late:
            self._retry(stray, now)

    def save(self) -> SavedFramer:
        return SavedFramer(self.window.save(), self.offsets, self._ahead.strays, self._latest)

    def restore(self, saved: SavedFramer, now: Now) -> None:
        self.window.restore(saved.window)
        self.offsets[:], self._latest = saved.offsets, saved.latest
        for stray in saved.ahead:
            self._ahead.keep(stray, now)
