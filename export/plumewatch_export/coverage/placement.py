"""Chooses among spots with SciPy's MILP solver, given which spot sees which test leak."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from plumewatch_export.simulation.chance import Floats
from plumewatch_export.simulation.layout import Layout
from plumewatch_export.trials.grading import Indices
from plumewatch_export.trials.leaks import LEAD, Trial, usual_instruments

Sight = Floats  # [wind, source, spot]: the share of the time that the spot reads the leak's gas

# Gas for this share of the time mostly raises an alarm, and more makes a name likelier up to AMPLE.
ENOUGH, _AMPLE = 0.12, 0.7
_APART = 0.35  # of the time with gas that a rival's leak would not give, to be sure of the source
_WORTH = (0.25, 0.45, 0.3)  # of seeing a leak enough, of seeing it amply, and of telling it apart
COVERED = 0.95  # of the leaks that any spot sees; the last few would take a detector each
_GLANCES = 12  # long frames stand in for a trial's own, since there are hundreds of spots
_RIVALS = 3
# Counting nodes, not seconds, gives the same answer on any machine.
_EFFORT = {"node_limit": 1, "mip_rel_gap": 0.03}


def sight(task: tuple[Layout, Sequence[Trial]]) -> list[Floats]:
    """By trial, the share of the time that each of the layout's detectors reads gas."""
    layout, trials = task
    instruments, frames = usual_instruments(layout), len(trials[0].wind)
    exact = replace(instruments, noise=0 * instruments.noise, ambient=0.0, drift=0.0)
    glances = np.r_[:LEAD, np.linspace(LEAD, frames - 1, _GLANCES).astype(int)]
    coarse = replace(layout, period_s=layout.period_s * (frames - LEAD) / _GLANCES)
    brief = (replace(trial, wind=trial.wind[glances]) for trial in trials)
    gas = (trial.play(coarse, instruments=exact).ppm[LEAD:] for trial in brief)
    return [(ppm > 1.5 * instruments.faintest).mean(axis=0) for ppm in gas]


def set_cover(sees: Sight) -> Indices:
    """The fewest spots that between them see nearly every leak."""
    seen = sees.reshape(-1, sees.shape[-1]) >= ENOUGH
    leaks = seen[seen.any(axis=1)].astype(float)
    count, spots = leaks.shape
    is_spot = np.arange(spots + count) < spots
    nearly_all = LinearConstraint(~is_spot, lb=np.ceil(COVERED * count))
    return _solve(is_spot.astype(float), leaks, np.arange(count), nearly_all)


def separating(sees: Sight, detectors: int) -> Indices:
    """The spots that see the most leaks, and tell each from the sources most like it.

    A leak is told from a rival by gas at a spot that the rival's would not reach in that wind.
    """
    winds, sources, spots = sees.shape
    leaks = np.arange(winds * sources)
    needs, goals = [sees / ENOUGH, sees / _AMPLE], [leaks, len(leaks) + leaks]
    alike = np.einsum("wsj,wtj->wst", sees, sees)
    alike[:, np.arange(sources), np.arange(sources)] = -1
    ranked = np.argsort(-alike, axis=-1, kind="stable")
    for rank in range(min(_RIVALS, sources - 1)):
        rival = np.take_along_axis(sees, ranked[:, :, rank, None], axis=1)
        needs.append(np.maximum(sees - rival, 0) / _APART)
        goals.append(2 * len(leaks) + leaks)
    cost = np.r_[np.zeros(spots), -np.repeat(_WORTH[: len(goals)], len(leaks))]
    budget = LinearConstraint(np.arange(len(cost)) < spots, detectors, detectors)
    return _solve(cost, np.reshape(needs, (-1, spots)).clip(max=1), np.ravel(goals), budget)


def _solve(cost: Floats, needs: Floats, goals: Indices, rule: LinearConstraint) -> Indices:
    """The variables are the spots, then the goals. A goal is met as far as its least met need."""
    rows, spots = needs.shape
    met = sparse.csr_array((np.ones(rows), (np.arange(rows), goals)), (rows, len(cost) - spots))
    result = milp(
        cost,
        constraints=[LinearConstraint(sparse.hstack([sparse.csr_array(needs), -met]), lb=0), rule],
        integrality=np.arange(len(cost)) < spots,
        bounds=Bounds(0, 1),
        options=dict(_EFFORT),
    )
    return np.flatnonzero(result.x[:spots] > 0.5)
