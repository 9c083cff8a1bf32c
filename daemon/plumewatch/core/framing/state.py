"""All that a framer remembers."""

import math
from typing import Self, TypeVar

from msgspec import Struct, field

from plumewatch.core.framing.cells import Frame
from plumewatch.core.framing.clocks import Clocks
from plumewatch.core.framing.deliveries import Deliveries
from plumewatch.readings import Now

T = TypeVar("T")


class FramerState(Struct):
    """Lists are by slot. Names that end in `_at` are monotonic times."""

    newest: list[float]  # place in time
    gaps_s: list[float]  # from the reading before that
    deliveries: Deliveries
    heard_at: float  # anything new: a repeated timestamp is no sign of life
    clocks: Clocks = field(default_factory=Clocks)
    open: dict[int, Frame] = field(default_factory=dict)
    index: int | None = None  # None until the area has a time
    time: float = -math.inf
    moved_at: float = 0.0
    ahead: int = 0  # readings beyond the next frame, since the time was last settled
    ahead_at: float = 0.0  # the first of them
    behind: list[tuple[int, float, float]] = field(default_factory=list)  # since one was on time
    behind_at: tuple[float, float] = (0.0, 0.0)  # the first and the last of them
    held_until: dict[int, float] = field(default_factory=dict)
    late_from: int | None = None
    late_at: tuple[float, float] = (0.0, 0.0)  # the first and the last of those readings
    timeline: int = 0

    @classmethod
    def fresh(cls, size: int, now: Now) -> Self:
        deliveries = Deliveries([-math.inf] * size, [(0.0, 0.0)] * size)
        return cls([-math.inf] * size, [0.0] * size, deliveries, now.monotonic)

    def rearranged(
        self, moved: dict[int, int], size: int, old_s: float, period_s: float, now: Now
    ) -> Self:
        """For other tags or another period. `moved` has the new slot of each tag that stays."""
        new = self.fresh(size, now)
        new.time, new.moved_at, new.timeline = self.time, self.moved_at, self.timeline
        new.index, new.late_from = (
            None if n is None else int((n * old_s + 1e-6) // period_s)
            for n in (self.index, self.late_from)
        )
        new.ahead, new.held_until = self.ahead, by_new_slot(self.held_until, moved)
        new.clocks.offsets = by_new_slot(self.clocks.offsets, moved)
        for before, slot in moved.items():
            new.newest[slot], new.gaps_s[slot] = self.newest[before], self.gaps_s[before]
            new.deliveries.began_at[slot] = self.deliveries.began_at[before]
            new.deliveries.waits_s[slot] = self.deliveries.waits_s[before]
            for frame in self.open.values():
                for at, value in frame.cells[before].items():
                    index = int(at // period_s)
                    new.open.setdefault(index, Frame.empty(index, size)).cells[slot][at] = value
        return new


def by_new_slot(by_slot: dict[int, T], moved: dict[int, int]) -> dict[int, T]:
    return {moved[slot]: value for slot, value in by_slot.items() if slot in moved}
