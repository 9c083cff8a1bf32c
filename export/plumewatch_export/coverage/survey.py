"""Plays test leaks through the gateway's own monitor, and notes what its alarms said and when."""

import math
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from plumewatch.messages.leak import LeakAlarm
from plumewatch.models.bundle import Bundle
from plumewatch.models.model import Model
from plumewatch.site.areas import Area
from plumewatch_export.leak.evaluation import alarms
from plumewatch_export.simulation.chance import Floats
from plumewatch_export.simulation.dispersion import Physics, turbulent
from plumewatch_export.simulation.layout import Layout
from plumewatch_export.trials.grading import Indices
from plumewatch_export.trials.leaks import LEAD, Trial

Row = tuple[int, float, float, int, int]  # of a Survey
_IN_DOUBT = 0.25  # a candidate this likely would be visited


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
    rival: Indices  # a source named first in error or, with no name, left as likely; or none

    @classmethod
    def of(cls, rows: Sequence[Row]) -> "Survey":
        return cls._make(map(np.array, zip(*rows, strict=True)))

    def of_source(self, source: int) -> "Survey":
        return Survey._make(part[self.source == source] for part in self)

    @property
    def detected(self) -> float:
        return float(np.isfinite(self.detected_s).mean())

    @property
    def named(self) -> float:
        return float(np.isfinite(self.named_s).mean())

    def tally(self, answers: Indices, sources: int) -> Floats:
        """Counts by true source and answer; the last column is for none."""
        counts = np.zeros((sources, sources + 1))
        np.add.at(counts, (self.source, answers), 1)
        return counts

    def misnamed(self, sources: int) -> float:
        return float(((self.first_name != self.source) & (self.first_name < sources)).mean())


def watch(task: tuple[Post, Sequence[Trial]]) -> list[Row]:
    post, trials = task
    model = _model(post.bundle)
    return [
        _row(post.area, trial, alarms(model, trial.play(post.layout, post.physics), post.area))
        for trial in trials
    ]


def _row(area: Area, trial: Trial, found: Sequence[LeakAlarm]) -> Row:
    assert trial.source is not None
    names = [*(source.name for source in area.sources), None]
    true, began = names[trial.source], LEAD * area.period_s
    raised = [alarm for alarm in found if alarm.active and alarm.time.timestamp() >= began]

    def wait(fitting: Iterable[LeakAlarm]) -> float:
        first = min((alarm.time.timestamp() for alarm in fitting), default=math.inf)
        return first + area.period_s - began

    rival = first_name = next((alarm.source for alarm in raised if alarm.source), None)
    if raised and not first_name:
        doubts = (c.source for c in raised[-1].candidates if c.probability >= _IN_DOUBT)
        rival = next((name for name in doubts if name not in (true, None)), None)
    return (
        trial.source,
        wait(raised),
        wait(alarm for alarm in raised if alarm.source == true),
        names.index(first_name),
        names.index(None if rival == true else rival),
    )


@lru_cache(maxsize=2)
def _model(bundle: bytes) -> Model:
    return Model(Bundle.unpack(bundle))
