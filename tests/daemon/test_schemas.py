import json
import re
import tomllib
from pathlib import Path

import msgspec
import pytest
from jsonschema import Draft7Validator, Draft202012Validator, ValidationError

from plumewatch import schemas
from plumewatch.cli import main
from plumewatch.site.load import load_site
from tests.support import surrogates
from tests.support.daemon import Daemon
from tests.support.timeline import Timeline, small_site

ROOT = Path(__file__).parents[2]
KINDS = schemas.message_types()


@pytest.fixture
def printed(capsys):
    def run(name):
        assert main(["schema", name]) == 0
        return json.loads(capsys.readouterr().out)

    return run


@pytest.mark.parametrize("name", ["site", *KINDS])
def test_each_schema_is_valid(printed, name):
    Draft202012Validator.check_schema(printed(name))


def validated(messages, document):
    """The channels of these (topic, payload), each held against both its schemas."""
    names = set()
    for topic, payload in messages:
        (name,) = (
            name
            for name, channel in document["channels"].items()
            if re.fullmatch(re.sub(r"\{\w+}", "[^/]+", channel["address"]), topic)
        )
        Draft7Validator(document["channels"][name]["messages"][name]["payload"]).validate(payload)
        Draft202012Validator(schemas.message_schema(KINDS[name])).validate(payload)
        names.add(name)
    return names


def test_an_areas_messages_fit_their_schemas(printed):
    timeline = Timeline(small_site({"high": 20, "high_high": 40})).play(40)
    for n in range(40):
        timeline.play(A=50 + 9 * (n % 5))
    timeline.order("shelve", "yard/leak", 600).order("inhibit", "B", 600)
    timeline.play(15, without="C").play(15, without="ABCD")
    messages = [
        (f"plumewatch/test/{topic}", json.loads(msgspec.json.encode(message)))
        for topic, message, _ in timeline.published
    ]
    alarms = {
        f"{kind}-alarm" for kind in ("leak", "high", "high-high", "inhibit", "fault", "blind")
    }
    assert validated(messages, printed("asyncapi")) >= {"action", *alarms}


def test_a_running_daemons_messages_fit_their_schemas(printed, tmp_path, broker):
    site = surrogates.write_site(tmp_path, broker.port)
    tags, client = load_site(site).tags, broker.client("plumewatch/#")
    with Daemon(site):
        client.wait_for("status", lambda status: status.get("online"))
        for n, row in enumerate(surrogates.plant(30) + [0, 0, 0, 5, 0]):  # noqa: RUF005
            for tag, value in list(zip(tags, row, strict=True))[n == 3 :]:
                client.publish(f"plant/{tag}", {"value": value, "time": surrogates.START + 60 * n})
        client.wait_for("accuracy", lambda alarm: alarm["active"])
        client.wait_for("gap")
    messages = [(m.topic, json.loads(m.payload)) for m in client.received]
    expected = {"status", "model-status", "prediction", "gap", "sample", "accuracy-alarm"}
    assert validated(messages, printed("asyncapi")) >= expected


def test_a_schema_refuses_what_the_gateway_would(printed):
    command = Draft202012Validator(printed("command"))
    command.validate({"action": "ack", "target": "pad/leak", "who": "sam"})
    assert not command.is_valid({"action": "silence", "target": "pad/leak", "who": "sam"})
    assert not Draft202012Validator(printed("leak-alarm")).is_valid({"active": True})


@pytest.mark.parametrize("path", sorted(ROOT.glob("edge_config/*.toml")), ids=lambda p: p.name)
def test_the_site_schema_takes_the_examples_and_not_a_misspelt_key(printed, path):
    site, validator = tomllib.loads(path.read_text()), Draft202012Validator(printed("site"))
    validator.validate(site)
    site["broker"]["prot"] = 1883
    with pytest.raises(ValidationError, match="prot"):
        validator.validate(site)


def test_a_fields_comment_becomes_its_description(printed):
    fields = printed("leak-alarm")["properties"]
    assert "redelivery" in fields["id"]["description"]
    assert "null while unsure" in fields["source"]["description"]
