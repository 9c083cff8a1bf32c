"""A frame as it is filled: the raw values of each tag."""

import math

from msgspec import Struct, field

Cell = dict[float, float]  # one tag's values by timestamp, so that a duplicate counts once

MAX_RATE_HZ = 200  # of one tag, in its own time
MAX_PER_CELL = 100_000


class Frame(Struct, array_like=True, gc=False):
    index: int  # its start, in periods since the epoch
    cells: list[Cell]  # by slot
    holds: dict[int, float] = field(default_factory=dict)  # by slot: until when its value lasts

    @classmethod
    def empty(cls, index: int, size: int) -> "Frame":
        return cls(index, [{} for _ in range(size)])


def cell_limit(period_s: float) -> float:
    return min(MAX_RATE_HZ * max(period_s, 1), MAX_PER_CELL)


def put(cell: Cell, at: float, value: float, limit: float) -> str | None:
    """Gives the reason if it is refused. Devices with coarse timestamps send several under one."""
    for _ in range(MAX_RATE_HZ if len(cell) < limit else 0):
        if at not in cell:
            cell[at] = value
            return None
        if cell[at] == value or (math.isnan(value) and math.isnan(cell[at])):
            return "duplicate"
        at = math.nextafter(at, math.inf)
    return "too fast"
