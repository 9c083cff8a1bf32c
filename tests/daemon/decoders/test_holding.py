"""Sources that publish only on change. Frames are a minute long."""

import math

import pytest

from plumewatch.readings import Now
from tests.support.payloads import encode, intake_for, shown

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
        self.readings = []

    @property
    def now(self):
        return Now(self.wall + self.seconds, self.seconds)

    def send(self, topic, value, stamp=None, retained=False):
        payload = value if isinstance(value, bytes) else encode({"value": value, "time": stamp})
        self.readings += self.intake.decode(topic, payload, retained, self.now)

    def wait(self, minutes):
        for _ in range(round(minutes * 60)):
            self.seconds += 1
            self.readings += self.intake.tick(self.now)

    def frames(self, tag, start=T):
        """The tag's stamped values, by minute."""
        found = {}
        for name, value, stamp in self.readings:
            if name == tag and stamp is not None:
                found.setdefault(int((stamp - start) // 60), []).append(value)
        return found

    def last_frame(self):
        """Each tag's value in the minute that has just ended."""
        start = self.now.wall - 60
        return {tag: value for tag, value, t in shown(self.readings) if t and t > start}


def test_a_steady_value_is_held_while_a_heartbeat_lasts_and_no_longer():
    bench = Bench(alive_s=120)
    bench.send("plant/GD1", 0, T)
    for _ in range(3):
        bench.wait(1)
        bench.send("plant/heartbeat", 1)
    bench.wait(10)
    assert bench.frames("GD1") == {minute: [0] for minute in range(5)}


def test_a_source_that_returns_is_held_again_but_its_gap_is_not_filled():
    bench = Bench(alive_s=60)
    bench.send("plant/GD1", 0, T)
    bench.wait(4)
    bench.send("plant/heartbeat", 1)
    bench.wait(1)
    assert list(bench.frames("GD1")) == [0, 4]


def test_a_will_ends_the_holding_of_its_own_device_only():
    bench = Bench("plant/+", **BY_STATUS)
    for tag in "GD1", "GD2":
        bench.send(f"plant/{tag}", 1, T)
    bench.wait(2)
    bench.send("status/GD1", b"Offline")
    bench.wait(2)
    assert (list(bench.frames("GD1")), list(bench.frames("GD2"))) == ([0, 1], [0, 1, 2, 3])


def test_a_retained_value_is_held_only_once_its_source_is_known_to_be_alive():
    bench = Bench("plant/+", **BY_STATUS)
    for tag, status in ("GD1", b'{"state": "ONLINE"}'), ("GD2", b"not_online"):
        bench.send(f"plant/{tag}", 3, retained=True)
        bench.wait(1)
        bench.send(f"status/{tag}", status, retained=True)
    bench.wait(1)
    assert (bench.frames("GD1"), bench.frames("GD2")) == ({1: [3], 2: [3]}, {})


def test_a_retained_heartbeat_proves_nothing():
    bench = Bench(alive_s=600, alive_topic="beat")
    bench.send("plant/GD1", 3, retained=True)
    bench.send("beat", b"17", retained=True)
    bench.wait(2)
    assert bench.readings == []
    bench.send("beat", b"18")
    bench.wait(1)
    assert bench.frames("GD1") == {2: [3]}


def test_nothing_is_held_while_the_broker_is_lost():
    bench = Bench("plant/+", **BY_STATUS)
    bench.send("plant/GD1", 1, T)
    bench.intake.reset()
    bench.wait(3)
    bench.send("status/GD1", b"online", retained=True)
    bench.wait(1)
    assert list(bench.frames("GD1")) == [0, 3]


def test_a_backlog_is_filled_in_its_own_time_and_in_order():
    bench = Bench("plant/+", **BY_STATUS)
    bench.wall += 2 * YEAR
    changes = {0: 1, 3: 2, 4: 5}
    for minute in range(8):
        bench.send("met/wind", minute, T + minute * 60)
        if minute in changes:
            bench.send("plant/GD1", changes[minute], T + minute * 60)
    assert bench.frames("GD1") == {0: [1], 1: [1], 2: [1], 3: [2], 4: [5], 5: [5], 6: [5]}
    stamps = [stamp for _, _, stamp in bench.readings]
    assert stamps == sorted(stamps)


def test_a_clock_a_year_ahead_moves_no_other_tags_values():
    for wall in T, T + 2 * YEAR:
        bench = Bench("plant/+", **BY_STATUS)
        bench.wall = wall
        bench.send("plant/GD1", 1, T)
        for minute in range(1, 20):
            bench.send("plant/GD2", minute, T + YEAR + minute * 60)
            bench.send("met/wind", minute, T + minute * 60)
            bench.seconds += 60 * (wall == T)
        assert list(bench.frames("GD1")) == list(range(19))


def test_a_value_that_last_changed_yesterday_is_held_in_todays_frames():
    bench = Bench("plant/+", **BY_STATUS)
    bench.send("plant/GD1", 0, T - 86_400)
    bench.send("met/wind", 2, T)
    bench.wait(2)
    assert bench.frames("GD1") == {-1440: [0], 0: [0], 1: [0]}


def test_holding_follows_the_plant_when_the_gateway_is_in_1970():
    bench = Bench("plant/+", **BY_STATUS)
    bench.wall = 100
    for minute in range(8):
        bench.send("met/wind", 2, T + minute * 60)
        if minute == 0:
            bench.send("plant/GD1", 1, T)
        bench.wait(1)
    assert bench.frames("GD1") == {minute: [1] for minute in range(8)}


def test_a_step_of_the_gateways_clock_floods_nothing():
    bench = Bench("plant/+", **BY_STATUS)
    bench.wall = 0
    bench.send("plant/GD1", 1)
    bench.wait(1)
    bench.wall = T - 60
    bench.wait(2)
    assert [stamp for _, _, stamp in bench.readings] == [None, T + 30, T + 90]


def test_a_reading_out_of_order_does_not_replace_a_newer_value():
    bench = Bench(alive_s=600)
    bench.wait(0.2)
    bench.send("plant/GD1", 2, T + 10)
    bench.send("plant/GD1", 1, T + 5)
    bench.wait(1.5)
    assert bench.frames("GD1")[1] == [2]


def test_bad_quality_is_held_as_bad():
    bench = Bench(alive_s=600)
    bench.send("plant/GD1", 5, T)
    bench.send("plant/GD1", None, T + 1)
    bench.wait(2)
    assert math.isnan(*bench.frames("GD1")[1])


def test_bad_quality_with_an_earlier_timestamp_still_ends_the_good_value():
    bench = Bench(alive_s=600)
    bench.send("plant/GD1", 0, T)
    bench.send("plant/GD1", None, T - 5)
    bench.wait(2)
    assert bench.last_frame() == {"GD1": "bad"}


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
    bench.send("plant/GD1", junk)
    assert shown(bench.readings[2:]) == [("GD1", "bad", T)]
    bench.wait(2)
    assert bench.last_frame() == {"GD1": "bad", "GD2": 0}
    bench.send("plant/GD1", b"1.0")
    bench.wait(2)
    assert bench.last_frame() == {"GD1": 1, "GD2": 0}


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
    bench.send("plant/a", encode({"values": records(GD1=0, GD2=0)}))
    bench.send("plant/b", encode({"values": records(GD3=0)}))
    bench.send("plant/a", encode({"values": entries}) if entries else b'{"values":[{"id":"G')
    bench.wait(2)
    assert bench.last_frame() == dict(zip(["GD1", "GD2", "GD3"], held, strict=True))


def test_an_old_retained_value_is_no_reading_but_is_held_once_its_publisher_is_alive():
    bench = Bench("plant/+", **BY_STATUS)
    bench.send("plant/GD1", 3, T - 30 * 86_400, retained=True)
    bench.wait(2)
    assert bench.readings == []
    bench.send("status/GD1", b"online", retained=True)
    bench.wait(1)
    assert bench.readings == [("GD1", 3, T + 150)]


def test_a_value_that_changed_while_the_broker_was_lost_replaces_the_held_one():
    bench = Bench("plant/+", **BY_STATUS)
    bench.send("plant/GD1", 0, T)
    bench.intake.reset()
    bench.wait(20)
    bench.send("status/GD1", b"online", retained=True)
    for value, stamp in (50, T + 60), (7, T - 60):
        bench.send("plant/GD1", value, stamp, retained=True)
    bench.wait(2)
    assert bench.last_frame() == {"GD1": 50}


def test_a_reference_is_never_carried_forward():
    outputs = [{"tag": "lab", "tolerance": 1}]
    surrogate = {"name": "s", "model": "m", "period_s": 60, "inputs": ["flow"], "outputs": outputs}
    bench = Bench(alive_s=600, sections={"surrogates": [surrogate]})
    for tag in "flow", "lab":
        bench.send(f"plant/{tag}", 1, T)
    bench.wait(3)
    assert (list(bench.frames("flow")), list(bench.frames("lab"))) == ([0, 1, 2], [0])
