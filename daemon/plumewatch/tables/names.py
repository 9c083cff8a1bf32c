"""Matches the names that a job wants with the names that a table has."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

_UNIT = re.compile(r"[(\[][^()\[\]]*[)\]]\s*$")
_SEPARATORS = str.maketrans("_/()[]", "      ")


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()


def _words(name: str) -> str:
    return " ".join(_folded(name).translate(_SEPARATORS).split())


def unit_of(name: str) -> str:
    """`x (ft)` gives `ft`."""
    found = _UNIT.search(name)
    return _words(found[0]) if found else ""


def loose(name: str) -> str:
    """`Wind Speed (m/s)` gives `wind speed`."""
    return _words(_UNIT.sub("", name)) or _words(name)


_STRICTEST_FIRST: tuple[Callable[[str], str], ...] = (str.strip, _folded, _words, loose)


def match(wanted: Iterable[str], found: Sequence[str]) -> dict[str, list[int]]:
    """Where each wanted name is. One place serves one name, and the closest spelling wins."""
    places: dict[str, list[int]] = {}
    pending = list(dict.fromkeys(wanted))
    free = dict(enumerate(found))
    for spelling in _STRICTEST_FIRST:
        if not pending:
            break
        index = defaultdict(list)
        for place, name in free.items():
            index[spelling(name)].append(place)
        for name in pending:
            # A unit may be dropped from the table's name, never from the wanted one.
            if hits := index.pop(_words(name) if spelling is loose else spelling(name), None):
                places[name] = hits
                for place in hits:
                    del free[place]
        pending = [name for name in pending if name not in places]
    return places
