"""A bank of models of one output's residual, over its last few hundred references.

Two are Gaussian processes, for a noisy plant and a clean one. Each takes the residual for a sum
of a bias, a slope and a local bump over the inputs, some fading quickly and some slowly. Their
prior is the network itself, so steady inputs wind nothing up. The rest are bias filters, and no
correction at all. Time is counted in references, so the same settings serve any period.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from plumewatch.core.surrogate.predictor import Array

KEPT, MOST = 224, 384  # at the most, the oldest go together: one factorisation serves many steps

# Variances against a noise of 1, by process and by how many references the part lasts.
_LIFETIMES = np.array([3.0, 15.0, 500.0, np.inf])
_BIAS = np.array([[0.3, 0.0, 1.0, 0.0], [0.0, 0.0, 10.0, 100.0]])
_SLOPE = np.array([[0.0, 0.3, 1.0, 0.0], [0.0, 0.0, 0.0, 300.0]])
_BUMP = np.array([[0.0, 2.0, 4.0, 0.0], [0.0, 0.0, 0.0, 3000.0]])
_REACH = 2.0  # of a bump, in deviations of the inputs
_ROUNDING = 1e-11  # keeps a square distance above zero
_FILTER_GAINS = np.array([0.7, 0.2, 0.03, 0.0])

PROCESSES = len(_BIAS)
MEMBERS = PROCESSES + len(_FILTER_GAINS)

_AGES = np.arange(MOST + 1)
_BIAS_BY_AGE, _SLOPE_BY_AGE, _BUMP_BY_AGE = (
    variances @ np.exp(-_AGES / _LIFETIMES[:, None]) for variances in (_BIAS, _SLOPE, _BUMP)
)
_FILTERS_BY_AGE = _FILTER_GAINS[:, None] * (1 - _FILTER_GAINS[:, None]) ** (_AGES - 1).clip(0)


class Blend(NamedTuple):
    """The members' weighted forecast, reduced to what a frame needs."""

    line: Array  # the slope and the bias
    rough: Array | None  # the heights of each process's bumps, unless it has no share
    smooth: Array | None


def lifted(point: Array) -> Array:
    """With 1 and its square appended, a line or a square distance is one product."""
    return np.array([*point.tolist(), 1.0, point @ point])


class ResidualBank:
    """A point is a row of standardised inputs, divided by the root of their number."""

    def __init__(self, points: Array, residuals: Array) -> None:
        self._points = np.zeros((MOST, points.shape[1]))
        self._distances = np.zeros((MOST, points.shape[1] + 2))  # times a lifted point
        self._residuals = np.zeros(MOST)
        self._weights = np.zeros((PROCESSES, MOST))
        self._factorise(points, residuals)

    def covariances(self, point: Array) -> Array:
        """Of the next reference with each one kept, by process."""
        n = self.count
        squares = self._distances[:n] @ lifted(point)
        return _covariance(slice(n, 0, -1), self._points[:n] @ point, squares)

    def forecasts(self, covariances: Array) -> Array:
        """Each member's residual for the next reference."""
        processes = np.vecdot(covariances, self._weights[:, : self.count])
        return np.concatenate([processes, self._filters])

    def add(self, point: Array, covariances: Array, residual: float) -> None:
        """Each covariance's inverse is that of the first references, plus the square of `_rows`."""
        n, first = self.count, self._inverse.shape[1]
        rows, column = self._rows[:, : n - first, :n], covariances[:, :, None]
        solved = ((rows @ column).mT @ rows)[:, 0]
        solved[:, :first] += (self._inverse @ column[:, :first])[:, :, 0]
        prior = _BIAS_BY_AGE[:, 0] + _SLOPE_BY_AGE[:, 0] * (point @ point) + _BUMP_BY_AGE[:, 0]
        deviation = np.sqrt(1 + np.maximum(prior - np.vecdot(solved, covariances), 0))[:, None]
        row = self._rows[:, n - first, : n + 1]
        row[:, :n], row[:, n:] = solved / -deviation, 1 / deviation
        self._keep(n, point[None], [residual])
        self._weights[:, : n + 1] += row * (row @ self._residuals[: n + 1])[:, None]
        if self.count == MOST:
            self._factorise(self._points[-KEPT:].copy(), self._residuals[-KEPT:].copy())

    def blend(self, shares: Array) -> Blend:
        n, ages = self.count, slice(self.count, 0, -1)
        weights = self._weights[:, :n] * shares[:PROCESSES, None]
        bias = np.vdot(weights, _BIAS_BY_AGE[:, ages]) + shares[PROCESSES:] @ self._filters
        slope = (weights * _SLOPE_BY_AGE[:, ages]).sum(axis=0) @ self._points[:n]
        rough, smooth = (
            heights if share else None
            for heights, share in zip(weights * _BUMP_BY_AGE[:, ages], shares, strict=False)
        )
        return Blend(np.array([*slope.tolist(), bias, 0.0]), rough, smooth)

    def forecast(self, blend: Blend, lifted_point: Array) -> float:
        squares = self._distances[: self.count].dot(lifted_point)
        residual = blend.line.dot(lifted_point)
        if blend.rough is not None:
            residual += blend.rough.dot(_rough(squares))
        if blend.smooth is not None:
            residual += blend.smooth.dot(_smooth(squares))
        return float(residual)

    def _keep(self, start: int, points: Array, residuals: ArrayLike) -> None:
        self.count = n = start + len(points)
        self._points[start:n], self._residuals[start:n] = points, residuals
        distances = self._distances[start:n]
        distances[:, :-2], distances[:, -1] = -2 * points, 1
        distances[:, -2] = np.vecdot(points, points) + _ROUNDING
        distances /= _REACH**2
        self._filters = _FILTERS_BY_AGE[:, n:0:-1] @ self._residuals[:n]

    def _factorise(self, points: Array, residuals: Array) -> None:
        self._keep(0, points, residuals)
        n, products = self.count, points @ points.T
        squares = abs(products.diagonal() + products.diagonal()[:, None] - 2 * products)
        ages = abs(_AGES[:n, None] - _AGES[:n])
        self._inverse = np.linalg.inv(_covariance(ages, products, squares / _REACH**2) + np.eye(n))
        self._rows = np.zeros((PROCESSES, MOST - n, MOST))
        self._weights[:] = 0
        self._weights[:, :n] = self._inverse @ residuals


def _covariance(ages: slice | NDArray[np.int_], products: Array, squares: Array) -> Array:
    bumps = _BUMP_BY_AGE[:, ages] * [_rough(squares), _smooth(squares)]
    covariance: Array = _BIAS_BY_AGE[:, ages] + _SLOPE_BY_AGE[:, ages] * products + bumps
    return covariance


def _rough(squares: Array) -> Array:
    """A noisy plant's bump, at these square distances."""
    return np.exp(-np.sqrt(squares))


def _smooth(squares: Array) -> Array:
    return np.exp(-squares)
