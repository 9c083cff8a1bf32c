"""No all-clear while gas escapes, and no silence for gas that is plain, on default settings."""

import math
from itertools import groupby

import numpy as np
import pytest

from plumewatch.core.plant import Plant
from plumewatch.core.replay import replay
from plumewatch.errors import UserError
from plumewatch.exam import ReleaseRow
from plumewatch.messages.commands import Command
from plumewatch.site.load import load_site
from plumewatch.tables.records import read_records
from plumewatch.tables.series import read_series
from tests.faults import escapes
from tests.support.leaks import built_in, quiet_days
from tests.support.ring import (
    VANE,
    Run,
    play,
    ring_site,
    table_of,
)
from tests.support.ring_tables import GAS, HOUR, changes, faults, leaking, quiet


def close(run, why="checked with a sniffer", target="ring/leak"):
    run.plant.command(Command(action="close", target=target, who="Ana", why=why), run.now)
    return run.collect()


@pytest.mark.parametrize("has_wind", [True, False])
@pytest.mark.parametrize("period_s", [5, 60])
def test_with_working_instruments_it_clears_within_half_an_hour(period_s, has_wind):
    hour = 3600 // period_s
    run = play(ring_site("ppm", period_s, has_wind), leaking(3 * hour, hour, 2 * hour))
    assert changes(run) == [True, False]
    assert 2 * hour < run.frame_of(run.on("leak")[-1]) < 2.5 * hour
    assert ("wind" in run.on("leak")[-1].message) == has_wind
    assert faults(run) == []


def test_every_detector_at_full_scale_holds_the_alarm_until_they_fall():
    table = quiet(14 * HOUR, "%LEL")
    table[HOUR : 13 * HOUR, GAS] = 100
    active = play(ring_site("%LEL"), table).active("leak")
    assert active[HOUR + 2 : 13 * HOUR].all()
    assert not active[-30:].any()


@pytest.mark.parametrize("starts", [0, HOUR], ids=["from the start", "later"])
def test_one_detector_far_over_its_limit_is_no_offset(starts):
    table = quiet(7 * HOUR, "%LEL")
    table[starts : 6 * HOUR, 5] = 40
    run = play(ring_site("%LEL", has_wind=False), table)
    assert run.active("leak")[starts + 3 : 6 * HOUR].all()
    assert changes(run) == [True, False]
    assert run.plant.leaks.view("ring").backgrounds["D5"] < 2500


def test_a_slow_ramp_is_not_taken_into_the_background():
    table = quiet(25 * HOUR)
    table[HOUR:, 3] += np.linspace(0, 5000, 24 * HOUR)
    run = play(ring_site(has_wind=False), table)
    assert changes(run) == [True]
    assert run.active("leak")[HOUR + 10 :].all()


def test_a_small_steady_leak_is_not_cleared_by_being_learnt():
    table = leaking(8 * HOUR, end=2 * HOUR, kg_h=1.0)
    table[2 * HOUR :, 2] += 5
    run = play(ring_site(has_wind=False), table)
    assert changes(run) == [True]
    assert "from D2" in run.on("leak")[-1].message


def test_the_limit_is_a_setting():
    table = quiet(3 * HOUR)
    table[:, GAS] += 40
    assert changes(play(ring_site(), table)) == [True]
    assert changes(play(ring_site(max_background=200), table)) == []


def test_an_offset_under_the_limit_is_a_drift_fault():
    table = quiet(5 * HOUR)
    table[HOUR : 4 * HOUR, 6] += 3
    run = play(ring_site(), table)
    assert (faults(run), changes(run)) == ([{"D6": "drift"}, {}], [])


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("columns", [GAS, slice(None)], ids=["detectors", "all"])
def test_values_that_freeze_with_fresh_timestamps_clear_nothing(seed, columns):
    table = leaking(5 * HOUR, seed=seed)
    at = 2 * HOUR + seed
    table[at, GAS] = quiet(1, seed=seed)[0, GAS] if seed % 2 else table[at, GAS]
    table[at:, columns] = table[at, columns]
    run = play(ring_site(), table)
    assert changes(run) == [True]
    assert run.on("blind")[-1].active


DEATHS = {
    "far below zero": lambda rng, size: rng.normal(-5, 0.05, size),
    "flickering at zero": lambda rng, size: rng.choice([0, 0.01], size),
}


