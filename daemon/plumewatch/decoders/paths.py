"""Paths into JSON, and the `tag` setting that builds names from them."""

from collections.abc import Callable, Iterator
from typing import Any

from plumewatch.decoders.base import MAX_NAME, MAX_NESTING, RejectedError
from plumewatch.site.inputs import PLACEHOLDER

Path = tuple[str, ...]


def split(path: str) -> Path:
    return tuple(key for key in path.split(".") if key)


def follow(node: Any, path: Path, absent: Any = None) -> Any:
    """A key of digits indexes a list."""
    for key in path:
        if type(node) is dict and key in node:
            node = node[key]
        elif type(node) is list and key.isdecimal() and int(key) < len(node):
            node = node[int(key)]
        else:
            return absent
    return node


def leaves(node: Any, prefix: str = "", depth: int = 1) -> Iterator[tuple[str, Any]]:
    """Every value under an object or list, named by its keys joined with slashes."""
    if depth > MAX_NESTING:
        raise RejectedError("too deep", f"it is nested over {MAX_NESTING} deep")
    for key, child in node.items() if type(node) is dict else enumerate(node):
        name = f"{prefix}{key}"
        if type(child) in (dict, list) and len(name) <= MAX_NAME:
            yield from leaves(child, name + "/", depth + 1)
        else:
            yield name, child


def namer(template: str, topic_part: str) -> Callable[[Any], tuple[str, str]]:
    """Gives a function from a record to the text before and after `{field}` in its tags."""
    before, _, after = template.partition("{field}")
    if set(PLACEHOLDER.findall(before + after)) <= {"topic"}:
        fixed = before.replace("{topic}", topic_part), after.replace("{topic}", topic_part)
        return lambda _: fixed
    fill_before, fill_after = _filler(before, topic_part), _filler(after, topic_part)
    return lambda record: (fill_before(record), fill_after(record))


def _filler(template: str, topic_part: str) -> Callable[[Any], str]:
    start, *rest = PLACEHOLDER.split(template)
    pieces = [(name, split(name), text) for name, text in zip(rest[::2], rest[1::2], strict=True)]

    def fill(record: Any) -> str:
        filled = start
        for name, path, text in pieces:
            found = topic_part if name == "topic" else follow(record, path)
            if type(found) not in (str, int):
                raise RejectedError("wrong shape", f"it has no `{name}` to make a tag from")
            filled += str(found)[: MAX_NAME + 1] + text
        return filled

    return fill
