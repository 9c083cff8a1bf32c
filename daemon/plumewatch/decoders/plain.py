"""`format = "json"` with no paths: a number, or `{"value": 2.1, "time": T, "quality": Q}`."""

import math
from datetime import datetime, tzinfo
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from plumewatch import stamps
from plumewatch.decoders.base import Decoder, Number, RejectedError, number, parse_json
from plumewatch.decoders.flags import may_have_flag, quality_of
from plumewatch.quality import FlagReader, Quality, flag_reader, flagged
from plumewatch.readings import LAST_STAMP, Now, Reading
from plumewatch.site.inputs import Input


class _Stamped(Struct, gc=False):
    value: Number
    time: Annotated[float, Meta(ge=0, lt=1e14)] | Annotated[datetime, Meta(tz=True)] | None = None


_decode_usual = msgspec.json.Decoder(Number | _Stamped).decode


def decoder(settings: Input, tag: str) -> Decoder:
    zone, read_flag = settings.timezone, flag_reader(settings.good_quality)

    def decode(payload: bytes, now: Now) -> list[Reading]:
        try:
            message: Any = _decode_usual(payload)
        except (ValueError, RecursionError):
            return [(tag, *_unusual(payload, zone, read_flag, now))]
        if type(message) is float:
            return [(tag, message, None)]
        value, time = message.value, message.time
        if may_have_flag(payload):
            value = flagged(value, quality_of(parse_json(payload), read_flag))
        if time is None:
            return [(tag, value, None)]
        if type(time) is float:
            return [(tag, value, time if time < 1e11 else time / 1000)]
        stamp = time.timestamp()
        if 0 <= stamp < LAST_STAMP:
            return [(tag, value, stamp)]
        return [(tag, *_unusual(payload, zone, read_flag, now))]

    return decode


def _unusual(
    payload: bytes, zone: tzinfo | None, read_flag: FlagReader, now: Now
) -> tuple[float, float | None]:
    """Every other spelling, and the reason for a refusal."""
    if len(payload) < 64:
        bare = number(payload.decode(errors="replace").strip("\0"))
        if not math.isnan(bare):
            return bare, None  # as C prints them: "+2.10", ".5"; or ">100"
    message = parse_json(payload)
    if type(message) is not dict:
        return _usable(message), None
    if (quality := quality_of(message, read_flag)) is not Quality.GOOD:
        value = flagged(math.nan, quality)
    elif "value" in message:
        value = math.nan if message["value"] is None else _usable(message["value"])
    else:
        raise RejectedError("wrong shape", "it has no `value`; set `value` or `values` to its path")
    try:
        return value, stamps.from_payload(message.get("time"), zone, now.wall)
    except ValueError as error:
        raise RejectedError("bad time", error) from None


def _usable(value: object) -> float:
    if type(value) is bool or math.isnan(converted := number(value)):
        raise RejectedError("not a number", "its value is not a usable number")
    return converted
