"""A journal that lacks readings, or clocks that have stepped, cost no alarm."""

import errno
import shutil
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from msgspec.structs import replace

from plumewatch_export.simulation.weather import wind_from
from tests.support.bench import Bench, only, play, rows_of
from tests.support.leaks import plume
from tests.support.ring import DETECTORS, SOURCES, SPEED, START, ring_site, table_of
from tests.support.ring_tables import GAS, leaking, quiet

LEAK = rows_of(leaking(130, 70))


def calm(frames, first):
    """No evidence either way."""
    table = quiet(frames)
    table[:, SPEED] = np.linspace(0.1, 0.3, frames)
    return rows_of(table, first)


@contextmanager
def full_journal():
    error = OSError(errno.ENOSPC, "No space left on device")
    with (
        mock.patch("os.write", side_effect=error),
        mock.patch.object(Path, "write_bytes", side_effect=error),
    ):
        yield


def states(bench, name):
    return [alarm["state"] for alarm in bench.on(name)]


def test_with_a_full_disk_a_slow_device_hides_no_leak(tmp_path):
    bench = play(Bench(ring_site(), tmp_path), LEAK[:60])
    with full_journal():
        for n in range(60, 130):
            play(bench.send(only([LEAK[n - 3]], ["D5"])), [LEAK[n]], without=["D5"])
    assert (bench.on("leak")[-1]["source"], bench.on("blind")) == ("A", [])


def test_a_queue_that_comes_while_the_disk_is_full_is_evaluated_afterwards(tmp_path):
    rows, logger = rows_of(leaking(160, 70, 90)), ["D1", "D2", "D3"]
    bench = play(play(Bench(ring_site(), tmp_path), rows[:50]), rows[50:150], without=logger)
    with full_journal():
        play(bench.send(only(rows[50:150], logger)), rows[150:155])
    assert bench.on("leak") == []
    assert states(play(bench, rows[155:]), "leak")[-1] == "latched"


@pytest.mark.parametrize("hole", ["a full disk", "a lost journal", "a step of the clocks"])
def test_a_late_reading_withdraws_no_leak_that_the_journal_lacks(tmp_path, hole):
    bench, first, late = play(Bench(ring_site(), tmp_path), LEAK[:65]), 110, 64
    if hole == "a full disk":
        with full_journal(), mock.patch("plumewatch.store.journal.UNWRITTEN_BYTES", 0):
            play(bench, LEAK[65:110])
    elif hole == "a lost journal":
        play(bench, LEAK[65:110])
        shutil.rmtree(tmp_path / "state/journal")
        bench.restart()
    else:
        play(bench, LEAK[65:110])
        first = late = 50
    rows = calm(20, first)
    play(play(bench, rows[:15]).send([("D5", 2.0, START + 60 * late + 30)]), rows[15:])
    assert {(a["active"], a["source"]) for a in bench.on("leak")} == {(True, "A")}


def test_a_late_reading_withdraws_no_leak_that_has_aged_out_since_a_reload(tmp_path):
    def small(site):
        return replace(site, gateway=replace(site.gateway, journal_mb=0.04))

    bench, rows = Bench(small(ring_site()), tmp_path), LEAK[:110] + calm(140, 110)
    play(play(bench, rows[:150]).reload(ring_site(period_s=120)), rows[150:230])
    play(bench.send([("D5", 2.0, START + 60 * 64 + 30)]), rows[230:])
    assert {alarm["active"] for alarm in bench.on("leak")} == {True}


