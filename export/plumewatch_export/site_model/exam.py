"""Holds a model against scenarios that it has not met, through the gateway's own code."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from plumewatch.models.bundle import Bundle
from plumewatch.models.model import Model
from plumewatch.scoring import Scores, combine
from plumewatch.site.areas import Area
from plumewatch_export.leak import evaluation
from plumewatch_export.parallel import Map
from plumewatch_export.simulation.chance import Floats
from plumewatch_export.simulation.scenario import Scenario
from plumewatch_export.trials.grading import SKIP, Answers, Indices, class_chances, gain

_A_TASK = 4  # scenarios


class Marks(NamedTuple):
    """One model's. Answers are for the frames that `truth` does not skip."""

    answers: Answers
    losses: list[float]  # by scenario: its frames' log loss, summed
    scores: Scores


class Comparison(NamedTuple):
    title: str
    scenarios: Sequence[Scenario]
    built_in: Marks
    trained: Marks

    @property
    def gain(self) -> tuple[float, float]:
        """How far the log loss fell, and half a 95 % interval, counting scenarios as the cases."""
        mean, margin = gain(self.built_in.losses, self.trained.losses)
        frames = len(self.trained.answers.truth) / len(self.scenarios)
        return mean / frames, margin / frames

    def conditions(self) -> tuple[Floats, Floats]:
        """The wind and the rate at each graded frame."""
        winds, rates = [], []
        for scenario in self.scenarios:
            rate, graded = np.full(len(scenario.ppm), np.nan), truth(scenario) != SKIP
            for release in scenario.releases:
                rate[release.start : release.end] = release.rate_kg_h
            winds.append(scenario.wind[graded])
            rates.append(rate[graded])
        return np.concatenate(winds), np.concatenate(rates)


def truth(scenario: Scenario) -> Indices:
    """By frame: the one source that leaks, or the class for no leak.

    It is SKIP before a leak's gas has reached a detector, and for unlisted or several leaks.
    """
    labels = np.full(len(scenario.ppm), len(scenario.layout.sources))
    leaks = np.zeros(len(labels))
    for release, seen in zip(scenario.releases, scenario.first_seen, strict=True):
        labels[release.start : release.end] = SKIP
        leaks[release.start : release.end] += 1
        if seen is not None and release.source is not None:
            labels[seen : release.end] = release.source
    return np.where(leaks > 1, SKIP, labels)


def compare(
    title: str,
    scenarios: Sequence[Scenario],
    area: Area,
    bundles: tuple[Bundle, Bundle],  # built-in, then trained
    spread: Map,
) -> Comparison:
    parts = [scenarios[n : n + _A_TASK] for n in range(0, len(scenarios), _A_TASK)]
    tasks = [(bundle, area, part) for bundle in bundles for part in parts]
    marks = list(tqdm(spread(_mark, tasks), "Comparing", len(tasks), unit="task", disable=None))
    return Comparison(title, scenarios, _join(marks[: len(parts)]), _join(marks[len(parts) :]))


def _mark(task: tuple[Bundle, Area, Sequence[Scenario]]) -> Marks:
    bundle, area, scenarios = task
    model, each = Model(bundle), []
    for scenario in scenarios:
        evidence, labels = evaluation.evidence(model, scenario, area), truth(scenario)
        chances = class_chances(evidence.leak, evidence.sources)
        each.append(Answers(chances[labels != SKIP], labels[labels != SKIP]))
    losses = [float(answers.surprise.sum()) for answers in each]
    return Marks(Answers.join(each), losses, evaluation.scores(model, scenarios, area))


def _join(parts: Sequence[Marks]) -> Marks:
    scores = combine(
        [outcome for part in parts for outcome in part.scores.outcomes],
        raised=sum(part.scores.raised for part in parts),
        unlogged=float(
            np.average([p.scores.unlogged for p in parts], weights=[len(p.losses) for p in parts])
        ),
    )
    losses = [loss for part in parts for loss in part.losses]
    return Marks(Answers.join(part.answers for part in parts), losses, scores)
