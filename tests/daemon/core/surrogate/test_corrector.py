from math import nan

import numpy as np
import pytest

from plumewatch.core.surrogate.corrector import BOUND
from plumewatch.messages.surrogate import Sample
from plumewatch.models.model import Model
from plumewatch.site.surrogates import Output
from tests.support.surrogates import (
    COLUMN,
    column_of,
    monitor,
    of_type,
    plant,
    play,
    shifted_bundle,
    trained,
)


def drifted(count, purity=3.0):
    rows = plant(count)
    rows[:, 3] += purity
    return rows


def errors(published, rows):
    return abs(column_of(published) - rows[:, 3])


def test_it_follows_a_step_within_a_few_references():
    rows = plant(130)
    rows[100:, 3] += 5
    assert errors(play(monitor(), rows), rows)[106:].mean() < 0.4


def test_it_follows_a_change_of_shape_through_many_windows_of_references():
    rows = plant(900)
    rows[:, 3] += 2 * np.sin((rows[:, 0] - 50) / 4) + (rows[:, 1] - 200) / 20
    assert errors(play(monitor(), rows), rows)[100:].mean() < 0.25


def test_it_does_not_spoil_a_network_that_is_right():
    rows = plant(400, noise=3)
    published = play(monitor(), rows)
    raw_error = abs(column_of(published, "raw") - rows[:, 3]).mean()
    assert errors(published, rows).mean() < 1.03 * raw_error


@pytest.mark.parametrize("at", [0, 50])
@pytest.mark.parametrize("wild", [8.0, -20.0, 1e6, -1e308])
def test_it_shrugs_off_one_wild_reference(wild, at):
    rows, spoiled = plant(80), plant(80)
    spoiled[at, 3] += wild
    assert errors(play(monitor(), spoiled), rows)[at + 1 : at + 6].max() < 0.7


def test_the_correction_is_bounded_and_so_is_a_value_by_its_declared_limits():
    published = play(monitor(), drifted(100, purity=25))
    corrections = column_of(published) - column_of(published, "raw")
    scale = trained().bundle.manifest.spec.outputs[0].scale
    assert corrections.max() == pytest.approx(BOUND * scale)
    capped = (Output(tag="purity", tolerance=1.0, max=83.0), COLUMN.outputs[1])
    assert column_of(play(monitor(outputs=capped), plant(100))).max() == 83.0


def test_steady_inputs_wind_nothing_up():
    rows = np.tile(plant(1, noise=0), (1000, 1))
    rows[:, 3] += np.random.default_rng(0).normal(0, 0.15, 1000)
    watcher, afterwards = monitor(), plant(20)
    play(watcher, rows)
    assert errors(play(watcher, afterwards, 1000), afterwards).max() < 1.0


def test_a_stuck_reference_is_published_but_teaches_nothing():
    rows, stuck = plant(100), plant(100)
    stuck[30:, 3] = 86.0
    published = play(monitor(), stuck)
    assert of_type(Sample, published)[-1].doubts == {"purity": "stuck"}
    assert errors(published, rows)[35:].mean() < 0.5


def test_a_leap_is_unlearned_once_the_reference_proves_stuck():
    rows = plant(60)
    rows[30:35] = rows[30]  # while the plant is steady, a frozen reference looks sound
    stuck = rows.copy()
    stuck[30:, 3] = rows[30, 3] + 6
    missed = errors(play(monitor(), stuck), rows)
    assert missed[34] > 3
    assert missed[37:].mean() < 0.3


def test_a_partial_reference_corrects_only_its_own_output():
    rows = drifted(40)
    rows[:, 4] = nan
    published = play(monitor(), rows)
    assert errors(published, rows)[20:].mean() < 0.4
    assert (column_of(published, tag="duty") == column_of(published, "raw", "duty")).all()


@pytest.mark.parametrize(("whole", "within"), [(True, 1e-3), (False, 0.3)])
def test_it_survives_a_restart(whole, within):
    rows, before, after = drifted(210), monitor(), monitor()
    play(before, rows[:200])
    after.restore(before.snapshot(whole))
    expected = column_of(play(before, rows[200:], 200))
    assert column_of(play(after, rows[200:], 200)) == pytest.approx(expected, abs=within)


@pytest.mark.parametrize("learned", [0.0, 3.0])
def test_after_a_swap_it_adds_only_what_the_new_model_lacks(learned):
    rows, watcher = drifted(65), monitor()
    play(watcher, rows[:60])
    watcher.swap(Model(shifted_bundle(learned)))
    assert errors(play(watcher, rows[60:], 60), rows[60:]).max() < 0.7