def test_a_second_leak_in_a_queue_holds_the_alarm_across_a_hole(tmp_path):
    rng, logger = np.random.default_rng(0), ["D2", "D3", "D7"]
    direction = np.where(np.arange(200) // 5 % 2, 270, 158) + rng.normal(0, 3, 200)
    wind = wind_from(direction, 3 + rng.normal(0, 0.3, 200), 200)
    table = table_of(quiet(200)[:, GAS], wind)
    table[70:100, GAS] += plume(SOURCES["B"], wind, 2.0, DETECTORS)[70:100]
    table[90:, GAS] += plume(SOURCES["A"], wind, 2.0, DETECTORS)[90:]
    bench, rows = Bench(ring_site(), tmp_path), rows_of(table) + calm(60, 200)
    play(play(bench, rows[:60]), rows[60:65], without=logger)
    with full_journal(), mock.patch("plumewatch.store.journal.UNWRITTEN_BYTES", 0):
        bench.send([("D0", 2.0, START + 60 * 65 - 1)])
    play(bench, rows[65:200], without=logger)
    play(bench.send(rows[200]).wait(5).send(only(rows[60:200], logger)).wait(55), rows[201:])
    assert {alarm["active"] for alarm in bench.on("leak")} == {True}


@pytest.mark.parametrize(("inhibit_s", "raised"), [(1800, True), (3 * 3600, False)])
def test_an_inhibit_neither_returns_nor_ends_when_clocks_step_back(tmp_path, inhibit_s, raised):
    bench, table = Bench(ring_site(high=20), tmp_path), quiet(100)
    table[85:95, 2] = 500
    play(bench, rows_of(table[:20])).order("inhibit", "D2", inhibit_s)
    play(play(bench, rows_of(table[20:65], 20)), rows_of(table[65:], 5))
    assert bool(bench.on("high/D2")) == bool(bench.on("leak")) == raised


def test_one_timestamp_from_the_future_does_not_end_later_excesses(tmp_path):
    bench, table = Bench(ring_site(high=20), tmp_path), quiet(60)
    table[50:, 2] = 500 + np.arange(10)
    rows = rows_of(table)
    play(play(bench, rows[:40]).send([("D2", 2.0, START + 3 * 3600)]), rows[40:53])
    play(bench.order("ack", "ring/high/D2"), rows[53:])
    assert states(bench, "high/D2") == ["unacknowledged", "acknowledged"]


def test_a_slow_queue_is_no_step_of_the_clocks(tmp_path):
    bench = play(Bench(ring_site(), tmp_path), LEAK[:60]).wait(3600, step=60)
    bench.send(LEAK[120]).wait(5)
    for row in LEAK[60:120]:
        bench.send(row).wait(3)
    assert bench.plant.areas["ring"].framer.state.timeline == 0
    assert bench.wait(20).on("leak")[-1]["source"] == "A"


def test_a_closed_leak_stays_closed_under_another_period(tmp_path):
    bench, rows = play(Bench(ring_site(), tmp_path), LEAK), calm(20, 130)
    play(play(bench, rows[:5]).order("close", "ring/leak"), rows[5:10])
    play(bench.reload(ring_site(period_s=120)), rows[10:])
    assert states(bench, "leak")[-1] == "normal"


def test_a_queue_is_late_even_after_the_detectors_are_reordered(tmp_path):
    site, rows, logger = ring_site(), rows_of(leaking(160, 70, 90)), ["D1", "D2", "D3"]
    bench = play(play(Bench(site, tmp_path), rows[:50]), rows[50:150], without=logger)
    area = replace(site.areas[0], detectors=site.areas[0].detectors[::-1])
    bench.reload(replace(site, areas=(area,))).send(only(rows[50:150], logger))
    play(bench, rows[150:])
    assert (states(bench, "leak")[-1], bench.on("blind")) == ("latched", [])


def test_a_latched_alarm_shows_the_worse_excess_in_a_queue(tmp_path):
    table = quiet(91)
    table[30, 2], table[60:70, 2] = 21, 5000
    bench, rows = Bench(ring_site(high=20), tmp_path), rows_of(table)
    play(play(bench, rows[:20]), rows[20:90], without=["D2"])
    bench.send(rows[90]).wait(5).send(only(rows[20:90], ["D2"]))
    assert [alarm["value"] for alarm in bench.on("high/D2")] == [21, 21, 5000, 5000]
