"""The two open frames of one area or surrogate, and the rule that closes the older."""

import math
from collections.abc import Callable

from msgspec import Struct

Cell = dict[float, float]  # one tag's values by stamp, so that a duplicate counts once
OnClose = Callable[[float, int, list[Cell]], None]  # start, empty frames before it, cells by slot

GRACE = 0.5  # of a period
SAVED_PER_CELL = 64


class SavedWindow(Struct, array_like=True):
    index: int | None
    skipped: int
    current: list[Cell]
    following: list[Cell]
    last: list[float]
    gap: list[float]


class Window:
    """`current` spans `start` to `middle`, and `following` spans `middle` to `end`."""

    def __init__(self, size: int, period: float, stale_s: float, on_close: OnClose) -> None:
        self.size, self.period, self.grace = size, period, period * GRACE
        self._stale_s, self._on_close = stale_s, on_close
        self.current: list[Cell] = [{} for _ in range(size)]
        self.following: list[Cell] = [{} for _ in range(size)]
        self._skipped = 0
        self.restart()

    def restart(self) -> None:
        """Closes what is open, and forgets what time it is."""
        self.close_all()
        self.last = [-math.inf] * self.size  # each tag's newest place in time
        self.gap = [0.0] * self.size  # from the reading before that
        self.long_gap = [0.0] * self.size  # of over a period, and the gap before was as long
        self.live = [False] * self.size
        self.waiting = 0  # live tags that have not moved past the current frame
        self.index: int | None = None  # the current frame's, counted from the epoch
        self.start = self.middle = self.end = -math.inf

    @property
    def majority(self) -> int:
        return (self.live.count(True) or self.size) // 2 + 1

    def pace(self, slot: int) -> float:
        """How often a tag reports. One long gap is an outage, and not yet a pace."""
        return min(self.gap[slot], self.long_gap[slot])

    def is_empty(self) -> bool:
        return not (any(self.current) or any(self.following))

    def is_complete(self) -> bool:
        """Whether, at each live tag's usual pace, the current frame will get no more."""
        paces = zip(self.last, self.gap, self.live, strict=True)
        return not self.is_empty() and all(
            self.middle <= last + gap < math.inf for last, gap, live in paces if live
        )

    def close(self) -> None:
        assert self.index is not None
        start, cells = self.start, self.current
        self.current, self.following = self.following, [{} for _ in cells]
        self._open(self.index + 1)
        if any(cells):
            skipped, self._skipped = self._skipped, 0
            self._on_close(start, skipped, cells)
        else:
            self._skipped += 1

    def close_all(self) -> None:
        while not self.is_empty():
            self.close()

    def advance(self, at: float) -> None:
        """The area's time has reached `at`: closes each frame whose grace has run out."""
        target = math.floor(at / self.period - GRACE)
        if self.index is None:
            self._open(target)
            return
        while self.index < target and not self.is_empty():
            self.close()
        if self.index < target:
            self._skipped += target - self.index
            self._open(target)

    def _open(self, index: int) -> None:
        self.index, period = index, self.period
        self.start, self.middle = index * period, (index + 1) * period
        self.end = (index + 2) * period
        oldest = self.start - self._stale_s
        self.live = live = [last >= oldest for last in self.last]
        self.waiting = live.count(True)

    def save(self) -> SavedWindow:
        current, following = (
            [_thinned(cell) for cell in cells] for cells in (self.current, self.following)
        )
        return SavedWindow(self.index, self._skipped, current, following, self.last, self.gap)

    def restore(self, saved: SavedWindow) -> None:
        self.current, self.following = saved.current, saved.following
        self.last, self.gap, self._skipped = saved.last, saved.gap, saved.skipped
        self.long_gap = [gap if gap < math.inf else 0.0 for gap in saved.gap]
        if saved.index is not None:
            self._open(saved.index)
            pairs = zip(self.live, self.following, strict=True)
            self.waiting = sum(live and not cell for live, cell in pairs)


def _thinned(cell: Cell) -> Cell:
    """Keeps the disk's wear from growing with a tag's rate."""
    return dict(list(cell.items())[:: max(1, math.ceil(len(cell) / SAVED_PER_CELL))])
