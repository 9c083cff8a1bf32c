"""The same readings in each form that people save them in."""

import math
from datetime import UTC, datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

DENVER = ZoneInfo("America/Denver")


class Form(NamedTuple):
    """How a file is saved. `settings` is what the site file needs under [tables] to read it."""

    time: str = "%Y-%m-%dT%H:%M:%SZ"  # a | splits it over two columns; or "s" or "ms"
    zone: object = UTC
    delimiter: str = ","
    decimal: str = "."
    missing: str = ""
    long: bool = False
    newest_first: bool = False
    upper_case: bool = False
    cluttered: bool = False  # a title, empty rows and columns, and a column of remarks
    newline: str = "\n"
    encoding: str = "utf-8"
    settings: str = ""

    def write(self, path, tags, rows):
        """`rows` are (stamp, values), oldest first. NaN is missing."""
        lines = self._lines(tags, reversed(rows) if self.newest_first else rows)
        with path.open("w", encoding=self.encoding, newline=self.newline) as file:
            if self.cluttered:
                file.write("Historian export, pad 1\nPrinted 2024-01-05\n\n")
            for n, cells in enumerate(lines):
                if self.cluttered:
                    cells = ["", *cells, "", '"see 1,2; or ""3"""' if n else "Remark"]
                    file.write(f"{self.delimiter * (len(cells) - 1)}\n" * (n % 50 == 2))
                file.write(self.delimiter.join(cells) + "\n")
        return path

    def _lines(self, tags, rows):
        tags = [tag.upper() for tag in tags] if self.upper_case else tags
        titles = ["date", "time"] if "|" in self.time else ["time"]
        titles += ["tag", "value"] if self.long else tags
        yield [title.upper() for title in titles] if self.upper_case else titles
        for stamp, values in rows:
            time, cells = self._time(stamp), list(map(self._cell, values))
            if self.long:
                yield from ([*time, *pair] for pair in zip(tags, cells, strict=True))
            else:
                yield time + cells

    def _time(self, stamp):
        if self.time in ("s", "ms"):
            return [f"{stamp * (1000 if self.time == 'ms' else 1):.0f}"]
        return datetime.fromtimestamp(stamp, self.zone).strftime(self.time).split("|")

    def _cell(self, value):
        return self.missing if math.isnan(value) else repr(value).replace(".", self.decimal)


FORMS = {
    "clean": Form(),
    "long": Form(long=True, missing="Bad"),
    "semicolons and decimal commas": Form("%d.%m.%Y %H:%M", delimiter=";", decimal=","),
    "tabs in UTF-16": Form(delimiter="\t", encoding="utf-16", newline="\r\n"),
    "byte-order mark and CRLF": Form(encoding="utf-8-sig", newline="\r\n"),
    "title, gaps and remarks": Form(cluttered=True),
    "date and time apart": Form("%Y-%m-%d|%H:%M:%S"),
    "upper case": Form(upper_case=True),
    "newest first": Form(newest_first=True),
    "offsets": Form("%Y-%m-%d %H:%M:%S%z", DENVER),
    "month in words": Form("%d-%b-%y %H:%M:%S"),
    "epoch milliseconds": Form("ms"),
    "status words": Form(missing="I/O Timeout"),
    "a declared marker": Form(missing="-200", settings="missing = [-200]"),
    "American local time": Form(
        "%m/%d/%Y %I:%M:%S %p", DENVER, settings='timezone = "America/Denver"\ndate_order = "mdy"'
    ),
    "all at once": Form(
        "%d.%m.%Y|%H:%M:%S",
        DENVER,
        delimiter=";",
        decimal=",",
        missing="Bad",
        long=True,
        newest_first=True,
        upper_case=True,
        cluttered=True,
        newline="\r\n",
        encoding="utf-16",
        settings='timezone = "America/Denver"',
    ),
}
