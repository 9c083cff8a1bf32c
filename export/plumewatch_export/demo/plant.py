"""What happens at the demo's plant, frame by frame."""

import numpy as np

from plumewatch.site.schema import Site
from plumewatch_export.simulation.chance import Floats
from plumewatch_export.simulation.instruments import Instruments
from plumewatch_export.simulation.layout import Layout
from plumewatch_export.simulation.releases import Release
from plumewatch_export.simulation.scenario import simulate
from plumewatch_export.simulation.weather import wind_from
from plumewatch_export.surrogate import exchangers

FRAMES = 3000
LEAK = Release(source=2, start=80, end=200, rate_kg_h=100.0)
FOULS_AT = 140
FOULING = 3.0  # times the most that the surrogate was trained on


def events(site: Site) -> dict[int, str]:
    """The truth by frame, which the daemon is not told."""
    source = site.areas[0].sources[LEAK.source or 0].name
    return {
        LEAK.start: f"The {source} starts to leak {LEAK.rate_kg_h:g} kg/h of hydrogen.",
        FOULS_AT: "The heat exchangers foul, far beyond what their surrogate was trained on.",
        LEAK.end: "The leak is isolated.",
    }


def readings(site: Site) -> Floats:
    """By frame, in the order of `site.tags`."""
    area = site.areas[0]
    each = np.ones(len(area.detectors))
    gas = simulate(
        0,
        Layout.of(area),
        FRAMES,
        releases=[LEAK],
        wind=wind_from(275 + 40 * np.sin(np.arange(FRAMES) / 12), 3, FRAMES),
        instruments=Instruments(20 * each, 0 * each, 200 * each, 40_000 * each, lag_s=10),
        faults=False,
    )
    inputs = exchangers.online_rows(fouling=1.0, points=FRAMES)[:, : len(exchangers.RANGES)]
    inputs[FOULS_AT:, -2:] += FOULING * exchangers.RANGES["E1_FOULING"][1]
    levels = gas.ppm / area.ppm_per_unit(area.detectors[0])
    return np.hstack([levels, gas.wind, inputs, exchangers.outlet_temperatures(inputs)])
