"""A simulated pad's readings give the same leak alarms in every format, unit and file form.

Set METEC_MINUTES to use so many of METEC's instead: there are 5010.
"""

import copy
import json
import math
import os
import tomllib
from contextlib import redirect_stdout
from typing import NamedTuple

import msgspec
import pytest

from plumewatch.cli import main
from plumewatch.core.plant import Plant
from plumewatch.decoders.intake import Intake
from plumewatch.models.files import load_models
from plumewatch.readings import Now
from plumewatch.site.load import load_site
from plumewatch.site.tables import Tables
from plumewatch.tables.series import read_series
from tests.support.broker import wait_until
from tests.support.daemon import Daemon
from tests.support.pad import write_pad
from tests.support.payloads import PRODUCERS
from tests.support.sheets import FORMS, Form
from tests.support.sites import write_site

MINUTES = int(os.environ.get("METEC_MINUTES", 0))
YEAR = 365 * 86_400
TOPIC = "alarm/pad/leak"


class Record(NamedTuple):
    site: dict
    rows: list  # (stamp, values by tag)

    @property
    def area(self):
        return self.site["areas"][0]

    def convert(self, tags, function):
        for _, values in self.rows:
            values |= {tag: function(values[tag]) for tag in tags}

    def replay(self, folder, form=FORMS["clean"]):
        site = write_site(folder, self.site, f"[tables]\n{form.settings}\n")
        rows = [(stamp, values.values()) for stamp, values in self.rows]
        table = form.write(folder / "readings.csv", list(self.rows[0][1]), rows)
        with (folder / "out").open("w") as out, redirect_stdout(out):
            assert main(["replay", str(site), str(table)]) == 0
        lines = map(json.loads, (folder / "out").read_text().splitlines())
        return [line["payload"] for line in lines if line["topic"].endswith(TOPIC)]


@pytest.fixture(scope="module")
def original(request, tmp_path_factory):
    if MINUTES:
        site = request.getfixturevalue("field_data") / "metec/site.toml"
    else:
        site = write_pad(tmp_path_factory.mktemp("pad"))
    tags = load_site(site).tags
    times, values = read_series(site.with_name("readings.csv"), tags, Tables())
    rows = zip(times.tolist(), values.tolist(), strict=True)
    named = [(stamp, dict(zip(tags, row, strict=True))) for stamp, row in rows]
    return Record(tomllib.loads(site.read_text()), named[: MINUTES or None])


@pytest.fixture(scope="module")
def expected(original, tmp_path_factory):
    alarms = original.replay(tmp_path_factory.mktemp("clean"))
    assert any(alarm["source"] for alarm in alarms)
    assert any(not alarm["active"] for alarm in alarms[1:])
    return alarms


@pytest.fixture
def record(original):
    return Record(copy.deepcopy(original.site), [(t, dict(row)) for t, row in original.rows])


@pytest.mark.parametrize("form", [name for name in FORMS if name != "clean"])
def test_every_file_form(record, expected, tmp_path, form):
    assert record.replay(tmp_path, FORMS[form]) == expected


@pytest.mark.parametrize("name", PRODUCERS)
def test_every_format_through_the_broker(record, expected, tmp_path, broker, name):
    producer = PRODUCERS[name]
    record.site["inputs"] = [producer.input]
    record.site["broker"]["port"] = broker.port
    client = broker.client("plumewatch/#")
    with Daemon(write_site(tmp_path, record.site)):
        client.wait_for("status", lambda status: status.get("online"))
        for message in producer.greet(record.rows[0][1], record.rows[0][0]):
            client.publish(*message)
        for stamp, values in record.rows:
            for message in producer.publish(values, stamp):
                client.publish(*message)
        wait_until(lambda: len(once_each(client.payloads(TOPIC))) >= len(expected))
    assert once_each(client.payloads(TOPIC)) == expected


def once_each(alarms):
    return list({alarm["id"]: alarm for alarm in alarms}.values())


def gas_in(unit, convert, loop=None, **area):
    def change(record):
        record.area.update(area)
        for detector in record.area["detectors"]:
            detector |= {"unit": unit} | ({"loop": loop} if loop else {})
            record.convert([detector["tag"]], convert)

    return change


def wind_in(unit, metres_per_second):
    def change(record):
        record.area["wind"]["unit"] = unit
        record.convert(["wind_speed"], lambda speed: speed / metres_per_second)

    return change


def plant_north(record):
    record.area["wind"]["offset_deg"] = 35
    record.convert(["wind_from"], lambda direction: (direction - 35) % 360)


def components(record):
    record.area["wind"] |= {"east": "u", "north": "v"}
    del record.area["wind"]["speed"], record.area["wind"]["direction"]
    for _, values in record.rows:
        speed, blows_from = values.pop("wind_speed"), math.radians(values.pop("wind_from"))
        values |= {"u": -speed * math.sin(blows_from), "v": -speed * math.cos(blows_from)}


def positions_in(unit, convert):
    def change(record):
        record.area["position_unit"] = unit
        for thing in record.area["detectors"] + record.area["sources"]:
            thing["position"] = convert(*thing["position"])

    return change


