"""A delimited text file as a header and rows of text."""

import csv
import re
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import accumulate, chain, compress, islice
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple, TextIO

from plumewatch.errors import UserError, did_you_mean
from plumewatch.site.tables import Tables
from plumewatch.tables import names

MAX_LINES_ABOVE_HEADER = 200
MAX_LINE_CHARACTERS = 4_000_000
_BLOCK_ROWS, _BLOCK_CELLS = 500, 100_000  # at most; larger blocks fall out of the cache
_SAMPLE_BYTES = 1 << 18
_DELIMITERS = ",;\t|"
_ENCODINGS = ("utf-8", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_LINE_END = re.compile(r"\r\n?|\n")
_SUMMARY = re.compile(
    r"\s*(```.*|((grand |sub)?totals?|sum|average|mean|min(imum)?|max(imum)?):?)\s*", re.I
)


class Block(NamedTuple):
    lines: Sequence[int]
    columns: Sequence[Sequence[str]]


class Sheet:
    """The header is the line that holds most of the `expected` names."""

    def __init__(self, path: Path, expected: Collection[str], settings: Tables) -> None:
        self.path = path
        self.settings = settings
        self.notes: list[str] = []
        self._expected = expected
        self._encoding = settings.encoding or self._detect_encoding()
        self.header_line, self.delimiter, self.header = self._find_header(expected)
        self._skipped: set[int] = set()

    def error(self, line: int, problem: str) -> UserError:
        return UserError(f"{self.path}, line {line}: {problem}")

    def find(self, wanted: Collection[str]) -> dict[str, int]:
        """The column of each name that has one."""
        places = names.match(wanted, self.header)
        for name, (first, *others) in places.items():
            if others:
                raise self.error(
                    self.header_line,
                    f"columns {first + 1} and {others[0] + 1} are both named {name!r}. "
                    "Rename or remove one.",
                )
        return {name: first for name, (first, *_) in places.items()}

    def no_column(self, name: str, taken: Collection[int]) -> UserError:
        spare = [title for n, title in enumerate(self.header) if title and n not in taken]
        hint = did_you_mean(name, spare) or f" It has {listed([t for t in self.header if t])}."
        return self.error(self.header_line, f"there is no column {name!r}.{hint}")

    def blocks(self, columns: Sequence[int]) -> Iterator[Block]:
        """Those columns, some rows at a time. Each call starts from the top."""
        width = len(self.header)
        lead = next(n for n, title in enumerate(self.header) if title)
        for lines, rows in self._rows():
            if set(map(len, rows)) != {width}:
                rows = [
                    row if len(row) == width else self._fitted(row, line, max(columns, default=0))
                    for row, line in zip(rows, lines, strict=True)
                ]
            # Rows that hold no data give themselves away in the first named column.
            if suspect := {
                cell
                for cell in set(map(itemgetter(lead), rows))
                if not cell[:1].isdigit()
                and (cell.strip() in ("", self.header[lead]) or _SUMMARY.fullmatch(cell))
            }:
                keep = [
                    row[lead] not in suspect or self._is_data(row, line)
                    for row, line in zip(rows, lines, strict=True)
                ]
                lines, rows = list(compress(lines, keep)), list(compress(rows, keep))
            if rows:
                yield Block(lines, [list(map(itemgetter(column), rows)) for column in columns])

    def skip(self, line: int) -> None:
        self._skipped.add(line)

    def report(self) -> list[str]:
        """Sentences about what was assumed or left out."""
        notes = list(self.notes)
        if self._skipped:
            lines = listed([str(line) for line in sorted(self._skipped)], quote=False)
            notes.append(f"skipped lines that hold no data, such as units or totals: {lines}.")
        return [f"{self.path}: {note}" for note in notes]

    def _rows(self) -> Iterator[tuple[Sequence[int], list[list[str]]]]:
        """Some rows at a time, with the line on which each starts."""
        size = min(_BLOCK_ROWS, 1 + _BLOCK_CELLS // len(self.header))
        with self._open() as file:
            lines = islice(self._lines(file), self.header_line, None)
            reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True, strict=True)
            while True:
                first = self.header_line + reader.line_num + 1
                rows: list[list[str]] = []
                try:
                    rows.extend(islice(reader, size))
                except csv.Error as error:
                    line = first + sum(map(_height, rows))
                    raise self.error(line, f"a quotation mark is unmatched ({error}).") from error
                if not rows:
                    return
                if first + len(rows) == self.header_line + reader.line_num + 1:
                    yield range(first, first + len(rows)), rows
                else:
                    yield list(accumulate(map(_height, rows[:-1]), initial=first)), rows

    def _is_data(self, row: list[str], line: int) -> bool:
        first = next((cell for cell in row if cell.strip()), None)
        if first is None:
            return False
        is_summary = _SUMMARY.fullmatch(first) and first.strip() not in self._expected
        if is_summary or [cell.strip() for cell in row] == self.header:
            self.skip(line)
            return False
        return True

    def _fitted(self, row: list[str], line: int, last_needed: int) -> list[str]:
        width = len(self.header)
        if any(cell.strip() for cell in row[width:]):
            # A remark in the last column may hold the separator; anything else shifts values.
            in_remark = last_needed < width - 1 and any(map(str.isalpha, row[width - 1]))
            if not in_remark:
                raise self.error(
                    line,
                    f"it has {len(row)} cells, and the header has {width}. "
                    f"Put quotation marks round cells that hold {self.delimiter!r}.",
                )
        return row[:width] + [""] * (width - len(row))

    def _open(self) -> TextIO:
        return self.path.open(encoding=self._encoding, errors="replace", newline="")

    def _lines(self, file: TextIO) -> Iterator[str]:
        csv.field_size_limit(MAX_LINE_CHARACTERS)
        lines = iter(partial(file.readline, MAX_LINE_CHARACTERS), "")

        def some() -> list[str]:
            try:
                found = list(islice(lines, 32))
            except UnicodeError as error:
                raise UserError(
                    f"{self.path}: it is not {self._encoding} text ({error})."
                ) from error
            text = "".join(found)
            if len(text) >= MAX_LINE_CHARACTERS and MAX_LINE_CHARACTERS in map(len, found):
                raise UserError(f"{self.path}: a line has over {MAX_LINE_CHARACTERS:,} characters.")
            if "\ufeff" in text or "\0" in text:  # from files joined end to end, and padding
                return [line.removeprefix("\ufeff").replace("\0", " ") for line in found]
            return found

        return chain.from_iterable(iter(some, []))

    def _detect_encoding(self) -> str:
        if not self.path.is_file():
            cause = "it is not a plain file" if self.path.exists() else "there is no such file"
            raise UserError(f"{self.path}: {cause}.")
        with self.path.open("rb") as file:
            sample = file.read(_SAMPLE_BYTES)
        if sample.isascii() and b"\0" not in sample:
            return "utf-8"  # spares the 28 MB that chardet's models take
        import chardet

        encoding = chardet.detect(sample, include_encodings=_ENCODINGS)["encoding"]
        if encoding is None:
            raise UserError(f"{self.path}: it is not text. Unpack it, or save it as CSV.")
        return encoding

    def _find_header(self, expected: Collection[str]) -> tuple[int, str, list[str]]:
        wanted = {names.loose(name) for name in expected}
        best, header = (0, 0), None
        with self._open() as file:
            for number, line in enumerate(islice(self._lines(file), MAX_LINES_ABOVE_HEADER + 1), 1):
                for delimiter in [d for d in _DELIMITERS if d in line] or ",":
                    row = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
                    titles = [cell for cell in row if not cell[:1].isdigit() or cell in expected]
                    score = (
                        len(wanted.intersection(map(names.loose, row if number < 20 else titles))),
                        sum(any(map(str.isalpha, cell)) for cell in titles),
                    )
                    if score > best:
                        best, header = score, (number, delimiter, [cell.strip() for cell in row])
        if header is None or not any(header[2]):
            raise UserError(f"{self.path}: it has no header line that names its columns.")
        return header


def _height(row: list[str]) -> int:
    """In lines, since a quoted cell may hold several."""
    return 1 + len(_LINE_END.findall(",".join(row)))


def listed(items: Sequence[str], quote: bool = True, most: int = 12) -> str:
    shown = ", ".join(repr(item[:60]) if quote else item for item in items[:most])
    return shown + (f" and {len(items) - most:,} more" if len(items) > most else "")
