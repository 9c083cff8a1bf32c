"""The holds of publishers that send only changes."""

from itertools import pairwise
from math import inf

import pytest

from plumewatch.commissioning.listening import Heard
from plumewatch.commissioning.survey import Survey
from plumewatch.decoders import holding
from plumewatch.readings import Now
from tests.support.payloads import encode, hold, intake_for, shown, site_for, without_holds

T = 1_704_448_800.0
YEAR = 365 * 86_400
WIND = {"topic": "met/#", "format": "json"}
BY_STATUS = {"alive_topic": "status/+", "alive_payload": "online"}


class Bench:
    def __init__(self, topic="plant/#", tags=("GD1", "GD2", "wind"), sections=(), **settings):
        held = {"topic": topic, "format": "json", "on_change": True, **settings}
        self.intake = intake_for(held, WIND, tags=tags, **dict(sections))
        self.seconds = 0
        self.wall = T

    @property
    def now(self):
        return Now(self.wall + self.seconds, self.seconds)

    def send(self, topic, value, timestamp=None, retained=False):
        if not isinstance(value, bytes):
            value = encode({"value": value, "time": timestamp})
        return shown(self.intake.decode(topic, value, retained, self.now))

    def wait(self, seconds):
        readings = []
        for _ in range(seconds):
            self.seconds += 1
            readings += self.intake.tick(self.now)
        return readings


def test_a_first_value_is_held_and_any_message_renews_all_the_publishers_tags():
    bench = Bench(alive_s=120)
    assert bench.send("plant/GD1", 0, T) == [("GD1", 0, T), hold("GD1", 150, T)]
    assert bench.send("plant/GD2", 4) == [("GD2", 4, None), hold("GD2", 150)]
    assert bench.wait(29) == []
    assert bench.send("plant/GD1", 1, T + 29) == [("GD1", 1, T + 29)]
    assert bench.wait(1) == []
    assert bench.send("plant/beat", 1) == [("beat", 1, None), hold("GD1", 150), hold("GD2", 150)]
    assert bench.wait(600) == []


@pytest.mark.parametrize("gaps", [[1] * 300, [29, 120] * 5, [120] * 5])
@pytest.mark.parametrize("clock", ["live", "no timestamps", "backlog"])
def test_a_publisher_that_is_alive_never_lapses_and_is_renewed_sparingly(gaps, clock):
    bench, time, renewals = Bench(alive_s=120), 0, [0]
    _, (_, held_until, _) = bench.send("plant/GD1", 0, T)
    for gap in gaps:
        time += gap
        bench.seconds = 0 if clock == "backlog" else time
        readings = bench.send("plant/beat", 1, None if clock == "no timestamps" else T + time)
        for _, seconds, _ in readings[1:]:
            held_until = time + seconds
            renewals.append(time)
        assert held_until >= time + 120
    assert min(later - earlier for earlier, later in pairwise(renewals)) >= 30


def test_a_publisher_that_returns_is_held_again_from_then():
    bench = Bench(alive_s=60)
    bench.send("plant/GD1", 0, T)
    assert bench.wait(240) == []
    assert bench.send("plant/beat", 1, T + 240) == [("beat", 1, T + 240), hold("GD1", 75, T + 240)]


def test_a_will_ends_the_holds_of_its_own_device_until_a_new_value():
    bench = Bench("plant/+", **BY_STATUS)
    for tag in "GD1", "GD2":
        assert bench.send(f"plant/{tag}", 1, T) == [(tag, 1, T), hold(tag, inf, T)]
    assert bench.send("status/GD1", b"Offline") == [hold("GD1", 0)]
    assert bench.wait(120) + bench.send("status/GD1", b"online") == []
    assert bench.send("plant/GD1", 2) == [("GD1", 2, None), hold("GD1", inf)]


@pytest.mark.parametrize("timestamp", [None, T - 30 * 86_400])
def test_a_retained_value_is_held_only_once_its_publisher_is_known_to_be_alive(timestamp):
    bench = Bench("plant/+", **BY_STATUS)
    for tag in "GD1", "GD2":
        assert bench.send(f"plant/{tag}", 3, timestamp, retained=True) + bench.wait(60) == []
    online = bench.send("status/GD1", b'{"state": "ONLINE"}', retained=True)
    assert online == [("GD1", 3, None), hold("GD1", inf)]
    assert bench.send("status/GD2", b"not_online", retained=True) == [hold("GD2", 0)]


