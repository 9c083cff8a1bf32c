"""Small tables, such as a list of releases, as typed rows."""

import logging
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Struct, inspect

from plumewatch.readings import utc
from plumewatch.site.tables import Tables
from plumewatch.tables.numbers import Numbers
from plumewatch.tables.sheet import Block, Sheet
from plumewatch.tables.times import Times, find_time_columns

log = logging.getLogger(__name__)

Record = TypeVar("Record", bound=Struct)


def read_records(
    path: Path,
    kind: type[Record],
    settings: Tables,
    aliases: Mapping[str, Sequence[str]] | None = None,
) -> list[Record]:
    """A column for each field: text, a number or a `datetime`. A blank cell takes the default.

    `aliases` gives other names that a field's column may have.
    """
    info = inspect.type_info(kind)
    assert isinstance(info, inspect.StructType)
    fields = {field.encode_name: field for field in info.fields}
    spellings = {name: _spellings(name, field, aliases or {}) for name, field in fields.items()}
    sheet = Sheet(path, {title for titles in spellings.values() for title in titles}, settings)
    cells = _Cells(sheet, fields, _find_columns(sheet, fields, spellings))
    records = []
    for line, row in cells.rows():
        for name, field in fields.items():
            if field.required and name not in row:
                if not _allows(field, inspect.NoneType):
                    raise sheet.error(line, f"the column {name!r} needs a value here.")
                row[name] = None
        try:
            records.append(msgspec.convert(row, kind, strict=False))
        except msgspec.ValidationError as error:
            raise sheet.error(line, f"{str(error).replace('- at `$.', 'in `')}.") from error
    for note in sheet.report():
        log.warning(note)
    return records


def _allows(field: inspect.Field, *types: type[inspect.Type]) -> bool:
    members = field.type.types if isinstance(field.type, inspect.UnionType) else (field.type,)
    return any(isinstance(getattr(member, "type", member), types) for member in members)


def _spellings(name: str, field: inspect.Field, aliases: Mapping[str, Sequence[str]]) -> list[str]:
    timed = [f"{name} time"] if _allows(field, inspect.DateTimeType) else []
    return [name, *timed, *aliases.get(name, ())]


def _find_columns(
    sheet: Sheet, fields: Mapping[str, inspect.Field], spellings: Mapping[str, Sequence[str]]
) -> dict[str, list[int]]:
    found = sheet.find([title for titles in spellings.values() for title in titles])
    columns = {}
    for name, field in fields.items():
        if _allows(field, inspect.DateTimeType):
            places = find_time_columns(sheet, spellings[name], [f"{name} date"])
        else:
            places = [found[title] for title in spellings[name] if title in found][:1]
        if places:
            columns[name] = places
        elif field.required:
            raise sheet.no_column(name, found.values())
    return columns


class _Cells:
    """Reads each column as its field's type asks."""

    def __init__(
        self, sheet: Sheet, fields: Mapping[str, inspect.Field], columns: Mapping[str, list[int]]
    ) -> None:
        self._sheet = sheet
        self._columns = columns
        self._timed = [name for name in columns if _allows(fields[name], inspect.DateTimeType)]
        self._numeric = [
            name for name in columns if _allows(fields[name], inspect.FloatType, inspect.IntType)
        ]
        self._numbers = Numbers(sheet, sheet.blocks([columns[name][0] for name in self._numeric]))
        self._times = Times(sheet, *(columns[n] for n in self._timed)) if self._timed else None

    def rows(self) -> list[tuple[int, dict[str, Any]]]:
        rows: dict[int, dict[str, Any]] = {}
        for name, places in self._columns.items():
            for block in self._sheet.blocks(places):
                for line, value in zip(block.lines, self._values(name, block), strict=True):
                    if value is not None:
                        rows.setdefault(line, {})[name] = value
        self._numbers.report()
        if self._times:
            self._times.report()
        return sorted(rows.items())

    def _values(self, name: str, block: Block) -> list[Any]:
        if self._times and name in self._timed:
            stamps = self._times.column(block.columns, block.lines, [None] * len(block.lines))
            return [None if math.isnan(stamp) else utc(stamp) for stamp in stamps.tolist()]
        if name in self._numeric:
            values = self._numbers.column(block.columns[0], block.lines).tolist()
            return [None if math.isnan(value) else value for value in values]
        return [cell.strip() or None for cell in block.columns[0]]
