"""Trains a surrogate from offline rows. The same rows and seed give the same bundle."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from hashlib import blake2b
from itertools import product
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from tqdm import tqdm

from plumewatch.core.surrogate.predictor import Array
from plumewatch.errors import UserError
from plumewatch.models.bundle import Bundle, Tensor
from plumewatch.models.surrogate_spec import SurrogateSpec, Variable
from plumewatch.site.surrogates import Surrogate
from plumewatch_export.parallel import Map, Result, single_threaded
from plumewatch_export.surrogate.conversion import to_bundle
from plumewatch_export.surrogate.network import Activation, Network, mean_error
from plumewatch_export.surrogate.offline import MOST_ROWS, OfflineSet, standardised, thinned

FEWEST_ROWS = 20
_MOST_TRAINING_ROWS = 20_000
_MOST_TUNING_ROWS = 1000
_HOLD_OUT = 0.2
_FOLDS = 3
_ACTIVATIONS: tuple[Activation, ...] = ("relu", "tanh")
_PENALTIES = (1e-2, 3e-3, 1e-3, 1e-4, 1e-5, 1e-6)
_FAR_OUT = 20.0  # spans of the middle 90 % of a column


class Recipe(NamedTuple):
    activation: Activation
    penalty: float
    units: int
    seed: int

    def train(self, x: Array, y: Array, patience: int = 1) -> Network:
        network = Network.random((x.shape[1], self.units, y.shape[1]), self.activation, self.seed)
        network = network.fitted(x, y, self.penalty, 60 * patience)
        for _ in range(2):
            network = network.fitted(x, network.tamed(x, y), self.penalty, 30 * patience)
        return network


@dataclass(frozen=True)
class Trained:
    bundle: Bundle
    offline: OfflineSet
    recipe: Recipe
    rows: int  # those that were fit to use
    held_out: int

    def scores(self, tag: str) -> dict[str, float]:
        named = {name.partition("/"): v for name, v in self.bundle.manifest.scores.items()}
        return {score: value for (score, _, of), value in named.items() if of == tag}


def train(
    surrogate: Surrogate,
    rows: Array,
    *,
    units: int = 50,
    seed: int = 0,
    version: int = 1,
    spread: Map = map,
) -> Trained:
    """`rows` hold the inputs, then the outputs, oldest first.

    The last fifth is held out for the scores, and has no say in the recipe. The model that is
    exported has then been trained on every row.
    """
    rows = usable(surrogate, rows)
    count, width = len(rows), len(surrogate.inputs)
    inputs = _variables(surrogate.inputs, rows[:, :width])
    outputs = _variables(surrogate.output_tags, rows[:, width:])
    rows = rows[thinned(count, _MOST_TRAINING_ROWS)]
    x, y = standardised(rows[:, :width], inputs), standardised(rows[:, width:], outputs)
    cut = round(len(x) * (1 - _HOLD_OUT))
    recipes = [Recipe(*each, units, seed) for each in product(_ACTIVATIONS, _PENALTIES)]
    tuning = thinned(cut, _MOST_TUNING_ROWS)
    errors = _shown(spread(partial(_validate, x[tuning], y[tuning]), recipes), len(recipes))
    recipe = recipes[int(np.argmin(errors))]
    fit = partial(single_threaded, partial(_fit_first, recipe, x, y))
    tested, network = _shown(spread(fit, (cut, len(x))), 2)
    outputs = tuple(
        replace(each, error_growth=_error_growth(predicted, actual))
        for each, predicted, actual in zip(outputs, network(x).T, y.T, strict=True)
    )
    origin = blake2b(rows.tobytes() + repr(recipe).encode(), digest_size=8).hexdigest()
    spec = SurrogateSpec(inputs=inputs, outputs=outputs, period_s=surrogate.period_s, origin=origin)
    kept = thinned(len(x), MOST_ROWS)
    return Trained(
        to_bundle(network, spec, version, _scores(outputs, tested(x[cut:]), y[cut:])),
        OfflineSet(
            origin=origin,
            penalty=recipe.penalty,
            x=Tensor.of(x[kept]),
            y=Tensor.of(y[kept]),
            fit=Tensor.of(network(x[kept])),
        ),
        recipe,
        count,
        len(x) - cut,
    )


def usable(surrogate: Surrogate, rows: Array, purpose: str = "training") -> Array:
    """Rows with every input and some output. Impossible values count as missing."""
    width = len(surrogate.inputs)
    rows = np.where(np.isfinite(rows), rows, np.nan).copy(order="C")  # layout sways rounding
    for column, output in zip(rows.T[width:], surrogate.outputs, strict=True):
        column[(column < output.min) | (column > output.max)] = np.nan
    for column in rows.T:
        _blank_markers(column)
    rows = rows[~np.isnan(rows[:, :width]).any(axis=1) & ~np.isnan(rows[:, width:]).all(axis=1)]
    for column, tag in zip(rows.T[width:], surrogate.output_tags, strict=True):
        if (found := int(np.isfinite(column).sum())) < FEWEST_ROWS:
            raise UserError(
                f"surrogate {surrogate.name!r}: {found} rows have {tag} and every input, "
                f"and {purpose} needs at least {FEWEST_ROWS}"
            )
    return rows


def _blank_markers(column: Array) -> None:
    """A few undeclared markers, such as -9999, would otherwise set the whole column's scale."""
    if np.isfinite(column).any():
        low, high = np.nanpercentile(column, [5, 95])
        if high > low:
            margin = _FAR_OUT * (high - low)
            column[(column < low - margin) | (column > high + margin)] = np.nan


