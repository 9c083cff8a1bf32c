"""A model's answers beside the truth. The classes are each source, then no leak."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtrit

from plumewatch_export.simulation.chance import Floats

Indices = NDArray[np.intp]
NO_LEAK = "No leak"
SKIP = -1  # in place of a class: this frame is neither learnt from nor graded
_LEAST_CHANCE = 1e-7  # as Keras clips it


class Answers(NamedTuple):
    chances: Floats  # [case, class]
    truth: Indices

    @classmethod
    def join(cls, parts: Iterable[Self]) -> Self:
        return cls._make(map(np.concatenate, zip(*parts, strict=True)))

    @property
    def right(self) -> NDArray[np.bool_]:
        return np.asarray(self.chances.argmax(axis=1) == self.truth)

    @property
    def accuracy(self) -> float:
        return float(self.right.mean())

    @property
    def errors(self) -> int:
        return int((~self.right).sum())

    @property
    def surprise(self) -> Floats:
        given = self.chances[np.arange(len(self.truth)), self.truth]
        return np.asarray(-np.log(np.maximum(given, _LEAST_CHANCE)))

    @property
    def log_loss(self) -> float:
        return float(self.surprise.mean())

    @property
    def confusion(self) -> Floats:
        """Counts by true class and likeliest class."""
        counts = np.zeros((self.chances.shape[1],) * 2)
        np.add.at(counts, (self.truth, self.chances.argmax(axis=1)), 1)
        return counts


def class_chances(leak: Floats, sources: Floats) -> Floats:
    """From the chance of a leak and each source's given that, supposing one leak at most."""
    shares = (sources + _LEAST_CHANCE) / (sources + _LEAST_CHANCE).sum(axis=-1, keepdims=True)
    return np.concatenate([leak[..., None] * shares, 1 - leak[..., None]], axis=-1)


def shares(counts: Floats) -> Floats:
    """Of each row."""
    return np.asarray(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))


def confused_pairs(mistaken: Floats, least: float) -> list[tuple[int, int, float]]:
    """Worst first: two sources, and the mean share of each one's cases that go to the other."""
    both = np.triu(mistaken + mistaken.T, 1) / 2
    pairs = [(a, b, float(both[a, b])) for a, b in np.argwhere(both >= least).tolist()]
    return sorted(pairs, key=lambda pair: -pair[2])


def gain(ours: ArrayLike, theirs: ArrayLike) -> tuple[float, float]:
    """The mean difference over paired, independent cases, and half its 95 % interval."""
    differences = np.subtract(ours, theirs, dtype=float)
    count = len(differences)
    if count < 2:
        return float(differences.mean()), np.inf
    margin = stdtrit(count - 1, 0.975) * differences.std(ddof=1) / np.sqrt(count)
    return float(differences.mean()), float(margin)
