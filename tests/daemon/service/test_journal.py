"""Late readings, crashes and reloads give the alarms of an unbroken run."""

import random
import shutil
import sqlite3
from contextlib import closing

import msgspec
import numpy as np
import pytest
from msgspec.structs import replace

from plumewatch.core.leak.decision import AlarmLogic
from plumewatch.messages.alarms import HighAlarm
from plumewatch.messages.leak import LeakAlarm
from plumewatch.readings import HOLD
from plumewatch.site.inputs import Input
from plumewatch.store.recording import JournalRecording
from plumewatch.store.store import FILE
from tests.faults import escapes
from tests.support.bench import Bench, assert_same_leak_state, only, play, replayed, rows_of
from tests.support.ring import START, TAGS, readings_of, ring_site
from tests.support.ring_tables import leaking, quiet

HOUR, DOWNWIND = 60, ("D1", "D2", "D3")


def gists(alarms):
    found = [(alarm["active"], alarm["state"], alarm["source"]) for alarm in alarms]
    return [gist for n, gist in enumerate(found) if not n or gist != found[n - 1]]


def assert_as_replay(bench, rows):
    plant, _ = replayed(bench.site, rows)
    assert_same_leak_state(bench.wait(60).plant, plant, "ring")
    assert bench.plant.areas["ring"].state.panel.health == plant.areas["ring"].state.panel.health


@pytest.fixture
def bench(tmp_path):
    return Bench(ring_site(), tmp_path)


def test_a_leak_in_a_loggers_queue_is_raised_and_waits_to_be_acknowledged(tmp_path):
    bench, rows = Bench(ring_site(high=3), tmp_path), rows_of(leaking(4 * HOUR, 90, 120))
    play(play(bench, rows[:HOUR]), rows[HOUR : 3 * HOUR], without=DOWNWIND)
    assert bench.on("leak") == []
    play(bench.send(only(rows[HOUR : 3 * HOUR], DOWNWIND)), rows[3 * HOUR :])
    assert gists(bench.on("leak")) == [(True, "unacknowledged", "A"), (True, "latched", "A")]
    raised = bench.on("leak")[0]
    assert raised["message"].startswith("Found in late readings, from 2023-11-14 23:4")
    assert raised["time"] < "2023-11-14T23:50"
    assert bench.on("high/D2")[-1]["state"] == "latched"
    assert "came late" in bench.on("high/D2")[-1]["message"]
    assert not bench.plant.dropped
    assert_as_replay(bench, rows)
    assert not bench.order("ack", "ring/leak").on("leak")[-1]["active"]

    heard = len(bench.published)
    bench.send(only(rows[HOUR : 3 * HOUR], DOWNWIND)).wait(10)
    assert bench.published[heard:] == []


def test_a_backlog_behind_one_live_row_is_used(bench):
    rows = rows_of(leaking(5 * HOUR, 2 * HOUR))
    play(bench, rows[:HOUR]).wait(3 * 3600, step=60)
    bench.send(rows[4 * HOUR]).wait(5).send(only(rows[HOUR : 4 * HOUR], TAGS)).wait(55)
    assert gists(bench.on("leak")) == [(True, "unacknowledged", "A")]
    assert_as_replay(play(bench, rows[4 * HOUR + 1 :]), rows)
    assert (bench.on("blind")[-1]["active"], bench.on("fault")) == (False, [])


