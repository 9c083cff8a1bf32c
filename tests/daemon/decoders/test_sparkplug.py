import gzip
import time
import zlib

import msgspec
import pytest

from plumewatch.decoders import sparkplug
from plumewatch.decoders.sparkplug_wire import Payload
from plumewatch.errors import UserError
from plumewatch.readings import HOLD, Now
from tests.support.broker import wait_until
from tests.support.daemon import Daemon
from tests.support.payloads import (
    DOUBLE,
    PRODUCERS,
    document_for,
    hold,
    intake_for,
    shown,
    sparkplug_message,
    without_holds,
)
from tests.support.sites import write_site

T = 1_704_448_800.0


class Edge:
    """A node that numbers its messages as the specification says."""

    def __init__(self, tags=("GD1", "GD2"), topic="spBv1.0/#", **settings):
        settings |= {"topic": topic, "format": "sparkplug"}
        self.intake = intake_for(settings, tags=tags)
        self.seconds = self.seq = 0
        self.readings = []  # with the holds
        self.last, self.held_until = {}, {}

    @property
    def now(self):
        return Now(T + self.seconds, self.seconds)

    def send(self, kind, *metrics, device="", node="Edge"):
        self.seq = 0 if kind == "NBIRTH" else (self.seq + (kind != "NDEATH")) % 256
        topic = f"spBv1.0/Plant/{kind}/{node}/{device}".rstrip("/")
        payload = sparkplug_message(metrics, self.now.wall, seq=self.seq)
        return self.decode(topic, payload)

    def decode(self, topic, payload):
        return self.take(self.intake.decode(topic, payload, False, self.now))

    def take(self, readings):
        """Gives the ordinary readings."""
        self.readings += shown(readings)
        for tag, value, timestamp in shown(readings):
            time = timestamp or self.now.wall
            if tag.startswith(HOLD):
                self.held_until[tag.removeprefix(HOLD)] = time + value
            elif tag not in self.last or time >= self.last[tag][0]:
                self.last[tag] = time, value
        return shown(without_holds(readings))

    def wait(self, seconds):
        """The last values of the tags that were held at any of these seconds."""
        held = {}
        for _ in range(seconds):
            self.seconds += 1
            self.take(self.intake.tick(self.now))
            held |= {
                t: self.last[t][1] for t, end in self.held_until.items() if end > self.now.wall
            }
        return held

    def asked(self, seconds=1):
        self.wait(seconds)
        topics = [topic for topic, _ in self.intake.requests]
        self.intake.requests.clear()
        return topics


def born(name, alias=1, datatype=DOUBLE, **value):
    return {"name": name.encode(), "alias": alias, "datatype": datatype} | (
        value or {"double_value": 1}
    )


def session(number):
    return {"name": b"bdSeq", "datatype": 4, "long_value": number}


def test_data_are_named_by_the_aliases_of_their_own_devices_birth():
    edge = Edge(["A/LEL", "Plant/Edge/B/LEL"])
    edge.send("NBIRTH")
    for device in "AB":
        edge.send("DBIRTH", born("LEL", alias=0), device=device)
    data = {"alias": 0, "double_value": 5, "timestamp": int(T - 1) * 1000}
    assert edge.send("DDATA", data, device="A") == [("A/LEL", 5, T - 1)]
    assert edge.send("DDATA", data, device="B") == [("Plant/Edge/B/LEL", 5, T - 1)]
    assert edge.asked() == []


def test_a_new_birth_replaces_the_aliases():
    edge = Edge()
    edge.send("NBIRTH", born("GD1", 1), born("GD2", 2))
    edge.send("NBIRTH", born("GD2", 1))
    assert edge.send("NDATA", {"alias": 1, "float_value": 2}) == [("GD2", 2, T)]
    assert edge.wait(120) == {"GD2": 2}


def test_a_tag_that_two_devices_fit_is_read_from_neither():
    edge = Edge(["LEL"])
    edge.send("NBIRTH")
    for device in "AB":
        edge.send("DBIRTH", born("LEL"), device=device)
    assert edge.send("DDATA", {"alias": 1, "double_value": 5}, device="A") == []
    assert edge.wait(120) == {}
    assert "GROUP/NODE/DEVICE/METRIC" in edge.intake.problem


