"""The one definition of good quality, bad quality and over-range, for payloads and tables.

A flag is good only if it is known to be. A flag that is not known is bad quality where it is
given as a quality, and is ignored where it is given as a status, which may be an alarm state.
"""

import math
import re
from collections.abc import Callable, Iterable
from enum import IntEnum
from functools import lru_cache
from unicodedata import normalize

from plumewatch.readings import OVER_RANGE

MAX_VALUE = 1e30  # devices send the largest float to mean a fault
UA_GOOD, UA_UNCERTAIN, UA_BAD = 0, 1, 2  # the top two bits of an OPC UA status code

_MAX_FLAG_LENGTH = 250
_OPC_DA_GOOD = range(192, 220)
_UA_NOT_GOOD = range(1 << 30, 1 << 32)
# Uncertain, but a detector sends it with the value at which it saturates, so the value is kept.
_UA_UNITS_EXCEEDED = 0x4094

_OVER_RANGE = re.compile(
    r"(>=?|\u2265)\s*\+?[.,]?\d[\d.,' ]*[a-z%/ -]{0,8}"
    r"|((gas|sensor|high)[-_ ]?)?(over|above)[-_ ]?(range|scale)d?([-_ ]?(high|alarm))?"
    r"|off[-_ ]?scale[-_ ]high|\+?over|ovr|o[/.]?[rl]\.?",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"0x[0-9a-f]+|-?\d+([.,]0*)?", re.IGNORECASE | re.ASCII)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*")  # splits BadSensorFailure too
_ALARM_STATE = r"normal|alarm|warning|high|hi|hh|hihi"


class Quality(IntEnum):
    """Where several flags cover one reading, the greatest applies."""

    GOOD = 0
    OVER_RANGE = 1
    UNKNOWN = 2  # such as 0, which is bad in OPC DA and good in OPC UA
    BAD = 3


# Searched in this order in a flag's words, which are in lower case and joined by spaces.
_QUALITY_OF_WORDS = [
    (re.compile(pattern), quality)
    for pattern, quality in (
        (r"uncertain engineering units exceeded$", Quality.GOOD),
        (r"^(bad|uncertain|false)|\b(bad|uncertain|nok|not? (good|ok|valid))\b", Quality.BAD),
        (r"^good|\bstatus good\b|^no (alarm|error|fault)s?$", Quality.GOOD),
        (rf"^({_ALARM_STATE})( ({_ALARM_STATE}))*$", Quality.GOOD),
        (rf"^({_ALARM_STATE}) ", Quality.UNKNOWN),  # "Alarm, flow fault" may still be gas
        (
            r"(?<!no )\b(fault|fail|error|invalid|stale|time ?out|timed out|off ?line|disconnected"
            r"|not connected|no data|out of service|questionable|under ?range|comms? los)",
            Quality.BAD,
        ),
        (r"^(ok|true|valid)\b", Quality.GOOD),
    )
]

FlagReader = Callable[[object], Quality]


def is_over_range(text: str) -> bool:
    return len(text) <= _MAX_FLAG_LENGTH and _OVER_RANGE.fullmatch(_tidy(text)) is not None


def flag_reader(also_good: Iterable[object] = ()) -> FlagReader:
    """`also_good` holds the flags that the site file declares to be good."""
    declared = {_plain(str(flag)) for flag in also_good}
    return _flag_reader(frozenset(declared))


@lru_cache(maxsize=100)  # topics with the same settings share one reader and its cache
def _flag_reader(declared: frozenset[int | str]) -> FlagReader:
    @lru_cache(maxsize=1000)
    def of_text(text: str) -> Quality:
        return Quality.GOOD if _plain(text) in declared else _of_text(text)

    def read(flag: object) -> Quality:
        if isinstance(flag, str | int | float) and len(text := str(flag)) <= _MAX_FLAG_LENGTH:
            return of_text(text)
        return Quality.UNKNOWN

    return read


def flagged(value: float, quality: Quality) -> float:
    """The value of a reading that has this quality."""
    if quality is Quality.GOOD:
        return value
    return OVER_RANGE if quality is Quality.OVER_RANGE else math.nan


def ua_severity(status: object) -> int:
    """Of what is known to be an OPC UA status: a code, a symbol, or an object with either."""
    if type(status) is dict:
        status = status.get("Code", status.get("Symbol"))
    if status is None:
        return UA_GOOD
    if type(status) is int and status >= 0:
        return UA_GOOD if status >> 16 == _UA_UNITS_EXCEEDED else min(status >> 30, UA_BAD)
    if type(status) is str and status.startswith(("Good", "Uncertain")):
        return UA_GOOD if _read_flag(status) is Quality.GOOD else UA_UNCERTAIN
    return UA_BAD


def _tidy(text: str) -> str:
    """Full-width letters and any run of white space become the plain ones."""
    return " ".join(normalize("NFKC", text).split())


def _plain(text: str) -> int | str:
    """A whole number in any spelling, or else the text in one letter case."""
    text = _tidy(text).casefold()
    if len(text) > _MAX_FLAG_LENGTH or not _NUMBER.fullmatch(text):
        return text
    return int(text, 16) if text.startswith("0x") else int(re.split("[.,]", text)[0])


def _of_text(text: str) -> Quality:
    plain = _plain(text)
    if isinstance(plain, int):
        return _of_code(plain)
    if not plain:
        return Quality.GOOD  # a blank is no flag
    if is_over_range(plain):
        return Quality.OVER_RANGE
    words = " ".join(_WORD.findall(_NUMBER.sub(" ", _tidy(text)))).casefold()
    found = (quality for pattern, quality in _QUALITY_OF_WORDS if pattern.search(words))
    return next(found, Quality.UNKNOWN)


def _of_code(code: int) -> Quality:
    if code in _OPC_DA_GOOD:
        return Quality.GOOD
    unsigned = code + (1 << 32) if code < -(1 << 16) else code  # databases store it signed
    if unsigned in _UA_NOT_GOOD:
        return Quality.GOOD if ua_severity(unsigned) == UA_GOOD else Quality.BAD
    return Quality.UNKNOWN  # OPC DA's other codes are bad, but a status uses small numbers too


_read_flag = flag_reader()
