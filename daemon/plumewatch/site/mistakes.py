"""Puts into words what is wrong with a document that does not fit its types."""

import json
import operator
import re
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import inspect

from plumewatch.errors import did_you_mean
from plumewatch.text import printable

_AT = re.compile(r"(.*) - at `\$\.?(.*)`", re.S)
_KINDS: dict[type[inspect.Type], tuple[tuple[type, ...], str]] = {
    inspect.StrType: ((str,), "text in quotation marks"),
    inspect.BoolType: ((bool,), "true or false"),
    inspect.IntType: ((int,), "a whole number"),
    inspect.FloatType: ((int, float), "a number"),
    inspect.StructType: ((dict,), "a table"),
    inspect.DictType: ((dict,), "a table"),
    inspect.VarTupleType: ((list,), "a list"),
    inspect.TupleType: ((list,), "a list"),
}
_BOUNDS = {"gt": "above", "ge": "at least", "lt": "below", "le": "at most"}


def explain(document: Any, kind: type, error: msgspec.ValidationError) -> list[str]:
    """Every mistake of shape; failing those, the one rule that the conversion stopped at."""
    if found := list(_check(document, inspect.type_info(kind), "")):
        return found
    located = _AT.fullmatch(str(error))
    sentence = f"{located[2]}: {located[1]}" if located else str(error)
    return [sentence if sentence.endswith((".", "?")) else sentence + "."]


def _check(value: Any, kind: inspect.Type, place: str) -> Iterator[str]:
    while isinstance(kind, inspect.Metadata):
        kind = kind.type
    if isinstance(kind, inspect.UnionType):
        options = [option for option in kind.types if not isinstance(option, inspect.NoneType)]
        yield from min((list(_check(value, option, place)) for option in options), key=len)
    elif isinstance(kind, inspect.LiteralType):
        if value not in kind.values:
            choices = ", ".join(map(_shown, kind.values))
            hint = did_you_mean(str(value), map(str, kind.values))
            yield f"{place}: it must be one of {choices}, not {_shown(value)}.{hint}"
    elif type(kind) in _KINDS:
        types, wanted = _KINDS[type(kind)]
        if type(value) in types:
            yield from _check_content(value, kind, place)
        else:
            yield f"{place}: it must be {wanted}, not {_shown(value)}.{_hint(value, kind, place)}"


def _check_content(value: Any, kind: inspect.Type, place: str) -> Iterator[str]:
    if isinstance(kind, inspect.StructType):
        yield from _check_table(value, kind, place)
    elif isinstance(kind, inspect.DictType):
        for key, item in value.items():
            yield from _check(key, kind.key_type, f"{place}, a key")
            yield from _check(item, kind.value_type, f"{place}.{key}")
    elif isinstance(kind, inspect.TupleType):
        if len(value) != len(kind.item_types):
            yield f"{place}: it must have {len(kind.item_types)} numbers, not {len(value)}."
        for n, (item, item_type) in enumerate(zip(value, kind.item_types, strict=False)):
            yield from _check(item, item_type, f"{place}[{n}]")
    elif isinstance(kind, inspect.VarTupleType):
        yield from _check_length(value, kind, place, "entries")
        for n, item in enumerate(value):
            yield from _check(item, kind.item_type, f"{place}[{n}]")
    elif isinstance(kind, inspect.StrType):
        yield from _check_length(value, kind, place, "characters")
        if kind.pattern and not re.search(kind.pattern, value):
            yield f"{place}: {_shown(value)} goes into topics: it needs text with no /, + or #."
    elif isinstance(kind, inspect.IntType | inspect.FloatType):
        yield from _check_bounds(value, kind, place)


def _check_table(table: dict[str, Any], kind: inspect.StructType, place: str) -> Iterator[str]:
    fields = {field.encode_name: field for field in kind.fields}
    prefix = f"{place}." if place else ""
    offered = ""
    for key, value in table.items():
        if key in fields:
            yield from _check(value, fields[key].type, prefix + key)
        else:
            offered += (hint := did_you_mean(key, fields))
            hint = hint or f" The keys here are {', '.join(fields)}."
            yield f"{prefix}{printable(key[:80])}: unknown key.{hint}"
    for key, field in fields.items():
        if field.required and key not in table and repr(key) not in offered:
            yield f"{prefix}{key}: it is missing. Add {_example(key, field.type, place)}."


def _example(key: str, kind: inspect.Type, place: str) -> str:
    if not place:
        return f"a [{key}] table"
    if isinstance(kind, inspect.LiteralType):
        return f"`{key}` as one of {', '.join(map(_shown, kind.values))}"
    return f"`{key}`" + (f" as {_KINDS[type(kind)][1]}" if type(kind) in _KINDS else "")


def _check_length(
    value: Any, kind: inspect.StrType | inspect.VarTupleType, place: str, things: str
) -> Iterator[str]:
    if kind.min_length and len(value) < kind.min_length:
        yield f"{place}: it may not be empty."
    if kind.max_length and len(value) > kind.max_length:
        yield f"{place}: it has {len(value):,} {things}, and the limit is {kind.max_length:,}."


def _check_bounds(
    value: float, kind: inspect.IntType | inspect.FloatType, place: str
) -> Iterator[str]:
    bounds = {name: bound for name in _BOUNDS if (bound := getattr(kind, name)) is not None}
    if not all(getattr(operator, name)(value, bound) for name, bound in bounds.items()):
        wanted = " and ".join(f"{_BOUNDS[name]} {bound:,g}" for name, bound in bounds.items())
        yield f"{place}: it must be {wanted}, not {value}."


def _hint(value: Any, kind: inspect.Type, place: str) -> str:
    if isinstance(kind, inspect.VarTupleType) and isinstance(value, dict) and "." not in place:
        return f" Write [[{place}]], with double brackets."
    if isinstance(kind, inspect.StructType) and isinstance(value, list) and place.isidentifier():
        return f" Write [{place}], with single brackets."
    if isinstance(value, str) and re.fullmatch(r"true|false|[-+]?[\d.]+", value):
        return " Remove the quotation marks."
    return ""


def _shown(value: Any) -> str:
    if isinstance(value, dict | list):
        return "a table" if isinstance(value, dict) else "a list"
    return json.dumps(value, default=str, ensure_ascii=False)[:80]
