"""Dates and times of day in their usual spellings. Every failure is a ValueError."""

import re
from datetime import UTC, date, datetime, time, timedelta, timezone
from functools import lru_cache

from plumewatch.site.tables import DateOrder

CLOCK = re.compile(
    r"(?<![\d:+])(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?(?:\s*([ap])\.?m\b\.?)?"
    r"\s*(z\b|utc|gmt)?\s*(?:([-+])(\d\d?)(?::?(\d\d))?(?![\d/.-]))?",
    re.I,
)
_NUMERIC = re.compile(r"(\d{1,4})([-/.]) ?(\d\d?)\2 ?(\d{1,4})\.?")
_COMPACT = re.compile(r"((?:19|20)\d{6})[ _]?(\d{4}|\d{6})?")
_ZONE_NAME = re.compile(r"\b(?!SAT\b|OCT\b|SEPT\b|AUGUST\b)[A-Z]{1,4}T\b")


def split(text: str) -> tuple[str, time]:
    """The date's text, and the time of day with any offset."""
    clock = CLOCK.search(text)
    if clock is None:
        return text.strip(), time()
    day = (text[: clock.start()].removesuffix("T") + " " + text[clock.end() :]).strip(" ,_")
    return day, _time_of_day(clock.groups())


def compact(text: str) -> datetime | None:
    """As in 20240403153000."""
    if found := _COMPACT.fullmatch(text):
        try:
            return datetime.fromisoformat(f"{found[1]}T{found[2] or '00'}")
        except ValueError:
            return None
    return None


@lru_cache(maxsize=2048)
def _time_of_day(parts: tuple[str | None, ...]) -> time:
    hours, minutes, seconds, fraction, half, utc, sign, offset_hours, offset_minutes = parts
    hour = int(hours or 0)
    if half:
        if hour > 12:
            raise ValueError("an hour past 12 has no AM or PM")
        hour = hour % 12 + (12 if half in "pP" else 0)
    zone = UTC if utc else None
    if sign:
        offset = timedelta(hours=int(offset_hours or 0), minutes=int(offset_minutes or 0))
        zone = timezone(offset if sign == "+" else -offset)
    microseconds = int((fraction or "")[:6].ljust(6, "0"))
    return time(hour, int(minutes or 0), int(seconds or 0), microseconds, zone)


@lru_cache(maxsize=256)
def meanings(day: str) -> dict[DateOrder, date]:
    """The date under each order in which it is one."""
    numeric = _NUMERIC.fullmatch(day)
    if numeric is None:
        return dict.fromkeys(("dmy", "mdy", "ymd"), _in_words(day))
    first, _, middle, last = numeric.groups()
    if len(first) == 4:
        return dict.fromkeys(("dmy", "mdy", "ymd"), date(int(first), int(middle), int(last)))
    found: dict[DateOrder, date] = {}
    spellings: dict[DateOrder, tuple[str, str, str]] = {
        "dmy": (last, middle, first),
        "mdy": (last, first, middle),
        "ymd": (first, middle, last),
    }
    for order, (year, month, day_of_month) in spellings.items():
        century = 0 if len(year) == 4 else 1900 if int(year) >= 70 else 2000
        if len(year) in (2, 4):
            try:
                found[order] = date(century + int(year), int(month), int(day_of_month))
            except ValueError:
                continue
    return found


def usual_orders(day: str) -> set[DateOrder]:
    """The orders in which people write dates with this one's separator."""
    if "." in day:
        return {"dmy"}
    return {"dmy", "mdy"} if "/" in day else {"dmy", "mdy", "ymd"}


def _in_words(day: str) -> date:
    from dateutil.parser import parse

    if name := _ZONE_NAME.search(day):
        raise ValueError(f"{name[0]} names more than one zone; write an offset such as +01:00")
    if len(day) > 60:
        raise ValueError("it is too long")
    try:
        # Whatever the text leaves out comes from the default, so two defaults expose it.
        one, other = (
            parse(day, default=datetime(2000 + 4 * n, n, n), ignoretz=True) for n in (1, 3)
        )
    except (ValueError, ArithmeticError):
        raise ValueError("write it as in 2024-04-03 15:30:00") from None
    if one != other or one.time() != time():
        raise ValueError("it needs a day, a month and a year")
    return one.date()
