"""One round of retraining: make candidates, and judge them against the deployed model.

A round opens no file and keeps no state, so any worker can run it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from plumewatch.core.surrogate.predictor import Array
from plumewatch.messages.surrogate import Sample
from plumewatch.models.bundle import Tensor
from plumewatch.models.model import Model
from plumewatch_export.retrainer.change import find_change
from plumewatch_export.retrainer.evidence import gather
from plumewatch_export.retrainer.tasks import Memory, Task, Verdict
from plumewatch_export.surrogate.graph import from_bundle, successor
from plumewatch_export.surrogate.network import Network, mean_error
from plumewatch_export.surrogate.strategies import BATCH, STRATEGIES, Flags, Syllabus

FEWEST_HELD_OUT, MOST_HELD_OUT = 8, 40
GAIN = 0.9  # a candidate's error on the held-out samples, against the deployed model's
FORGETTING = 1.08  # its error on the offline set, against the first model's
_STANDARD_ERRORS = 2.0  # by which it must win; one more if it takes old labels for wrong
_OFFLINE_WEIGHTS = (1.0, 3.0, 9.0, 27.0)  # training goes on at the next, while it forgets too much
_PATIENCE = 25  # breaches with no promotion, after which teaching has stalled
_STALLED_SLACK = 0.1  # of a tolerance; so much forgetting is then better than breaching for ever
_MOST_STEPS = 100
_ITERATIONS = 150
_MOVE_SLACK = 0.05  # of a change, which the network may fail to copy onto the offline set


class _Candidate(NamedTuple):
    network: Network
    memory: Memory
    changed: tuple[str, ...]  # outputs whose process has changed
    recent_error: float
    offline_error: float
    fault: str  # empty if it may be promoted


def decide(task: Task, samples: Sequence[tuple[int, Sample]]) -> Verdict:
    return _Round(task, samples).verdict()


@dataclass
class _Lesson:
    """Labels for the offline inputs and for the samples, as the process now is."""

    memory: Memory
    offline: Array
    online: Array
    start: Network
    slack: float = 0.0
    changed: tuple[str, ...] = ()


class _Round:
    def __init__(self, task: Task, samples: Sequence[tuple[int, Sample]]) -> None:
        self._task = task
        self._deployed, self._spec = from_bundle(task.deployed)
        self._offline_x = task.offline.x.array()
        self._first_error = mean_error(task.offline.fit.array(), task.offline.y.array())
        self._memory = task.memory or self._first_memory()
        self._evidence = evidence = gather(task.surrogate, self._spec, self._deployed, samples)
        self._raw = self._deployed(evidence.x)
        self._fresh = np.isfinite(evidence.y) & (
            evidence.numbers[:, None] > self._memory.trained_to
        )
        # Each output's newest labels are held out, since one may be far rarer than another.
        counts = self._fresh.sum(axis=0)
        wanted = np.minimum(np.clip(counts // 3, FEWEST_HELD_OUT, MOST_HELD_OUT), counts)
        self._held = self._fresh & (np.cumsum(self._fresh[::-1], axis=0)[::-1] <= wanted)
        self._new = self._fresh & ~self._held
        self._test = np.where(self._held, evidence.y, np.nan)
        self._train = np.where(self._held, np.nan, evidence.y)
        self._breaches = abs(evidence.y - self._raw) > evidence.tolerances
        self._stalled = (self._new & self._breaches).sum(axis=0) >= _PATIENCE

    def verdict(self) -> Verdict:
        scores = {"discarded": float(self._evidence.discarded)}
        lacking = FEWEST_HELD_OUT + BATCH - int(self._fresh.sum(axis=0).max())
        if lacking > 0:
            return Verdict(result="waiting", reason="too few sound samples", lacking=lacking)
        scores["held_out"] = float(self._held.any(axis=1).sum())
        scores["deployed_error"] = mean_error(self._raw, self._test)
        if (self._breaches & self._fresh).any(axis=1).sum() < BATCH:
            return Verdict(result="kept", reason="too few sound samples breach", scores=scores)
        best = self._candidate(self._same_process())
        if lesson := self._changed_process(refused=bool(best.fault)):
            rival = self._candidate(lesson)
            best = min(best, rival, key=lambda each: (bool(each.fault), each.recent_error))
        scores["candidate_error"] = best.recent_error
        scores["offline_error"] = best.offline_error
        scores["offline_baseline"] = self._memory.error
        if best.fault:
            return Verdict(result="kept", reason=best.fault, scores=scores)
        bundle = successor(self._task.deployed, best.network, self._spec)
        Model(bundle)  # proves the graph against its known pairs
        reason = f"the process changed in {', '.join(best.changed)}" if best.changed else "better"
        return Verdict(
            result="promoted", reason=reason, scores=scores, bundle=bundle, memory=best.memory
        )

    def _first_memory(self) -> Memory:
        """For a model that no round here made: where it departs from the first, it is trusted."""
        labels, fit = self._task.offline.y.array(), self._task.offline.fit.array()
        start = (self._task.first_sample,) * labels.shape[1]
        return Memory(
            labels=Tensor.of(labels + self._deployed(self._offline_x) - fit),
            error=self._first_error,
            trained_to=start,
            valid_from=start,
        )

    def _same_process(self) -> _Lesson:
        """Samples from before a change keep their ground, with the deployed model's answers."""
        outdated = self._evidence.numbers[:, None] < self._memory.valid_from
        online = np.where(outdated, self._raw, self._train)
        newest = np.where(self._new, self._evidence.numbers[:, None], 0).max(axis=0)
        trained_to = tuple(np.maximum(newest, self._memory.trained_to).tolist())
        memory = replace(self._memory, trained_to=trained_to)
        return _Lesson(memory, memory.labels.array().copy(), online, self._deployed)

    def _changed_process(self, refused: bool) -> _Lesson | None:
        """Old labels are moved by as much as the new samples say that the process has."""
        lesson, evidence = self._same_process(), self._evidence
        points, offline_points = self._points(evidence.x), self._points(self._offline_x)
        valid_from, moves = list(lesson.memory.valid_from), np.zeros_like(lesson.offline)
        for n, trained in enumerate(self._spec.outputs):
            usual = self._task.deployed.manifest.scores.get(f"mae/{trained.tag}", 0) / trained.scale
            residuals = lesson.online[:, n] - self._raw[:, n]
            tolerances = evidence.tolerances[:, n]
            stalled = refused and self._stalled[n]
            change = find_change(points, residuals, tolerances, evidence.beyond, usual, stalled)
            if change:
                before = slice(change.start)
                lesson.online[before, n] = self._raw[before, n] + change.move(points[before])
                moves[:, n] = change.move(offline_points) if change.reaches_offline_set else 0
                valid_from[n] = int(evidence.numbers[change.start])
                lesson.changed += (trained.tag,)
        lesson.offline += moves
        lesson.start = self._deployed.shifted(moves.mean(axis=0))
        lesson.slack = _MOVE_SLACK * float(abs(moves).mean())
        lesson.memory = replace(
            lesson.memory, labels=Tensor.of(lesson.offline), valid_from=tuple(valid_from)
        )
        return lesson if lesson.changed else None

    def _points(self, x: Array) -> Array:
        """With the outputs as coordinates, a change of gain is a slope."""
        return np.hstack([part / part.shape[1] ** 0.5 for part in (x, self._deployed(x))])

    def _candidate(self, lesson: _Lesson) -> _Candidate:
        network, allowed = lesson.start, FORGETTING * lesson.memory.error + lesson.slack
        for weight in _OFFLINE_WEIGHTS:
            network = self._taught(network, lesson, weight)
            offline_error = mean_error(network(self._offline_x), lesson.offline)
            predicted = network(self._evidence.x)
            better = self._beats_deployed(predicted, _STANDARD_ERRORS + bool(lesson.changed))
            fault = "" if better else "no better on the newest samples"
            if fault or offline_error <= allowed:
                break
        else:
            if self._stalled.any():
                allowed += _STALLED_SLACK * float(self._evidence.tolerances.mean())
            fault = "it forgets the offline set" if offline_error > allowed else ""
        memory = lesson.memory
        if lesson.slack:
            memory = replace(memory, error=max(self._first_error, offline_error / FORGETTING))
        recent_error = mean_error(predicted, self._test)
        return _Candidate(network, memory, lesson.changed, recent_error, offline_error, fault)

    def _taught(self, network: Network, lesson: _Lesson, offline_weight: float) -> Network:
        rows = np.flatnonzero(np.isfinite(self._train).any(axis=1))
        x = self._evidence.x[rows]
        y = _filled(lesson.online[rows], lesson.start(x))
        offline = lesson.start.tamed(self._offline_x, lesson.offline)
        weights = np.append(np.full(len(offline), offline_weight), np.ones(len(x)))
        penalty = self._task.offline.penalty
        syllabus = Syllabus(
            np.vstack([self._offline_x, x]),
            np.vstack([offline, y]),
            penalty * len(offline) / weights.sum(),
            weights,
            iterations=_ITERATIONS,
        )
        strategy = STRATEGIES[self._task.strategy](network, syllabus)
        new = np.flatnonzero(self._new[rows].any(axis=1))[-_MOST_STEPS:]
        strategy.learn(x[new], y[new], self._worst(rows[new]))
        return strategy.network

    def _worst(self, rows: NDArray[np.int_]) -> Flags:
        """The breaches that called this round may be held out, so the nearest misses stand in."""
        misses = abs(self._train - self._raw) / self._evidence.tolerances
        worst = np.nanmax(misses[rows], axis=1)
        flags: Flags = worst >= min(1.0, np.sort(worst)[-BATCH])
        return flags

    def _beats_deployed(self, predicted: Array, standard_errors: float) -> bool:
        """By a margin over all outputs, and in some output by more than chance."""
        gains = abs(self._raw - self._test) - abs(predicted - self._test)
        certain = any(
            each.mean() > standard_errors * each.std(ddof=1) / len(each) ** 0.5
            for each in (column[np.isfinite(column)] for column in gains.T)
            if len(each) >= FEWEST_HELD_OUT
        )
        ratio = mean_error(predicted, self._test) / mean_error(self._raw, self._test)
        return certain and ratio < GAIN


def _filled(y: Array, predicted: Array) -> Array:
    """An output that was not measured is taken to err as it did before and after."""
    residuals, rows = y - predicted, np.arange(len(y))
    for column in residuals.T:
        known = np.isfinite(column)
        column[:] = np.interp(rows, rows[known], column[known]) if known.any() else 0
    filled: Array = predicted + residuals
    return filled
