"""Finds a table's quality and status columns, and applies them to its values."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from plumewatch.quality import Quality, flag_reader
from plumewatch.tables import names
from plumewatch.tables.numbers import Numbers
from plumewatch.tables.sheet import Sheet, listed

_MAX_LISTED = 100
_KIND = r"(?P<kind>quality|status)([-_ ]?(code|flag))?"
# Spreadsheets and pandas add a number to a repeated title.
_ALONE = re.compile(rf"((opc|data|value)[-_ ]?)?{_KIND}([._]\d+)?", re.IGNORECASE)
_WITH_TAG = [
    re.compile(rf"(?P<tag>.+?)[-_./: (\[]*{_KIND}[)\]]?", re.IGNORECASE),
    re.compile(rf"{_KIND}[-_./: (\[]+(?P<tag>.+?)[)\]]?", re.IGNORECASE),
]
_VALUE_SUFFIX = re.compile(r"[-_./: ]+(value|val|pv)$", re.IGNORECASE)
_MAX_TITLE = 300
_FIX = "list it in `good_quality` under [tables] in the site file"


class FlagColumn(NamedTuple):
    column: int
    is_status: bool  # it may hold alarm states
    covers: list[int]  # columns of values


def find_flag_columns(
    sheet: Sheet, values: Mapping[str, int], others: Collection[int]
) -> list[FlagColumn]:
    """`values` gives each tag's column. `others` are in use too, so they hold no flags."""
    taken = {*values.values(), *others}
    titles = [normalize("NFKC", title) for title in sheet.header]
    spare = {n: t for n, t in enumerate(titles) if n not in taken and len(t) <= _MAX_TITLE}
    found = []
    for kind in "quality", "status":
        alone, with_tag = [], {}
        for column, title in spare.items():
            parts = next(filter(None, (p.fullmatch(title) for p in (_ALONE, *_WITH_TAG))), None)
            if parts and parts["kind"].lower() == kind:
                if parts.re is _ALONE:
                    alone.append(column)
                else:
                    with_tag[column] = parts["tag"]
        covered = _by_place(sheet, alone, values, others) | _by_tag(with_tag, values)
        found += [FlagColumn(n, kind == "status", each) for n, each in covered.items() if each]
    return found


def _by_place(
    sheet: Sheet, flags: list[int], values: Mapping[str, int], others: Collection[int]
) -> dict[int, list[int]]:
    """One such column covers the row. Of several, each covers the values since the one before."""
    if len(flags) < 2:
        return {flag: list(values.values()) for flag in flags}
    if set(range(flags[0])) <= set(others):  # the first follows no value
        raise sheet.error(
            sheet.header_line,
            f"it is not clear which values each {sheet.header[flags[0]]!r} column is for. "
            "Put each after its value, or name its tag, as in 'GD1 Quality'.",
        )
    covered: dict[int, list[int]] = {}
    for before, flag in zip([-1, *flags], flags, strict=False):
        since = [column for column in values.values() if before < column < flag]
        covered[flag] = covered.get(before, []) if flag == before + 1 else since
    return covered


def _by_tag(flags: Mapping[int, str], values: Mapping[str, int]) -> dict[int, list[int]]:
    """`GD1.Quality` covers `GD1`, or else `GD1.Value`."""
    by_name = {_VALUE_SUFFIX.sub("", tag): column for tag, column in values.items()} | dict(values)
    columns = list(flags)
    hits = names.match(by_name, list(flags.values())) if flags else {}
    return {columns[n]: [by_name[name]] for name, places in hits.items() for n in places}


class Flags:
    """`columns` are the table's columns of values, in the order in which `apply` gets them."""

    def __init__(
        self, sheet: Sheet, numbers: Numbers, flags: list[FlagColumn], columns: list[int]
    ) -> None:
        self._sheet, self._numbers, self._flags = sheet, numbers, flags
        self._covered = [np.isin(columns, flag.covers).nonzero()[0] for flag in flags]
        self._read_flag = flag_reader(sheet.settings.good_quality)
        self._any_known_good = False
        self._unknown_qualities: Counter[str] = Counter()  # readings, by flag
        self._unknown_statuses: Counter[str] = Counter()

    def apply(self, cells: Sequence[Sequence[str]], values: NDArray[np.float64]) -> None:
        """Changes `values` in place. `cells` has a column for each flag."""
        marks = [
            (quality, n, text)
            for n, flag in enumerate(self._flags)
            for text in set(cells[n])
            if (quality := self._quality(flag, text)) is not Quality.GOOD
        ]
        for quality, n, text in sorted(marks):  # the worst comes last, so that it applies
            rows = np.flatnonzero(np.array(cells[n], object) == text)
            places = np.ix_(rows, self._covered[n])
            values[places] = self._marked(values[places], self._flags[n], text, quality)

    def _quality(self, flag: FlagColumn, text: str) -> Quality:
        quality = self._read_flag(text)
        if not flag.is_status:
            self._any_known_good |= quality <= Quality.OVER_RANGE
        elif quality is not Quality.GOOD and len(flag.covers) > 1:
            # A status for many tags, such as a panel's "Fault", does not say which it is about.
            return quality if text.lower().startswith(("bad", "uncertain")) else Quality.UNKNOWN
        return quality

    def _marked(
        self, values: NDArray[np.float64], flag: FlagColumn, text: str, quality: Quality
    ) -> NDArray[np.float64]:
        present = ~np.isnan(values)
        if quality is Quality.OVER_RANGE:
            present |= len(flag.covers) == 1  # the flag may stand in for the value
            count = int((present & ~np.isinf(values)).sum())
            return np.where(present, self._numbers.over_range(f"quality {text}", count), np.nan)
        count = int(present.sum())
        if quality is Quality.UNKNOWN:
            unknown = self._unknown_statuses if flag.is_status else self._unknown_qualities
            if count:
                unknown[text if text in unknown or len(unknown) < _MAX_LISTED else "..."] += count
            if flag.is_status:
                return values
        self._numbers.count(f"quality {text}", count)
        return np.full_like(values, np.nan)

    def report(self) -> None:
        if unknown := listed(list(self._unknown_qualities), most=6):
            if not self._any_known_good:
                raise self._sheet.error(
                    self._sheet.header_line,
                    f"no reading has a quality that is known to be good, and some have {unknown}. "
                    f"If one of these means good, {_FIX}. If the column is no flag, rename it.",
                )
            self._sheet.notes.append(
                f"the quality {unknown} was taken as bad. If one means good, {_FIX}."
            )
        if unknown := listed(list(self._unknown_statuses), most=6):
            self._sheet.notes.append(
                f"{self._unknown_statuses.total():,} readings with the status {unknown} were read "
                "as good. If that column gives their quality, name it Quality."
            )
