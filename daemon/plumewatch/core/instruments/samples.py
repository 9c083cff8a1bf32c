"""What is remembered of an area's instruments, from one sample a minute."""

import math
from typing import Self

from msgspec import Struct, field

SAMPLE_S = 60.0
FROZEN_SAMPLES = 2  # after this many repeats, a value is no longer evidence
LIVELY, MOST_LIVELY = 10, 30  # changes, less two for each repeat


class Spell(Struct, array_like=True, gc=False):
    """A run of samples in which the wind's speed, or its heading, has kept to one value."""

    mean: float = math.nan  # m/s or radians
    repeats: int = 0
    is_fine: bool = False  # a small move has ended an earlier spell


class Samples(Struct, array_like=True):
    """By slot: the detectors, in ppm, and then the wind's two tags."""

    values: list[float]
    repeats: list[int]  # of that value
    liveliness: list[int]  # as it was when that value began
    stuck: set[int]
    wait: int  # frames until the next sample
    pending: list[float] = field(default_factory=list)  # the latest values since the last sample
    varied: set[int] = field(default_factory=set)  # at any time
    frozen: set[int] = field(default_factory=set)
    rests: dict[int, float] = field(default_factory=dict)  # where each detector last rested
    offsets: dict[int, tuple[int, float, float]] = field(default_factory=dict)  # see drift.py
    drifted: set[int] = field(default_factory=set)
    last_wind_m_s: float = 0.0  # the last speed that was not zero
    wind: tuple[float, float] | None = None  # the latest speed and heading since the last sample
    speed: Spell = field(default_factory=Spell)
    heading: Spell = field(default_factory=Spell)
    shifted: int = 0  # samples in a row in which most detectors have read high together

    @classmethod
    def fresh(cls, size: int) -> Self:
        return cls([math.nan] * size, [0] * size, [0] * size, set(), 0)

    def is_lively(self, slot: int) -> bool:
        return self.liveliness[slot] >= LIVELY

    def is_varying(self, slot: int) -> bool:
        return self.is_lively(slot) and not self.repeats[slot]

    def change(self, slot: int, value: float) -> None:
        if not math.isnan(self.values[slot]):
            self.varied.add(slot)
        liveliness = self.liveliness[slot] + 1 - 2 * self.repeats[slot]
        self.liveliness[slot] = min(max(liveliness, 0), MOST_LIVELY)
        self.values[slot], self.repeats[slot] = value, 0


def differ(value: float, other: float) -> bool:
    """False for a missing value."""
    return abs(value - other) >= 1e-9
