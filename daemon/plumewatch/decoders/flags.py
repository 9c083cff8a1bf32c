"""Finds the `quality` keys of a JSON payload, in any letter case."""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from plumewatch.decoders.base import number
from plumewatch.decoders.paths import Path, follow, split
from plumewatch.quality import FlagReader, Quality, flag_reader, flagged
from plumewatch.site.inputs import Input

_FLAG_FIELD = re.compile(r"(.*?/|)quality(/.*)?", re.IGNORECASE | re.DOTALL)


def may_have_flag(payload: bytes) -> bool:
    """A quick test, which spares most payloads the search."""
    return (113 in payload or 81 in payload) and b"quality" in payload.lower()  # q, Q


def quality_of(node: Any, read_flag: FlagReader) -> Quality:
    """From an object's own keys. With no flag it is good."""
    worst = Quality.GOOD
    for key in node if type(node) is dict else ():
        if key.lower() == "quality":
            worst = max(worst, read_flag(node[key]))
    return worst


class RecordFlags:
    """The flag at the input's `quality` path, or else each `quality` key around the readings."""

    def __init__(self, settings: Input, records_path: Path, value_path: Path) -> None:
        self._read_flag = flag_reader(settings.good_quality)
        self._path = split(settings.quality) if settings.quality else None
        self._in_message = [records_path[:n] for n in range(len(records_path))]
        self._in_record = [value_path[:n] for n in range(len(value_path))]
        # A key that the settings name as the place of the readings is no flag.
        self._searches = "quality" not in map(str.lower, records_path + value_path)

    def may_cover(self, payload: bytes) -> bool:
        return self._path is not None or (self._searches and may_have_flag(payload))

    def applied(
        self, message: Any, record: Any, fields: Collection[tuple[str, Any]]
    ) -> Iterable[tuple[str, float]]:
        if self._path is not None:
            quality = self._read_flag(follow(record, self._path, True))
            return [(name, flagged(number(value), quality)) for name, value in fields]
        around = [follow(record, path) for path in self._in_record]
        around += [follow(message, path) for path in self._in_message]
        outer = max((quality_of(node, self._read_flag) for node in around), default=Quality.GOOD)
        return _flagged_fields(fields, outer, self._read_flag)


def _flagged_fields(
    fields: Collection[tuple[str, Any]], outer: Quality, read_flag: FlagReader
) -> Iterator[tuple[str, float]]:
    """The fields that are not flags. `GD1/quality` covers every field under `GD1/`."""
    qualities, readings = {"": outer}, []
    for name, value in fields:
        if found := _FLAG_FIELD.fullmatch(name):
            qualities[found[1]] = max(qualities.get(found[1], Quality.GOOD), read_flag(value))
        else:
            readings.append((name, value))
    for name, value in readings:
        worst, end = qualities[""], 0
        while end := name.find("/", end) + 1:
            worst = max(worst, qualities.get(name[:end], Quality.GOOD))
        yield name, flagged(number(value), worst)
