"""Random draws that the simulator's parts share."""

import math

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.signal import lfilter

Floats = NDArray[np.float64]


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def wander(rng: Generator, memory: float, *shape: int) -> Floats:
    """Unit Gaussian noise that stays correlated for `memory` steps along the first axis."""
    keep = math.exp(-1 / memory)
    kicks = rng.standard_normal(shape)
    kicks[1:] *= math.sqrt(1 - keep**2)
    return np.asarray(lfilter([1.0], [1.0, -keep], kicks, axis=0))


def smooth(series: Floats, memory: float) -> Floats:
    """A first-order lag of `memory` steps along the first axis, settled at the first value."""
    keep = math.exp(-1 / max(memory, 1e-3))
    return np.asarray(lfilter([1 - keep], [1.0, -keep], series - series[0], axis=0) + series[0])


def span(rng: Generator, frames: int, shortest: float, longest: float) -> slice:
    start = int(rng.integers(frames))
    return slice(start, start + round(log_uniform(rng, shortest, longest)))
