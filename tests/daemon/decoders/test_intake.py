import subprocess
import sys
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st
from paho.mqtt.client import topic_matches_sub

from plumewatch.decoders import intake as module
from plumewatch.readings import Now
from plumewatch.site import topics
from tests.support.payloads import encode, intake_for, kepware

T = 1_704_448_800.0
NOW = Now(1e9, 0)
TOPICS = ["/".join(levels) for n in (1, 2, 3, 4) for levels in product(["a", "b", ""], repeat=n)]
FILTERS = st.builds(
    lambda levels, end: "/".join(levels + end),
    st.lists(st.sampled_from("ab+"), min_size=1, max_size=3),
    st.sampled_from([[], ["#"]]),
)


def plain(topic):
    return {"topic": topic, "format": "json"}


@pytest.mark.parametrize(
    ("pattern", "topic", "tag"),
    [
        ("plant/#", "plant/a/3", "a/3"),
        ("p/+/gas/+", "p/x/gas/1", "x/1"),
        ("p/GD1", "p/GD1", "p/GD1"),
    ],
)
def test_the_tag_is_what_the_wildcards_matched(pattern, topic, tag):
    assert intake_for(plain(pattern)).decode(topic, b"1", False, NOW) == [(tag, 1, None)]


@given(st.lists(FILTERS, min_size=1, max_size=5))
def test_each_wanted_topic_matches_exactly_one_subscription(filters):
    subscriptions = topics.without_overlap(filters)
    for topic in TOPICS:
        wanted = [topic_matches_sub(each, topic) for each in filters]
        assert wanted == [topics.captures(each, topic) is not None for each in filters]
        copies = sum(topic_matches_sub(each, topic) for each in subscriptions)
        assert any(wanted) <= copies <= 1


def test_the_narrowest_input_reads_a_topic():
    intake = intake_for(plain("#"), {"topic": "iotgateway", "format": "kepware"})
    assert intake.subscriptions == ["#"]
    assert intake.decode(*kepware({"GD1": 2}, 1e9)[0], False, NOW) == [("GD1", 2, 1e9)]


def test_of_two_plain_inputs_the_one_that_gives_a_listed_tag_wins():
    intake = intake_for(plain("p/#"), plain("p/gas/#"), tags=["gas/1", "2"])
    assert [intake.decode(f"p/gas/{n}", b"1", False, NOW)[0][0] for n in "12"] == ["gas/1", "2"]


@pytest.mark.parametrize("topic", ["plumewatch/gw/status", "plumewatch/other/status", "$SYS/load"])
def test_our_own_and_the_brokers_topics_are_not_readings(topic):
    intake = intake_for(plain("#"))
    assert (intake.decode(topic, b"1", False, NOW), intake.rejected) == ([], {})


@pytest.mark.parametrize(
    ("wall", "stamp", "counts"),
    [
        (T, T - 290, True),
        (T, T + 5, True),
        (T, None, False),
        (T, T - 310, False),
        (T, T - 30 * 86_400, False),
        (T, T + 86_400, False),
        (100, T, False),  # the gateway has booted in 1970
        (100, 90, False),  # and so had the device, at some time
    ],
)
def test_a_retained_value_counts_only_with_a_recent_timestamp(wall, stamp, counts):
    intake = intake_for(plain("plant/#"))
    readings = intake.decode("plant/GD1", encode({"value": 60, "time": stamp}), True, Now(wall, 0))
    assert readings == ([("GD1", 60, stamp)] if counts else [])
    assert intake.rejected == ({} if counts else {"retained": 1})


def test_a_retained_message_gives_only_its_recent_readings():
    intake = intake_for({"topic": "k", "format": "kepware"})
    values = [{"id": tag, "v": 60, "t": t * 1000} for tag, t in (("GD1", T - 9e5), ("GD2", T))]
    for entries in values, [*values, "junk"]:
        assert intake.decode("k", encode({"values": entries}), True, Now(T, 0)) == [("GD2", 60, T)]


def test_endless_new_topics_do_not_grow_memory(monkeypatch):
    monkeypatch.setattr(module, "SPARE_ROUTES", 50)
    intake = intake_for(plain("plant/#"))
    for n in range(500):
        assert intake.decode(f"plant/{n}", b"1", False, NOW) == [(str(n), 1, None)]
    assert len(intake._routes) <= 54
    assert intake.decode("plant/" + "x" * 1000, b"1", False, NOW) == []


def test_the_daemon_imports_neither_protobuf_nor_the_table_readers_libraries():
    code = (
        "import sys, plumewatch.decoders.intake, plumewatch.commands.run;"
        "print([m for m in ('google.protobuf', 'chardet', 'dateutil') if m in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
