"""Cells as numbers, under the one decimal mark that the file uses."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from plumewatch.tables.sheet import Block, Sheet, listed

_MAX_WORDS = 100
_SWITCH = {"true": 1.0, "false": 0.0}
_TYPOGRAPHY = str.maketrans("\u2212\u00a0\u202f\u2019", "-  '")
_STARTS_AS_NUMBER = re.compile(r"[-+]?[.,]?\d")
_SPELLING = {
    mark: re.compile(
        rf"[-+]?(\d*|[1-9]\d{{0,2}}([{group} ']\d{{3}})+)([{mark}]\d*)?([eE][-+]?\d+)?"
    )
    for mark, group in (".,", ",.")
}
_TO_PYTHON = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}
_FIX = 'Set `decimal = ","` or `decimal = "."` under [tables] in the site file.'


class Numbers:
    """`blocks` is a first pass over the numeric columns, read until a cell settles the mark."""

    def __init__(self, sheet: Sheet, blocks: Iterable[Block]) -> None:
        self._sheet = sheet
        missing = sheet.settings.missing
        self._marker_texts = {m.strip() for m in missing if isinstance(m, str)}
        self._markers = [m for m in missing if not isinstance(m, str)]
        self._words: Counter[str] = Counter()
        self.mark = sheet.settings.decimal or self._settle_mark(blocks)

    def column(self, cells: Sequence[str], lines: Sequence[int]) -> NDArray[np.float64]:
        """NaN for blanks, status words and markers."""
        values = self._all_plain(cells)
        if values is None:
            values = np.array([self._cell(*pair) for pair in zip(cells, lines, strict=True)])
        for marker in self._markers:
            marked = values == marker
            self.count(f"{marker:g}", int(marked.sum()))
            values[marked] = np.nan
        return values

    def count(self, word: str, times: int = 1) -> None:
        if times:
            known = word in self._words or len(self._words) < _MAX_WORDS
            self._words[word if known else "other text"] += times

    def report(self) -> None:
        if self._words:
            kinds = [f"{word[:40]!r} ({n:,})" for word, n in self._words.most_common()]
            self._sheet.notes.append(
                f"{self._words.total():,} cells were read as missing: {listed(kinds, False, 6)}."
            )

    def _all_plain(self, cells: Sequence[str]) -> NDArray[np.float64] | None:
        """The quick way, for columns of nothing but numbers and blanks."""
        joined = "".join(cells)
        if "_" in joined or (self.mark == "," and "." in joined):
            return None
        if self._marker_texts and not self._marker_texts.isdisjoint(cells):
            return None
        if self.mark == ",":
            cells = [cell.replace(",", ".") for cell in cells]
        try:
            values = np.array([float(cell) if cell else math.nan for cell in cells])
        except ValueError:
            return None
        return values if np.isfinite(values).sum() + cells.count("") == len(cells) else None

    def _cell(self, cell: str, line: int) -> float:
        text = cell.strip().translate(_TYPOGRAPHY)
        if not text:
            return math.nan
        if _STARTS_AS_NUMBER.match(text) and text not in self._marker_texts:
            if not _SPELLING[self.mark].fullmatch(text):
                raise self._sheet.error(
                    line,
                    f"{text[:60]!r} is not a number with {self.mark!r} as its decimal mark. "
                    "Correct it, or add it to `missing` under [tables] in the site file.",
                )
            if math.isfinite(value := float(text.translate(_TO_PYTHON[self.mark]))):
                return value
        if text.casefold() in _SWITCH:
            return _SWITCH[text.casefold()]
        self.count(text)
        return math.nan

    def _settle_mark(self, blocks: Iterable[Block]) -> str:
        sure: dict[str, tuple[int, str]] = {}
        unsure: dict[str, tuple[int, str]] = {}
        for block in blocks:
            for column in block.columns:
                for line, cell in zip(block.lines, column, strict=True):
                    if "," in cell or "." in cell:
                        self._weigh(cell.strip().translate(_TYPOGRAPHY), line, sure, unsure)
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
        if "," not in unsure:
            return "."
        if self._sheet.delimiter == ";" and "." not in unsure:
            return ","  # why spreadsheets use semicolons at all
        line, text = unsure[","]
        raise self._sheet.error(
            line, f"the comma in {text!r} may mark decimals or thousands. {_FIX}"
        )

    def _weigh(
        self,
        text: str,
        line: int,
        sure: dict[str, tuple[int, str]],
        unsure: dict[str, tuple[int, str]],
    ) -> None:
        if not _STARTS_AS_NUMBER.match(text) or text in self._marker_texts:
            return
        marks = [mark for mark, spelling in _SPELLING.items() if spelling.fullmatch(text)]
        if len(marks) == 1:
            sure.setdefault(marks[0], (line, text))
        elif marks:
            unsure.setdefault("," if "," in text else ".", (line, text))
