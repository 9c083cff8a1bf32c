"""A bank of models of one output's residual, over its last few hundred references.

Two are Gaussian processes, for a noisy plant and a clean one. Each takes the residual for a sum
of a bias, a slope and a local bump over the inputs, some fading quickly and some slowly. Their
prior is the network itself, so steady inputs wind nothing up. The rest are bias filters, and no
correction at all. Time is counted in references, so the same settings serve any period.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from plumewatch.core.surrogate.predictor import Array

KEPT, MOST = 224, 384  # at the most, the oldest go together: one factorisation serves many steps

# Variances against a noise of 1, by process and by how many references the part lasts.
_LIFETIMES = np.array([3.0, 15.0, 500.0, np.inf])
_BIAS = np.array([[0.3, 0.0, 1.0, 0.0], [0.0, 0.0, 10.0, 100.0]])
_SLOPE = np.array([[0.0, 0.3, 1.0, 0.0], [0.0, 0.0, 0.0, 300.0]])
_BUMP = np.array([[0.0, 2.0, 4.0, 0.0], [0.0, 0.0, 0.0, 3000.0]])
_REACH = 2.0  # of a bump, in deviations of the inputs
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

    bias: float
    slope: Array
    bumps: Array


class ResidualBank:
    """A point is a row of standardised inputs, divided by the root of their number."""

    def __init__(self, points: Array, residuals: Array) -> None:
        self._points = np.zeros((MOST, points.shape[1]))
        self._squares = np.zeros(MOST)
        self._residuals = np.zeros(MOST)
        # The inverse of each covariance's Cholesky factor: a new reference only adds a row.
        self._whiten = np.zeros((PROCESSES, MOST, MOST))
        self._weights = np.zeros((PROCESSES, MOST))
        self.count = 0
        self._factorise(points, residuals)

    def forecasts(self, point: Array) -> Array:
        """Each member's residual for the next reference."""
        n = self.count
        processes = (self._covariances(point) * self._weights[:, :n]).sum(axis=1)
        return np.concatenate([processes, _FILTERS_BY_AGE[:, n:0:-1] @ self._residuals[:n]])

    def add(self, point: Array, residual: float) -> None:
        n = self.count
        whiten, covariances = self._whiten[:, :n, :n], self._covariances(point)
        known = whiten @ covariances[:, :, None]
        prior = _BIAS_BY_AGE[:, 0] + _SLOPE_BY_AGE[:, 0] * (point @ point) + _BUMP_BY_AGE[:, 0]
        deviation = np.sqrt(1 + np.maximum(prior - (known**2).sum(axis=(1, 2)), 0))[:, None]
        row = self._whiten[:, n, : n + 1]
        row[:, :n], row[:, n:] = (known.mT @ whiten)[:, 0] / -deviation, 1 / deviation
        self._points[n], self._squares[n], self._residuals[n] = point, point @ point, residual
        self.count = n = n + 1
        self._weights[:, :n] += row * (row @ self._residuals[:n])[:, None]
        if n == MOST:
            self._factorise(self._points[-KEPT:].copy(), self._residuals[-KEPT:].copy())

    def blend(self, shares: Array) -> Blend:
        n = self.count
        weights = self._weights[:, :n] * shares[:PROCESSES, None]
        filters = shares[PROCESSES:] @ _FILTERS_BY_AGE[:, n:0:-1] @ self._residuals[:n]
        return Blend(
            float((weights * _BIAS_BY_AGE[:, n:0:-1]).sum() + filters),
            (weights * _SLOPE_BY_AGE[:, n:0:-1]).sum(axis=0) @ self._points[:n],
            (weights * _BUMP_BY_AGE[:, n:0:-1]).ravel(),
        )

    def forecast(self, blend: Blend, point: Array) -> float:
        n = self.count
        nearness = _nearness(self._points[:n] @ point, self._squares[:n] + point @ point)
        return float(blend.bias + blend.slope @ point + blend.bumps @ nearness.ravel())

    def _covariances(self, point: Array) -> Array:
        n = self.count
        products = self._points[:n] @ point
        return _covariance(slice(n, 0, -1), products, self._squares[:n] + point @ point)

    def _factorise(self, points: Array, residuals: Array) -> None:
        self.count = n = len(points)
        squares = (points**2).sum(axis=1)
        self._points[:n], self._squares[:n], self._residuals[:n] = points, squares, residuals
        ages = abs(_AGES[:n, None] - _AGES[:n])
        covariance = _covariance(ages, points @ points.T, squares[:, None] + squares) + np.eye(n)
        whiten = np.tril(np.linalg.inv(np.linalg.cholesky(covariance)))
        self._whiten[:, :n, :n] = whiten
        self._weights[:] = 0
        self._weights[:, :n] = (whiten.mT @ (whiten @ residuals[:, None]))[..., 0]


def _covariance(ages: slice | NDArray[np.int_], products: Array, squares: Array) -> Array:
    bumps = _BUMP_BY_AGE[:, ages] * _nearness(products, squares)
    covariance: Array = _BIAS_BY_AGE[:, ages] + _SLOPE_BY_AGE[:, ages] * products + bumps
    return covariance


def _nearness(products: Array, squares: Array) -> Array:
    """By process: a noisy plant's bumps are rough, and a clean one's smooth."""
    square = abs(squares - 2 * products) / _REACH**2
    nearness: Array = np.exp(-np.array([np.sqrt(square), square]))
    return nearness
