"""Picks areas out of a site file for a command."""

from plumewatch.errors import UserError, did_you_mean
from plumewatch.site.areas import Area
from plumewatch.site.schema import Site


def named(site: Site, name: str | None) -> tuple[Area, ...]:
    """The one with that name, or all of them."""
    names = [area.name for area in site.areas]
    if not names:
        raise UserError("the site file has no [[areas]]")
    if name is not None and name not in names:
        raise UserError(f"the site file has no area {name!r}.{did_you_mean(name, names)}")
    return tuple(area for area in site.areas if name in (None, area.name))


def only(site: Site, name: str | None) -> Area:
    first, *others = named(site, name)
    if others:
        raise UserError("the site file has several areas; choose one with --area")
    return first


def source_index(area: Area, name: str) -> int:
    """OutboxMessage case counts only where it tells two sources apart."""
    names = [source.name for source in area.sources]
    for spelt, wanted in (names, name), ([n.casefold() for n in names], name.casefold()):
        if spelt.count(wanted) == 1:
            return spelt.index(wanted)
    raise UserError(f"area {area.name!r} has no source {name!r}.{did_you_mean(name, names)}")
