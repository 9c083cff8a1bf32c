import pytest
from msgspec.structs import replace

from plumewatch.commissioning.sniffing import inputs_for, recognise
from plumewatch.decoders.intake import Intake
from plumewatch.readings import Now
from tests.support.payloads import encode, site_for


@pytest.mark.parametrize(
    ("messages", "tags"),
    [
        ({"plant/a/1": 1, "plant/b/1": 2}, ["a/1", "b/1"]),
        ({"GD1": 1, "GD2": 2}, ["GD1", "GD2"]),
        ({"gd1/lel": 1, "gd2/lel": 2}, ["gd1/lel", "gd2/lel"]),
        ({"gd1/up": {"h2": 1}, "gd2/up": {"h2": 2}}, ["gd1/up/h2", "gd2/up/h2"]),
        ({"p/a": 1, "p/b": 2, "p/met": {"ws": 3}, "p/state": "on"}, ["a", "b", "p/met/ws"]),
        ({"k": [{"tagname": "A", "value": 1}, {"tagname": "B", "value": 2}]}, ["A", "B"]),
    ],
)
def test_each_reading_on_a_broker_gets_a_tag_of_its_own(messages, tags):
    heard = {topic: recognise(topic, encode(message)) for topic, message in messages.items()}
    inputs = inputs_for({topic: settings for topic, settings in heard.items() if settings})
    intake = Intake(replace(site_for([]), inputs=tuple(inputs)))
    readings = [
        r for t, m in messages.items() for r in intake.decode(t, encode(m), False, Now(0, 0))
    ]
    assert [(tag, value) for tag, value, _ in readings] == list(zip(tags, (1, 2, 3), strict=False))
