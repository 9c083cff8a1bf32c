"""Carries the last value of a publisher that sends only changes into the frames that follow."""

import math
from collections.abc import Iterator

from msgspec import Struct, field

from plumewatch.core.framing.cells import Frame

MAX_FILL = 50_000  # empty frames at once; a longer gap is a step of the clock


class Holds(Struct, array_like=True):
    """By slot."""

    values: dict[int, float] = field(default_factory=dict)
    until: dict[int, float] = field(default_factory=dict)

    def fill(self, frame: Frame, after: int | None, period_s: float) -> Iterator[Frame]:
        """The frames since `after` in which something was held, and then this one."""
        if after is not None and frame.index - after <= MAX_FILL:
            for index in range(after + 1, frame.index):
                empty = self._filled(Frame.empty(index, len(frame.cells)), period_s)
                if not any(empty.cells):
                    break
                yield empty
        self.until |= frame.holds
        self.values |= {slot: cell[max(cell)] for slot, cell in enumerate(frame.cells) if cell}
        yield self._filled(frame, period_s)

    def _filled(self, frame: Frame, period_s: float) -> Frame:
        middle = (frame.index + 0.5) * period_s
        for slot, value in self.values.items():
            if not frame.cells[slot] and middle <= self.until.get(slot, -math.inf):
                frame.cells[slot] = {middle: value}
        return frame
