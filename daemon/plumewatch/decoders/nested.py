"""`format = "json"` with paths, which covers Telegraf, Neuron, LoRaWAN servers and the like."""

import math
from collections.abc import Iterable
from typing import Any

from plumewatch import stamps
from plumewatch.decoders.base import Batch, Decoder, RejectedError, number, parse_json
from plumewatch.decoders.paths import follow, leaves, namer, split
from plumewatch.readings import Now, Reading
from plumewatch.site.inputs import Input

_GOOD = {"true", "good", "ok", "192"}
_ABSENT = object()


def decoder(settings: Input, template: str, topic_part: str) -> Decoder:
    name_parts = namer(template, topic_part)
    records_path = split(settings.records or ".")
    value_path = split(settings.values or settings.value or "value")
    time_path = split(settings.time or "time")
    # With `values = "."`, the stamp and the flag lie among the readings.
    beside = [split(path) for path in (settings.time or "time", settings.quality) if path]
    depth = len(value_path)
    not_readings = {"/".join(path[depth:]) for path in beside if path[:depth] == value_path}

    def fields(record: Any) -> Iterable[tuple[str, Any]]:
        node = follow(record, value_path, _ABSENT)
        failed = follow(record, split(settings.errors)) if settings.errors else None
        found = dict.fromkeys(failed) if type(failed) is dict else {}
        if settings.values and type(node) in (dict, list):
            return (dict(leaves(node)) | found).items()
        if found:
            return found.items()
        if settings.values or node is _ABSENT:
            raise RejectedError("wrong shape", f"it has no readings at `{'.'.join(value_path)}`")
        return [("", node)]

    def read(record: Any, now: Now, batch: Batch) -> None:
        found = fields(record)
        before, after = name_parts(record)
        stamp = stamps.from_payload(follow(record, time_path), settings.timezone, now.wall)
        flag = follow(record, split(settings.quality), True) if settings.quality else True
        good = flag is True or (type(flag) in (str, int) and str(flag).lower() in _GOOD)
        for field, value in found:
            if field not in not_readings:
                batch.add(before + field + after, number(value) if good else math.nan, stamp)

    def decode(payload: bytes, now: Now) -> list[Reading]:
        message = parse_json(payload)
        records = follow(message, records_path)
        batch = Batch()
        for record in records if type(records) is list else [message]:
            try:
                read(record, now, batch)
            except RejectedError as error:
                batch.refuse(error.reason, error)
            except ValueError as error:
                batch.refuse("bad time", error)
        return batch.done()

    return decode
