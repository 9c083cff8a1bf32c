"""Checks that several commands' options share."""

from argparse import ArgumentTypeError
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryFile
from typing import TypeVar

Number = TypeVar("Number", int, float)


def between(least: Number, most: Number) -> Callable[[str], Number]:
    def number(text: str) -> Number:
        value = type(least)(text)
        if not least <= value <= most:
            raise ArgumentTypeError(f"it must be from {least:,} to {most:,}")
        return value

    return number


def ending(suffix: str) -> Callable[[str], Path]:
    """For a file to write: a slip must not overwrite the site file or a table."""

    def path(text: str) -> Path:
        if Path(text).suffix.lower() != suffix:
            raise ArgumentTypeError(f"the name must end in {suffix}")
        return Path(text)

    return path


def require_writable(path: Path) -> None:
    """Makes its folder. One that is read-only fails now, and not after the long work."""
    path.parent.mkdir(parents=True, exist_ok=True)
    TemporaryFile(dir=path.parent).close()


count = between(1, 1_000_000)
epochs = between(1, 1000)
seed = between(0, 2**31 - 2)
rate = between(1e-4, 1e6)