def _shown(results: Iterable[Result], total: int) -> list[Result]:
    return list(tqdm(results, "training", total, leave=False, disable=None))


def _variables(tags: tuple[str, ...], columns: Array) -> tuple[Variable, ...]:
    variables = []
    for tag, column in zip(tags, columns.T, strict=True):
        low, high = float(np.nanmin(column)), float(np.nanmax(column))
        scale = float(np.nanstd(column)) if high > low else max(abs(high), 1.0)
        mean = float(np.nanmean(column))
        variables.append(Variable(tag=tag, low=low, high=high, mean=mean, scale=scale))
    return tuple(variables)


def _validate(x: Array, y: Array, recipe: Recipe) -> float:
    """Folds are stretches of time, since neighbouring rows of plant data are nearly copies."""
    predicted = np.empty_like(y)
    folds = np.arange(len(x)) * 2 * _FOLDS // len(x) % _FOLDS
    for fold in range(_FOLDS):
        out = folds == fold
        predicted[out] = recipe.train(x[~out], y[~out], _patience(x))(x[out])
    return mean_error(predicted, y)


def _fit_first(recipe: Recipe, x: Array, y: Array, count: int) -> Network:
    return recipe.train(x[:count], y[:count], patience=3 * _patience(x))


def _patience(x: Array) -> int:
    """A few exact rows from a simulator repay more iterations, and can afford them."""
    return max(1, min(800 // len(x), 4))


def _error_growth(predicted: Array, actual: Array) -> float:
    known = np.isfinite(actual)
    level, errors = predicted[known].clip(-2, 3), abs(actual - predicted)[known]
    logs = np.log(errors + errors.mean() + 1e-12)
    slope = np.cov(level, logs)[0, 1] / (level.var() + 0.01)
    return float(np.clip(2 * slope, -0.5, 0.5))  # adding the mean error halved the slope


def _scores(outputs: tuple[Variable, ...], predicted: Array, actual: Array) -> dict[str, float]:
    scores = {}
    for each, errors, column in zip(outputs, (predicted - actual).T, actual.T, strict=True):
        known = np.isfinite(column)
        if known.any():
            square, variance = float(np.mean(errors[known] ** 2)), float(column[known].var())
            scores[f"mae/{each.tag}"] = float(abs(errors[known]).mean()) * each.scale
            scores[f"rmse/{each.tag}"] = square**0.5 * each.scale
            if variance > 0:
                scores[f"r2/{each.tag}"] = 1 - square / variance
    return scores