def in_degrees(east, north, up):
    """By the usual series for the length of a degree, at the first detector's latitude."""
    at = math.radians(40.6)
    per_latitude = 111132.954 - 559.822 * math.cos(2 * at) + 1.175 * math.cos(4 * at)
    per_longitude = 111412.84 * math.cos(at) - 93.5 * math.cos(3 * at) + 0.118 * math.cos(5 * at)
    return [40.6 + (north - 34.8) / per_latitude, -105.14 + east / per_longitude, up]


def together(*changes):
    return lambda record: [change(record) for change in changes]


UNITS = {
    "%vol": gas_in("%vol", lambda ppm: ppm / 10_000),
    "%LEL": gas_in("%LEL", lambda ppm: ppm / 500),
    "%LEL of 4.4": gas_in("%LEL", lambda ppm: ppm / 440, lel_percent_vol=4.4),
    "mA": gas_in("mA", lambda ppm: 4 + 16 * ppm / 50_000, loop={"unit": "%LEL", "span": 100}),
    "km/h": wind_in("km/h", 1 / 3.6),
    "knots": wind_in("knots", 1852 / 3600),
    "mph": wind_in("mph", 1609.344 / 3600),
    "plant north": plant_north,
    "components": components,
    "turned components in knots": together(plant_north, wind_in("knots", 1852 / 3600), components),
    "feet": positions_in("ft", lambda *metres: [length / 0.3048 for length in metres]),
    "a national grid": positions_in("m", lambda x, y, z: [x + 488_210, y + 4_493_870, z]),
    "latitude and longitude": positions_in("lat-lon", in_degrees),
}


def assert_alike(alarms, expected):
    """Rounding may move a rate's last digit."""
    said = [[(a["time"], a["active"], a["source"]) for a in each] for each in (alarms, expected)]
    assert said[0] == said[1]
    rates = [[alarm["rate_kg_h"] or 0 for alarm in each] for each in (alarms, expected)]
    assert rates[0] == pytest.approx(rates[1], rel=0.02)


@pytest.mark.parametrize("unit", UNITS)
def test_every_unit(record, expected, tmp_path, unit):
    UNITS[unit](record)
    assert_alike(record.replay(tmp_path, Form()), expected)


def live(record, folder, messages_of):
    """Through the decoders and the core, with the gateway's clock keeping the plant's time."""
    site, start = load_site(write_site(folder, record.site)), record.rows[0][0]
    intake, plant = Intake(site), Plant(site, load_models(site), Now(start, 0))
    published = []
    for stamp, values in record.rows:
        now = Now(stamp + 1, stamp + 1 - start)
        for topic, payload in messages_of(values, stamp):
            plant.ingest(intake.decode(topic, payload, False, now), now)
        now = Now(now.wall + 45, now.monotonic + 45)
        plant.ingest(intake.tick(now), now)
        plant.tick(now)
        published += plant.collect().publications
    plant.finish(now)
    published += plant.collect().publications
    return [msgspec.to_builtins(message) for topic, message, _ in published if topic == TOPIC]


def test_duplicates_and_disorder_within_a_frame_change_nothing(record, expected, tmp_path):
    def twice(values, stamp):
        messages = PRODUCERS["json"].publish(values, stamp)
        return messages[::-1] + messages

    assert_alike(live(record, tmp_path, twice), expected)


@pytest.mark.parametrize("tag", ["N", "W"])
def test_one_clock_a_year_ahead_changes_nothing(record, expected, tmp_path, tag):
    def ahead(values, stamp):
        publish = PRODUCERS["json"].publish
        return [m for t in values for m in publish({t: values[t]}, stamp + YEAR * (t == tag))]

    assert_alike(live(record, tmp_path, ahead), expected)


@pytest.mark.parametrize("name", ["kepware", "sparkplug"])
def test_a_source_that_sends_only_changes_gives_the_same_alarms(record, tmp_path, name):
    producer, (first, start) = PRODUCERS[name], record.rows[0]
    record.convert([d["tag"] for d in record.area["detectors"]], lambda ppm: round(ppm, 1))
    expected = record.replay(tmp_path)
    held = {"on_change": True, "alive_s": 300} if name == "kepware" else {}
    record.site["inputs"] = [producer.input | held]
    sent = {}

    def changes(values, stamp):
        new = {tag: value for tag, value in values.items() if sent.get(tag) != repr(value)}
        sent.update((tag, repr(value)) for tag, value in new.items())
        return producer.greet(start, first) * (stamp == first) + producer.publish(new, stamp)

    assert any(alarm["source"] for alarm in expected)
    assert_alike(live(record, tmp_path, changes), expected)


def test_an_export_of_changes_only_gives_the_same_alarms(record, tmp_path):
    record.convert([d["tag"] for d in record.area["detectors"]], round_if_read)
    expected = record.replay(tmp_path)
    record.site["inputs"] = [PRODUCERS["kepware"].input | {"on_change": True, "alive_s": 300}]
    last = {}
    for _, values in record.rows:
        values |= {tag: math.nan for tag, value in values.items() if last.get(tag) == value}
        last |= {tag: value for tag, value in values.items() if value == value}
    assert sum(math.isnan(values["W"]) for _, values in record.rows) > 0.9 * len(record.rows)
    assert any(alarm["source"] for alarm in expected)
    assert_alike(record.replay(tmp_path), expected)
    assert "/blind" not in (tmp_path / "out").read_text()


def round_if_read(ppm):
    """An export of changes has no way to show a gap."""
    return round(ppm) if ppm == ppm else 2
