"""The paper's 160 scenarios on our simulator: a process module with a large hydrogen leak."""

from itertools import product

import numpy as np

from plumewatch_export.paper.windows import Labelled
from plumewatch_export.simulation.instruments import Instruments
from plumewatch_export.simulation.layout import Layout
from plumewatch_export.simulation.releases import Release
from plumewatch_export.simulation.scenario import Scenario, simulate
from plumewatch_export.simulation.weather import wind_from
from plumewatch_export.trials.grading import SKIP
from plumewatch_export.trials.winds import SPEEDS_M_S

# The paper gives the deck's size, and shows its positions only in a picture.
_MONITORS = [
    (0, 1),
    (0, 11),
    (9, 0),
    (9, 12),
    (18, 0),
    (18, 6),
    (18, 12),
    (27, 0),
    (27, 12),
    (36, 1),
    (36, 11),
]
_SOURCES = [(6, 5), (14, 8), (23, 4), (31, 7)]
# Points in a flow model have no noise. They are cut at 1 %LEL, or the far tail of a Gaussian
# would tell more than any instrument could.
_POINTS = Instruments(
    noise=np.zeros(11),
    offset=np.zeros(11),
    zero_below=np.full(11, 400.0),
    full_scale=np.full(11, 1e6),
)
LAYOUT = Layout(
    "hydrogen",
    period_s=5.0,
    detectors=np.array([(*plan, 3.0) for plan in _MONITORS]),
    sources=np.array([(*plan, 1.5) for plan in _SOURCES]),
    coarse=True,
    full_scale=_POINTS.full_scale,
    zero_below=_POINTS.zero_below,
)
RATE_KG_H = 25.0 * 3600
BUILD_UP, FRAMES = 3, 35  # 15 s of wind alone, then 160 s of leak
_DIRECTIONS = range(0, 360, 45)


def scenarios(seed: int) -> list[Scenario]:
    """Four sources and no leak, under eight directions and four speeds."""
    cases = product([*range(len(_SOURCES)), None], _DIRECTIONS, SPEEDS_M_S)
    return [
        simulate(
            (seed, n + 1),
            LAYOUT,
            FRAMES,
            releases=[] if source is None else [Release(source, BUILD_UP, FRAMES, RATE_KG_H)],
            wind=wind_from(direction, speed, FRAMES),
            instruments=_POINTS,
            faults=False,
        )
        for n, (source, direction, speed) in enumerate(cases)
    ]


def labelled(scenario: Scenario) -> Labelled:
    """Every window that ends after the wind's build-up counts, whether gas shows in it or not."""
    source = scenario.releases[0].source if scenario.releases else len(_SOURCES)
    labels = np.where(np.arange(FRAMES) < BUILD_UP, SKIP, source or 0)
    return Labelled(scenario.ppm, scenario.wind, labels)
