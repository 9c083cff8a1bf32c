"""`format = "json"` with no paths: a bare number, or `{"value": 2.1, "time": T}`."""

import math
from datetime import datetime, tzinfo
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from plumewatch import stamps
from plumewatch.decoders.base import Decoder, Number, RejectedError, number, parse_json
from plumewatch.readings import LAST_STAMP, Now, Reading


class _Stamped(Struct, gc=False):
    value: Number
    time: Annotated[float, Meta(ge=0, lt=1e14)] | Annotated[datetime, Meta(tz=True)] | None = None


_decode_usual = msgspec.json.Decoder(Number | _Stamped).decode


def decoder(tag: str, zone: tzinfo | None) -> Decoder:
    def decode(payload: bytes, now: Now) -> list[Reading]:
        try:
            message: Any = _decode_usual(payload)
        except (ValueError, RecursionError):
            return [(tag, *_unusual(payload, zone, now))]
        if type(message) is float:
            return [(tag, message, None)]
        time = message.time
        if time is None:
            return [(tag, message.value, None)]
        if type(time) is float:
            return [(tag, message.value, time if time < 1e11 else time / 1000)]
        stamp = time.timestamp()
        if 0 <= stamp < LAST_STAMP:
            return [(tag, message.value, stamp)]
        return [(tag, *_unusual(payload, zone, now))]

    return decode


def _unusual(payload: bytes, zone: tzinfo | None, now: Now) -> tuple[float, float | None]:
    """Every other spelling, and the reason for a refusal."""
    if len(payload) < 64 and math.isfinite(bare := number(payload.decode("latin-1").strip("\0"))):
        return bare, None  # as C prints them: "+2.10", ".5"
    message = parse_json(payload)
    if type(message) is not dict:
        return _usable(message), None
    if "value" not in message:
        raise RejectedError("wrong shape", "it has no `value`; set `value` or `values` to its path")
    value = math.nan if message["value"] is None else _usable(message["value"])
    try:
        return value, stamps.from_payload(message.get("time"), zone, now.wall)
    except ValueError as error:
        raise RejectedError("bad time", error) from None


def _usable(value: object) -> float:
    if type(value) is bool or math.isnan(converted := number(value)):
        raise RejectedError("not a number", "its value is not a usable number")
    return converted
