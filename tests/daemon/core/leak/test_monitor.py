"""What must not change the alarms, and what survives a restart."""

from dataclasses import replace
from itertools import chain, pairwise

import msgspec
import numpy as np
import pytest
from msgspec.structs import replace as changed

from plumewatch.core import checkpoint
from plumewatch.core.leak.limits import notes
from plumewatch.units import ppm_per
from plumewatch_export.simulation.releases import Release
from plumewatch_export.simulation.scenario import simulate
from plumewatch_export.simulation.weather import wind_from
from tests.support.leaks import PAD, Outcome, built_in, frames_of, monitor_of, stored, swinging
from tests.support.timeline import Timeline, small_site

FRAMES = 400
WIND = wind_from(swinging(FRAMES), 3, FRAMES)
RECORDS = [
    simulate(seed, PAD, FRAMES, releases=[Release(seed, 60, 250, 8.0)], wind=WIND)
    for seed in range(3)
]
PPM, MEASURED = RECORDS[0].ppm, RECORDS[0].wind


def gist(alarms):
    assert any(alarm.source for alarm in alarms)
    return [(a.time, a.active, a.source, a.rate_kg_h, a.unlisted) for a in alarms]


def alarms(monitor, frames):
    return [alarm for _, alarm in monitor.evaluate(frames)]


@pytest.mark.parametrize("size", [1, 3, 8, 50])
def test_the_batching_of_frames_changes_nothing(size):
    monitor, frames = monitor_of(PAD.area("pad")), frames_of(PPM, MEASURED)
    found = [a for n in range(0, FRAMES, size) for a in alarms(monitor, frames[n : n + size])]
    assert found == Outcome(PPM, MEASURED).alarms != []


def test_the_company_of_other_areas_changes_nothing():
    monitor = monitor_of(*(PAD.area(f"a{n}") for n in range(3)))
    frames = [record.frames(f"a{n}") for n, record in enumerate(RECORDS)]
    cuts = np.sort(np.random.default_rng(0).integers(0, FRAMES, (40, 3)), axis=0)
    found = []
    for firsts, lasts in pairwise([[0] * 3, *cuts, [FRAMES] * 3]):
        parts = (own[a:b] for own, a, b in zip(frames, firsts, lasts, strict=True))
        found += monitor.evaluate(list(chain(*parts)))
    for n, record in enumerate(RECORDS):
        alone = Outcome(record.ppm, record.wind).alarms
        assert [alarm for area, alarm in found if area == f"a{n}"] == alone != []


@pytest.mark.parametrize("degrees", [0, 37, 180])
def test_turning_and_shifting_the_site_changes_nothing(degrees):
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    turn = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
    shift = [500_000, 4_000_000, 1500]
    moved = replace(PAD, detectors=PAD.detectors @ turn + shift, sources=PAD.sources @ turn + shift)
    found = Outcome(PPM, MEASURED @ turn[:2, :2], moved)
    assert gist(found.alarms) == gist(Outcome(PPM, MEASURED).alarms)


def test_reordering_the_site_changes_nothing():
    area, order = PAD.area("pad"), np.random.default_rng(0).permutation(8)
    shuffled = changed(
        area, detectors=tuple(area.detectors[n] for n in order), sources=area.sources[::-1]
    )
    found = alarms(monitor_of(shuffled), frames_of(PPM[:, order], MEASURED))
    assert found == Outcome(PPM, MEASURED).alarms


@pytest.mark.parametrize("unit", ["%vol", "%LEL"])
def test_the_unit_of_the_readings_changes_nothing(unit):
    def played(unit):
        detectors = small_site().areas[0].detectors
        given = [{"tag": d.tag, "position": d.position, "unit": unit} for d in detectors]
        timeline = Timeline(small_site(detectors=given))
        rows = np.random.default_rng(0).normal(2, 0.05, (120, 4)).round(1)
        rows[40:80, 0] += np.random.default_rng(1).gamma(3, 2, 40).round(1)
        for row in rows / ppm_per(unit, 5.0):
            timeline.play(**dict(zip("ABCD", row.tolist(), strict=True)))
        return timeline.on("leak")

    assert gist(played(unit)) == gist(played("ppm"))


@pytest.mark.parametrize("at", [2, 63, 150, 260])
def test_a_restart_changes_nothing(at):
    frames = frames_of(PPM, MEASURED)
    before = monitor_of(PAD.area("pad"))
    found = alarms(before, frames[:at])
    after = monitor_of(PAD.area("pad"), states=stored(before, "pad"))
    assert after.view("pad") == before.view("pad")
    assert found + alarms(after, frames[at:]) == Outcome(PPM, MEASURED).alarms


def test_an_alarm_outlives_a_change_of_layout_and_still_clears():
    before = monitor_of(PAD.area("pad"))
    assert alarms(before, frames_of(PPM, MEASURED)[:150])[-1].source == "S0"
    after = monitor_of(
        replace(PAD, detectors=PAD.detectors[:7]).area("pad"), states=stored(before, "pad")
    )
    assert after.view("pad").backgrounds["D2"] == before.view("pad").backgrounds["D2"]
    found = alarms(after, frames_of(PPM[:, :7], MEASURED)[150:])
    assert [alarm.time.timestamp() > 250 * 60 for alarm in found if not alarm.active] == [True]


def test_an_alarm_outlives_a_change_of_model():
    monitor, frames = monitor_of(PAD.area("pad")), frames_of(PPM, MEASURED)
    alarms(monitor, frames[:150])
    monitor.swap("pad", built_in())
    assert all(alarm.active for alarm in alarms(monitor, frames[150:250]))
    assert not alarms(monitor, frames[250:])[-1].active


@pytest.mark.parametrize(
    "blob", [b"", b"\x01junk", msgspec.msgpack.encode({"format": 99})], ids=repr
)
def test_unreadable_state_is_refused(blob):
    with pytest.raises(ValueError, match=r"truncated|Expected|later release"):
        checkpoint.decode(blob)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("value", [np.inf, -np.inf, 1e300, -1e6, np.nan])
def test_absurd_values_leave_no_lasting_harm(value):
    ppm, wind = PPM.copy(), MEASURED.copy()
    ppm[20, 3] = ppm[25] = wind[30] = value
    assert Outcome(ppm, wind).named(slice(150, 250)) == {"S0"}


def test_check_says_what_an_unusual_site_costs():
    assert notes(PAD.area(), built_in()) == []
    sources = np.array([PAD.detectors[0] + 0.1, [900, 0, 2]])
    odd = replace(PAD, sources=sources, period_s=300, has_wind=False)
    said = " ".join(notes(odd.area(), built_in()))
    for words in ["D0 is 0.2 m from S0", "S1 is 860 m away", "300 seconds a frame", "no wind"]:
        assert words in said
