"""Plays test leaks through the gateway's own monitor, and notes what its alarms said and when."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from plumewatch.models.bundle import Bundle
from plumewatch.models.model import Model
from plumewatch.site.areas import Area
from plumewatch_export.leak.evaluation import alarms
from plumewatch_export.simulation.chance import Floats
from plumewatch_export.simulation.dispersion import Physics, turbulent
from plumewatch_export.simulation.layout import Layout
from plumewatch_export.trials.grading import Indices
from plumewatch_export.trials.leaks import LEAD, Trial


class Post(NamedTuple):
    """A layout and what watches it."""

    area: Area
    layout: Layout
    bundle: bytes
    physics: Physics = turbulent


class Survey(NamedTuple):
    """By trial. A wait is infinite if it had not ended when the trial did."""

    source: Indices
    detected_s: Floats
    named_s: Floats  # until the right name
    first_name: Indices  # the number of sources stands for none

    @classmethod
    def of(cls, rows: Sequence[tuple[int, float, float, int]]) -> "Survey":
        return cls._make(map(np.array, zip(*rows, strict=True)))

    def of_source(self, source: int) -> "Survey":
        return Survey._make(part[self.source == source] for part in self)

    @property
    def detected(self) -> float:
        return float(np.isfinite(self.detected_s).mean())

    @property
    def named(self) -> float:
        return float(np.isfinite(self.named_s).mean())

    def confusion(self, sources: int) -> Floats:
        """Counts by true source and first name; the last column is for no name."""
        counts = np.zeros((sources, sources + 1))
        np.add.at(counts, (self.source, self.first_name), 1)
        return counts

    def misnamed(self, sources: int) -> float:
        return float(((self.first_name != self.source) & (self.first_name < sources)).mean())


def watch(task: tuple[Post, Sequence[Trial]]) -> list[tuple[int, float, float, int]]:
    """Rows for a Survey."""
    post, trials = task
    area, model = post.area, _model(post.bundle)
    numbers = {source.name: n for n, source in enumerate(area.sources)}
    rows = []
    for trial in trials:
        assert trial.source is not None
        raised = [
            (alarm.time.timestamp() - (LEAD - 1) * area.period_s, numbers.get(alarm.source or ""))
            for alarm in alarms(model, trial.play(post.layout, post.physics), area)
            if alarm.active and alarm.time.timestamp() >= LEAD * area.period_s
        ]
        detected = min((wait for wait, _ in raised), default=math.inf)
        named = min((wait for wait, name in raised if name == trial.source), default=math.inf)
        first = next((name for _, name in raised if name is not None), len(numbers))
        rows.append((trial.source, detected, named, first))
    return rows


@lru_cache(maxsize=2)
def _model(bundle: bytes) -> Model:
    return Model(Bundle.unpack(bundle))
