"""Cells as numbers, under the one decimal mark that the file uses."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from plumewatch.quality import MAX_VALUE, is_over_range
from plumewatch.readings import OVER_RANGE
from plumewatch.tables.sheet import Block, Sheet, listed

_MAX_WORDS = 100
_MAX_SHAPES = 10_000
_SWITCH = {"true": 1.0, "false": 0.0}
_TYPOGRAPHY = str.maketrans("\u2212\u00a0\u202f\u2019", "-  '")
_STARTS_AS_NUMBER = re.compile(r"[-+(]?[.,]?\d")
_SHAPE = str.maketrans("23456789", "1" * 8)
_SPELLING = {
    mark: re.compile(
        rf"[-+]?(\d*|[1-9]\d{{0,2}}([{group} ']\d{{3}})+)([{mark}]\d*)?([eE][-+]?\d+)?"
    )
    for mark, group in (".,", ",.")
}
_TO_PYTHON = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}
_FIX = 'Set `decimal = ","` or `decimal = "."` under [tables] in the site file.'


class Numbers:
    """`blocks` is a first pass over the numeric columns, read until a cell settles the mark.

    Over-range is missing unless it is kept, since it gives no number to train on.
    """

    def __init__(
        self, sheet: Sheet, blocks: Iterable[Block], keep_over_range: bool = False
    ) -> None:
        self._sheet = sheet
        self._keep_over_range = keep_over_range
        self._over_range_cells = 0
        missing = sheet.settings.missing
        self._marker_texts = {m.strip() for m in missing if isinstance(m, str)}
        self._markers = [m for m in missing if not isinstance(m, str)]
        self._words: Counter[str] = Counter()
        self.mark = sheet.settings.decimal or self._settle_mark(blocks)

    def column(self, cells: Sequence[str], lines: Sequence[int]) -> NDArray[np.float64]:
        """NaN for blanks, status words and markers."""
        values = np.array(_floats(self._as_python_spells(cells)))
        for n in np.flatnonzero(~(np.abs(values) <= MAX_VALUE)).tolist():
            values[n] = self._cell(cells[n], lines[n]) if cells[n] else math.nan
        for marker in self._markers:
            marked = values == marker
            self.count(f"{marker:g}", int(marked.sum()))
            values[marked] = np.nan
        return values

    def count(self, word: str, times: int = 1) -> None:
        if times:
            known = word in self._words or len(self._words) < _MAX_WORDS
            self._words[word if known else "other text"] += times

    def over_range(self, word: str, times: int = 1) -> float:
        """Counts cells that are over-range, and gives their value."""
        if not self._keep_over_range:
            self.count(word, times)
            return math.nan
        self._over_range_cells += times
        return OVER_RANGE

    def report(self) -> None:
        if self._over_range_cells:
            self._sheet.notes.append(f"{self._over_range_cells:,} cells were read as over-range.")
        if self._words:
            kinds = [f"{word[:40]!r} ({n:,})" for word, n in self._words.most_common()]
            self._sheet.notes.append(
                f"{self._words.total():,} cells were read as missing: {listed(kinds, False, 6)}."
            )

    def _as_python_spells(self, cells: Sequence[str]) -> list[str]:
        """Whatever `float` would misread is spoilt, so that it gets a closer look."""
        if self._marker_texts:
            cells = ["" if cell.strip() in self._marker_texts else cell for cell in cells]
        text = "\0".join(cells).replace("_", "?")
        if self.mark == ",":
            text = text.replace(".", "?").replace(",", ".")
        return [cell or "nan" for cell in text.split("\0")]

    def _cell(self, cell: str, line: int) -> float:
        text = cell.strip().translate(_TYPOGRAPHY)
        if not text:
            return math.nan
        is_marker = text in self._marker_texts
        if _STARTS_AS_NUMBER.match(text) and not is_marker:
            if not _SPELLING[self.mark].fullmatch(text):
                raise self._sheet.error(
                    line,
                    f"{text[:60]!r} is not a number with {self.mark!r} as its decimal mark. "
                    "Correct it, or add it to `missing` under [tables] in the site file.",
                )
            if abs(value := float(text.translate(_TO_PYTHON[self.mark]))) <= MAX_VALUE:
                return value
        if is_over_range(text) and not is_marker:
            return self.over_range(text)
        if text.casefold() in _SWITCH:
            return _SWITCH[text.casefold()]
        self.count(text)
        return math.nan

    def _settle_mark(self, blocks: Iterable[Block]) -> str:
        sure: dict[str, tuple[int, str]] = {}
        unsure: dict[str, tuple[int, str]] = {}
        shapes: set[str] = set()  # cells that differ only in their digits say the same
        for block in blocks:
            for column in block.columns:
                own = "\0".join(column).translate(_SHAPE).split("\0")
                if shapes.issuperset(own):
                    continue
                for line, cell, shape in zip(block.lines, column, own, strict=True):
                    if shape not in shapes and cell.strip() not in self._marker_texts:
                        self._weigh(cell.strip().translate(_TYPOGRAPHY), line, sure, unsure)
                        if len(shapes) < _MAX_SHAPES:
                            shapes.add(shape)
            if sure:
                break
        if len(sure) == 2:
            (line, first), (other_line, other) = sorted(sure.values())
            raise self._sheet.error(
                other_line,
                f"{other!r} and {first!r} on line {line} have different decimal marks. "
                "Use one mark throughout.",
            )
        if sure:
            return next(iter(sure))
        usual = "," if self._sheet.delimiter == ";" else "."  # why spreadsheets use semicolons
        if unsure.keys() <= {usual}:
            return usual
        line, text = unsure["." if usual == "," else ","]
        raise self._sheet.error(
            line, f"the mark in {text!r} may set off decimals or thousands. {_FIX}"
        )

    def _weigh(
        self,
        text: str,
        line: int,
        sure: dict[str, tuple[int, str]],
        unsure: dict[str, tuple[int, str]],
    ) -> None:
        if not _STARTS_AS_NUMBER.match(text) or not {",", "."} & set(text):
            return
        marks = [mark for mark, spelling in _SPELLING.items() if spelling.fullmatch(text)]
        if len(marks) == 1:
            sure.setdefault(marks[0], (line, text))
        elif marks:
            unsure.setdefault("," if "," in text else ".", (line, text))


def _floats(texts: list[str]) -> list[float]:
    """NaN for each that is no number."""
    values: list[float] = []
    rest = iter(texts)
    while len(values) < len(texts):
        try:
            values.extend(map(float, rest))
        except ValueError:
            values.append(math.nan)
    return values
