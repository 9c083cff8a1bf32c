"""`[tables]`: what the table reader cannot tell from a file."""

from typing import Literal
from zoneinfo import ZoneInfo

from plumewatch.site.section import Section

DateOrder = Literal["dmy", "mdy", "ymd"]


class Tables(Section, frozen=True, kw_only=True):
    """How to read CSV files, where a file leaves it open."""

    missing: tuple[float | str, ...] = ()  # markers, such as -200, that mean no reading
    good_quality: tuple[bool | int | str, ...] = ()  # more flags that mean good, such as 0
    timezone: ZoneInfo | None = None  # of times that have no offset; UTC when absent
    date_order: DateOrder | None = None  # settles dates such as 03/04/2024
    decimal: Literal[".", ","] | None = None  # settles numbers such as 1,234
    time_column: str | None = None  # where its name is not a usual one
    time_numbers: Literal["epoch", "excel"] | None = None  # what a number means as a time
    encoding: str | None = None  # such as "cp1251"; detected when absent

    def __post_init__(self) -> None:
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise ValueError(f'{self.encoding!r} is not an encoding, such as "cp1252"') from None
