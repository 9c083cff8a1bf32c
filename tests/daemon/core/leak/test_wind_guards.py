"""A failed anemometer is a fault and supports no all-clear. A working one is no fault."""

import msgspec
import numpy as np
import pytest

from plumewatch.core.instruments.checks import Checks
from plumewatch.site.load import load_site
from plumewatch.site.schema import Site
from plumewatch.tables.series import read_series
from plumewatch_export.simulation.weather import wind_from
from tests.support.ring import SPEED, TAGS, VANE, play, ring_document, ring_site
from tests.support.ring_tables import HOUR, changes, faults, leaking, quiet

WIND_FAULTS = {
    "silent": lambda table, at: table[at:, SPEED:].fill(np.nan),
    "frozen vane": lambda table, at: table[at:, VANE].fill(table[at - 1, VANE]),
    "iced cups": lambda table, at: table[at:, SPEED].fill(0),
    "both frozen": lambda table, at: np.copyto(table[at:, SPEED:], table[at - 1, SPEED:]),
}


@pytest.mark.parametrize("fault", WIND_FAULTS)
def test_a_failed_anemometer_clears_nothing_and_is_a_fault_in_minutes(fault):
    table = leaking(6 * HOUR, turns_at=2 * HOUR)
    WIND_FAULTS[fault](table, 2 * HOUR)
    run = play(ring_site(), table)
    assert changes(run) == [True]
    assert run.on("leak")[-1].waiting_for == "anemometer"
    assert "waiting for the anemometer" in run.on("leak")[-1].message
    assert run.active("fault")[2 * HOUR + 12 :].all()


def test_a_wind_that_has_never_varied_clears_nothing():
    table = leaking(4 * HOUR, end=2 * HOUR)
    table[:, SPEED:] = 3, 270
    assert play(ring_site(), table).on("leak")[-1].waiting_for == "anemometer"


def test_a_dead_calm_and_a_coarse_vane_are_no_faults():
    table = quiet(12 * HOUR)
    table[:, VANE] = (table[:, VANE] / 22.5).round() * 22.5
    table[:, VANE] += 22.5 * (np.arange(12 * HOUR) // 50 % 2)
    table[0, VANE] += 22.5
    table[3 * HOUR - 5 : 3 * HOUR, SPEED] = 1.5, 1.1, 0.8, 0.5, 0.4
    table[3 * HOUR : 9 * HOUR, SPEED:] = 0, 270
    assert faults(play(ring_site(), table)) == []


def components_site():
    """Its two wind tags are the air's velocity east and north."""
    document = ring_document()
    document["areas"][0]["wind"] = {"east": "speed", "north": "from"}
    return msgspec.convert(document, Site)


def as_components(table):
    table[:, SPEED:] = wind_from(table[:, VANE], table[:, SPEED], len(table)).round(2)
    return table


@pytest.mark.parametrize("period_s", [10, 60])
def test_a_seized_vane_with_electrical_noise_clears_nothing_and_is_a_fault(period_s):
    hour = 3600 // period_s
    table = leaking(6 * hour, hour, turns_at=2 * hour)
    table[2 * hour :, VANE] = np.random.default_rng(1).normal(270, 0.2, 4 * hour).round(1)
    run = play(ring_site(period_s=period_s), table)
    assert (changes(run), faults(run)) == ([True], [{"from": "stuck"}])
    assert run.on("leak")[-1].waiting_for == "anemometer"
    assert run.active("fault")[round(2.6 * hour) :].all()


@pytest.mark.parametrize(("column", "value"), [(VANE, 266), (SPEED, 3)], ids=["vane", "cups"])
def test_a_seized_anemometer_is_found_in_east_and_north_components(column, value):
    table = leaking(6 * HOUR, turns_at=2 * HOUR)
    table[:, VANE] = quiet(6 * HOUR)[:, VANE]
    table[2 * HOUR :, column] = value
    run = play(components_site(), as_components(table))
    assert (changes(run), faults(run)) == ([True], [{TAGS[column]: "stuck"}])
    assert run.on("leak")[-1].waiting_for == "anemometer"


def test_sound_components_clear_the_alarm():
    run = play(components_site(), as_components(leaking(3 * HOUR, end=2 * HOUR)))
    assert (changes(run), faults(run)) == ([True, False], [])


def test_a_vane_that_has_never_moved_clears_nothing_and_is_a_fault_after_90_minutes():
    table = leaking(3 * HOUR, start=20, end=40)
    table[:, VANE] = 270
    run = play(ring_site(), table)
    assert (changes(run), faults(run)) == ([True], [{"from": "stuck"}])
    assert run.frame_of(run.on("fault")[0]) == 90


def test_a_wind_that_is_steady_for_minutes_is_not_blamed_on_the_anemometer():
    table = leaking(12 * HOUR, turns_at=2 * HOUR)
    table[2 * HOUR :, VANE] = np.random.default_rng(1).normal(60, 2, 10 * HOUR).round(1)
    run = play(ring_site(), table)
    assert [a.waiting_for for a in run.on("leak") if a.waiting_for] == ["wind"]


@pytest.mark.parametrize("name", ["metec", "stanford"])
@pytest.mark.parametrize("has_components", [False, True])
def test_real_wind_is_never_stuck(field_data, name, has_components):
    site = load_site(field_data / name / "site.toml")
    _, table = read_series(field_data / name / "readings.csv", site.tags, site.tables)
    tags = table[:, [site.tags.index("wind_speed"), site.tags.index("wind_from")]]
    velocities = wind_from(tags[:, 1], tags[:, 0], len(tags)).round(2)
    checks = Checks([], 2, 60.0)
    for values, velocity in zip(velocities if has_components else tags, velocities, strict=True):
        checks.update(values.tolist(), tuple(velocity))
        assert not checks.faults()
