"""Tells a changed process, which makes old labels wrong, from new ground, which does not."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from plumewatch.core.surrogate.predictor import Array
from plumewatch_export.surrogate.network import median

_LEAST_EVIDENCE = 3.0  # samples that plainly disagree, net of those that agree
_MOST_ROWS = 200
_NEAR, _NEAR_WHEN_STALLED = 0.1, 0.5  # beyond a training range, in spans of it
_OFFSET = 100.0  # its variance, against a noise of 1
_SHAPES = (0.1, 1.0, 10.0, 100.0)  # the same for slopes and bumps; the samples choose one
_UNEXPLAINED, _ERRATIC = 0.5, 2.0  # a change may leave this share of the error, or these tolerances
_BOLDER = 0.8  # a bolder shape must leave at most this much of the error


class Change(NamedTuple):
    """Of one output."""

    start: int  # the first row that shows the changed process
    reaches_offline_set: bool
    points: Array
    weights: Array
    shape: float

    def move(self, points: Array) -> Array:
        """How far the output has moved there, by kernel ridge regression."""
        moved: Array = _kernel(points, self.points, self.shape) @ self.weights
        return moved


def find_change(
    points: Array,
    residuals: Array,
    tolerances: Array,
    beyond: Array,
    usual_error: float,
    stalled: bool,
) -> Change | None:
    """`residuals` are the deployed model's, and NaN for rows that have no say.

    A large, lasting error where the model had been right shows a change. A small one, or one on
    new ground, calls for more teaching, until that has `stalled`.
    """
    rows = np.flatnonzero(np.isfinite(residuals))
    limits = np.maximum(tolerances[rows] / 2, 0.0 if stalled else 2 * usual_error)
    evidence = _from_here_on(np.clip(abs(residuals[rows]) / limits - 1, -1, 1))
    if evidence.max(initial=0) < _LEAST_EVIDENCE:
        return None
    rows = rows[evidence.argmax() :]
    rows = rows[_onset(residuals[rows], usual_error) :]
    near = median(beyond[rows]) <= (_NEAR_WHEN_STALLED if stalled else _NEAR)
    if not (near or stalled):
        return None
    latest = rows[-_MOST_ROWS:]
    error, weights, shape = _fit(points[latest], residuals[latest])
    before, tolerance = abs(residuals[latest]).mean(), tolerances[latest].mean()
    if error > max(_UNEXPLAINED * before, _ERRATIC * tolerance):
        return None  # a failed instrument's noise has a mean too
    return Change(int(rows[0]), near, points[latest], weights, shape)


def _onset(residuals: Array, usual_error: float) -> int:
    """How many leading rows lie nearer to no change at all than to the step that followed."""
    step = median(residuals)
    if abs(step) <= 2 * max(usual_error, median(abs(residuals - step))):
        return 0  # the change is no step
    return int(_from_here_on(np.sign(abs(residuals) - abs(residuals - step))).argmax())


def _from_here_on(votes: Array) -> Array:
    """Page's cumulative sum, with hindsight: it peaks where the votes turn."""
    return np.cumsum(votes[::-1])[::-1]


def _fit(points: Array, residuals: Array) -> tuple[float, Array, float]:
    """Little more than an offset, unless leaving each row out in turn shows a shape."""
    best = (np.inf, residuals, 0.0)
    for shape in _SHAPES:
        inverse = np.linalg.inv(_kernel(points, points, shape) + np.eye(len(points)))
        weights = inverse @ residuals
        error = abs(weights / np.diag(inverse)).mean()
        if error < _BOLDER * best[0]:
            best = (error, weights, shape)
    return best


def _kernel(left: Array, right: Array, shape: float) -> Array:
    bumps = np.exp(-cdist(left, right, "sqeuclidean") / 2)
    kernel: Array = _OFFSET + shape * (left @ right.T + bumps)
    return kernel
