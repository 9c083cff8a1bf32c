"""Turns stored samples into labels that are fit to learn from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import median_filter

from plumewatch.core.surrogate.predictor import Array
from plumewatch.core.surrogate.screen import Screen
from plumewatch.messages.surrogate import Sample
from plumewatch.models.surrogate_spec import SurrogateSpec, Variable
from plumewatch.site.surrogates import Output, Surrogate
from plumewatch_export.surrogate.network import Network, median
from plumewatch_export.surrogate.offline import in_units, standardised

_IMPOSSIBLE_INPUT = 25.0  # deviations from the offline mean
_NEIGHBOURS = 9
_SPIKE = 8.0  # times the usual distance of a residual from its neighbours'


@dataclass(frozen=True)
class Evidence:
    """Rows in order of arrival, in standard deviations. A label that is not sound is NaN."""

    numbers: NDArray[np.int_]
    x: Array
    y: Array
    tolerances: Array
    beyond: Array  # how far each row lies outside the training ranges, in spans of them
    discarded: int  # labels that were stuck, spiking or impossible


def gather(
    surrogate: Surrogate,
    spec: SurrogateSpec,
    deployed: Network,
    samples: Sequence[tuple[int, Sample]],
) -> Evidence:
    inputs = np.array([[each.inputs[v.tag] for v in spec.inputs] for _, each in samples])
    x = standardised(inputs, spec.inputs)
    possible = (abs(x) < _IMPOSSIBLE_INPUT).all(axis=1)
    measured = np.array([[s.measured.get(v.tag, np.nan) for v in spec.outputs] for _, s in samples])
    given = int(np.isfinite(measured).sum())
    inputs, x, measured = inputs[possible], x[possible], measured[possible]
    raw = in_units(deployed(x), spec.outputs)
    tolerances = np.empty_like(raw)
    outputs = {each.tag: each for each in surrogate.outputs}
    for n, trained in enumerate(spec.outputs):
        output = outputs[trained.tag]
        _blank_doubtful(output, trained, measured[:, n], raw[:, n])
        levels = np.where(np.isnan(measured[:, n]), raw[:, n], measured[:, n]).tolist()
        tolerances[:, n] = [max(output.allowed_error(v), 1e-6 * trained.scale) for v in levels]
        _blank_spikes(measured[:, n], raw[:, n], tolerances[:, n])
    low, high = np.array([(each.low, each.high) for each in spec.inputs]).T
    spans = np.maximum(high - low, [each.scale for each in spec.inputs])
    return Evidence(
        np.array([number for number, _ in samples])[possible],
        x,
        standardised(measured, spec.outputs),
        tolerances / [each.scale for each in spec.outputs],
        (np.maximum(low - inputs, inputs - high) / spans).max(axis=1),
        given - int(np.isfinite(measured).sum()),
    )


def _blank_doubtful(output: Output, trained: Variable, values: Array, raw: Array) -> None:
    """With hindsight, a stuck run goes whole, and not just from where it became plain."""
    screen, run = Screen(), list[int]()
    for row in np.flatnonzero(np.isfinite(values)).tolist():
        if not screen.repeats(output, values.item(row)):
            run = []
        run.append(row)
        if screen.doubt(output, trained, values.item(row), raw.item(row)):
            values[run], run = np.nan, []


def _blank_spikes(values: Array, raw: Array, tolerances: Array) -> None:
    """Hampel's filter, on the residual: a step stays, and a burst of up to four goes."""
    rows = np.flatnonzero(np.isfinite(values))
    residuals = values[rows] - raw[rows]
    distances = abs(residuals - median_filter(residuals, _NEIGHBOURS, mode="mirror"))
    usual = np.maximum(median(distances), median_filter(distances, 3 * _NEIGHBOURS, mode="mirror"))
    values[rows[distances > np.maximum(_SPIKE * usual, tolerances[rows])]] = np.nan
