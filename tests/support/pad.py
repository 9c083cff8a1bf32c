"""A simulated well pad with two leaks, as a site file and a table of readings."""

from datetime import UTC, datetime

import numpy as np

from plumewatch_export.simulation.dispersion import textbook
from plumewatch_export.simulation.instruments import Instruments
from plumewatch_export.simulation.layout import Layout
from plumewatch_export.simulation.releases import Release
from plumewatch_export.simulation.scenario import simulate
from plumewatch_export.simulation.weather import wind_from
from tests.support.ring import table_of
from tests.support.sites import write_site

START, MINUTES = 1_652_076_000, 720
_TURNS = np.radians(np.arange(8) * 45)
DETECTORS = dict(
    zip(
        ("N", "NE", "E", "SE", "S", "SW", "W", "NW"),
        np.column_stack([45 * np.sin(_TURNS), 35 * np.cos(_TURNS), np.full(8, 2.0)]).round(1),
        strict=True,
    )
)
SOURCES = {"Tank": [-12.0, 0.0, 2.0], "Wellhead": [10.0, 14.0, 2.0], "Flare": [8.0, -15.0, 2.0]}


def write_pad(folder):
    """Gives the site file; readings.csv lies beside it. One reading in 200 is missing."""
    area = {
        "name": "pad",
        "gas": "methane",
        "period_s": 60,
        "wind": {"speed": "wind_speed", "direction": "wind_from"},
        "detectors": [
            {"tag": tag, "position": at.tolist(), "unit": "ppm"} for tag, at in DETECTORS.items()
        ],
        "sources": [{"name": name, "position": at} for name, at in SOURCES.items()],
    }
    lines = [",".join(["time", *DETECTORS, "wind_speed", "wind_from"])]
    for minute, row in enumerate(_table()):
        time = datetime.fromtimestamp(START + 60 * minute, UTC).isoformat()
        lines.append(",".join([time, *(f"{v:.3f}" if v == v else "" for v in row)]))
    (folder / "readings.csv").write_text("\n".join(lines))
    site = {
        "gateway": {"id": "pad", "state_dir": "state"},
        "broker": {"host": "127.0.0.1", "port": 1883},
        "inputs": [{"topic": "plant/#", "format": "json"}],
        "areas": [area],
    }
    return write_site(folder, site)


def _table():
    rng, each = np.random.default_rng(0), np.ones(len(DETECTORS))
    direction = 265 + 30 * np.sin(np.arange(MINUTES) / 4) + rng.normal(0, 5, MINUTES)
    detectors, sources = (np.array(list(things.values())) for things in (DETECTORS, SOURCES))
    scenario = simulate(
        0,
        Layout("methane", 60, detectors, sources, coarse=False),
        MINUTES,
        releases=[Release(0, 120, 240, 3.0), Release(1, 420, 540, 3.0)],
        wind=wind_from(direction, 3 + rng.normal(0, 0.3, MINUTES), MINUTES),
        instruments=Instruments(0.05 * each, 0 * each, 0 * each, np.inf * each, ambient=2.0),
        physics=textbook,
        faults=False,
    )
    table = table_of(scenario.ppm, scenario.wind)
    table[1:, : len(DETECTORS)][rng.random((MINUTES - 1, len(DETECTORS))) < 0.005] = np.nan
    return table
