"""The standard template of Kepware's IoT Gateway."""

from math import nan
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from plumewatch import stamps
from plumewatch.decoders.base import (
    MAX_NAME,
    MAX_READINGS,
    Batch,
    Decoder,
    Number,
    RejectedError,
    by_stamp,
    number,
    parse_json,
)
from plumewatch.decoders.flags import quality_of
from plumewatch.quality import flag_reader, flagged
from plumewatch.readings import LAST_STAMP, Now, Reading
from plumewatch.site.inputs import Input


class _Value(Struct, gc=False):
    id: Annotated[str, Meta(max_length=MAX_NAME)]
    v: Number | bool | str | None
    t: Annotated[float, Meta(gt=0, lt=LAST_STAMP * 1000)]
    q: bool


class _Message(Struct, gc=False):
    values: Annotated[list[_Value], Meta(max_length=MAX_READINGS)]


_decode_usual = msgspec.json.Decoder(_Message).decode
_read_q = flag_reader([1])  # `q` is a boolean, so 1 is true
_read_flag = flag_reader()


def decoder(settings: Input, before: str, after: str) -> Decoder:
    """Each tag is an `id` between those two."""

    def decode(payload: bytes, now: Now) -> list[Reading]:
        try:
            values = _decode_usual(payload).values
        except (ValueError, RecursionError):
            return unusual(parse_json(payload), now)
        readings: list[Reading] = [
            (x.id, (x.v if type(x.v) is float else number(x.v)) if x.q else nan, x.t / 1000)
            for x in values
        ]
        readings.sort(key=by_stamp)
        if before or after:
            return [(before + tag + after, value, stamp) for tag, value, stamp in readings]
        return readings

    def unusual(message: Any, now: Now) -> list[Reading]:
        values = message.get("values") if type(message) is dict else None
        if type(values) is not list:
            raise RejectedError("wrong shape", "it has no list of `values`")
        batch = Batch()
        for entry in values:
            if type(entry) is not dict or type(entry.get("id")) is not str:
                batch.refuse("wrong shape", "one of its values has no `id`")
                continue
            tag = before + entry["id"] + after
            quality = max(_read_q(entry.get("q", True)), quality_of(entry, _read_flag))
            try:
                # A tag that has never been read has a time of zero.
                time = stamp(entry.get("t") or message.get("timestamp") or None, now)
                batch.add(tag, flagged(number(entry.get("v")), quality), time)
            except ValueError as error:
                batch.refuse("bad time", error, lost=[tag])
        return batch.done()

    def stamp(time: object, now: Now) -> float | None:
        if type(time) in (int, float):
            return stamps.checked(number(time) / 1000)
        return stamps.from_payload(time, settings.timezone, now.wall)

    return decode
