"""What all decoders share: their signature, limits, refusals and idea of a number."""

import json
import math
from collections.abc import Callable, Collection, Sequence
from operator import itemgetter
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from plumewatch.quality import MAX_VALUE, is_over_range
from plumewatch.readings import OVER_RANGE, Now, Reading

# One topic's decoder. It gives readings oldest first, or raises `RejectedError`.
Decoder = Callable[[bytes, Now], list[Reading]]

MAX_PAYLOAD_BYTES = 2_000_000
MAX_READINGS = 50_000  # in one message
MAX_PARTS = 4 * MAX_READINGS  # JSON objects and lists, which take 30 times their size to hold
MAX_NESTING = 32
MAX_NAME = 250  # characters in a tag

Number = Annotated[float, Meta(ge=-MAX_VALUE, le=MAX_VALUE)]
by_stamp = itemgetter(2)


class RejectedError(Exception):
    """`reason` is one of a few words to count by. `rest` is what could be read all the same.

    `lost` holds the tags whose values could not be read, or is None when that is not known.
    """

    def __init__(
        self,
        reason: str,
        detail: object,
        rest: Sequence[Reading] = (),
        lost: Collection[str] | None = None,
    ) -> None:
        super().__init__(str(detail)[:200])
        self.reason = reason
        self.rest = list(rest)
        self.lost = lost


def parse_json(payload: bytes) -> Any:
    if len(payload) > MAX_PARTS and payload.count(b"{") + payload.count(b"[") > MAX_PARTS:
        raise RejectedError("too large", f"it holds over {MAX_PARTS:,} objects and lists")
    try:
        try:
            return msgspec.json.decode(payload)
        except ValueError:
            # Producers do write NaN, Infinity and byte-order marks, which only this one takes.
            return json.loads(payload)
    except RecursionError:
        raise RejectedError("too deep", "it is nested too deeply") from None
    except ValueError as error:
        raise RejectedError("malformed", f"it is not JSON ({error})") from None


def number(value: object) -> float:
    """NaN, which is bad quality, for all but usable numbers, numerals, booleans and over-range."""
    if not isinstance(value, float | int | str):
        return math.nan
    try:
        converted = float(value)
    except (ValueError, OverflowError):
        return OVER_RANGE if isinstance(value, str) and is_over_range(value) else math.nan
    if isinstance(value, str) and "_" in value:
        return math.nan
    return converted if -MAX_VALUE <= converted <= MAX_VALUE else math.nan


class Batch:
    """Gathers one message's readings, so that a bad entry does not cost its neighbours."""

    def __init__(self) -> None:
        self._readings: list[Reading] = []
        self._problem: tuple[str, object] | None = None
        self._lost: set[str] | None = set()
        self._entries = 0

    def add(self, tag: str, value: float, stamp: float | None) -> None:
        if len(tag) > MAX_NAME:
            self.refuse("too large", f"a tag has over {MAX_NAME} characters", lost=())
        else:
            self._count()
            self._readings.append((tag, value, stamp))

    def refuse(self, reason: str, detail: object, lost: Collection[str] | None = None) -> None:
        """`lost` holds the entry's tags, where they are known."""
        self._count()
        self._problem = reason, detail
        if lost is None:
            self._lost = None
        elif self._lost is not None:
            self._lost.update(lost)

    def done(self) -> list[Reading]:
        if len(self._readings) > 1:
            self._readings.sort(key=lambda reading: math.inf if reading[2] is None else reading[2])
        if self._problem:
            raise RejectedError(*self._problem, self._readings, self._lost)
        return self._readings

    def _count(self) -> None:
        self._entries += 1
        if self._entries > MAX_READINGS:
            raise RejectedError("too large", f"it holds over {MAX_READINGS:,} readings")
