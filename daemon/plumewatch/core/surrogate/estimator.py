"""Fits the inputs that no instrument measures, by inverting the surrogate within bounds.

An iterated extended Kalman filter. Each estimated input is a random walk between 0 and 1, its
bounds, so several references add up and a partial one moves only what it can see.
"""

import numpy as np
from msgspec import Struct

from plumewatch.core.surrogate.predictor import Array, Predictor
from plumewatch.errors import UserError
from plumewatch.messages.surrogate import EstimatedValue
from plumewatch.site.surrogates import Surrogate

_WANDER = 0.01  # of the range, from one reference to the next
_UNKNOWN = 0.3  # the deviation at the start
_NOISE_TOLERANCES = 1 / 3  # a tolerance is taken for three deviations of a reference
_WILD = 4.0  # deviations
_STEP = 0.01
_ITERATIONS = 4


class EstimatorState(Struct, array_like=True):
    values: list[float]
    covariance: list[list[float]]


class Estimator:
    def __init__(self, surrogate: Surrogate, predictor: Predictor) -> None:
        self._surrogate = surrogate
        self.columns = [surrogate.inputs.index(each.tag) for each in surrogate.estimated]
        trained = [predictor.inputs[column] for column in self.columns]
        bounds = [
            (
                each.min if np.isfinite(each.min) else seen.low,
                each.max if np.isfinite(each.max) else seen.high,
            )
            for each, seen in zip(surrogate.estimated, trained, strict=True)
        ]
        self._low, high = np.array(bounds).reshape(-1, 2).T
        self._span = high - self._low
        if (self._span <= 0).any():
            raise UserError(
                f"surrogate {surrogate.name!r}: an estimated input has no room between its "
                "bounds. Train on data in which it varies, or correct its `min` and `max`."
            )
        self._position = np.full(len(bounds), 0.5)
        self._covariance = np.eye(len(bounds)) * _UNKNOWN**2
        self._surprised = False
        self.values: list[float] = self._in_units(self._position).tolist()

    def learn(self, predictor: Predictor, inputs: list[float], measured: dict[int, float]) -> None:
        seen, wanted = list(measured), np.array(list(measured.values()))
        noise = self._noise(predictor, measured)
        identity = np.eye(len(self.columns))
        prior = self._covariance + identity * _WANDER**2
        rows = np.tile(inputs, (len(self.columns) + 1, 1))
        position = self._position
        for _ in range(_ITERATIONS):
            nudged = np.vstack([position, position + identity * _STEP])
            rows[:, self.columns] = self._in_units(nudged)
            outputs = predictor(rows)[:, seen] / noise
            slopes = (outputs[1:] - outputs[0]).T / _STEP
            surprise = wanted / noise - outputs[0] + slopes @ (position - self._position)
            precision = np.linalg.inv(slopes @ prior @ slopes.T + np.eye(len(seen)))
            gain = prior @ slopes.T @ precision
            position = np.clip(self._position + gain @ surprise, 0, 1)
            if not np.isfinite(position).all():
                return
        # One wild reference is passed over. A second means a jump, as when a unit is cleaned.
        wild = surprise @ precision @ surprise > _WILD**2 * len(seen)
        if wild and not self._surprised:
            self._surprised = True
            return
        self._surprised = False
        if wild and np.trace(prior) < _UNKNOWN**2 * len(prior):
            self._covariance = identity * _UNKNOWN**2
            self.learn(predictor, inputs, measured)
            return
        self._position, self._covariance = position, (identity - gain @ slopes) @ prior
        self.values = self._in_units(position).tolist()

    def report(self) -> dict[str, EstimatedValue]:
        deviations = np.sqrt(np.abs(np.diag(self._covariance))) * self._span
        return {
            each.tag: EstimatedValue(value=value, deviation=deviation, at_bound=position in (0, 1))
            for each, value, deviation, position in zip(
                self._surrogate.estimated,
                self.values,
                deviations.tolist(),
                self._position.tolist(),
                strict=True,
            )
        }

    def state(self) -> EstimatorState:
        return EstimatorState(self.values, self._covariance.tolist())

    def restore(self, state: EstimatorState) -> None:
        self._position = np.clip((np.array(state.values) - self._low) / self._span, 0, 1)
        self._covariance = np.array(state.covariance).reshape(self._covariance.shape)
        self.values = self._in_units(self._position).tolist()

    def _noise(self, predictor: Predictor, measured: dict[int, float]) -> Array:
        outputs = self._surrogate.outputs
        return np.array(
            [
                max(
                    _NOISE_TOLERANCES * outputs[n].allowed_error(value),
                    predictor.scores.get(f"rmse/{outputs[n].tag}", 0.0),
                    1e-4 * predictor.outputs[n].scale,
                )
                for n, value in measured.items()
            ]
        )

    def _in_units(self, position: Array) -> Array:
        values: Array = self._low + position * self._span
        return values
