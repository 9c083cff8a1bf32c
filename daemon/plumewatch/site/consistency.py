"""Rules that span the sections of a site file."""

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import Struct

from plumewatch.site.areas import Area, Detector, Source
from plumewatch.site.schema import Site

MAX_TAGS = 200_000


def mistakes(site: Site) -> Iterator[str]:
    if not site.areas and not site.surrogates:
        yield "there is nothing to watch. Add [[areas]] or [[surrogates]]."
    if len(site.tags) > MAX_TAGS:
        yield f"it reads {len(site.tags):,} tags, and the limit is {MAX_TAGS:,}."
    names = [(f"areas[{n}].name", each.name) for n, each in enumerate(site.areas)]
    names += [(f"surrogates[{n}].name", each.name) for n, each in enumerate(site.surrogates)]
    yield from _repeats(names)
    for place, name in names:
        if name == "gateway":
            yield f'{place}: "gateway" is kept for the gateway\'s own alarms. Choose another name.'
    yield from _repeats((f"inputs[{n}].topic", each.topic) for n, each in enumerate(site.inputs))
    for n, area in enumerate(site.areas):
        yield from _in_area(area, f"areas[{n}]")


def _repeats(named: Iterable[tuple[str, str]]) -> Iterator[str]:
    first: dict[str, str] = {}
    for place, name in named:
        if first.setdefault(name, place) != place:
            yield f"{place}: {name!r} is already used by {first[name]}. Each needs its own."


def _in_area(area: Area, place: str) -> Iterator[str]:
    tags = [(f"{place}.detectors[{n}].tag", each.tag) for n, each in enumerate(area.detectors)]
    for key in ("speed", "direction", "east", "north"):
        if tag := getattr(area.wind, key, None):
            tags.append((f"{place}.wind.{key}", tag))
    yield from _repeats(tags)
    yield from _repeats((f"{place}.sources[{n}].name", s.name) for n, s in enumerate(area.sources))
    if (area.min_detectors or 0) > len(area.detectors):
        yield (
            f"{place}.min_detectors: the area has only {len(area.detectors)} detectors, "
            "so it would always be blind."
        )
    if area.stale_s is not None and area.stale_s < area.period_s:
        yield f"{place}.stale_s: it must be at least `period_s`, which is {area.period_s:g}."
    yield from _wild_numbers(area, place)
    if area.position_unit == "lat-lon":
        things: dict[str, tuple[Detector | Source, ...]]
        things = {"detectors": area.detectors, "sources": area.sources}
        for key, each in things.items():
            for n, (latitude, longitude, _) in enumerate(thing.position for thing in each):
                if abs(latitude) > 90 or abs(longitude) > 180:
                    yield (
                        f"{place}.{key}[{n}].position: give latitude (-90 to 90), "
                        "longitude (-180 to 180) and height, in that order."
                    )


def _wild_numbers(node: Any, place: str) -> Iterator[str]:
    """TOML allows nan and inf."""
    children: Iterable[tuple[Any, Any]] = (
        enumerate(node)
        if isinstance(node, tuple)
        else ((key, getattr(node, key)) for key in node.__struct_fields__)
    )
    for key, child in children:
        wild = isinstance(child, float) and not abs(child) <= 1e12
        if wild or isinstance(child, tuple | Struct):
            inner = f"{place}[{key}]" if isinstance(key, int) else f"{place}.{key}"
            if wild:
                yield f"{inner}: it must be an ordinary number, not {child}."
            else:
                yield from _wild_numbers(child, inner)
