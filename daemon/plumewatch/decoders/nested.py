"""`format = "json"` with paths, which covers Telegraf, Neuron, LoRaWAN servers and the like."""

from collections.abc import Collection
from contextlib import suppress
from itertools import islice
from typing import Any

from plumewatch import stamps
from plumewatch.decoders.base import MAX_READINGS, Batch, Decoder, RejectedError, number, parse_json
from plumewatch.decoders.flags import RecordFlags
from plumewatch.decoders.paths import follow, leaves, namer, split
from plumewatch.readings import Now, Reading
from plumewatch.site.inputs import Input

_ABSENT = object()


def decoder(settings: Input, template: str, topic_part: str) -> Decoder:
    name_parts = namer(template, topic_part)
    records_path = split(settings.records or ".")
    value_path = split(settings.values or settings.value or "value")
    time_path = split(settings.time or "time")
    errors_path = split(settings.errors or "")
    # With `values = "."`, the stamp and the flag lie among the readings.
    beside = [split(path) for path in (settings.time or "time", settings.quality) if path]
    depth = len(value_path)
    not_readings = {"/".join(path[depth:]) for path in beside if path[:depth] == value_path}
    flags = RecordFlags(settings, records_path, value_path)

    def fields(record: Any) -> Collection[tuple[str, Any]]:
        node = follow(record, value_path, _ABSENT)
        failed = follow(record, errors_path) if settings.errors else None
        found = dict.fromkeys(failed) if type(failed) is dict else {}
        if settings.values and type(node) in (dict, list):
            return (dict(islice(leaves(node), 2 * MAX_READINGS)) | found).items()
        if found:
            return found.items()
        if settings.values or node is _ABSENT:
            raise RejectedError("wrong shape", f"it has no readings at `{'.'.join(value_path)}`")
        return [("", node)]

    def read(message: Any, record: Any, sent: Any, has_flags: bool, now: Now, batch: Batch) -> None:
        found = flags.applied(message, record, fields(record)) if has_flags else fields(record)
        before, after = name_parts(record)
        stamp = stamps.from_payload(follow(record, time_path, sent), settings.timezone, now.wall)
        for field, value in found:
            if field not in not_readings:
                batch.add(before + field + after, value if has_flags else number(value), stamp)

    def tags_of(record: Any) -> list[str] | None:
        with suppress(RejectedError):
            before, after = name_parts(record)
            names = [field for field, _ in fields(record)] if settings.values else [""]
            return [before + field + after for field in names]
        return None

    def decode(payload: bytes, now: Now) -> list[Reading]:
        message = parse_json(payload)
        records, sent = follow(message, records_path), follow(message, time_path)
        has_flags = flags.may_cover(payload)
        batch = Batch()
        for record in records if type(records) is list else [message]:
            try:
                read(message, record, sent, has_flags, now, batch)
            except (RejectedError, ValueError) as error:
                reason = error.reason if isinstance(error, RejectedError) else "bad time"
                batch.refuse(reason, error, tags_of(record))
        return batch.done()

    return decode
