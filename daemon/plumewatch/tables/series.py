"""Tables of readings: whole in memory for training, or streamed for replay."""

import logging
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, NamedTuple

import numpy as np

from plumewatch.readings import Reading
from plumewatch.site.tables import Tables
from plumewatch.tables.layouts import Floats, open_table

log = logging.getLogger(__name__)

_BATCH_CELLS = 4096


class Series(NamedTuple):
    times: Floats  # epoch seconds, oldest first
    values: Floats  # rows x tags; NaN is missing, of bad quality or over-range


def read_series(
    path: Path, tags: Sequence[str], settings: Tables, optional: Collection[str] = ()
) -> Series:
    """An `optional` tag with no column is all NaN. What was assumed or skipped is logged."""
    return _read(path, tags, settings, optional, timed=True)


def read_columns(
    path: Path, tags: Sequence[str], settings: Tables, optional: Collection[str] = ()
) -> Floats:
    """As `read_series`, but a table with no time column is taken in its own order."""
    return _read(path, tags, settings, optional, timed=False).values


def _read(
    path: Path, tags: Sequence[str], settings: Tables, optional: Collection[str], timed: bool
) -> Series:
    table = open_table(path, tags, settings, optional, timed)
    rows = np.concatenate(list(table.blocks(keep_over_range=False)))
    for note in table.sheet.report():
        log.warning(note)
    return Series(*table.pivot(rows[np.argsort(rows[:, 0], kind="stable")]))


class Recording:
    """Batches of stamped readings, oldest first. Missing cells and bad quality are left out.

    A cell that is over-range gives `OVER_RANGE`. The whole file is checked before the first
    batch, and its numbers wait in a temporary file.
    """

    def __init__(
        self, path: Path, tags: Sequence[str], settings: Tables, optional: Collection[str] = ()
    ) -> None:
        self._table = open_table(path, tags, settings, optional, timed=True)
        self.notes: list[str] = []  # what was assumed or skipped, once iteration has begun

    def __iter__(self) -> Iterator[list[Reading]]:
        tags = np.array(self._table.tags, object)
        with TemporaryFile() as spool:
            for rows in self._in_time_order(spool):
                places, values, times = self._table.readings(rows)
                if len(places):
                    yield list(
                        zip(tags[places].tolist(), values.tolist(), times.tolist(), strict=True)
                    )

    def _in_time_order(self, spool: IO[bytes]) -> Iterator[Floats]:
        count, rising, falling = self._fill(spool)
        width = self._table.width
        size = max(1, _BATCH_CELLS // width)
        starts = range(0, count, size)
        if rising or falling:
            for start in starts if rising else reversed(starts):
                spool.seek(start * width * 8)
                rows = np.frombuffer(spool.read(size * width * 8)).reshape(-1, width)
                yield rows if rising else rows[::-1]
        else:
            stored = np.memmap(spool, np.float64, "r", shape=(count, width))
            order = np.argsort(stored[:, 0], kind="stable")
            for start in starts:
                yield np.asarray(stored[order[start : start + size]])

    def _fill(self, spool: IO[bytes]) -> tuple[int, bool, bool]:
        """The number of rows, and whether their times only rise, and only fall."""
        count, rising, falling = 0, True, True
        times = np.empty(0)
        for rows in self._table.blocks(keep_over_range=True):
            times = np.concatenate([times[-1:], rows[:, 0]])
            rising &= bool((times[1:] >= times[:-1]).all())
            falling &= bool((times[1:] <= times[:-1]).all())
            count += len(rows)
            spool.write(rows.tobytes())
        spool.flush()
        self.notes = self._table.sheet.report()
        return count, rising, falling