@pytest.mark.parametrize("death", DEATHS)
@pytest.mark.parametrize("has_wind", [True, False])
def test_a_witness_far_under_its_background_clears_nothing(death, has_wind):
    table = leaking(5 * HOUR)
    table[:, [1, 3]] = quiet(5 * HOUR)[:, [1, 3]]
    table[2 * HOUR :, 2] = DEATHS[death](np.random.default_rng(1), 3 * HOUR)
    run = play(ring_site(has_wind=has_wind), table)
    assert changes(run) == [True]
    assert "background from D2" in run.on("leak")[-1].message


@pytest.mark.parametrize("death", [*DEATHS, None])
def test_a_detector_that_died_before_the_leak_gives_no_evidence(death):
    table = leaking(5 * HOUR, turns_at=2 * HOUR)
    table[2 * HOUR :, VANE] = quiet(3 * HOUR)[:, VANE] - 34  # from A to D1
    if death:
        table[20:, 1] = DEATHS[death](np.random.default_rng(1), 5 * HOUR - 20)
    assert changes(play(ring_site(), table)) == ([True] if death else [True, False])


@pytest.mark.parametrize("has_wind", [True, False])
def test_a_detector_that_learnt_too_little_noise_does_not_hold_the_alarm(has_wind):
    table = quiet(5 * HOUR, "%LEL")
    table[:, GAS] = np.random.default_rng(1).normal(0, 0.1, (5 * HOUR, 8))
    table[:4, 0] = -0.13 + table[:4, 0] / 20
    table[HOUR : 2 * HOUR, 2] += 30 + np.random.default_rng(2).normal(0, 1, HOUR)
    run = play(ring_site("%LEL", has_wind=has_wind), table)
    assert changes(run) == [True, False]
    assert not run.active("leak")[2 * HOUR + 40 :].any()


@pytest.mark.parametrize(("hours", "drifted"), [(14, 0), (30, 8)])
def test_a_shift_that_all_detectors_share_is_drift_only_after_a_day(hours, drifted):
    table = quiet((hours + 3) * HOUR)
    table[:, GAS] += np.clip(np.arange(len(table)) / HOUR, 0, 3)[:, None]
    assert max(map(len, faults(play(ring_site(), table))), default=0) == drifted


@pytest.mark.parametrize("level", [-9999, -99, -1, 0])
def test_a_dropout_to_an_impossible_value_raises_no_leak(level):
    table = quiet(4 * HOUR)
    table[2 * HOUR : 2 * HOUR + 45, 6] = level
    run = play(ring_site(), table)
    assert changes(run) == []
    assert faults(run)[-2:] == [{"D6": "bad quality" if level < -10 else "stuck"}, {}]


@pytest.mark.parametrize("fading_s", [0, 15])
@pytest.mark.parametrize("detector", range(8))
def test_a_bump_test_identifies_no_source(detector, fading_s):
    table = quiet(1500, "%LEL")
    table[720:726, detector] = 50
    table[726:760, detector] = (50 * np.exp(-5 * np.arange(1, 35) / (fading_s or 1e-9))).round()
    alarms = play(ring_site("%LEL", 5), table).on("leak")
    assert {(a.source, a.rate_kg_h, a.leaks, a.unlisted) for a in alarms} == {
        (None, None, (), False)
    }


@pytest.mark.parametrize(
    ("signal", "fault"), [(21, "over range"), (22, "over range"), (math.inf, None)]
)
def test_over_range_raises_the_gas_alarms(signal, fault):
    table = quiet(3 * HOUR, "%LEL")
    table[:, GAS] = 4
    table[HOUR : 2 * HOUR, 2] = signal
    run = play(ring_site("mA", loop={"unit": "%LEL", "span": 100}, high_high=40), table)
    assert run.active("high-high/D2")[HOUR : 2 * HOUR].all()
    assert run.active("leak")[HOUR + 3 : 2 * HOUR].all()
    assert faults(run) == ([{"D2": fault}, {}] if fault else [])


