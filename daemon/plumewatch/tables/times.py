"""A table's time column, or its date and time columns, as epoch seconds."""

import calendar
import math
import re
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plumewatch import stamps
from plumewatch.errors import UserError
from plumewatch.site.tables import DateOrder
from plumewatch.tables import dates, names
from plumewatch.tables.passes import Passes
from plumewatch.tables.sheet import Sheet

TIME_NAMES = (
    "time",
    "timestamp",
    "time stamp",
    "datetime",
    "date time",
    "date/time",
    "time utc",
    "timestamp utc",
    "local time",
    "time s",
    "zeit",
    "uhrzeit",
)
DATE_NAMES = ("date", "datum")
_NUMBER = re.compile(r"\d+([.,]\d*)?([eE][-+]?\d+)?")
_MIDNIGHT = re.compile(r"[ T]00:00(:00)?$")
_EPOCH = datetime(1970, 1, 1)
_EXCEL_DAY_ZERO = datetime(1899, 12, 30)
_EXCEL_DAYS = (32_874, 73_051)  # 1990 to 2099
_SETTING = "under [tables] in the site file"


def find_time_columns(
    sheet: Sheet, times: Iterable[str], days: Iterable[str], taken: Collection[int] = ()
) -> list[int]:
    """One column, or the date's and then the time's, or none."""
    titles = [names.loose(title) if n not in taken else "" for n, title in enumerate(sheet.header)]
    clock, day = (
        next(([titles.index(name)] for name in map(names.loose, usual) if name in titles), [])
        for usual in (times, days)
    )
    if clock and day and not dates.CLOCK.fullmatch(first_cell(sheet, clock[0])):
        return clock
    return day + clock


def first_cell(sheet: Sheet, column: int) -> str:
    """The first that holds a digit."""
    cells = (cell for block in sheet.blocks([column]) for cell in block.columns[0])
    return next((cell.strip() for cell in cells if _has_digit(cell)), "")


def _has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))


class Times:
    """Each of `fields` is what `find_time_columns` gave. They share one spelling."""

    def __init__(self, sheet: Sheet, *fields: Sequence[int]) -> None:
        self._sheet = sheet
        self._fields = fields
        self._zone = sheet.settings.timezone
        self._order = sheet.settings.date_order
        self._numbers = sheet.settings.time_numbers
        self._compact = dates.compact(first_cell(sheet, fields[0][0])) and not self._numbers
        self._passes = Passes(zoned=self._zone is not None)
        self._assumed_utc = False

    def column(
        self, cells: Sequence[Sequence[str]], lines: Sequence[int], series: Sequence[Hashable]
    ) -> NDArray[np.float64]:
        """NaN where a cell holds no digit. Rows of one `series` follow each other in time."""
        keys: Sequence[Any] = cells[0] if len(cells) == 1 else list(zip(*cells, strict=True))
        found, doubts = {}, {}
        for key in dict.fromkeys(keys):
            text = key if len(cells) == 1 else f"{_MIDNIGHT.sub('', key[0].strip())} {key[1]}"
            try:
                found[key], later = self._stamps(self._moment(text.strip()))
            except (ValueError, OverflowError) as error:
                raise self._error(lines[keys.index(key)], text, error) from error
            if later is not None:
                doubts[key] = text, later
        times = np.fromiter(map(found.__getitem__, keys), np.float64, len(keys))
        if not doubts:
            if self._zone or self._assumed_utc:
                self._passes.skip(series, times.tolist())
            return times
        for n, key in enumerate(keys):
            text, later = doubts.get(key, ("", None))
            try:
                times[n] = self._passes.choose(series[n], found[key], later)
            except ValueError as error:
                raise self._error(lines[n], text, error) from error
        return times

    def report(self) -> None:
        if self._assumed_utc:
            self._sheet.notes.append(
                f"times with no offset were read as UTC. For local time, set `timezone` {_SETTING}."
            )

    def _moment(self, text: str) -> datetime | float | None:
        if text[4:5] == "-":
            try:
                return datetime.fromisoformat(text)
            except ValueError:
                pass  # another spelling that starts with the year
        if self._compact and (moment := dates.compact(text)):
            return moment
        if _NUMBER.fullmatch(text):
            return self._from_number(float(text.replace(",", ".")), text)
        if text[8:9] == "T" and text[:8].isdigit():
            return datetime.fromisoformat(text)
        if not text[:1].isdigit() and not _has_digit(text):
            return None
        day, clock = dates.split(text)
        if not day:
            raise ValueError("it has no date, and no column is named `date`")
        meanings = dates.meanings(day)
        if self._order is None and len(set(meanings.values())) != 1:
            self._order = self._settle_order(day)
        if self._order and self._order not in meanings:
            raise ValueError(f"it is no date in the order {self._order!r}")
        date = meanings[self._order] if self._order else next(iter(meanings.values()))
        return datetime.combine(date, clock)

    def _from_number(self, number: float, text: str) -> datetime | float:
        if "E+" in text and number > 1e9 and len(text) < 13:
            raise ValueError("a spreadsheet has rounded it; export the times again")
        if self._numbers is None:
            if _EXCEL_DAYS[0] <= number < _EXCEL_DAYS[1]:
                raise ValueError(
                    "it may count a spreadsheet's days, or seconds. "
                    f'Set `time_numbers = "excel"` or `"epoch"` {_SETTING}'
                )
            self._numbers = "epoch"
        if self._numbers == "epoch":
            return stamps.from_epoch(number)
        # Days are printed to few places, so 06:01 may come out a moment before the minute.
        return _EXCEL_DAY_ZERO + timedelta(seconds=round(number * 86_400))

    def _stamps(self, moment: datetime | float | None) -> tuple[float, float | None]:
        """The stamp, and a second meaning if the clocks may have been put back at that time."""
        if not isinstance(moment, datetime):
            return math.nan if moment is None else moment, None
        if moment.tzinfo:
            return stamps.checked(moment.timestamp()), None
        if self._zone is None:
            self._assumed_utc = True
            stamp = stamps.checked((moment - _EPOCH).total_seconds())
            return stamp, stamp if moment.hour < 4 and moment.weekday() == calendar.SUNDAY else None
        early, late = stamps.local_stamps(moment, self._zone)
        if early > late:
            raise ValueError(f"clocks in {self._zone} skip that hour; check `timezone` {_SETTING}")
        return stamps.checked(early), late if early < late else None

    def _error(self, line: int, text: str, cause: Exception) -> UserError:
        return self._sheet.error(line, f"cannot read {text[:60]!r} as a time: {cause}.")

    def _settle_order(self, day: str) -> DateOrder:
        """Reads on until only one order makes a date of every cell."""
        if not dates.meanings(day):
            raise ValueError("there is no such date")
        orders = dates.usual_orders(day) & dates.meanings(day).keys() or set(dates.meanings(day))
        differ = False
        for other in self._days():
            try:
                meanings = dates.meanings(other)
            except ValueError:
                continue  # reported when its row is read
            orders = orders & meanings.keys() or orders
            if len(orders) == 1:
                break
            differ |= len({meanings.get(order) for order in orders}) > 1
        if len(orders) > 1 and differ:
            choices = " or ".join(f'`date_order = "{order}"`' for order in sorted(orders))
            raise ValueError(
                "its date can be read in more than one order, and no other date settles it. "
                f"Set {choices} {_SETTING}"
            )
        return min(orders)

    def _days(self) -> Iterator[str]:
        for field in self._fields:
            for block in self._sheet.blocks(field[:1]):
                yield from {dates.CLOCK.sub("", cell).strip(" ,_T") for cell in block.columns[0]}
