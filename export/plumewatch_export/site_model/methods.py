"""The two ways to train for one area: fine-tune the built-in network, or follow the paper."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from plumewatch.core.leak import senses
from plumewatch.core.leak.background import is_gas
from plumewatch.errors import UserError
from plumewatch.models.bundle import Bundle
from plumewatch.models.leak_spec import Trained
from plumewatch.site.areas import Area
from plumewatch_export.leak.bundling import from_bundle, to_bundle
from plumewatch_export.leak.examples import held_out, stream, to_batch
from plumewatch_export.leak.training import train
from plumewatch_export.paper import network
from plumewatch_export.paper.windows import LOOK_BACK, Labelled, Windows, scaled_to
from plumewatch_export.parallel import Map
from plumewatch_export.simulation.layout import Layout
from plumewatch_export.simulation.scenario import Scenario
from plumewatch_export.site_model.exam import truth
from plumewatch_export.site_model.playback import as_recorded, mixed_batch
from plumewatch_export.site_model.recordings import Recording
from plumewatch_export.trials.charts import Curves
from plumewatch_export.trials.grading import SKIP
from plumewatch_export.trials.leaks import Trial, plan, usual_rate
from plumewatch_export.trials.splits import split
from plumewatch_export.trials.winds import EvenRose

_GENTLE, _BOLD = 5e-4, 3e-3  # learning rates: on more of the same physics, and on new data
_PAPER_WINDS, _PAPER_FRAMES = 32, 32


class Training(NamedTuple):
    bundle: Bundle
    about: str
    curves: Curves


def fine_tune(
    area: Area,
    start: Bundle,
    recordings: Sequence[Recording],
    unseen: Sequence[Recording],
    steps: int,
    seed: int,
    spread: Map,
) -> Training:
    """`unseen` recordings only draw the validation curve."""
    layout = Layout.of(area)
    make, make_unseen = (partial(mixed_batch, layout, each) for each in (recordings, unseen))
    tuned = from_bundle(start, seed)
    batches = stream(make, steps, seed, spread)
    checks = held_out(make_unseen, 1 + steps // 400, spread)
    history = train(tuned, batches, checks, steps, _BOLD if recordings else _GENTLE, seed)
    detectors, sources = layout.distances.shape
    covered = Trained(
        detectors=(detectors, detectors),
        sources=(sources, sources),
        distance_m=(0.95 * float(layout.distances.min()), 1.05 * float(layout.distances.max())),
        period_s=(area.period_s, area.period_s),
    )
    data = f"{len(recordings)} of your scenarios, mixed with " if recordings else ""
    return Training(
        to_bundle(tuned, trained=covered),
        f"The built-in network, fine-tuned for {steps} steps on {data}simulation of this layout.",
        Curves("Step", history.steps, history.training, history.held_out),
    )


def follow_paper(
    area: Area, recordings: Sequence[Recording], trials: int, epochs: int, seed: int, spread: Map
) -> Training:
    from plumewatch_export.paper.search import search  # KerasTuner is slow to import

    layout, rng = Layout.of(area), np.random.default_rng(seed)
    scenarios = [as_recorded(layout, each, rng) for each in recordings] or _simulated(layout, seed)
    parts = split([each for each in map(_labelled, scenarios) if len(each.ends(LOOK_BACK))], seed)
    no_leak = len(area.sources)
    if not any(((each.labels >= 0) & (each.labels < no_leak)).any() for each in parts[0]):
        raise UserError(f"area {area.name!r}: too few scenarios show gas at any detector")
    spec = scaled_to(parts[0], area, LOOK_BACK)
    training, validation = (Windows.cut(part, spec) for part in parts)
    lesson = network.Lesson(training, validation, no_leak + 1, epochs=epochs, seed=seed)
    best = search(lesson, trials, spread)[0]
    known = validation.inputs[:: 1 + len(validation.inputs) // 4]
    return Training(
        network.to_bundle(best, spec, known),
        f"The paper's network, the best of {trials} by validation accuracy ({best.accuracy:.1%}), "
        f"on {len(training.labels):,} windows of {LOOK_BACK} frames: {best.settings}.",
        best.curves,
    )


def _simulated(layout: Layout, seed: int) -> list[Scenario]:
    """As many scenarios as the paper has: 32 winds for each source, and for no leak."""
    leaks = plan(layout, EvenRose(), usual_rate(layout), _PAPER_FRAMES, _PAPER_WINDS, (seed, 3))
    quiet = [Trial((*t.seed, 1), None, 0.0, t.wind) for t in leaks if t.source == 0]
    return [trial.play(layout) for trial in leaks + quiet]


def _labelled(scenario: Scenario) -> Labelled:
    """A leak's windows that show no gas are left out, or clean air would pass for a leak."""
    readings = to_batch([scenario]).readings[:, :, 0]
    gas, labels = readings[senses.EXCESS], truth(scenario)
    shows = is_gas(gas, readings[senses.TRAITS_FROM :]).any(axis=1)
    in_window = sliding_window_view(np.pad(shows, (LOOK_BACK - 1, 0)), LOOK_BACK).any(axis=1)
    leaking = labels < len(scenario.layout.sources)
    return Labelled(gas, scenario.wind, np.where(leaking & ~in_window, SKIP, labels))