def test_an_operator_can_close_a_waiting_alarm_and_gas_raises_it_again():
    table = leaking(3 * HOUR, turns_at=2 * HOUR)
    run = Run(ring_site()).play(table[: 2 * HOUR])
    with pytest.raises(UserError, match="D2 still reads gas"):
        close(run)
    assert run.play(table[2 * HOUR :]).on("leak")[-1].waiting_for == "wind"
    with pytest.raises(UserError, match="needs a reason"):
        close(run, why=" ")
    closed = close(run).on("leak")[-1]
    assert (closed.active, closed.state) == (False, "normal")
    assert closed.message == "Closed by Ana, who checked the area: checked with a sniffer"
    assert run.published[-1].message.action == "close"
    assert changes(run.play(quiet(HOUR))) == [True, False]
    assert changes(run.play(leaking(HOUR, start=0))) == [True, False, True]


@pytest.mark.parametrize(
    ("target", "refusal"), [("ring/leak", "nothing to close"), ("ring/blind", "only a leak alarm")]
)
def test_nothing_else_can_be_closed(target, refusal):
    with pytest.raises(UserError, match=refusal):
        close(Run(ring_site()), target=target)


def test_an_alarm_can_be_closed_when_its_detectors_went_silent_in_the_gas():
    run = Run(ring_site()).play(leaking(2 * HOUR)).play(np.full((10, 10), np.nan))
    assert changes(close(run)) == [True, False]


@pytest.mark.parametrize("first", range(0, 120, 30))
def test_random_faults_in_a_leak_give_no_all_clear_and_hide_no_plain_gas(first):
    outcomes = {
        seed: escapes.wrongs(escapes.faulty_leak(seed)) for seed in range(first, first + 30)
    }
    assert {seed: wrongs for seed, (wrongs, _) in outcomes.items() if wrongs} == {}
    assert sum(raised for _, raised in outcomes.values()) >= 25


@pytest.mark.parametrize("unit", ["ppm", "%LEL"])
def test_thirty_quiet_days_raise_no_leak_through_the_whole_core(unit):
    days = quiet_days(1, escapes.ring_layout(60.0, coarse=unit != "ppm"), 30)
    levels = days.ppm / (1 if unit == "ppm" else 500)
    assert play(ring_site(unit), table_of(levels, days.wind)).on("leak") == []


def metec(field_data, spoil):
    site = load_site(field_data / "metec/site.toml")
    times, values = read_series(field_data / "metec/readings.csv", site.tags, site.tables)
    releases = read_records(field_data / "metec/releases.csv", ReleaseRow, site.tables)
    spans = [(each.start.timestamp(), each.end.timestamp()) for each in releases]
    spoil(times, dict(zip(site.tags, values.T, strict=True)), spans)
    rows = zip(times.tolist(), values.tolist(), strict=True)
    batch = [
        (tag, v, t) for t, row in rows for tag, v in zip(site.tags, row, strict=True) if v == v
    ]
    results = replay(Plant(site, {"pad": built_in()}), [batch])
    published = [each for result in results for each in result.publications]
    return spans, *([m for t, m, _ in published if t.endswith(kind)] for kind in ("leak", "fault"))


def test_iced_cups_at_metec_clear_no_release(field_data):
    def ice(times, columns, spans):
        for start, end in spans:
            columns["wind_speed"][(times >= max(start, times[0]) + 2700) & (times < end)] = 0

    spans, leaks, faults = metec(field_data, ice)
    for start, end in spans:
        iced = max(start, leaks[0].time.timestamp() // 3600 * 3600) + 2700
        assert not [a for a in leaks if not a.active and start + 1800 < a.time.timestamp() < end]
        assert any(
            a.faults.get("wind_speed") == "stuck" and 0 < a.time.timestamp() - iced < 900
            for a in faults
        )


def test_a_marker_for_missing_at_metec_is_a_fault_and_no_leak(field_data):
    at = 1_652_117_280  # 17:28 on 9 May

    def mark(times, columns, _):
        columns["W"][(times >= at) & (times <= at + 600)] = -9999

    _, leaks, faults = metec(field_data, mark)
    _, unspoilt, _ = metec(field_data, lambda *_: None)
    assert [a.faults for a in faults] == [{"W": "bad quality"}, {}]
    gists = [[k for k, _ in groupby((a.active, a.source) for a in x)] for x in (leaks, unspoilt)]
    assert gists[0] == gists[1]
    assert not [a for a in leaks if at <= a.time.timestamp() < at + 1800]
