"""Wide and long tables of readings, as blocks of numbers."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import compress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from plumewatch.errors import UserError, did_you_mean
from plumewatch.site.tables import Tables
from plumewatch.tables import names
from plumewatch.tables.flags import FlagColumn, Flags, find_flag_columns
from plumewatch.tables.numbers import Numbers
from plumewatch.tables.sheet import Block, Sheet, listed
from plumewatch.tables.times import DATE_NAMES, TIME_NAMES, Times, find_time_columns, first_cell

Floats = NDArray[np.float64]

MAX_TAGS = 200_000  # different names in a long table
_TAG_NAMES = ("tag", "tagname", "tag name", "tag id", "point", "sensor", "name", "variable", "id")
_VALUE_NAMES = ("value", "val", "reading")
_DATED = re.compile(r"\d+[-/. ]\w+[-/. ]\d+")


def open_table(
    path: Path, tags: Sequence[str], settings: Tables, optional: Collection[str], timed: bool
) -> "Wide | Long":
    time_names = (settings.time_column,) if settings.time_column else TIME_NAMES
    sheet = Sheet(path, {*tags, *time_names, *DATE_NAMES, *_TAG_NAMES, *_VALUE_NAMES}, settings)
    columns = sheet.find(tags)
    time = find_time_columns(sheet, time_names, DATE_NAMES, columns.values())
    if not time and settings.time_column:
        raise sheet.no_column(settings.time_column, columns.values())
    if not time and 0 not in columns.values() and _DATED.match(first_cell(sheet, 0)):
        time = [0]
    titles = [names.loose(title) for title in sheet.header]
    tag, value = (
        [titles.index(name) for name in usual if name in titles][:1]
        for usual in (_TAG_NAMES, _VALUE_NAMES)
    )
    long = tag and value and not columns
    if tag and time and not value and not columns:
        raise sheet.no_column("value", tag + time)
    absent = [name for name in tags if name not in columns and name not in optional]
    if not long and (absent or (tags and not columns)):
        raise sheet.no_column((absent or tags)[0], [*columns.values(), *time])
    if not time and (timed or long):
        error = sheet.no_column("time", columns.values())
        raise UserError(f"{error} `time_column` under [tables] in the site file can name another.")
    if long:
        flags = find_flag_columns(sheet, {sheet.header[value[0]]: value[0]}, time + tag)
        return Long(sheet, tags, optional, time, tag + value, flags)
    return Wide(sheet, tags, time, columns, find_flag_columns(sheet, columns, time))


class _Layout:
    """`blocks` gives matrices in the file's order, with the time in the first column."""

    width: int

    def __init__(
        self, sheet: Sheet, tags: Sequence[str], time: list[int], flags: list[FlagColumn]
    ) -> None:
        self.sheet = sheet
        self.tags = tags
        self._time = time
        self._flags = flags
        self._flag_columns = [flag.column for flag in flags]
        self._times = Times(sheet, time) if time else None

    def _dated(self, times: Floats, values: Floats, lines: Sequence[int]) -> Floats:
        """Rows with no time are dropped, unless readings would go with them."""
        rows: Floats = np.column_stack([times, values])
        undated = np.isnan(rows[:, 0])
        for row in np.flatnonzero(undated).tolist():
            if not np.isnan(values[row]).all():
                raise self.sheet.error(lines[row], "it has readings but no time.")
            self.sheet.skip(lines[row])
        return np.compress(~undated, rows, axis=0)

    def _finish(self, numbers: Numbers, flags: Flags, any_rows: bool) -> None:
        if not any_rows:
            raise self.sheet.error(self.sheet.header_line, "there are no rows below the header.")
        numbers.report()
        flags.report()
        if self._times:
            self._times.report()