def test_a_retained_heartbeat_proves_nothing():
    bench = Bench(alive_s=600, alive_topic="beat")
    assert bench.send("plant/GD1", 3, retained=True) == []
    assert bench.send("beat", b"17", retained=True) + bench.wait(120) == []
    assert bench.send("beat", b"18") == [("GD1", 3, None), hold("GD1", 750)]


def test_a_heartbeat_that_has_run_out_releases_no_retained_value():
    bench = Bench(alive_s=60)
    bench.send("plant/beat", 1)
    assert bench.wait(60) + bench.send("plant/GD1", 3, retained=True) == []


def test_a_fresh_value_replaces_a_retained_one_that_is_waiting():
    bench = Bench(alive_s=600)
    bench.send("plant/GD1", 3, retained=True)
    assert bench.send("plant/GD1", 50, T) == [("GD1", 50, T), hold("GD1", 750, T)]


def test_nothing_is_held_while_the_broker_is_lost():
    bench = Bench("plant/+", **BY_STATUS)
    bench.send("plant/GD1", 1, T)
    bench.intake.reset()
    assert bench.wait(1) == [hold("GD1", 0)]
    bench.intake.reset()
    assert bench.wait(180) == []
    assert bench.send("status/GD1", b"online", retained=True) == [hold("GD1", inf)]


def test_a_publisher_that_is_back_before_the_next_tick_stays_held():
    bench = Bench("plant/+", **BY_STATUS)
    for tag in "GD1", "GD2":
        bench.send(f"plant/{tag}", 1, T)
    bench.intake.reset()
    assert bench.send("status/GD1", b"online") == [hold("GD1", inf)]
    assert bench.wait(1) == [hold("GD2", 0)]


def test_a_value_that_changed_while_the_broker_was_lost_replaces_the_held_one():
    bench = Bench("plant/+", **BY_STATUS)
    bench.send("plant/GD1", 0, T)
    bench.intake.reset()
    bench.wait(1200)
    bench.send("status/GD1", b"online", retained=True)
    changed = bench.send("plant/GD1", 50, T + 60, retained=True)
    assert changed == [("GD1", 50, None), hold("GD1", inf)]
    assert bench.send("plant/GD1", 7, T - 60, retained=True) == []


def test_an_endless_hold_is_renewed_once_a_minute_of_message_time():
    bench = Bench("plant/+", **BY_STATUS)
    readings = [r for s in range(0, 180, 10) for r in bench.send("plant/GD1", s, T + s)]
    holds = [reading for reading in readings if reading[0] != "GD1"]
    assert holds == [hold("GD1", inf, T + s) for s in (0, 60, 120)]
    assert bench.wait(600) + bench.send("plant/GD1", 1) == [("GD1", 1, None)]


def test_two_clocks_behind_one_publisher_do_not_renew_at_every_message():
    bench, renewed = Bench(alive_s=120), []
    bench.send("plant/GD1", 0, T)
    for second in range(60):
        for timestamp in T + second, T + YEAR + second:
            renewed += [t for _, _, t in bench.send("plant/other", 1, timestamp)[1:]]
    assert renewed == [T + YEAR, T + 30, T + YEAR + 30]


@pytest.mark.parametrize("wall", [100, T, T + 2 * YEAR])
@pytest.mark.parametrize("timestamp", [T - 86_400, T + YEAR, None])
def test_timestamps_pass_unjudged_whatever_the_gateways_clock_does(wall, timestamp):
    bench = Bench("plant/+", **BY_STATUS)
    assert bench.send("met/wind", 2, T) == [("wind", 2, T)]
    bench.wall = wall
    held = [("GD1", 1, timestamp), hold("GD1", inf, timestamp)]
    assert bench.send("plant/GD1", 1, timestamp) == held
    bench.wall = T - 60
    assert bench.wait(120) == []


def test_readings_out_of_order_and_bad_quality_pass_unchanged():
    bench = Bench(alive_s=600)
    bench.send("plant/GD1", 2, T + 10)
    assert bench.send("plant/GD1", 1, T + 5) == [("GD1", 1, T + 5)]
    assert bench.send("plant/GD1", None, T + 11) == [("GD1", "bad", T + 11)]


