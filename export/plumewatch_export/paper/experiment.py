"""The paper's experiment: both networks on the same windows, for several look-backs and seeds."""

from collections.abc import Sequence
from itertools import product
from threading import Lock
from typing import NamedTuple

from tqdm import tqdm

from plumewatch.models.bundle import Bundle
from plumewatch_export.leak.bundling import from_bundle
from plumewatch_export.paper import module, network, rival
from plumewatch_export.paper.network import Fitted, Lesson, Settings
from plumewatch_export.paper.search import search
from plumewatch_export.paper.windows import Windows, scaled_to
from plumewatch_export.parallel import Map
from plumewatch_export.simulation.scenario import Scenario
from plumewatch_export.trials.grading import Answers
from plumewatch_export.trials.splits import split

PAPER, BUILT_IN, OURS = "Paper's", "Ours, built-in", "Ours, fine-tuned"
_SEEDING = Lock()  # our network's training sets Keras's global seed, and a worker may have threads


class Design(NamedTuple):
    built_in: Bundle
    look_backs: Sequence[int]
    seeds: int
    trials: int
    epochs: int
    steps: int


class Run(NamedTuple):
    look_back: int
    seed: int
    answers: dict[str, Answers]  # by network, on the test windows


class Experiment(NamedTuple):
    design: Design
    searched: list[Fitted]  # best first
    runs: list[Run]

    def pooled(self, name: str, look_back: int | None = None) -> Answers:
        return Answers.join(r.answers[name] for r in self.runs if look_back in (None, r.look_back))


def experiment(design: Design, spread: Map) -> Experiment:
    """The search is made once, on the first seed's scenarios with the longest look-back."""
    lesson, _ = _lesson(_scenarios(0), max(design.look_backs), design.epochs, seed=0)
    searched = search(lesson, design.trials, spread)
    cases = product(design.look_backs, range(design.seeds))
    tasks = [(design, searched[0].settings, look_back, seed) for look_back, seed in cases]
    runs = tqdm(spread(_run, tasks), "Training both", len(tasks), unit="run", disable=None)
    return Experiment(design, searched, list(runs))


def _run(task: tuple[Design, Settings, int, int]) -> Run:
    design, settings, look_back, seed = task
    parts = _scenarios(seed)
    lesson, unseen = _lesson(parts, look_back, design.epochs, seed)
    fitted = network.fit(lesson._replace(settings=settings))
    answers = {PAPER: network.answers(fitted.network(), unseen)}
    training, validation, test = (rival.windows(part, look_back) for part in parts)
    with _SEEDING:
        ours = from_bundle(design.built_in, seed)
        answers[BUILT_IN] = rival.answers(ours, test)
        rival.fine_tune(ours, training, validation, design.steps, seed)
        answers[OURS] = rival.answers(ours, test)
    return Run(look_back, seed, answers)


def _scenarios(seed: int) -> list[list[Scenario]]:
    """For training, validation and the test: a fifth is held out, then a fifth of the rest."""
    known, test = split(module.scenarios(seed), seed)
    return [*split(known, seed), test]


def _lesson(
    parts: Sequence[Sequence[Scenario]], look_back: int, epochs: int, seed: int
) -> tuple[Lesson, Windows]:
    labelled = [list(map(module.labelled, part)) for part in parts]
    spec = scaled_to(labelled[0], module.LAYOUT.area(), look_back)
    training, validation, test = (Windows.cut(part, spec) for part in labelled)
    return Lesson(training, validation, len(spec.sources) + 1, epochs=epochs, seed=seed), test
