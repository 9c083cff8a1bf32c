"""The built-in model and the alarm logic together, on data made by hand."""

from dataclasses import replace

import numpy as np
import pytest

from plumewatch.core.leak.decision import BRIEF_S
from plumewatch_export.simulation.layout import Layout
from plumewatch_export.simulation.weather import wind_from
from tests.support.leaks import BACKGROUND, PAD, SOURCES, Outcome, clean_air, plume, swinging

FRAMES, START, END = 420, 120, 300
WEST = wind_from(270, 3, FRAMES)
SWINGING = wind_from(swinging(FRAMES), 3, FRAMES)
DURING = slice(START + 15, END)


def leaking(wind=SWINGING, position=SOURCES[0], start=START, end=END, **more):
    ppm = clean_air(len(wind))
    ppm[start:end] += plume(position, wind, **more)[start:end]
    return ppm


@pytest.mark.parametrize("source", range(3))
def test_a_leak_is_raised_once_named_and_cleared(source):
    outcome = Outcome(leaking(position=SOURCES[source]), SWINGING)
    assert outcome.raised == 1
    assert not outcome.active[:START].any()
    assert outcome.named(DURING) == outcome.names == {f"S{source}"}
    assert not outcome.active[END + 30 :].any()


def test_the_alarm_gives_the_rate_and_its_grounds():
    alarm = Outcome(leaking(), SWINGING).standing[END - 1]
    low, high = alarm.leaks[0].rate_interval_kg_h
    assert 1 <= alarm.rate_kg_h <= 4
    assert low < 2 < high
    assert alarm.candidates[0].source == "S0"
    assert alarm.subjects() == {"S0"}
    seen = alarm.sightings[0]
    east, north, _ = SOURCES[0] - PAD.detectors[int(seen.detector[1])]
    assert seen.wind_from_deg == pytest.approx(np.degrees(np.arctan2(east, north)) % 360, abs=15)
    assert seen.wind_m_s == 3


@pytest.mark.parametrize("period_s", [1.0, 5.0, 60.0])
@pytest.mark.parametrize(("background", "step"), [(2, 1), (2, 5), (2, 500), (0, 20), (0, 4000)])
def test_a_noiseless_step_downwind_of_a_source_is_named(period_s, background, step):
    frames = END + round(1800 / period_s)
    ppm = np.full((frames, 8), float(background))
    ppm[START:END, 2] += step
    outcome = Outcome(ppm, wind_from(270, 3, frames), replace(PAD, period_s=period_s))
    assert outcome.raised == 1
    no_bump_test = round(BRIEF_S / period_s)
    assert outcome.named(slice(START + max(30, no_bump_test + 1), END)) == {"S0"}
    assert not outcome.active[-1]


@pytest.mark.parametrize("wind", [WEST, SWINGING], ids=["steady", "swinging"])
def test_a_leak_under_way_at_start_up_is_named(wind):
    assert Outcome(leaking(wind, start=0, kg_h=10), wind).named(slice(30, END)) == {"S0"}


@pytest.mark.parametrize("by", [0, 5, 15, 60])
def test_a_leak_that_lasts_two_days_is_not_taken_for_background(by):
    wind = wind_from(swinging(3100, by=by), 3, 3100)
    outcome = Outcome(leaking(wind, end=3000), wind)
    assert outcome.raised == 1
    assert outcome.named(slice(START + 15, 3000)) == {"S0"}
    assert not outcome.active[3030:].any()


def test_the_alarm_stands_while_the_wind_takes_the_gas_past_every_detector():
    east_fence = replace(PAD, detectors=PAD.detectors[1:4])
    directions = swinging(900)
    directions[200:700] -= 180
    wind = wind_from(directions, 3, 900)
    outcome = Outcome(leaking(wind, end=400)[:, 1:4], wind, east_fence)
    assert outcome.named(slice(START + 15, 700)) == {"S0"}
    assert not outcome.active[730:].any()


@pytest.mark.parametrize("silent", [[2], range(8)], ids=["the witness", "all"])
def test_silence_does_not_clear_the_alarm(silent):
    ppm = leaking(WEST, end=FRAMES)
    ppm[200:, list(silent)] = np.nan
    assert Outcome(ppm, WEST).active[DURING.start :].all()


def _spoil(ppm, fault):
    match fault:
        case "dead":
            ppm[60:] = np.nan
        case "zero":
            ppm[60:] = 0
        case "stuck":
            ppm[60:] = ppm[60]
        case "stuck high":
            ppm[60:] = 9
        case "offset":
            ppm += 3
        case "step":
            ppm[60:] += 3
        case "ramp":
            ppm += np.linspace(0, 3, len(ppm))
        case "spiking":
            ppm[np.random.default_rng(3).random(len(ppm)) < 0.03] += 30


FAULTS = ["dead", "zero", "stuck", "stuck high", "offset", "step", "ramp", "spiking"]


