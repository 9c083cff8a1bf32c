"""A time series of bounded size, which gives up resolution and keeps its peaks."""

from array import array
from bisect import bisect_left

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray


class Series(Struct):
    """Packed little-endian, because a list of floats costs eight times the memory."""

    times: bytes  # float64 epoch seconds, rising
    values: bytes  # float32, row after row; NaN is missing
    columns: int
    step_s: float  # what one of the older rows stands for


class Trend:
    """The first `peaks` columns keep their maximum. The others follow the row that had it."""

    __slots__ = (
        "_keep_s",
        "_peaks",
        "_period_s",
        "_step_s",
        "_times",
        "_values",
        "columns",
        "room",
    )

    def __init__(self, columns: int, peaks: int, period_s: float, keep_s: float, room: int) -> None:
        self.columns, self._peaks, self._step_s, self._keep_s = columns, peaks, period_s, keep_s
        self._period_s, self.room = period_s, room  # room is in rows
        self._times, self._values = array("d"), array("f")

    @property
    def span(self) -> tuple[float, float] | None:
        return (self._times[0], self._times[-1]) if self._times else None

    def append(self, time: float, row: list[float]) -> None:
        """When a clock steps back, what now lies in the future is forgotten."""
        times = self._times
        if times and time <= times[-1]:
            self.forget_from(time)
        times.append(time)
        self._values.fromlist(row)
        if len(times) >= self.room:
            self._thin()

    def insert(self, time: float, row: list[float]) -> None:
        """For rows that may come late."""
        place = bisect_left(self._times, time)
        self._times.insert(place, time)
        self._values[place * self.columns : place * self.columns] = array("f", row)
        if len(self._times) >= self.room:
            self._thin()

    def blank(self) -> "Trend":
        return Trend(self.columns, self._peaks, self._period_s, self._keep_s, self.room)

    def replace_with(self, newer: "Trend") -> None:
        """From the other's first row on."""
        if newer._times:
            self.forget_from(newer._times[0])
            self._times += newer._times
            self._values += newer._values
            self._step_s = max(self._step_s, newer._step_s)
            if len(self._times) >= self.room:
                self._thin()

    def forget_from(self, time: float) -> None:
        place = bisect_left(self._times, time)
        del self._times[place:], self._values[place * self.columns :]

    def since(self, time: float) -> Series:
        place = bisect_left(self._times, time)
        return Series(
            np.asarray(self._times[place:], "<f8").tobytes(),
            np.asarray(self._values[place * self.columns :], "<f4").tobytes(),
            self.columns,
            self._step_s,
        )

    def _thin(self) -> None:
        """Leaves the newest quarter as it is, and merges the rest into half of the room."""
        times, rows = np.array(self._times), np.array(self._values).reshape(-1, self.columns)
        newest = len(times) - self.room // 4
        oldest = min(bisect_left(self._times, times[-1] - self._keep_s), newest - 1)
        while len(starts := _bin_starts(times[oldest:newest], self._step_s)) > self.room // 2:
            self._step_s *= 2
        chosen, merged = _merge(rows[oldest:newest], starts, self._peaks)
        self._times = array("d", times[oldest + chosen].tobytes() + times[newest:].tobytes())
        self._values = array("f", merged.tobytes() + rows[newest:].tobytes())


def _bin_starts(times: NDArray[np.float64], step_s: float) -> NDArray[np.intp]:
    bins = times // step_s
    return np.concatenate([[True], bins[1:] != bins[:-1]]).nonzero()[0]


def _merge(
    rows: NDArray[np.float32], starts: NDArray[np.intp], peaks: int
) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
    """Which row stands for each bin, and its values."""
    if not peaks:
        return starts, rows[starts]
    bins = np.searchsorted(starts, np.arange(len(rows)), side="right")
    chosen = np.lexsort((-np.fmax.reduce(rows[:, :peaks], axis=1), bins))[starts]
    merged = rows[chosen]
    merged[:, :peaks] = np.fmax.reduceat(rows[:, :peaks], starts)
    return chosen, merged