@pytest.mark.parametrize(
    ("datatype", "sent", "value"),
    [
        (2, {"int_value": 65449}, -87),
        (2, {"int_value": 4294967209}, -87),
        (1, {"int_value": 233}, -23),
        (3, {"int_value": 4294967209}, -87),
        (4, {"long_value": 2**64 - 87}, -87),
        (6, {"int_value": 65449}, 65449),
        (7, {"long_value": 4294967209}, 4294967209),
        (11, {"boolean_value": True}, 1),
        (12, {"string_value": b"2.5"}, 2.5),
        (12, {"string_value": b"fault"}, "bad"),
    ],
)
def test_values_take_the_type_that_the_birth_declared(datatype, sent, value):
    edge = Edge()
    edge.send("NBIRTH", born("GD1", datatype=datatype, is_null=True))
    assert edge.send("NDATA", {"alias": 1} | sent) == [("GD1", value, T)]


@pytest.mark.parametrize(("quality", "value"), [(192, 4), (0, "bad"), (500, "bad")])
def test_only_quality_192_is_good(quality, value):
    properties = {"keys": [b"engUnit", b"Quality"], "values": [{}, {"int_value": quality}]}
    metric = born("GD1", double_value=4, properties=properties)
    assert Edge().send("NBIRTH", metric) == [("GD1", value, T)]


def test_history_keeps_its_time_and_is_not_held():
    edge = Edge()
    edge.send("NBIRTH", born("GD1", double_value=1, timestamp=1000))
    past = {"alias": 1, "double_value": 9, "is_historical": True, "timestamp": int(T - 9e3) * 1000}
    assert edge.send("NDATA", past) == [("GD1", 9, T - 9e3)]
    assert edge.wait(120) == {"GD1": 1}


def test_a_death_ends_the_holding_of_a_device_or_of_the_whole_node():
    edge = Edge()
    edge.send("NBIRTH", session(4))
    edge.send("DBIRTH", born("GD1"), device="A")
    edge.send("DBIRTH", born("GD2"), device="B")
    assert edge.wait(120) == {"GD1": 1, "GD2": 1}
    edge.send("DDEATH", device="A")
    edge.send("NDEATH", session(3))  # the will of an earlier connection
    assert edge.wait(120) == {"GD2": 1}
    edge.send("NDEATH", session(4))
    assert edge.wait(120) == {}


def test_a_late_subscriber_asks_for_a_rebirth_but_not_too_often():
    edge = Edge()
    assert edge.send("NDATA", {"alias": 1, "double_value": 5}) == []
    assert edge.intake.rejected == {"no birth": 1}
    edge.wait(1)
    (metric,) = Payload.FromString(edge.intake.requests[0][1]).metrics
    assert (metric.name, metric.datatype, metric.boolean_value) == (
        b"Node Control/Rebirth",
        11,
        True,
    )
    assert edge.asked() == ["spBv1.0/Plant/NCMD/Edge"]
    edge.send("NDATA", {"alias": 1, "double_value": 5})
    assert (edge.asked(20), len(edge.asked(20))) == ([], 1)


def test_a_rebirth_request_that_goes_unanswered_is_repeated_until_a_birth():
    edge = Edge(topic="spBv1.0/Plant/+/Edge/#")
    assert len(edge.asked(70)) == 3
    edge.send("NBIRTH", born("GD1"))
    assert edge.asked(70) == []


def test_rebirths_can_be_turned_off_and_named_data_are_still_read():
    edge = Edge(rebirth=False)
    assert edge.send("NDATA", {"name": b"GD1", "double_value": 5}) == [("GD1", 5, T)]
    assert edge.asked(60) == []


def test_a_gap_in_the_sequence_asks_for_a_rebirth_and_a_wrap_does_not():
    edge = Edge()
    edge.send("NBIRTH", born("GD1"))
    for _ in range(300):
        edge.send("NDATA", {"alias": 1, "double_value": 5})
    assert edge.asked() == []
    edge.seq += 1
    assert edge.send("NDATA", {"alias": 1, "double_value": 6})[0][1] == 6
    assert len(edge.asked()) == 1


