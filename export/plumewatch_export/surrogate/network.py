"""The network as plain weights, and scikit-learn's ways of moving them.

Everything here is in standard deviations of the offline data. A NaN label is one not measured.
"""

import warnings
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor

from plumewatch.core.surrogate.predictor import Array

Activation = Literal["relu", "tanh"]
_OUTLIER = 3.0  # median errors; a label further from the fit pulls no harder than this


@dataclass(frozen=True)
class Network:
    """One hidden layer."""

    activation: Activation
    weights: tuple[Array, Array]
    biases: tuple[Array, Array]

    @classmethod
    def random(cls, shape: tuple[int, int, int], activation: Activation, seed: int) -> Self:
        """`shape` counts inputs, hidden units and outputs."""
        return cls.of(_initialised(shape, activation=activation, random_state=seed))

    @classmethod
    def of(cls, mlp: MLPRegressor) -> Self:
        first, second, hidden, last = (np.array(each) for each in mlp.coefs_ + mlp.intercepts_)
        return cls(mlp.activation, (first, second), (hidden, last))

    def __call__(self, x: Array) -> Array:
        sums = x @ self.weights[0] + self.biases[0]
        hidden = np.tanh(sums) if self.activation == "tanh" else np.maximum(sums, 0)
        outputs: Array = hidden @ self.weights[1] + self.biases[1]
        return outputs

    def mlp(self, **settings: Any) -> MLPRegressor:
        """A regressor that carries on from these weights."""
        shape = (*self.weights[0].shape, len(self.biases[1]))
        random = np.random.RandomState(0)  # given a number, each step would seed a new generator
        mlp = _initialised(shape, activation=self.activation, random_state=random, **settings)
        self.copy_into(mlp)
        return mlp

    def copy_into(self, mlp: MLPRegressor) -> None:
        mlp.coefs_ = [each.copy() for each in self.weights]
        mlp.intercepts_ = [each.copy() for each in self.biases]

    def shifted(self, offsets: Array) -> Self:
        return replace(self, biases=(self.biases[0], self.biases[1] + offsets))

    def fitted(
        self, x: Array, y: Array, penalty: float, iterations: int, weights: Array | None = None
    ) -> Self:
        """Least squares by L-BFGS. `penalty` is on the squared weights, for each row."""
        total = len(x) if weights is None else float(weights.sum())
        mlp = self.mlp().set_params(
            solver="lbfgs", warm_start=True, alpha=penalty * total, max_iter=iterations, tol=1e-9
        )
        with warnings.catch_warnings(category=ConvergenceWarning, action="ignore"):
            return self.of(mlp.fit(x, self.targets(x, y), sample_weight=weights))

    def tamed(self, x: Array, y: Array) -> Array:
        """Labels drawn in toward the fit, so that refitting them minimises Huber's loss."""
        fit = self(x)
        limit = _OUTLIER * np.array([median(errors) for errors in abs(y - fit).T])
        tamed: Array = fit + np.clip(y - fit, -limit, limit)
        return tamed

    def targets(self, x: Array, y: Array) -> Array:
        """As scikit-learn takes them: with no gaps, and flat for a single output."""
        filled = np.where(np.isnan(y), self(x), y)
        return filled[:, 0] if filled.shape[1] == 1 else filled


def median(values: Array) -> float:
    """Of those that are not NaN; 0 if there are none."""
    known = values[~np.isnan(values)]
    return float(np.median(known)) if len(known) else 0.0


def mean_errors(predicted: Array, y: Array) -> Array:
    """The mean absolute error of each output; NaN for one that has no labels."""
    errors: Array = np.ma.masked_invalid(abs(predicted - y)).mean(axis=0).filled(np.nan)
    return errors


def mean_error(predicted: Array, y: Array) -> float:
    return float(np.nanmean(mean_errors(predicted, y)))


def _initialised(shape: tuple[int, ...], **settings: Any) -> MLPRegressor:
    """scikit-learn builds a network only by fitting, so this fits one row of zeros."""
    inputs, hidden, outputs = shape
    mlp = MLPRegressor(hidden_layer_sizes=(hidden,), solver="sgd", max_iter=1).set_params(
        **settings
    )
    with warnings.catch_warnings(category=ConvergenceWarning, action="ignore"):
        return mlp.fit(np.zeros((1, inputs)), np.zeros((1, outputs) if outputs > 1 else 1))
