"""In the hour that local clocks repeat, the order of the rows tells which pass a time is."""

import math
from collections.abc import Hashable, Iterable


class Passes:
    """Follows each series of rows. A series of None has no order. Failures are ValueErrors."""

    def __init__(self, zoned: bool) -> None:
        self._zoned = zoned
        self._latest: dict[Hashable, float] = {}
        self._steps: dict[Hashable, float] = {}  # the last change of time, where it was followed

    def skip(self, series: Iterable[Hashable], stamps: Iterable[float]) -> None:
        """Rows in no doubt."""
        self._latest.update(zip(series, stamps, strict=True))

    def choose(self, series: Hashable, early: float, late: float | None) -> float:
        """`late` is None for a time in no doubt."""
        latest, step = self._latest.get(series, math.nan), self._steps.get(series, 0.0)
        stamp = early
        if late is not None and not self._zoned:
            turn = stamp - latest
            if step * turn < 0 and abs(abs(turn - step) - 3600) < 1:
                raise ValueError(
                    "the hour repeats, as local time does. "
                    "Set `timezone` under [tables] in the site file"
                )
        elif late is not None:
            if series is None:
                raise ValueError("local clocks pass it twice; add its offset")
            is_second_pass = late < latest or (early <= latest < late and not step < 0)
            stamp = late if is_second_pass else early
        if stamp != latest and not math.isnan(stamp):
            self._latest[series], self._steps[series] = stamp, stamp - latest
        return stamp