@pytest.mark.parametrize("fault", FAULTS)
def test_a_bad_detector_raises_no_leak(fault):
    for detector in range(8):
        ppm = clean_air(FRAMES)
        _spoil(ppm[:, detector], fault)
        assert not Outcome(ppm, SWINGING).alarms, detector


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("detector", [1, 6])
def test_a_bad_detector_hides_no_leak(fault, detector):
    ppm = leaking()
    _spoil(ppm[:, detector], fault)
    outcome = Outcome(ppm, SWINGING)
    assert outcome.named(slice(START + 30, END)) == outcome.names == {"S0"}
    assert not outcome.active[-1]


def test_gas_that_reaches_the_whole_area_alike_is_no_leak():
    night = 0.8 * np.sin(np.arange(FRAMES) / 60)[:, None] ** 2
    assert not Outcome(clean_air(FRAMES) + night, SWINGING).alarms


def test_with_no_anemometer_it_detects_and_names_no_wrong_source():
    outcome = Outcome(leaking(), SWINGING * np.nan, replace(PAD, has_wind=False))
    assert outcome.active[START + 30 : END].all()
    assert outcome.names <= {"S0"}
    assert not outcome.active[-1]


def test_with_no_anemometer_the_readings_alone_can_settle_the_source():
    sources = np.array([[0.0, 0, 2], [80, 0, 2]])
    around = np.array([[6.0, 0, 0], [-3, 5, 0], [-3, -5, 0]])
    layout = Layout(
        "methane", 60, np.vstack([sources[0] + around, sources[1] + around]), sources, False, False
    )
    wind = wind_from(swinging(FRAMES, by=150), 2, FRAMES)
    ppm = clean_air(FRAMES, detectors=6)
    ppm[START:] += plume(sources[1], wind, 0.2, layout.detectors)[START:]
    assert Outcome(ppm, wind * np.nan, layout).standing[-1].source == "S1"


def test_in_a_calm_it_detects_and_the_vane_is_ignored():
    ppm = clean_air(FRAMES)
    ppm[START:] += np.random.default_rng(4).gamma(0.5, 4, (FRAMES - START, 8))
    one, other = (Outcome(ppm, wind_from(vane, 0.1, FRAMES)) for vane in (90, 270))
    assert one.active[START + 15 :].all()
    assert one.alarms == other.alarms
    assert not one.names


@pytest.mark.parametrize(
    ("position", "by"), [([-110, 30, 2], 60), ([-20, 26, 2], 150)], ids=["off site", "on site"]
)
def test_gas_from_elsewhere_is_reported_as_unlisted(position, by):
    wind = wind_from(swinging(FRAMES, by=by), 3, FRAMES)
    outcome = Outcome(leaking(wind, position, kg_h=6), wind)
    last = outcome.standing[END - 1]
    assert (last.active, last.unlisted, last.source) == (True, True, None)
    assert last.candidates[0].source is None


def test_two_leaks_at_once_are_both_reported():
    wind = wind_from(swinging(FRAMES, by=120), 3, FRAMES)
    ppm = leaking(wind, SOURCES[1], end=FRAMES)
    ppm[200:] += plume(SOURCES[2], wind)[200:]
    outcome = Outcome(ppm, wind)
    assert {leak.source for leak in outcome.standing[-1].leaks} == outcome.names == {"S1", "S2"}


def test_the_name_follows_when_one_leak_gives_way_to_another():
    ppm = leaking(position=SOURCES[1], end=240)
    ppm[240:] += plume(SOURCES[2], SWINGING)[240:]
    outcome = Outcome(ppm, SWINGING)
    assert "S1" not in outcome.named(slice(275, None))
    assert outcome.named(slice(300, None)) == {"S2"}


def test_sources_that_the_readings_cannot_tell_apart_are_both_candidates():
    twins = replace(PAD, sources=np.array([[-15.0, 0.5, 2], [-15, -0.5, 2], [12, 16, 2]]))
    outcome = Outcome(leaking(), SWINGING, twins)
    assert not outcome.names
    assert {c.source for c in outcome.standing[END - 1].candidates[:2]} == {"S0", "S1"}


def test_a_detector_right_beside_its_source_sees_the_leak():
    beside = replace(PAD, detectors=np.vstack([PAD.detectors, SOURCES[0]]))
    ppm = np.column_stack([leaking(), np.full(FRAMES, BACKGROUND)])
    ppm[START:END, -1] += np.random.default_rng(5).gamma(2, 200, END - START)
    assert Outcome(ppm, SWINGING, beside).named(DURING) == {"S0"}


def test_a_site_far_larger_than_the_training_runs():
    rng = np.random.default_rng(6)
    detectors, sources = (rng.uniform([-150, -150, 1], [150, 150, 3], (n, 3)) for n in (200, 60))
    wind = SWINGING[:60]
    ppm = clean_air(60, detectors=200)
    ppm[20:] += plume(sources[7], wind, 2, detectors)[20:]
    outcome = Outcome(ppm, wind, replace(PAD, detectors=detectors, sources=sources))
    assert outcome.active[30:].all()
    assert outcome.standing[-1].candidates[0].source == "S7"