@pytest.mark.parametrize(
    "devices",
    [[TAGS], [TAGS[:3], TAGS[3:6], TAGS[6:]], [[tag] for tag in TAGS[:8]] + [TAGS[8:]]],
    ids=lambda devices: f"{len(devices)} devices",
)
def test_devices_that_upload_in_turn_are_neither_stale_nor_chatter(bench, devices):
    rows, sent = rows_of(leaking(9 * HOUR, 3 * HOUR, 7 * HOUR)), [0] * len(devices)
    for minute in range(len(rows)):
        for n, tags in enumerate(devices):
            if minute >= 14 and minute % 15 == (14 + 15 * n // len(devices)) % 15:
                bench.send(only(rows[sent[n] : minute + 1], tags))
                sent[n] = minute + 1
        bench.wait(60, step=20)
        if minute == 30:
            bench.published.clear()
    assert gists(bench.on("leak"))[-2:] == [
        (True, "unacknowledged", "A"),
        (False, "returned", None),
    ]
    assert sum(not alarm["active"] for alarm in bench.on("leak")) == 1
    assert len(bench.on("leak")) <= 8
    assert [p for t, p in bench.published if not t.endswith("leak") and p["active"]] == []
    assert not bench.plant.dropped


def test_a_device_on_a_slow_link_is_believed(bench):
    rows = rows_of(leaking(2 * HOUR))
    for minute in range(len(rows) + 4):
        delayed = only(rows[minute - 4 : minute - 3], DOWNWIND) if minute >= 4 else []
        bench.send([*only(rows[minute : minute + 1], set(TAGS) - {*DOWNWIND}), *delayed]).wait(60)
    assert bench.on("leak")[-1]["source"] == "A"
    assert_as_replay(bench, rows)


def test_a_review_runs_in_slices_and_holds_up_no_live_alarm(tmp_path):
    bench, rows = Bench(ring_site(high=500), tmp_path, START + 86_400), rows_of(quiet(24 * HOUR))
    bench.send(only(rows, set(TAGS) - {"D1"})).wait(20).send(only(rows, ["D1"])).tick(2)
    for _ in range(3):
        bench.review_turn()
    assert bench.gateway.reviews
    assert bench.send([("D5", 900.0, bench.now.wall)]).on("high/D5")[0]["active"]


def test_a_reading_older_than_the_journal_is_counted_and_shown(bench):
    play(bench, rows_of(quiet(10))).send([("D1", 2.0, START - 8 * 86_400)])
    assert bench.gateway.counts()["too old"] == 1
    assert "1 readings were older than the journal" in bench.gateway.problems(bench.now)[0]
    assert bench.wait(3700, step=100).gateway.problems(bench.now) == []


def test_late_readings_from_an_inhibit_or_before_a_close_raise_nothing(tmp_path):
    bench, table = Bench(ring_site(high=8), tmp_path), leaking(6 * HOUR, turns_at=2 * HOUR)
    table[5 * HOUR + 2 : 5 * HOUR + 8, 6] = 4000
    rows = rows_of(table)
    play(bench, rows[: 3 * HOUR], without=["D5"]).order("close", "ring/leak")
    play(bench, rows[3 * HOUR : 5 * HOUR], without=["D5"]).order("inhibit", "D6", 600)
    play(bench, rows[5 * HOUR :], without=["D5", "D6"])
    heard = len(bench.on("leak"))
    bench.send(only(rows, ["D5"]) + only(rows[5 * HOUR :], ["D6"])).wait(20)
    assert (bench.on("leak")[heard:], bench.on("high/D6")) == ([], [])


@pytest.mark.parametrize("seed", range(12))
def test_any_order_and_batching_ends_in_the_state_of_replay(tmp_path, seed):
    case, chance = escapes.leak(seed, ends_min=120), random.Random(seed)
    site = ring_site(case.unit, case.period_s, high=escapes.LIMITS[case.unit])
    rows = [readings_of(row, START + case.period_s * n) for n, row in enumerate(case.table)]
    bench = Bench(site, tmp_path, wall=START + case.period_s * len(rows))
    batches = []
    for tags in [TAGS] if seed % 3 == 0 else [[tag] for tag in TAGS]:
        cuts = sorted(chance.sample(range(1, len(rows)), chance.choice([1, 5, 20])))
        batches += [only(rows[a:b], tags) for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
    batches += chance.sample(batches, 2)  # some are delivered twice
    for batch in chance.sample(batches, len(batches)):
        bench.send(batch[:: chance.choice([1, -1])])
        chance.choice([lambda: None] * 6 + [lambda: bench.wait(2), lambda: bench.restart(True)])()
    bench.wait(120, step=5)
    assert_as_replay(bench, rows)
    expected = dict(replayed(site, rows)[1])
    conditions = {t: e.condition for t, e in bench.plant.books["ring"].entries.items()}
    gas = [topic for topic in conditions if "/leak" in topic or "/high/" in topic]
    assert {t for t in gas if conditions[t].active} == {
        t for t in expected if expected[t]["active"]
    }
    assert expected.keys() <= conditions.keys()


@pytest.mark.parametrize("seed", range(12))
def test_a_restart_at_any_step_changes_no_message(tmp_path, seed):
    case, chance = escapes.faulty_leak(seed), random.Random(seed)
    site = ring_site(case.unit, case.period_s, case.has_wind, high=escapes.LIMITS[case.unit])
    rows = [readings_of(row, START + case.period_s * n) for n, row in enumerate(case.table[:500])]
    stops = {chance.randrange(len(rows)): chance.random() < 0.7 for _ in range(8)}
    published = []
    for name in ("unbroken", "broken"):
        bench = Bench(site, tmp_path / name)
        for n, row in enumerate(rows):
            bench.send(row[: n % 10])
            if name == "broken" and n in stops:
                bench.restart(kill=stops[n])
            bench.send(row[n % 10 :]).wait(case.period_s, step=30)
            if n == len(rows) // 2:
                bench.order("inhibit", "D0", 300)
        published.append(bench.published)
    assert published[0] == published[1]
    assert len(published[0]) > 3


@pytest.mark.parametrize("kill", [False, True])
def test_a_restart_while_blind_neither_clears_nor_raises(bench, kill):
    rows = rows_of(quiet(HOUR))
    play(play(bench, rows[:20]), rows[20:30], without=TAGS[:6]).restart(kill)
    play(bench, rows[30:40], without=TAGS[:6]).wait(600).restart(kill).wait(600)
    assert [alarm["active"] for alarm in bench.on("blind")] == [True]


def test_a_corrected_unit_raises_no_false_leak(tmp_path):
    table, site = quiet(4 * HOUR), ring_site("%LEL")
    table[:, :8] *= 0.2
    mistaken = [replace(d, unit="ppm") if d.tag == "D2" else d for d in site.areas[0].detectors]
    bench = Bench(
        replace(site, areas=(replace(site.areas[0], detectors=tuple(mistaken)),)), tmp_path
    )
    rows = rows_of(table)
    assert play(play(bench, rows[: 2 * HOUR]).reload(site), rows[2 * HOUR :]).on("leak") == []
    assert_as_replay(bench, rows)


def test_an_alarm_that_a_wrong_unit_raised_is_withdrawn(tmp_path):
    table = quiet(2 * HOUR)
    table[:, 6] += 4
    bench = play(Bench(ring_site("%LEL"), tmp_path), rows_of(table)[:HOUR])
    assert bench.on("leak")[-1]["active"]
    assert bench.reload(ring_site()).wait(10).on("leak")[-1]["message"].startswith("Withdrawn")


@pytest.mark.parametrize("how", ["reload", "restart"])
def test_moving_a_detector_keeps_the_evidence(bench, how):
    rows, site = rows_of(leaking(4 * HOUR, turns_at=2 * HOUR)), ring_site()
    first, *rest = site.areas[0].detectors
    moved = replace(site.areas[0], detectors=(replace(first, position=(1, 30, 2)), *rest))
    getattr(play(bench, rows[:125]), how)(site=replace(site, areas=(moved,)))
    assert gists(play(bench, rows[125:]).on("leak"))[-1:] == [(True, "unacknowledged", "A")]
    assert len(gists(bench.on("leak"))) <= 2
    assert_as_replay(bench, rows)


def test_an_alarm_that_new_settings_would_not_have_raised_still_needs_evidence(tmp_path):
    table = quiet(4 * HOUR)
    table[HOUR : HOUR + 10, 5] += np.arange(10) % 2 * 20 + 20
    rows, bench = rows_of(table), Bench(ring_site(), tmp_path)
    assert play(bench, rows[: HOUR + 12]).on("leak")[-1]["active"]
    bench.gateway._journal.segments.clear()
    assert play(bench.reload(ring_site(period_s=60, zero_below=1)), rows[HOUR + 12 : HOUR + 20]).on(
        "leak"
    )[-1]["active"]


@pytest.mark.parametrize("lost", [[FILE], [FILE, "journal"]], ids=["the store", "everything"])
def test_the_brokers_alarms_are_unconfirmed_until_there_is_evidence(tmp_path, lost):
    bench, rows = Bench(ring_site(high=3), tmp_path), rows_of(leaking(4 * HOUR, end=2 * HOUR))
    play(bench, rows[: 2 * HOUR]).gateway.close()
    retained = dict(bench.published)
    for path in (found for name in lost for found in (tmp_path / "state").glob(f"{name}*")):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    bench = Bench(ring_site(high=3), tmp_path, bench.now.wall)
    for name, kind in (("leak", LeakAlarm), ("high/D2", HighAlarm)):
        topic = f"alarm/ring/{name}"
        bench.plant.recall("ring", topic, msgspec.convert(retained[topic] | {"active": True}, kind))
    first = bench.wait(1).on("leak")[0]
    assert (first["active"], first["unconfirmed"], first["source"]) == (True, True, "A")
    assert first["sequence"] == retained["alarm/ring/leak"]["sequence"] + 1
    assert play(bench, rows[2 * HOUR : 2 * HOUR + 15]).on("leak")[-1]["active"]
    assert not bench.on("high/D2")[-1]["active"]
    assert (
        play(bench, rows[2 * HOUR + 15 : 2 * HOUR + 30])
        .on("leak")[-1]["message"]
        .startswith("No leak")
    )


def test_a_snapshot_from_a_later_release_costs_nothing_else(bench, tmp_path):
    rows = rows_of(leaking(3 * HOUR))
    play(bench, rows[: 2 * HOUR]).gateway.close()
    later = msgspec.msgpack.encode({"format": 99})
    with closing(sqlite3.connect(tmp_path / "state" / FILE)) as database, database:
        database.execute("UPDATE state SET snapshot = ? WHERE name = 'ring'", (later,))
    bench = play(Bench(ring_site(), tmp_path, bench.now.wall), rows[2 * HOUR :])
    assert "later release" in bench.on("storage")[0]["message"]
    assert len(bench.gateway.store.records(None, 100)) > len(bench.published)
    assert bench.gateway.store.states()["/unread/ring"] == later
    assert_as_replay(bench, rows)


def test_an_error_in_one_area_swallows_no_other_areas_alarm(tmp_path, monkeypatch):
    site, step = ring_site(), AlarmLogic.step
    bench = Bench(replace(site, areas=(replace(site.areas[0], name="bad"), *site.areas)), tmp_path)
    monkeypatch.setattr(
        AlarmLogic, "step", lambda s, *a: 1 / 0 if s.area.name == "bad" else step(s, *a)
    )
    bench.plant.ingest(
        only(rows_of(leaking(2 * HOUR)), TAGS), bench.now._replace(wall=START + 7200)
    )
    topics = {topic for topic, _, _ in bench.gateway.dispatch(bench.now).publications}
    assert topics == {"alarm/ring/leak", "alarm/gateway/software"}


def test_a_hole_in_a_replay_raises_the_blind_alarm():
    _, messages = replayed(ring_site(), rows_of(quiet(HOUR)) + rows_of(quiet(HOUR), 11 * HOUR))
    assert [(topic, payload["time"][11:16], payload["active"]) for topic, payload in messages] == [
        ("alarm/ring/blind", "23:17", True),
        ("alarm/ring/blind", "09:14", False),
    ]


def test_a_held_value_lasts_as_long_as_its_hold_and_through_a_review(tmp_path):
    held = Input(topic="plant/#", format="json", on_change=True, alive_s=600)
    bench = Bench(replace(ring_site("%LEL"), inputs=(held,)), tmp_path)
    bench.send([each for tag in TAGS for each in ((tag, 0.0, START), (HOLD + tag, 1800.0, START))])
    assert (
        bench.wait(1700).restart(kill=True).send([("D1", 1.0, START + 300)]).wait(20).published
        == []
    )
    assert bench.plant.areas["ring"].state.panel.holds.values[1] == 1
    assert bench.wait(600).on("blind")[-1]["active"]


def test_a_journal_replay_from_a_later_time_keeps_held_values(tmp_path):
    held = Input(topic="p/#", format="json", on_change=True, alive_topic="s", alive_payload="on")
    bench, rows = Bench(replace(ring_site(), inputs=(held,)), tmp_path), rows_of(quiet(HOUR))
    play(bench, rows[:1]).send((HOLD + tag, np.inf, None) for tag in TAGS[:8])
    play(bench, rows[1:], without=TAGS[:8])
    recording = JournalRecording(tmp_path / "state", bench.plant, START + 1800, None)
    plant, published = replayed(bench.site, recording)
    assert (plant.frames, published) == (30, [])
