"""Chooses among spots with SciPy's MILP solver, given which spot sees which test leak."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from plumewatch_export.simulation.chance import Floats
from plumewatch_export.simulation.layout import Layout
from plumewatch_export.trials.grading import Indices
from plumewatch_export.trials.leaks import LEAD, Trial, usual_instruments

Sight = Floats  # [wind, source, spot]: from 0, no gas, to 1, enough to settle the matter alone

SEEN = 0.3  # a sight this good raises an alarm
COVERED = 0.95  # of the leaks that any spot sees; the last few would take a detector each
_GLANCES, _SEEN_IN = 12, 6  # frames of a trial that are simulated, and how many make a full sight
_RIVALS = 3
# Counting nodes, not seconds, gives the same answer on any machine.
_EFFORT = {"node_limit": 1, "mip_rel_gap": 0.02}


def sight(task: tuple[Layout, Sequence[Trial]]) -> list[Floats]:
    """By trial, how well each of the layout's detectors sees it."""
    layout, trials = task
    instruments = usual_instruments(layout)
    plain = instruments.ambient + 2 * instruments.faintest
    rows = []
    for trial in trials:
        glances = np.linspace(LEAD, len(trial.wind) - 1, _GLANCES).astype(int)
        brief = replace(trial, wind=trial.wind[np.r_[:LEAD, glances]])
        rows.append((brief.play(layout).ppm[LEAD:] > plain).sum(axis=0))
    return [np.minimum(row / _SEEN_IN, 1) for row in rows]


def set_cover(sees: Sight) -> Indices:
    """The fewest spots that between them see nearly every leak."""
    leaks = sees.reshape(-1, sees.shape[-1]) >= SEEN
    leaks = leaks[leaks.any(axis=1)]
    count, spots = leaks.shape
    is_spot = np.arange(spots + count) < spots
    enough = LinearConstraint(~is_spot, lb=np.ceil(COVERED * count))
    return _solve(is_spot.astype(float), leaks, np.arange(count), enough)


def separating(sees: Sight, detectors: int) -> Indices:
    """The spots that see the most leaks, and tell each from the sources most like it.

    A leak earns a point if a chosen spot sees it. It earns another if, for each rival, some chosen
    spot sees it and would not have seen that rival under the same wind.
    """
    winds, sources, spots = sees.shape
    count = winds * sources
    needs, goals = [sees.reshape(count, spots)], [np.arange(count)]
    alike = np.einsum("wsj,wtj->wst", sees, sees)
    alike[:, np.arange(sources), np.arange(sources)] = -1
    ranked = np.argsort(-alike, axis=-1, kind="stable")
    for rank in range(min(_RIVALS, sources - 1)):
        rival = np.take_along_axis(sees, ranked[:, :, rank, None], axis=1)
        needs.append(np.maximum(sees - rival, 0).reshape(count, spots))
        goals.append(count + np.arange(count))
    is_spot = np.arange(spots + goals[-1][-1] + 1) < spots
    budget = LinearConstraint(is_spot, detectors, detectors)
    return _solve(is_spot - 1.0, np.vstack(needs), np.concatenate(goals), budget)


def _solve(cost: Floats, needs: NDArray[Any], goals: Indices, rule: LinearConstraint) -> Indices:
    """The variables are the spots, then the goals. A goal is met only if each of its needs is."""
    rows, spots = needs.shape
    met = sparse.csr_array((np.ones(rows), (np.arange(rows), goals)), (rows, len(cost) - spots))
    links = LinearConstraint(sparse.hstack([sparse.csr_array(needs, dtype=float), -met]), lb=0)
    result = milp(
        cost,
        constraints=[links, rule],
        integrality=np.arange(len(cost)) < spots,
        bounds=Bounds(0, 1),
        options=dict(_EFFORT),
    )
    return np.flatnonzero(result.x[:spots] > 0.5)
