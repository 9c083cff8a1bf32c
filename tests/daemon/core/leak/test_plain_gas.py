"""Gas that is plain to see raises the leak alarm, however it is spread in time."""

import numpy as np
import pytest

from tests.support.ring import play, ring_site
from tests.support.ring_tables import GAS, HOUR, changes, leaking, quiet


def test_detectors_that_report_slowly_raise_the_alarm():
    table = leaking(2160, start=720, kg_h=200)
    table[np.ix_(np.arange(2160) % 12 != 0, [1, 2, 3])] = np.nan
    run = play(ring_site(period_s=5), table)
    assert changes(run) == [True]
    assert run.active("leak")[720 + 4 * 12 :].all()


@pytest.mark.parametrize("held", [False, True], ids=["spikes", "spikes that are held"])
def test_rare_spikes_from_a_stack_raise_the_alarm(held):
    table = quiet(3 * HOUR)
    table[:, GAS] = 0.6
    minutes = 2 * HOUR + np.array([0, 2, 3, 5, 7, 9, 10, 12, 14, 16])
    levels = [5, 60, 5, 8, 8, 8, 5, 22, 7, 7] if held else [5, 60, 6, 9, 31, 5, 12, 7, 22, 8]
    table[minutes, [4, 4, 4, 7, 7, 7, 4, 4, 7, 7]] = levels
    assert play(ring_site(), table).active("leak")[2 * HOUR + 16]


@pytest.mark.parametrize(("lasting", "raised_by"), [(3, 30), (1, 90)])
@pytest.mark.parametrize("has_wind", [True, False])
def test_puffs_every_ten_minutes_raise_and_hold_the_alarm(lasting, raised_by, has_wind):
    table, minutes = quiet(6 * HOUR), np.arange(6 * HOUR)
    puffs = (minutes >= HOUR) & (minutes % 10 < lasting)
    table[puffs, 6] = np.random.default_rng(1).uniform(500, 2000, puffs.sum())
    run = play(ring_site(has_wind=has_wind), table)
    assert changes(run) == [True]
    assert run.active("leak")[HOUR + raised_by :].all()


@pytest.mark.parametrize(("frames", "expected"), [(2, []), (3, [True])])
def test_three_long_frames_of_gas_raise_the_alarm(frames, expected):
    table = quiet(20 + frames)
    table[20:, 6] = [300, 500, 400][:frames]
    assert changes(play(ring_site(period_s=300), table)) == expected
