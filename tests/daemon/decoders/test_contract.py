"""What every decoder promises."""

import math
import re
import tomllib
from datetime import datetime
from pathlib import Path

import pytest
from msgspec.structs import replace

from plumewatch.commissioning.sniffing import inputs_for, recognise
from plumewatch.decoders.base import MAX_PAYLOAD_BYTES
from plumewatch.decoders.intake import Intake
from plumewatch.readings import Now
from tests.benchmarks import fuzz
from tests.support.payloads import PRODUCERS, intake_for, shown, site_for, without_holds

T = 1_704_448_800.0
NOW = Now(T + 1, 0)
PAGE = (Path(__file__).parents[3] / "docs/reference/payloads.md").read_text()
EXAMPLES = re.findall(r"```toml\n([^`]*)```\n```text\n(\S+) (.*)\n([^`]*)```", PAGE)


class Feed:
    def __init__(self, name):
        self.producer = PRODUCERS[name]
        self.intake = intake_for(self.producer.input)
        # Only Sparkplug holds values here, and a message that cannot be read makes them bad.
        self.after_junk = [(tag, "bad", None) for tag in ("GD1", "GD2") if name == "sparkplug"]
        self.send(self.producer.greet({"GD1": 0, "GD2": 0}, T - 1))
        self.topic, self.payload = self.producer.publish({"GD1": 1.5}, T)[0]

    def send(self, messages):
        readings = [r for t, p in messages for r in self.intake.decode(t, p, False, NOW)]
        return shown(without_holds(readings))

    def read(self, values, stamp=T):
        return self.send(self.producer.publish(values, stamp))


@pytest.fixture(params=PRODUCERS)
def feed(request):
    return Feed(request.param)


def test_values_keep_their_tags_and_times(feed):
    assert feed.read({"GD1": -3.25, "GD2": 0}, T + 0.5) == [
        ("GD1", -3.25, T + 0.5),
        ("GD2", 0.0, T + 0.5),
    ]
    assert not feed.intake.rejected


def test_bad_quality_is_missing_and_spares_its_neighbour(feed):
    assert sorted(feed.read({"GD1": math.nan, "GD2": 2})) == [("GD1", "bad", T), ("GD2", 2, T)]


@pytest.mark.parametrize("wild", [math.inf, -math.inf, 3.4e38])
def test_a_wild_value_never_passes_as_a_number(feed, wild):
    assert [r for r in feed.read({"GD1": wild, "GD2": 2}) if r[1] != "bad"] == [("GD2", 2, T)]


@pytest.mark.parametrize(
    "junk", [b"\xff\xfe\x01", b"not json", b"[" * 100_000, b"9" * (MAX_PAYLOAD_BYTES + 1)], ids=len
)
def test_junk_is_counted_and_the_next_message_is_read(feed, junk):
    assert feed.send([(feed.topic, junk)]) == feed.after_junk
    assert feed.intake.rejected.total() == 1
    assert feed.topic in feed.intake.problem
    assert feed.read({"GD1": 7}) == [("GD1", 7, T)]


def test_a_truncated_message_gives_no_value(feed):
    assert feed.send([(feed.topic, feed.payload[:-3])]) == feed.after_junk
    assert feed.intake.rejected == {"malformed": 1}


@pytest.mark.parametrize("name", PRODUCERS)
def test_mutated_payloads_neither_raise_nor_disturb_good_ones(name):
    outcome = fuzz.payloads(name, count=1500, seed=1)
    assert outcome.rejected > 300


def test_the_manual_shows_every_producer():
    assert len(EXAMPLES) == 10


@pytest.mark.parametrize(("settings", "topic", "payload", "lines"), EXAMPLES, ids=lambda s: s[:12])
def test_the_manuals_examples_give_the_readings_shown(settings, topic, payload, lines):
    expected = [
        (tag, v if v == "bad" else float(v), datetime.fromisoformat(t).timestamp() if t else None)
        for tag, v, t in re.findall(r"=> (\S+) = (\S+)(?: at (\S+))?", lines)
    ]
    intake = intake_for(*tomllib.loads(settings)["inputs"])
    assert shown(intake.decode(topic, payload.encode(), False, NOW)) == expected

    # `init` finds the same values unaided, though it may name them differently.
    found = inputs_for({topic: recognise(topic, payload.encode())})
    guessed = Intake(replace(site_for([]), inputs=tuple(found)))
    readings = shown(guessed.decode(topic, payload.encode(), False, NOW))
    assert [(r[1], r[2] is None) for r in readings] == [(r[1], r[2] is None) for r in expected]
