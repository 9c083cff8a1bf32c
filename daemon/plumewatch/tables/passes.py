"""In the hour that local clocks repeat, the order of the rows tells which pass a time is."""

import math
from collections.abc import Hashable, Iterable


class Passes:
    """Follows each series of rows. A series of None has no order. Failures are ValueErrors."""

    def __init__(self, zoned: bool) -> None:
        self._zoned = zoned
        self._latest: dict[Hashable, tuple[float, float]] = {}  # stamp, and the step to it
        self._skipped: Iterable[tuple[Hashable, float]] = ()

    def skip(self, series: Iterable[Hashable], stamps: Iterable[float]) -> None:
        """Rows in no doubt. They are followed only if the next rows are in doubt."""
        self._skipped = zip(series, stamps, strict=True)

    def choose(self, series: Hashable, early: float, late: float | None) -> float:
        """`late` is None for a time in no doubt."""
        for earlier in self._skipped:
            self._follow(*earlier)
        self._skipped = ()
        latest, step = self._latest.get(series, (math.nan, 0.0))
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
            stamp = late if (late < latest if step < 0 else early <= latest < late) else early
        self._follow(series, stamp)
        return stamp

    def _follow(self, series: Hashable, stamp: float) -> None:
        latest, _ = self._latest.get(series, (math.nan, 0.0))
        if stamp != latest and not math.isnan(stamp):
            self._latest[series] = stamp, stamp - latest
