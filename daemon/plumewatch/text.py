"""Keeps other people's text from acting as anything but text."""

from urllib.parse import quote


def printable(text: str) -> str:
    """Escapes whatever would start a new line or drive a terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def topic_level(text: str) -> str:
    """Percent-encodes a tag, so that it is one level and holds no wildcard."""
    return quote(text, safe=" :=,()[]@")
