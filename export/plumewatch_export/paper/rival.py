"""Our network on the published network's windows, knowing nothing that a window does not hold."""

from collections.abc import Iterator, Sequence
from itertools import cycle

import numpy as np
from scipy.special import expit

from plumewatch_export.leak.bundling import keras_outputs
from plumewatch_export.leak.examples import Batch, to_batch
from plumewatch_export.leak.network import UNITS, LeakNetwork
from plumewatch_export.leak.training import train
from plumewatch_export.paper.module import labelled
from plumewatch_export.simulation.releases import Release
from plumewatch_export.simulation.scenario import Scenario
from plumewatch_export.trials.grading import Answers, class_chances

_CLEAN = 4  # frames of zeros before each window, which tell it the detectors' background
_WINDOWS_A_STEP = 48
_LEARNING_RATE = 3e-3


def windows(scenarios: Sequence[Scenario], look_back: int) -> list[Scenario]:
    """Each window as a scenario of its own, in the order of `Windows.cut`."""
    cut = []
    for scenario in scenarios:
        for end in labelled(scenario).ends(look_back).tolist():
            start = end + 1 - look_back
            ppm, wind = scenario.ppm[start : end + 1], scenario.wind[start : end + 1]
            releases = tuple(
                Release(r.source, _CLEAN + max(r.start - start, 0), _CLEAN + look_back, r.rate_kg_h)
                for r in scenario.releases
            )
            cut.append(
                Scenario(
                    scenario.layout,
                    np.pad(ppm, [(_CLEAN, 0), (0, 0)]),
                    np.pad(wind, [(_CLEAN, 0), (0, 0)], "edge"),
                    releases,
                    tuple(release.start for release in releases),
                )
            )
    return cut


def fine_tune(
    network: LeakNetwork,
    training: Sequence[Scenario],
    validation: Sequence[Scenario],
    steps: int,
    seed: int,
) -> None:
    order = np.random.default_rng(seed).permutation(len(training))
    batches = list(_batches([training[n] for n in order]))
    glimpse = to_batch(validation[:: 1 + len(validation) // _WINDOWS_A_STEP])
    train(network, cycle(batches), [glimpse], steps, _LEARNING_RATE, seed)


def answers(network: LeakNetwork, cut: Sequence[Scenario]) -> Answers:
    """At the last frame of each window, from fresh state."""
    batch, sources = to_batch(cut), len(cut[0].layout.sources)
    inputs = {"readings": batch.readings, "air": batch.air, "offsets": batch.offsets}
    odds = keras_outputs(network, inputs | {"state": np.zeros((len(cut), sources, UNITS), "f4")})
    truth = [window.releases[0].source if window.releases else sources for window in cut]
    chances = class_chances(expit(odds["leak"][-1]), expit(odds["sources"][-1]))
    return Answers(chances, np.array(truth))


def _batches(cut: Sequence[Scenario]) -> Iterator[Batch]:
    for first in range(0, len(cut), _WINDOWS_A_STEP):
        yield to_batch(cut[first : first + _WINDOWS_A_STEP])
