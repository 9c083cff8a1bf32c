"""Runs a model over simulated scenarios through the gateway's own monitor, and scores it."""

from collections.abc import Sequence

import numpy as np

from plumewatch.core.leak.monitor import LeakMonitor, scorer_for
from plumewatch.core.leak.scorer import Evidence
from plumewatch.core.leak.senses import Senses, sense
from plumewatch.messages.leak import LeakAlarm
from plumewatch.models.model import Model
from plumewatch.scoring import LoggedRelease, Scores, combine, score
from plumewatch.site.areas import Area
from plumewatch_export.simulation.scenario import Scenario

UNLISTED = "(unlisted)"


def alarms(model: Model, scenario: Scenario, area: Area | None = None) -> list[LeakAlarm]:
    """From fresh state, with frame 0 at the epoch. `area` is the one the layout was taken from."""
    area = area or scenario.layout.area()
    monitor = LeakMonitor([area], {area.name: model})
    return [alarm for _, alarm in monitor.evaluate(scenario.frames(area.name))]


def evidence(model: Model, scenario: Scenario, area: Area | None = None) -> Evidence:
    """The model's chances at every frame, before any decision, without the axis of areas."""
    area = area or scenario.layout.area()
    scorer = scorer_for(model)
    ppm, wind = (series[:, None].astype(np.float32) for series in (scenario.ppm, scenario.wind))
    sensed = sense([Senses(area)], ppm, wind)
    found, _ = scorer.score(ppm, wind, sensed, scorer.fresh_state(area)[None])
    return Evidence._make(part[:, 0] for part in found)


def logged(scenario: Scenario, area: Area | None = None) -> list[LoggedRelease]:
    area = area or scenario.layout.area()
    return [
        LoggedRelease(
            release.start * area.period_s,
            release.end * area.period_s,
            UNLISTED if release.source is None else area.sources[release.source].name,
            release.rate_kg_h,
        )
        for release in scenario.releases
    ]


def scores(model: Model, scenarios: Sequence[Scenario], area: Area | None = None) -> Scores:
    """Over all releases from listed sources, including those whose gas reached no detector."""
    each = [
        score(
            alarms(model, scenario, area),
            logged(scenario, area),
            start=0,
            end=len(scenario.ppm) * scenario.layout.period_s,
            period_s=scenario.layout.period_s,
        )
        for scenario in scenarios
    ]
    return combine(
        [o for one in each for o in one.outcomes if o.release.source != UNLISTED],
        raised=sum(one.raised for one in each),
        unlogged=float(np.mean([one.unlogged for one in each])),
    )
