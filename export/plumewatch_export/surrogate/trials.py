"""Test, then train: each way of maintaining a surrogate, run over the same online rows."""

from dataclasses import dataclass, field

import numpy as np

from plumewatch.core.frames import SurrogateFrame
from plumewatch.core.surrogate.monitor import SurrogateMonitor
from plumewatch.core.surrogate.predictor import Array
from plumewatch.messages.surrogate import Prediction, Sample
from plumewatch.models.bundle import Bundle
from plumewatch.models.model import Model
from plumewatch.site.surrogates import StrategyName, Surrogate
from plumewatch_export.retrainer.rounds import decide
from plumewatch_export.retrainer.tasks import Task, breaches_carried, breaches_needed
from plumewatch_export.surrogate.graph import from_bundle
from plumewatch_export.surrogate.network import Network
from plumewatch_export.surrogate.offline import OfflineSet, in_units, standardised
from plumewatch_export.surrogate.strategies import STRATEGIES, Syllabus, modified_mase

_RECENT_SAMPLES = 1000


@dataclass(frozen=True)
class Case:
    surrogate: Surrogate
    baseline: Bundle
    offline: OfflineSet
    inputs: Array  # online, in plant units
    references: Array  # NaN where there is none


@dataclass(frozen=True)
class Trial:
    predictions: Array  # each made before its row's reference was known
    network: Network  # at the end
    mase: list[float] = field(default_factory=list)  # at each update


def run_strategy(case: Case, name: StrategyName, rate: float, iterations: int = 20) -> Trial:
    network, spec = from_bundle(case.baseline)
    x, y = standardised(case.inputs, spec.inputs), standardised(case.references, spec.outputs)
    offline = case.offline
    syllabus = Syllabus(
        offline.x.array(), offline.y.array(), offline.penalty, None, rate, iterations
    )
    strategy = STRATEGIES[name](network, syllabus)
    predictions, mase, done = np.empty_like(y), [], 0
    for n in np.flatnonzero(np.isfinite(y).any(axis=1)).tolist():
        row, before, references = slice(n, n + 1), strategy.network, case.references[n].tolist()
        predictions[done : n + 1], done = before(x[done : n + 1]), n + 1
        errors = abs(in_units(predictions[n], spec.outputs) - references)
        allowed = [
            o.allowed_error(v) for o, v in zip(case.surrogate.outputs, references, strict=True)
        ]
        strategy.learn(x[row], y[row], np.array([(errors > allowed).any()]))
        if strategy.network is not before:
            mase.append(modified_mase(predictions[row], strategy.network(x[row]), y[row]))
    predictions[done:] = strategy.network(x[done:])
    return Trial(in_units(predictions, spec.outputs), strategy.network, mase)


def run_plumewatch(case: Case, retrain: bool = True) -> Trial:
    """The gateway's monitor and the retrainer's rounds, joined with no broker between them."""
    surrogate, bundle, memory = case.surrogate, case.baseline, None
    monitor = SurrogateMonitor(surrogate, Model(bundle))
    predictions, mase = np.full_like(case.references, np.nan), []
    samples: list[tuple[int, Sample]] = []
    breaches = fruitless = 0
    for n, (inputs, references) in enumerate(zip(case.inputs, case.references, strict=True)):
        start = n * surrogate.period_s
        for tag, value in zip(surrogate.output_tags, references.tolist(), strict=True):
            if not np.isnan(value):
                monitor.reference(tag, value, start + surrogate.period_s / 2)
        for _, message, _ in monitor.frame(SurrogateFrame(start, inputs.tolist())):
            if isinstance(message, Prediction):
                predictions[n] = list(message.values.values())
            elif isinstance(message, Sample):
                samples.append((n + 1, message))
                breaches += message.breach
        if retrain and breaches >= breaches_needed(fruitless):
            task = Task(
                surrogate=surrogate,
                strategy="hybrid",
                offline=case.offline,
                deployed=bundle,
                memory=memory,
            )
            verdict = decide(task, samples[-_RECENT_SAMPLES:])
            breaches = breaches_carried(verdict, fruitless)
            fruitless += verdict.result == "kept"
            if verdict.bundle:
                mase.append(_gain(bundle, verdict.bundle, inputs, references))
                bundle, memory, fruitless = verdict.bundle, verdict.memory, 0
                monitor.swap(Model(bundle))
    return Trial(predictions, from_bundle(bundle)[0], mase)


def _gain(before: Bundle, after: Bundle, inputs: Array, references: Array) -> float:
    (previous, spec), (current, _) = from_bundle(before), from_bundle(after)
    x = standardised(inputs, spec.inputs)
    return modified_mase(previous(x), current(x), standardised(references, spec.outputs))
