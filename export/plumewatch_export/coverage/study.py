"""Surveys a site's layout, proposes others, and surveys those on the same test leaks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple, TypeVar

import numpy as np
from tqdm import tqdm

from plumewatch.errors import UserError
from plumewatch.models.files import BUILT_IN_LEAK_MODEL
from plumewatch.site.areas import Area
from plumewatch_export.coverage import placement
from plumewatch_export.coverage.spots import even_grid, open_spots, with_detectors
from plumewatch_export.coverage.survey import Post, Survey, watch
from plumewatch_export.parallel import Map
from plumewatch_export.simulation.chance import Floats
from plumewatch_export.simulation.dispersion import Physics, turbulent
from plumewatch_export.simulation.layout import Layout
from plumewatch_export.trials.leaks import Trial, plan, usual_frames
from plumewatch_export.trials.winds import Climate

Subject = TypeVar("Subject")
Row = TypeVar("Row")

LEAKS = 320  # for each layout, shared among the sources
_LEAST_WINDS = 8
_PLANNING_LEAKS = 480  # more would only slow the solver
_A_TASK = 20  # trials


@dataclass(frozen=True)
class Brief:
    area: Area
    bundle: bytes  # the area's model
    climate: Climate
    rate_kg_h: float
    detectors: int  # to place
    spots: Floats | None = None  # where they may stand; else anywhere within the site
    leaks: int = LEAKS
    seed: int = 0
    physics: Physics = turbulent  # of the surveys; positions are always chosen under puffs


class Option(NamedTuple):
    name: str
    layout: Layout
    survey: Survey


class Study(NamedTuple):
    brief: Brief
    winds: Floats  # [wind, frame, 2] of the surveys
    present: Option
    proposed: Option
    cover: Option
    grid: Option

    @property
    def options(self) -> tuple[Option, ...]:
        return self.present, self.proposed, self.cover, self.grid


def study(brief: Brief, spread: Map) -> Study:
    layout = Layout.of(brief.area)
    sources = len(layout.sources)

    def trials(leaks: int, purpose: int) -> list[Trial]:
        each, frames = max(_LEAST_WINDS, leaks // sources), usual_frames(layout)
        return plan(layout, brief.climate, brief.rate_kg_h, frames, each, (brief.seed, purpose))

    spots = open_spots(layout, brief.detectors) if brief.spots is None else brief.spots
    if brief.detectors > len(spots):
        raise UserError(f"{brief.detectors} detectors do not fit on {len(spots)} positions")
    planning = trials(min(_PLANNING_LEAKS, 3 * brief.leaks // 2), purpose=1)
    rows = _each(spread, placement.sight, [with_detectors(layout, spots)], planning, "Planning")
    sees = np.reshape(rows, (-1, sources, len(spots)))
    if sees.max() < placement.ENOUGH:
        raise UserError(f"no position would see a leak of {brief.rate_kg_h:g} kg/h; raise --rate")
    points = {
        "Proposed": spots[placement.separating(sees, brief.detectors)],
        "Set cover": spots[placement.set_cover(sees)],
        "Even grid": even_grid(layout, brief.detectors, to_the_edge=False),
        "Even grid, to the edge": even_grid(layout, brief.detectors, to_the_edge=True),
    }

    # The area's own model may serve its present layout alone.
    built_in = BUILT_IN_LEAK_MODEL.read_bytes()
    others = [with_detectors(layout, each) for each in points.values()]
    posts = [
        Post(brief.area, layout, brief.bundle, brief.physics),
        *(Post(other.area(), other, built_in, brief.physics) for other in others),
    ]
    unseen = trials(brief.leaks, purpose=2)
    found = _each(spread, watch, posts, unseen, "Surveying")
    present, proposed, cover, *grids = (
        Option(name, post.layout, Survey.of(found[n * len(unseen) : (n + 1) * len(unseen)]))
        for n, (name, post) in enumerate(zip(["Present", *points], posts, strict=True))
    )
    grid = max(grids, key=lambda o: o.survey.detected + o.survey.named)._replace(name="Even grid")
    winds = np.array([trial.wind for trial in unseen[::sources]])
    return Study(brief, winds, present, proposed, cover, grid)


def _each(
    spread: Map,
    function: Callable[[tuple[Subject, Sequence[Trial]]], list[Row]],
    subjects: Sequence[Subject],
    trials: Sequence[Trial],
    title: str,
) -> list[Row]:
    """A row for each subject and trial."""
    starts = range(0, len(trials), _A_TASK)
    tasks = [(subject, trials[n : n + _A_TASK]) for subject in subjects for n in starts]
    rows = chain.from_iterable(spread(function, tasks))
    return list(tqdm(rows, title, len(subjects) * len(trials), unit="leak", disable=None))
