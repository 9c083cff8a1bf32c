from dataclasses import replace

import numpy as np
import pytest

from plumewatch_export.simulation.instruments import Instruments
from plumewatch_export.simulation.layout import Layout, random_layout
from plumewatch_export.simulation.releases import Release
from plumewatch_export.simulation.scenario import simulate
from plumewatch_export.simulation.weather import wind_from
from tests.support.leaks import PAD

EACH = np.ones(8)
EXACT = Instruments(0 * EACH, 0 * EACH, 0 * EACH, np.inf * EACH)


def blown_east(instruments, kg_h=5.0):
    return simulate(
        0,
        PAD,
        200,
        releases=[Release(0, 50, 150, kg_h)],
        wind=wind_from(270, 4, 200),
        instruments=instruments,
        faults=False,
    )


def test_a_seed_gives_one_scenario():
    first, again, other = (simulate(seed, PAD, 100).ppm for seed in (1, 1, 2))
    assert np.array_equal(first, again, equal_nan=True)
    assert not np.array_equal(first, other, equal_nan=True)


def test_moving_the_detectors_keeps_the_weather():
    moved = replace(PAD, detectors=PAD.detectors[:5] * 1.2)
    assert np.array_equal(simulate(1, PAD, 100).wind, simulate(1, moved, 100).wind, equal_nan=True)


def test_gas_is_read_downwind_while_it_escapes():
    scenario = blown_east(EXACT)
    assert scenario.ppm[50:150].mean(axis=0).argmax() == 2
    assert scenario.ppm[:50].max() == 0
    assert scenario.ppm[160:].max() < 0.01
    assert 50 <= scenario.first_seen[0] < 60


def test_a_coarse_detector_reads_zero_then_steps_then_saturates():
    coarse = replace(EXACT, zero_below=1000 * EACH, full_scale=5000 * EACH, resolution=500)
    read = {value for kg_h in (1500, 6000, 30_000) for value in blown_east(coarse, kg_h).ppm.flat}
    assert read == {0, *range(1000, 5001, 500)}


@pytest.mark.parametrize("seed", range(8))
def test_a_layout_survives_the_site_file(seed):
    layout = random_layout(np.random.default_rng(seed), 7, 3)
    read = Layout.of(layout.area())
    assert np.array_equal(read.distances, layout.distances)
    assert (read.gas, read.period_s, read.has_wind) == (
        layout.gas,
        layout.period_s,
        layout.has_wind,
    )
