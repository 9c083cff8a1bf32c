"""Writes CSV in which users' text stays text."""

import csv
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import TextIO

_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")


def write_csv(file: TextIO, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Open `file` with `newline=""`. None is a blank cell. Pass numbers as numbers."""
    # Text is quoted, or a spreadsheet that splits on semicolons would start a cell inside it.
    writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerows(map(_defused, row) for row in chain([header], rows))


def _defused(cell: object) -> object:
    if isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS):
        return "'" + cell
    return cell
