"""Points at which to run a flowsheet simulator."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import qmc

from plumewatch.core.surrogate.predictor import Array


def latin_hypercube(ranges: Sequence[tuple[float, float]], count: int, seed: int = 0) -> Array:
    """Each range is cut into `count` equal parts, and each part holds one point."""
    low, high = np.array(ranges).T
    unit = qmc.LatinHypercube(len(ranges), seed=seed).random(count)
    points: Array = low + unit * (high - low)
    return points
