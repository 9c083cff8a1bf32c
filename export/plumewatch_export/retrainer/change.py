"""Tells a changed process, which makes old labels wrong, from new ground, which does not."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from plumewatch.core.surrogate.predictor import Array
from plumewatch_export.surrogate.network import median
from plumewatch_export.surrogate.strategies import Flags

_LEAST_EVIDENCE = 3.0  # samples that plainly disagree, net of those that agree
_MOST_ROWS = 200
_OFFSET, _SLOPE, _BUMP = 100.0, 0.3, 0.1  # variances against a noise of 1


class Change(NamedTuple):
    """Of one output."""

    start: int  # the first row that shows the changed process
    points: Array
    residuals: Array

    def move(self, points: Array) -> Array:
        """How far the output has moved elsewhere: all by the offset, and less by the shape."""
        covariance = _kernel(self.points, self.points) + np.eye(len(self.points))
        moved: Array = _kernel(points, self.points) @ np.linalg.solve(covariance, self.residuals)
        return moved


def find_change(
    points: Array,
    residuals: Array,
    tolerances: Array,
    familiar: Flags,
    usual_error: float,
    stalled: bool,
) -> Change | None:
    """`residuals` are the deployed model's, and NaN for rows that have no say.

    Errors on new ground call for more teaching. Only where the model had been right does a
    lasting error show a change, unless teaching has `stalled`.
    """
    rows = np.flatnonzero(np.isfinite(residuals))
    limits = np.maximum(tolerances[rows] / 2, 0.0 if stalled else 2 * usual_error)
    votes = np.clip(abs(residuals[rows]) / limits - 1, -1, 1)
    from_here_on = _from_here_on(votes)
    if from_here_on.max(initial=0) < _LEAST_EVIDENCE:
        return None
    rows = rows[from_here_on.argmax() :]
    if familiar[rows].mean() < 0.5 and not stalled:
        return None
    rows = rows[_onset(residuals[rows], usual_error) :]
    return Change(int(rows[0]), points[rows[-_MOST_ROWS:]], residuals[rows[-_MOST_ROWS:]])


def _onset(residuals: Array, usual_error: float) -> int:
    """How many leading rows lie nearer to no change at all than to the step that followed."""
    step = median(residuals)
    votes = np.sign(abs(residuals) - abs(residuals - step))
    return int(_from_here_on(votes).argmax()) if abs(step) > 2 * usual_error else 0


def _from_here_on(votes: Array) -> Array:
    """Page's cumulative sum, with hindsight: it peaks where the votes turn."""
    return np.cumsum(votes[::-1])[::-1]


def _kernel(left: Array, right: Array) -> Array:
    bumps = np.exp(-cdist(left, right, "sqeuclidean") / 2)
    kernel: Array = _OFFSET + _SLOPE * left @ right.T + _BUMP * bumps
    return kernel
