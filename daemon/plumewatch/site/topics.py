"""MQTT topic filters."""

from collections.abc import Callable, Iterable
from itertools import takewhile, zip_longest
from typing import Generic, TypeVar

Item = TypeVar("Item")


def check(topic_filter: str) -> None:
    levels = topic_filter.split("/")
    if not topic_filter or not topic_filter.isprintable() or topic_filter != topic_filter.strip():
        raise ValueError(f"{topic_filter!r} is empty, or has control characters or outer spaces")
    if "#" in levels[:-1] or any(set(level) & {"+", "#"} and len(level) > 1 for level in levels):
        raise ValueError(
            f"in {topic_filter!r}, + and # must each fill a level, and # must come last, "
            'as in "plant/+/gas/#"'
        )
    if levels[0] == "$share":
        raise ValueError("a shared subscription would give this gateway only some of the readings")


def captures(topic_filter: str, topic: str) -> list[str] | None:
    """What each wildcard matched, or None when the topic does not match."""
    patterns, levels = topic_filter.split("/"), topic.split("/")
    if topic.startswith("$") and patterns[0] in ("+", "#"):
        return None
    found: list[str] = []
    for n, (pattern, level) in enumerate(zip_longest(patterns, levels)):
        if pattern == "#":
            return [*found, "/".join(levels[n:])]
        if level is None or pattern not in ("+", level):
            return None
        if pattern == "+":
            found.append(level)
    return found


def wildcards(topic_filter: str) -> int:
    return topic_filter.count("+") + topic_filter.count("#")


class Index(Generic[Item]):
    """Finds the items whose filters match a topic, without trying them all."""

    def __init__(self, items: Iterable[Item], filter_of: Callable[[Item], str | None]) -> None:
        self._by_stem: dict[tuple[str, ...], list[tuple[str, Item]]] = {}
        for item in items:
            if topic_filter := filter_of(item):
                stem = takewhile(lambda level: level not in ("+", "#"), topic_filter.split("/"))
                self._by_stem.setdefault(tuple(stem), []).append((topic_filter, item))
        self._depths = set(map(len, self._by_stem))

    def matching(self, topic: str) -> list[Item]:
        """The narrowest first."""
        levels = tuple(topic.split("/"))
        stems = {levels[:depth] for depth in self._depths}
        near = [entry for stem in stems for entry in self._by_stem.get(stem, ())]
        near.sort(key=lambda entry: _narrowness(entry[0]), reverse=True)
        return [item for topic_filter, item in near if captures(topic_filter, topic) is not None]


def _narrowness(topic_filter: str) -> list[int]:
    """Of two filters that match one topic, the greater says more about it."""
    return [{"#": 0, "+": 2}.get(level, 3) for level in topic_filter.split("/")] + [1]


def without_overlap(filters: list[str]) -> list[str]:
    """Filters that cover these and share no topic, since a broker may send a copy for each."""
    patterns: list[str] = []
    for pattern in filter(wildcards, filters):
        while other := next((p for p in patterns if _overlap(p, pattern)), None):
            patterns.remove(other)
            pattern = _cover(pattern, other)
        patterns.append(pattern)
    exact = [f for f in dict.fromkeys(filters) if not wildcards(f)]
    return patterns + [
        topic for topic in exact if all(captures(p, topic) is None for p in patterns)
    ]


def _overlap(one: str, other: str) -> bool:
    if one.startswith("$") != other.startswith("$"):
        return False
    for a, b in zip_longest(one.split("/"), other.split("/")):
        if "#" in (a, b):
            return True
        if a is None or b is None or (a != b and "+" not in (a, b)):
            return False
    return True


def _cover(one: str, other: str) -> str:
    levels: list[str] = []
    for a, b in zip_longest(one.split("/"), other.split("/")):
        if "#" in (a, b):
            return "/".join([*levels, "#"])
        levels.append(a if a == b else "+")
    return "/".join(levels)
