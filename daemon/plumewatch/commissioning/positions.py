"""Tables of detectors and sources, as plants keep them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from plumewatch.errors import UserError
from plumewatch.site.tables import Tables
from plumewatch.tables import names
from plumewatch.tables.records import read_records
from plumewatch.tables.sheet import Sheet
from plumewatch.units import METRES_PER_FOOT

_AXES = {
    "x": ("x", "east", "easting"),
    "y": ("y", "north", "northing"),
    "z": ("z", "up", "height", "elevation"),
}
_LENGTHS = ("m", "ft", "feet")
_ALIASES = {
    axis: [*usual, *(f"{name} {unit}" for name in usual for unit in _LENGTHS)]
    for axis, usual in _AXES.items()
} | {
    "name": ["tag", "id", "label", "detector", "sensor", "source", "equipment"],
    "kind": ["type", "role"],
    "latitude": ["lat"],
    "longitude": ["lon", "long", "lng"],
    "unit": ["units"],
}
_KINDS = {"detector": "detector|sensor|monitor", "source": "source|equipment", "wind": "wind|anemo"}
_LEVEL = re.compile(r"[./:]")


class Place(Struct, kw_only=True):
    name: str
    kind: str = ""  # detector, source or wind, once read; blank when the table does not say
    area: str | None = None
    unit: str | None = None  # of a detector's readings
    x: float | None = None
    y: float | None = None
    z: float | None = None
    latitude: float | None = None
    longitude: float | None = None


class Positions(NamedTuple):
    places: list[Place]
    unit: str  # a `position_unit`


def read_positions(paths: Sequence[tuple[Path, str]]) -> Positions:
    """Each path comes with the kind of its rows, or a blank if it may hold any."""
    places, units = [], set()
    for path, kind in paths:
        found = read_records(path, Place, Tables(), _ALIASES)
        units.add(_position_unit(path, found))
        for place in found:
            place.kind = kind or _kind(path, place)
        places += found
    if len(units) > 1:
        raise UserError(f"the tables give positions in {' and '.join(sorted(units))}. Use one.")
    return Positions(places, units.pop() if units else "m")


def _kind(path: Path, place: Place) -> str:
    for kind, words in _KINDS.items():
        if re.search(words, place.kind, re.IGNORECASE):
            return kind
    if place.kind:
        raise UserError(
            f'{path}: {place.name!r} is a {place.kind!r}. Write "detector" or "source" there, '
            "or give separate tables with --detectors and --sources."
        )
    return ""


def _position_unit(path: Path, places: list[Place]) -> str:
    """Heights are put in metres when the rest is latitude and longitude."""
    if not places:
        raise UserError(f"{path}: there are no rows below the header.")
    sheet = Sheet(path, [title for titles in _ALIASES.values() for title in titles], Tables())
    in_feet = {
        axis
        for axis, usual in _AXES.items()
        for title in sheet.header
        if re.fullmatch(rf"({'|'.join(usual)})[\W_]+(ft|feet)\W*", title, re.IGNORECASE)
    }
    unplaced = [place.name for place in places if place.x is None or place.y is None]
    if not unplaced:
        if in_feet and in_feet != {"x", "y", "z"} and any(place.z for place in places):
            raise UserError(f"{path}: only some columns are marked as feet. Use one unit.")
        return "ft" if in_feet else "m"
    off_the_globe = [p.name for p in places if p.latitude is None or p.longitude is None]
    if lacking := min(unplaced, off_the_globe, key=len):
        raise UserError(
            f"{path}: {lacking[0]!r} has no position. "
            "Fill in the columns x and y, or latitude and longitude."
        )
    for place in places:
        place.x, place.y = place.latitude, place.longitude
        if place.z and "z" in in_feet:
            place.z = round(place.z * METRES_PER_FOOT, 3)
    return "lat-lon"


def tags_for(wanted: Sequence[str], tags: Sequence[str]) -> dict[str, str]:
    """The one tag that is each name, or else ends with it, or else has it as a level."""
    found = {name: tags[at[0]] for name, at in names.match(wanted, tags).items() if len(at) == 1}
    ends: dict[tuple[str, ...], set[str]] = defaultdict(set)
    levels: dict[tuple[str, ...], set[str]] = defaultdict(set)
    for tag in set(tags).difference(found.values()):
        parts = _LEVEL.split(tag.casefold())
        for n, part in enumerate(parts):
            ends[tuple(parts[n:])].add(tag)
            levels[(part,)].add(tag)
    for name in wanted:
        key = tuple(_LEVEL.split(name.casefold()))
        if name not in found and len(hits := ends.get(key) or levels.get(key) or set()) == 1:
            (found[name],) = hits
    return found
