"""Picks surrogates out of a site file for a command."""

from plumewatch.errors import UserError, did_you_mean
from plumewatch.site.schema import Site
from plumewatch.site.surrogates import Surrogate


def named(site: Site, name: str | None) -> tuple[Surrogate, ...]:
    """The one with that name, or all of them."""
    names = [each.name for each in site.surrogates]
    if not names:
        raise UserError("the site file has no [[surrogates]]")
    if name is not None and name not in names:
        raise UserError(f"the site file has no surrogate {name!r}.{did_you_mean(name, names)}")
    return tuple(each for each in site.surrogates if name in (None, each.name))


def only(site: Site, name: str | None) -> Surrogate:
    first, *others = named(site, name)
    if others:
        raise UserError("the site file has several surrogates; choose one with --name")
    return first
