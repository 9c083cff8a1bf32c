"""Compares the strategies, and Plumewatch itself, on one case."""

from dataclasses import dataclass
from functools import partial
from itertools import product
from math import ceil

import numpy as np
from msgspec.structs import replace
from tqdm import tqdm

from plumewatch.core.surrogate.predictor import Array
from plumewatch.errors import UserError
from plumewatch.site.surrogates import StrategyName, Surrogate
from plumewatch_export.parallel import Map, single_threaded
from plumewatch_export.surrogate.graph import from_bundle
from plumewatch_export.surrogate.network import Network, mean_error, median
from plumewatch_export.surrogate.offline import in_units, standardised, thinned
from plumewatch_export.surrogate.strategies import STRATEGIES, Flags
from plumewatch_export.surrogate.training import train, usable
from plumewatch_export.surrogate.trials import Case, Trial, run_plumewatch, run_strategy

RATES = (1e-5, 3e-5, 1e-4, 3e-4, 1e-3, 3e-3)  # each strategy is shown at its best of these
USUAL_REFERENCES = 750  # at the most, unless asked for: the cumulative strategy refits on each
MOST_REFERENCES = 100_000
_MOST_SCORED_ROWS = 10_000  # beside the references
_MOST_IDEAL_ROWS = 3000
BASELINE, OURS, IDEAL = "baseline", "plumewatch", "ideal"

_Entrant = tuple[StrategyName | None, float | None]  # a strategy and its rate; Plumewatch is None


@dataclass(frozen=True)
class Score:
    """Errors are mean absolute errors in standard deviations of the offline data."""

    trial: Trial
    online_error: float
    online_r2: float
    online_mape: float  # NaN if a label comes near zero
    offline_error: float
    mase: float  # the median over updates
    rate: float | None = None


@dataclass(frozen=True)
class Study:
    case: Case
    labels: Array  # of every online row, whether or not it was given as a reference
    scores: dict[str, Score]

    def suggested_tolerances(self) -> dict[str, float]:
        """What a network that has seen everything misses once in twenty: less is only noise."""
        errors = abs(self.scores[IDEAL].trial.predictions - self.labels)
        return {
            tag: float(f"{np.nanpercentile(column, 95):.2g}")
            for tag, column in zip(self.case.surrogate.output_tags, errors.T, strict=True)
        }


def run_study(
    surrogate: Surrogate, offline: Array, online: Array, every: int | None, spread: Map = map
) -> Study:
    """Rows hold inputs, then outputs. One usable online row in `every` is a reference."""
    surrogate, width = replace(surrogate, estimated=()), len(surrogate.inputs)
    online, given = scored_rows(usable(surrogate, online, "a study's online part"), every)
    trained = train(surrogate, offline, spread=spread)
    labels = online[:, width:]
    references = np.where(given[:, None], labels, np.nan)
    case = Case(surrogate, trained.bundle, trained.offline, online[:, :width], references)
    network, spec = from_bundle(case.baseline)
    x = standardised(case.inputs, spec.inputs)
    ideal = single_threaded(partial(_ideal, case), online)

    def fixed(model: Network) -> Score:
        return _score(case, labels, Trial(in_units(model(x), spec.outputs), model))

    scores = {BASELINE: fixed(network)}
    entrants: list[_Entrant] = [(None, None), ("cumulative", None)]  # the slowest first
    entrants += product([name for name in STRATEGIES if name != "cumulative"], RATES)
    results = spread(partial(_run, case, labels), entrants)
    best: dict[str | None, Score] = {}
    for (name, _), result in zip(
        entrants, tqdm(results, "study", len(entrants), leave=False, disable=None), strict=True
    ):
        best[name] = min(best.get(name, result), result, key=lambda each: each.online_error)
    scores.update((name, best[name]) for name in STRATEGIES)
    return Study(case, labels, scores | {OURS: best[None], IDEAL: fixed(ideal)})


def _score(case: Case, labels: Array, trial: Trial, rate: float | None = None) -> Score:
    scales = np.array([each.scale for each in from_bundle(case.baseline)[1].outputs])
    errors = trial.predictions - labels
    far_from_zero = (np.nanmin(abs(labels), axis=0) > 0.05 * np.nanmean(abs(labels), axis=0)).all()
    unexplained = np.nanmean(errors**2, axis=0) / np.maximum(np.nanvar(labels, axis=0), 1e-300)
    return Score(
        trial,
        online_error=mean_error(trial.predictions / scales, labels / scales),
        online_r2=float(1 - unexplained.mean()),
        online_mape=float(np.nanmean(abs(errors / labels))) if far_from_zero else np.nan,
        offline_error=mean_error(trial.network(case.offline.x.array()), case.offline.y.array()),
        mase=median(np.array(trial.mase)) if trial.mase else np.nan,
        rate=rate,
    )


def scored_rows(online: Array, every: int | None) -> tuple[Array, Flags]:
    """Every reference and an even spread of the other rows, and which are the references."""
    given = np.arange(len(online)) % (every or ceil(len(online) / USUAL_REFERENCES)) == 0
    if given.sum() > MOST_REFERENCES:
        raise UserError(f"a study takes at most {MOST_REFERENCES:,} references; raise --every")
    kept = given.copy()
    kept[thinned(len(online), _MOST_SCORED_ROWS)] = True
    return online[kept], given[kept]


def _run(case: Case, labels: Array, entrant: _Entrant) -> Score:
    name, rate = entrant
    trial = run_strategy(case, name, rate or RATES[0]) if name else run_plumewatch(case)
    return _score(case, labels, trial, rate)


def _ideal(case: Case, online: Array) -> Network:
    """The baseline, had it been trained on the online rows too."""
    (network, spec), offline = from_bundle(case.baseline), case.offline
    inputs, outputs = np.hsplit(online[thinned(len(online), _MOST_IDEAL_ROWS)], [len(spec.inputs)])
    x = np.vstack([offline.x.array(), standardised(inputs, spec.inputs)])
    y = np.vstack([offline.y.array(), standardised(outputs, spec.outputs)])
    penalty = offline.penalty * offline.x.shape[0] / len(x)
    network = network.fitted(x, y, penalty, 400)
    return network.fitted(x, network.tamed(x, y), penalty, 400)