def test_a_node_that_a_full_tag_names_is_asked_at_once():
    edge = Edge(["Plant/Edge/GD1", "Other/Node/GD2"], "spBv1.0/Plant/#")
    assert edge.asked() == ["spBv1.0/Plant/NCMD/Edge"]


def test_a_lost_connection_ends_holding_and_asks_again():
    edge = Edge()
    edge.send("NBIRTH", born("GD1"))
    edge.intake.reset()
    assert edge.wait(120) == {}
    assert set(edge.asked()) == {"spBv1.0/Plant/NCMD/Edge"}


@pytest.mark.parametrize(
    ("settings", "alive_s", "requests"),
    [({}, 180, 3), ({"alive_s": 600}, 600, 10), ({"rebirth": False}, 180, 0)],
)
def test_a_node_that_stops_with_no_death_is_asked_and_then_not_held(settings, alive_s, requests):
    edge = Edge(**settings)
    edge.send("NBIRTH", born("GD1"))
    edge.send("DBIRTH", born("GD2"), device="A")
    assert edge.asked(alive_s // 2 - 1) == []
    assert len(edge.asked(alive_s // 2 - 1)) == requests
    assert edge.wait(1) == {"GD1": 1, "GD2": 1}
    assert edge.wait(600) == {}
    assert len(edge.asked()) == (21 if requests else 0)


@pytest.mark.parametrize("alive_s", [60, 180])
def test_a_steady_node_that_answers_is_held_without_a_break(alive_s):
    edge, requests = Edge(alive_s=alive_s), 0
    for second in range(1800):
        if second == 0 or edge.intake.requests:
            requests += len(edge.intake.requests)
            edge.intake.requests.clear()
            edge.send("NBIRTH")
            edge.send("DBIRTH", born("GD1"), device="A")
        assert edge.wait(1) == {"GD1": 1}
    assert hold("GD1", 0) not in edge.readings
    assert 0 < requests <= 1800 / (alive_s / 2)


def test_holds_carry_the_timestamp_of_the_message_and_a_death_ends_them_at_once():
    edge = Edge()
    edge.send("NBIRTH", born("GD1"))
    edge.send("DBIRTH", born("GD2"), device="A")
    for edge.seconds in 44, 45:
        edge.send("NDATA", {"alias": 1, "double_value": 5, "timestamp": int(T + 40) * 1000})
    edge.send("DDEATH", device="A")
    edge.send("NDEATH")
    assert edge.readings == [
        *[("GD1", 1, T), hold("GD1", 225, T), ("GD2", 1, T), hold("GD2", 225, T)],
        *[("GD1", 5, T + 40)] * 2,
        *[hold("GD1", 225, T + 45), hold("GD2", 225, T + 45), hold("GD2", 0), hold("GD1", 0)],
    ]


def test_any_message_shows_that_a_node_is_alive_and_other_nodes_are_not_asked():
    edge = Edge()
    edge.send("NBIRTH", born("unread"), node="Other")
    edge.send("NBIRTH", born("GD1"))
    for _ in range(10):
        edge.send("NDATA", {"alias": 99, "double_value": 5})
        assert edge.asked(60) == []
    assert edge.wait(60) == {"GD1": 1}


@pytest.mark.parametrize(("missed", "held"), [(0, {"GD1": 5, "GD2": 1}), (1, {"GD1": 5})])
def test_after_a_silence_the_old_values_are_held_only_if_nothing_was_missed(missed, held):
    edge = Edge(rebirth=False)
    edge.send("NBIRTH", born("GD1"))
    edge.send("DBIRTH", born("GD2"), device="A")
    edge.wait(600)
    edge.seq += missed
    assert edge.send("NDATA", {"alias": 1, "double_value": 5}) == [("GD1", 5, T + 600)]
    assert edge.wait(120) == held


def test_alive_s_must_leave_time_for_a_rebirth():
    with pytest.raises(UserError, match="`alive_s` must be at least 60"):
        Edge(alive_s=20)


@pytest.mark.parametrize(("topic", "other"), [("DDATA/Edge/A", 1), ("NDEATH/Edge", "bad")])
def test_an_unreadable_message_makes_held_values_bad_and_asks_for_a_rebirth(topic, other):
    edge = Edge()
    edge.send("NBIRTH")
    edge.send("DBIRTH", born("GD1"), device="A")
    edge.send("DBIRTH", born("GD2"), device="B")
    edge.decode(f"spBv1.0/Plant/{topic}", b"\xff\xfe")
    assert edge.asked() == ["spBv1.0/Plant/NCMD/Edge"]
    assert edge.wait(120) == {"GD1": "bad", "GD2": other}


def test_members_of_a_template_are_tags():
    edge = Edge(["GD1/LEL"])
    members = {"metrics": [{"name": b"LEL", "datatype": 2, "int_value": 1}]}
    edge.send("NBIRTH", born("GD1", datatype=19, template_value=members))
    update = {"metrics": [{"name": b"LEL", "int_value": 65535}]}
    assert edge.send("NDATA", {"alias": 1, "template_value": update}) == [("GD1/LEL", -1, T)]


@pytest.mark.parametrize("compress", [zlib.compress, gzip.compress])
def test_compressed_payloads_are_read_up_to_the_size_limit(compress):
    intake = Edge().intake
    for body, expected in (
        (sparkplug_message([born("GD1")], T), [("GD1", 1, T), hold("GD1", 225, T)]),
        (bytes(5_000_000), [("GD1", "bad", None)]),
    ):
        payload = sparkplug_message(uuid=b"SPBV1.0_COMPRESSED", body=compress(body))
        readings = intake.decode("spBv1.0/P/NBIRTH/E", payload, False, Now(T, 0))
        assert shown(readings) == expected
    assert intake.rejected == {"too large": 1}


def test_commands_states_and_retained_births_are_not_readings():
    intake, birth = Edge().intake, sparkplug_message([born("GD1")], T)
    for topic in "spBv1.0/STATE/host", "spBv1.0/P/NCMD/E", "spBv1.0/P/NBIRTH/E":
        assert intake.decode(topic, birth, "BIRTH" in topic, Now(T, 0)) == []
    assert intake.rejected == {"retained": 1}


def test_a_flood_of_other_nodes_displaces_none_that_the_site_reads(monkeypatch):
    monkeypatch.setattr(sparkplug, "MAX_DEVICES", 20)
    edge = Edge()
    edge.send("NBIRTH", born("GD1"))
    for n in range(100):
        edge.send("NBIRTH", born("other"), node=f"N{n}")
    assert edge.send("NDATA", {"alias": 1, "double_value": 5}) == [("GD1", 5, T)]
    assert len(edge.intake._sparkplug._nodes) <= 20


def test_the_limit_on_metrics_counts_the_members_of_templates():
    edge, half = Edge(), {"name": b"t", "template_value": {"metrics": [{}] * 30_000}}
    edge.send("NBIRTH", half)
    assert not edge.intake.rejected
    edge.send("NBIRTH", half, half)
    assert edge.intake.rejected == {"too large": 1}


QUEUED = {"alias": 1, "double_value": 60}


def restarted(edge, *arguments):
    after = Edge(*arguments)
    after.seq = edge.seq
    after.intake.restore(edge.intake.state())
    return after


def reconnected(edge):
    edge.intake.reset()
    return edge


@pytest.mark.parametrize("interrupt", [restarted, reconnected])
def test_queued_data_by_alias_are_read_but_not_held_until_the_birth(interrupt):
    edge = Edge()
    edge.send("NBIRTH", born("GD1"))
    edge.send("DBIRTH", born("GD2", datatype=2, int_value=1), device="A")
    edge = interrupt(edge)
    edge.readings.clear()
    assert edge.asked() == ["spBv1.0/Plant/NCMD/Edge"]
    edge.send("NDATA", QUEUED)
    edge.send("DDATA", {"alias": 1, "int_value": 65535}, device="A")
    ends = [hold("GD1", 0), hold("GD2", 0)]
    assert edge.readings == [*ends, ("GD1", 60, T + 1), ("GD2", -1, T + 1)]
    assert (edge.wait(60), edge.intake.rejected) == ({}, {})
    edge.send("NBIRTH", born("GD1", double_value=61))
    assert edge.wait(60) == {"GD1": 61}


@pytest.mark.parametrize("interrupt", [restarted, reconnected])
def test_after_an_interruption_the_death_of_any_session_forgets_the_aliases(interrupt):
    edge = Edge()
    edge.send("NBIRTH", session(4), born("GD1"))
    edge = interrupt(edge)
    edge.send("NDEATH", session(5))
    assert edge.send("NDATA", QUEUED) == restarted(edge).send("NDATA", QUEUED) == []
    assert edge.intake.rejected == {"no birth": 1}


def test_restored_births_are_read_under_the_new_site_file():
    edge = Edge(["GD1"])
    edge.send("NBIRTH", born("GD1", 1), born("GD2", 2))
    after = restarted(edge, ["Edge/GD2"])
    assert after.send("NDATA", QUEUED, QUEUED | {"alias": 2}) == [("Edge/GD2", 60, T)]
    elsewhere = restarted(edge, ["GD1"], "spBv1.0/Other/#")
    assert (elsewhere.asked(), elsewhere.intake.state()) == ([], Edge().intake.state())
    plain = intake_for(PRODUCERS["json"].input)
    plain.restore(edge.intake.state())
    assert (plain.births, plain.state()) == (0, Edge().intake.state())


def test_a_device_that_was_renamed_during_a_restart_keeps_its_tag():
    edge = Edge()
    edge.send("NBIRTH")
    edge.send("DBIRTH", born("GD1"), device="A")
    edge = restarted(edge)
    edge.send("NBIRTH")
    assert edge.send("DBIRTH", born("GD1"), device="B") == [("GD1", 1, T)]


def test_the_count_of_births_rises_when_the_state_changes_and_only_then():
    edge, changes = Edge(), []
    for step in (
        lambda: edge.send("NBIRTH", born("GD1")),
        lambda: edge.send("NDATA", QUEUED),
        edge.intake.reset,
        lambda: edge.send("NBIRTH", born("GD1", double_value=9)),
        lambda: edge.send("NBIRTH", born("GD1", alias=2)),
        lambda: edge.send("DBIRTH", born("GD2"), device="A"),
        lambda: edge.send("DDEATH", device="A"),
        lambda: edge.send("NDEATH"),
    ):
        count, state = edge.intake.births, edge.intake.state()
        step()
        changes.append(edge.intake.births > count)
        assert changes[-1] == (edge.intake.state() != state)
    assert changes == [True, False, False, False, True, True, True, True]


def test_unreadable_births_are_refused():
    edge = Edge()
    edge.send("NBIRTH", born("GD1"))
    later = msgspec.msgpack.encode({"format": 2, "devices": {}})
    for stored in b"", b"\x01", edge.intake.state()[:-1], later:
        with pytest.raises(ValueError, match="stored Sparkplug births"):
            Edge().intake.restore(stored)


def test_past_the_limit_only_the_metrics_that_the_site_reads_are_stored(monkeypatch):
    monkeypatch.setattr(sparkplug, "SPARE_METRICS", 5)
    edge, members = Edge(["GD1/LEL"]), {"metrics": [born("LEL")]}
    others = [born(f"other{n}", n) for n in range(2, 20)]
    edge.send("NBIRTH", born("GD1", datatype=19, template_value=members), *others)
    assert b"other" not in edge.intake.state()
    update = {"alias": 1, "template_value": members}
    assert restarted(edge, ["GD1/LEL"]).send("NDATA", update) == [("GD1/LEL", 1, T)]


def test_a_daemon_that_starts_late_asks_for_the_births_and_then_reads_aliases(tmp_path, broker):
    producer, client = PRODUCERS["sparkplug"], broker.client("plumewatch/#", "spBv1.0/+/NCMD/+")
    document = document_for([producer.input], broker={"host": "127.0.0.1", "port": broker.port})
    document["areas"][0]["detectors"][0]["high"] = 20
    with Daemon(write_site(tmp_path, document)):
        client.wait_for("status", lambda status: status.get("online"))
        client.publish(*producer.publish({"GD1": 99}, time.time())[0])
        wait_until(lambda: any(m.topic == "spBv1.0/Plant/NCMD/Edge" for m in client.received))
        client.publish(*producer.greet({"GD1": 1}, time.time() - 0.5)[0])
        client.publish(*producer.publish({"GD1": 25}, time.time())[0])
        assert client.wait_for("high/GD1", lambda alarm: alarm["active"])["value"] == 25