@pytest.mark.parametrize("timestamp", [T - 5, T])
def test_bad_quality_with_an_earlier_timestamp_still_ends_the_good_value(timestamp):
    bench = Bench(alive_s=600)
    bench.send("plant/GD1", 0, T)
    bad = [("GD1", "bad", timestamp), ("GD1", "bad", None)]
    assert bench.send("plant/GD1", None, timestamp) == bad


@pytest.mark.parametrize("alive", [BY_STATUS, {"alive_s": 600}])
@pytest.mark.parametrize(
    "junk",
    [b"nan", b"", b"ERR", b'{"value":"x"}', b"{}", b'{"value":1,"time":"x"}', b"9" * 2_000_001],
    ids=lambda junk: junk[:20],
)
def test_an_unreadable_message_makes_its_own_tag_bad_until_the_next_value(junk, alive):
    bench = Bench("plant/+", **alive)
    for tag in "GD1", "GD2":
        bench.send(f"plant/{tag}", b"0.0")
    assert bench.send("plant/GD1", junk) + bench.wait(120) == [("GD1", "bad", None)]
    assert bench.send("plant/GD1", b"1.0") == [("GD1", 1, None)]


def records(**values):
    return [{"id": tag, "v": value} for tag, value in values.items()]


RECORDS = {"records": "values", "value": "v", "time": "t", "tag": "{id}"}
LATE = {"id": "GD2", "v": 1, "t": "noon"}


@pytest.mark.parametrize(
    ("settings", "entries", "held"),
    [
        (RECORDS, None, ["bad", "bad", 0]),
        (RECORDS, [{"id": "GD2", "error": 2014}], [0, "bad", 0]),
        (RECORDS, [LATE], [0, "bad", 0]),
        (RECORDS, [*records(GD1=1), {"v": 9}], [1, "bad", 0]),
        ({"format": "kepware"}, None, ["bad", "bad", 0]),
        ({"format": "kepware"}, [LATE], [0, "bad", 0]),
        ({"format": "kepware"}, [*records(GD1=1), {"v": 9}], [1, "bad", 0]),
    ],
)
def test_a_message_with_many_tags_spoils_those_that_it_may_have_changed(settings, entries, held):
    bench = Bench(tags=("GD1", "GD2", "GD3"), alive_s=600, **settings)
    readings = bench.send("plant/a", encode({"values": records(GD1=0, GD2=0)}))
    readings += bench.send("plant/b", encode({"values": records(GD3=0)}))
    damaged = encode({"values": entries}) if entries else b'{"values":[{"id":"G'
    readings += bench.send("plant/a", damaged)
    last = {tag: value for tag, value, _ in without_holds(readings)}
    assert last == dict(zip(["GD1", "GD2", "GD3"], held, strict=True))


def test_references_and_tags_that_nothing_reads_are_never_held():
    outputs = [{"tag": "lab", "tolerance": 1}]
    surrogate = {"name": "s", "model": "m", "period_s": 60, "inputs": ["flow"], "outputs": outputs}
    bench = Bench(alive_s=600, sections={"surrogates": [surrogate]})
    readings = [r for tag in ("flow", "lab", "other") for r in bench.send(f"plant/{tag}", 1, T)]
    assert readings == [("flow", 1, T), hold("flow", 750, T), ("lab", 1, T), ("other", 1, T)]


def test_a_flood_of_other_publishers_displaces_none_that_the_site_reads(monkeypatch):
    monkeypatch.setattr(holding, "MAX_PUBLISHERS", 20)
    bench = Bench("plant/+", **BY_STATUS)
    bench.send("plant/GD1", 1, T)
    for n in range(100):
        bench.send(f"status/{n}", b"online")
    assert len(bench.intake._holder._publishers) <= 23
    assert bench.send("status/GD1", b"offline") == [hold("GD1", 0)]


def test_commissioning_takes_no_hold_for_a_tag():
    settings = {"topic": "plant/#", "format": "json", "on_change": True, "alive_s": 60}
    survey = Survey(site_for([settings]))
    survey.take(Heard("plant/GD1", b"2", False, Now(T, 0)))
    assert {tag: list(log.values) for tag, log in survey.tags.items()} == {"GD1": [2]}