class Wide(_Layout):
    """A row is the time, then a value for each tag that has a column."""

    def __init__(
        self,
        sheet: Sheet,
        tags: Sequence[str],
        time: list[int],
        columns: dict[str, int],
        flags: list[FlagColumn],
    ) -> None:
        super().__init__(sheet, tags, time, flags)
        self._places = np.array([n for n, tag in enumerate(tags) if tag in columns], np.intp)
        self._columns = [columns[tags[place]] for place in self._places]
        self.width = 1 + len(self._columns)
        titles = [sheet.header[n] for tag, n in columns.items() if not names.unit_of(tag)]
        if with_units := list(filter(names.unit_of, titles)):
            sheet.notes.append(f"the site file's units apply, not those in {listed(with_units)}.")

    def blocks(self, keep_over_range: bool) -> Iterator[Floats]:
        numbers = Numbers(self.sheet, self.sheet.blocks(self._columns), keep_over_range)
        flags = Flags(self.sheet, numbers, self._flags, self._columns)
        filled = np.zeros(len(self._columns), bool)
        any_rows = False
        for lines, cells in self.sheet.blocks(self._time + self._columns + self._flag_columns):
            time, rest = cells[: len(self._time)], cells[len(self._time) :]
            readings, flag_cells = rest[: len(self._columns)], rest[len(self._columns) :]
            values = np.empty((len(lines), len(readings)))
            for n, column in enumerate(readings):
                values[:, n] = numbers.column(column, lines)
            filled |= ~np.isnan(values).all(axis=0)
            flags.apply(flag_cells, values)
            times = np.array(lines, np.float64)
            if self._times:
                times[:] = self._times.column(time, lines, [0] * len(lines))
            elif not any_rows and np.isnan(values[0]).all():
                times[0] = np.nan  # units
            rows = self._dated(times, values, lines)
            any_rows |= len(rows) > 0
            yield rows
        self._finish(numbers, flags, any_rows)
        for place in self._places[~filled]:
            self.sheet.notes.append(f"the column {self.tags[place]!r} holds no number.")

    def readings(self, rows: Floats) -> tuple[NDArray[np.intp], Floats, Floats]:
        """Each one's place in `tags`, value and time."""
        row, column = np.nonzero(~np.isnan(rows[:, 1:]))
        return self._places[column], rows[row, column + 1], rows[row, 0]

    def pivot(self, rows: Floats) -> tuple[Floats, Floats]:
        values = np.full((len(rows), len(self.tags)), np.nan)
        values[:, self._places] = rows[:, 1:]
        return rows[:, 0].copy(), values


class Long(_Layout):
    """A row is the time, the value and the tag's place in `tags`."""

    width = 3

    def __init__(
        self,
        sheet: Sheet,
        tags: Sequence[str],
        optional: Collection[str],
        time: list[int],
        columns: list[int],  # tag and value
        flags: list[FlagColumn],
    ) -> None:
        super().__init__(sheet, tags, time, flags)
        self._columns = columns
        self._optional = optional
        self._place_of = {tag: place for place, tag in enumerate(tags)}
        self._places: dict[str, int] = {}  # by the table's spelling
        self._spellings: dict[str, str] = {}  # by tag
        self._seen: set[str] = set()

    def blocks(self, keep_over_range: bool) -> Iterator[Floats]:
        assert self._times is not None
        values_only = (Block(lines, cells[1:]) for lines, cells in self._wanted(self._columns))
        numbers = Numbers(self.sheet, values_only, keep_over_range)
        flags = Flags(self.sheet, numbers, self._flags, self._columns[1:])
        any_rows = False
        for lines, cells in self._wanted(self._columns + self._flag_columns + self._time):
            tags, readings, *rest = cells
            values = numbers.column(readings, lines)
            flags.apply(rest[: len(self._flags)], values[:, None])
            times = self._times.column(rest[len(self._flags) :], lines, tags)
            places = np.fromiter(map(self._places.__getitem__, tags), np.intp)
            any_rows = True
            yield np.column_stack(
                [self._dated(times, values[:, None], lines), places[~np.isnan(times)]]
            )
        for tag in self.tags if self._seen else ():
            if tag not in self._spellings and tag not in self._optional:
                hint = did_you_mean(tag, self._seen - self._places.keys())
                raise UserError(f"{self.sheet.path}: no row has the tag {tag!r}.{hint}")
        self._finish(numbers, flags, any_rows)

    def readings(self, rows: Floats) -> tuple[NDArray[np.intp], Floats, Floats]:
        rows = rows[~np.isnan(rows[:, 1])]
        return rows[:, 2].astype(np.intp), rows[:, 1], rows[:, 0]

    def pivot(self, rows: Floats) -> tuple[Floats, Floats]:
        times = np.unique(rows[:, 0])
        places, readings, stamps = self.readings(rows)
        values = np.full((len(times), len(self.tags)), np.nan)
        values[np.searchsorted(times, stamps), places] = readings
        return times, values

    def _wanted(self, columns: list[int]) -> Iterator[Block]:
        """Other tags' rows are left unread, whatever they hold."""
        for lines, cells in self.sheet.blocks(columns):
            present = set(cells[0])
            if new := present - self._seen:
                self._meet(sorted(new), lines[-1])
            if self._places.keys() >= present:
                yield Block(lines, cells)
            elif any(keep := list(map(self._places.__contains__, cells[0]))):
                yield Block(list(compress(lines, keep)), [list(compress(c, keep)) for c in cells])

    def _meet(self, new: list[str], line: int) -> None:
        """Works out which of these names, met for the first time, are wanted tags."""
        self._seen.update(new)
        if len(self._seen) > MAX_TAGS:
            raise self.sheet.error(line, f"the table has over {MAX_TAGS:,} tags.")
        for tag, hits in names.match(self.tags, new).items():
            for name in (new[n] for n in hits):
                known = self._spellings.setdefault(tag, name.strip())
                if known == name.strip():
                    self._places[name] = self._place_of[tag]
                elif known != tag:
                    raise UserError(
                        f"{self.sheet.path}: both {known!r} and {name!r} could be the tag "
                        f"{tag!r}. Rename one."
                    )
