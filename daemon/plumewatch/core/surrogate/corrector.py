"""Follows the network's residual between retrainings, within a bound.

Its memory is the references themselves. After a swap or a restart their residuals are taken
afresh, so the corrector never adds what a new network has already learned.
"""

from collections import deque
from math import exp

import numpy as np
from msgspec import Struct

from plumewatch.core.surrogate.predictor import Array, Predictor
from plumewatch.core.surrogate.residuals import MEMBERS, MOST, ResidualBank, lifted

BOUND = 3.0  # on a correction, in deviations of the output over the training data
_FURTHEST_INPUT = 20.0  # deviations; further counts as this far
_CLIPPED, _WILD = 4.0, 10.0  # multiples of the usual error
_ERROR_GAIN = 0.025  # the usual error, and each member's, follow about 40 references
_SHARPNESS = 25.0  # a member with 3 % more error than another gets half its share
_LEAST_SHARE = 0.01  # of the best member's; less is not worth computing on every frame
_LEAST_ERROR = 1e-4  # deviations of the output


class OutputState(Struct, array_like=True):
    references: bytes  # float32 rows: the inputs, then the reference as it was believed
    errors: list[float]
    usual_error: float
    last_surprise: float


class Corrector:
    def __init__(self, predictor: Predictor, states: list[OutputState] | None = None) -> None:
        self._predictor = predictor
        self._centre = np.array([each.mean for each in predictor.inputs])
        self._furthest = _FURTHEST_INPUT / len(self._centre) ** 0.5
        self._scale = np.array([each.scale for each in predictor.inputs]) * len(self._centre) ** 0.5
        self._outputs = [
            _OutputCorrector(self, predictor, n, states[n] if states else None)
            for n in range(len(predictor.outputs))
        ]

    def correct(self, inputs: list[float], raw: list[float]) -> list[float]:
        point = lifted(self.points(inputs))
        return [each.correct(point, value) for each, value in zip(self._outputs, raw, strict=True)]

    def learn(self, inputs: list[float], raw: list[float], measured: dict[int, float]) -> None:
        point = self.points(inputs)
        for n, value in measured.items():
            self._outputs[n].learn(inputs, point, raw[n], value)

    def confirm(self, output: int) -> None:
        """The output's reference has moved, so any leap before that was real."""
        self._outputs[output].before_leap = None

    def retract(self, output: int) -> None:
        """The output's reference has proved stuck. If it leapt to that value, this unlearns it."""
        if state := self._outputs[output].before_leap:
            self._outputs[output] = _OutputCorrector(self, self._predictor, output, state)

    def state(self, references: int = MOST) -> list[OutputState]:
        return [each.state(references) for each in self._outputs]

    def points(self, inputs: list[float] | Array) -> Array:
        points = (inputs - self._centre) / self._scale
        bounded: Array = np.minimum(np.maximum(points, -self._furthest), self._furthest)
        return bounded


class _OutputCorrector:
    def __init__(
        self, parent: Corrector, predictor: Predictor, output: int, state: OutputState | None
    ) -> None:
        self._trained = trained = predictor.outputs[output]
        self._bound = BOUND * trained.scale
        usual = predictor.scores.get(f"mae/{trained.tag}", 0.1 * trained.scale)
        state = state or OutputState(b"", [usual] * MEMBERS, usual, 0.0)
        self.before_leap: OutputState | None = None
        self._errors = np.array(state.errors)
        self._usual_error, self._last_surprise = state.usual_error, state.last_surprise
        rows = np.frombuffer(state.references, "<f4").reshape(-1, len(predictor.inputs) + 1)
        self._references = deque(rows, MOST)
        raw = predictor(rows[:, :-1])[:, output] if len(rows) else np.zeros(0)
        residuals = np.nan_to_num(rows[:, -1] - raw).clip(-self._bound, self._bound)
        spreads = [self._spread(value) for value in np.nan_to_num(raw)]
        self._bank = ResidualBank(parent.points(rows[:, :-1].astype(float)), residuals / spreads)
        self._reweigh()

    def correct(self, point: Array, raw: float) -> float:
        return raw + self._bounded(self._bank.forecast(self._blend, point) * self._spread(raw))

    def learn(self, inputs: list[float], point: Array, raw: float, value: float) -> None:
        spread = self._spread(raw)
        covariances = self._bank.covariances(point)
        forecasts = self._bank.forecasts(covariances)
        expected = float(self._shares @ forecasts)
        surprise = self._believe(self._bounded(value - raw) / spread - expected)
        if surprise is None:
            return
        residual = expected + surprise
        self._errors += _ERROR_GAIN * (abs(residual - forecasts) - self._errors)
        self._bank.add(point, covariances, residual)
        self._references.append(np.array([*inputs, raw + residual * spread], "<f4"))
        self._reweigh()

    def state(self, references: int) -> OutputState:
        rows = list(self._references)[-min(references, self._bank.count) :]
        return OutputState(
            np.array(rows).tobytes(), self._errors.tolist(), self._usual_error, self._last_surprise
        )

    def _believe(self, surprise: float) -> float | None:
        """A large surprise counts only as far as the one before it pointed the same way."""
        usual = max(self._usual_error, _LEAST_ERROR * self._trained.scale)
        if abs(surprise) > _CLIPPED * usual and not self.before_leap:
            self.before_leap = self.state(MOST)
        confirmed = abs(self._last_surprise) if surprise * self._last_surprise > 0 else 0.0
        self._last_surprise = surprise
        limit = max(_CLIPPED * usual, confirmed)
        believed = min(max(surprise, -limit), limit)
        self._usual_error += _ERROR_GAIN * (abs(believed) - usual)
        return None if abs(surprise) > limit * _WILD / _CLIPPED else believed

    def _reweigh(self) -> None:
        errors = self._errors + 0.1 * _LEAST_ERROR * self._trained.scale
        shares = (errors.min() / errors) ** _SHARPNESS
        shares[shares < _LEAST_SHARE] = 0
        self._shares = shares / shares.sum()
        self._blend = self._bank.blend(self._shares)

    def _spread(self, raw: float) -> float:
        """Many outputs, such as concentrations, err more where they are larger."""
        trained = self._trained
        return exp(trained.error_growth * min(max((raw - trained.mean) / trained.scale, -2), 3))

    def _bounded(self, correction: float) -> float:
        return min(max(correction, -self._bound), self._bound)
