"""Holds whole scenarios out, never windows of one."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

Item = TypeVar("Item")
HELD_OUT = 0.2


def split(items: Sequence[Item], seed: int) -> tuple[list[Item], list[Item]]:
    """Four in five at random, and the rest. Both keep their order."""
    count = max(1, round(HELD_OUT * len(items)))
    held = set(np.random.default_rng(seed).permutation(len(items))[:count].tolist())
    return (
        [item for n, item in enumerate(items) if n not in held],
        [item for n, item in enumerate(items) if n in held],
    )
