"""What `check --live` makes of ten minutes of readings."""

import pytest
from msgspec.structs import replace

from plumewatch.commissioning.findings import findings, rows
from plumewatch.commissioning.listening import Heard
from plumewatch.commissioning.survey import Survey
from plumewatch.readings import Now
from plumewatch.site.inputs import Input
from tests.support.payloads import encode
from tests.support.timeline import QUIET, START, small_site


def surveyed(values=(), ahead_s=(), every=(), retained=(), detector=None):
    """`values` maps tags to a function of the minute, or to None for silence."""
    site = replace(small_site(detector), inputs=(Input(topic="plant/#", format="json"),))
    healthy = {tag: lambda n, level=level: level + n / 100 for tag, level in QUIET.items()}
    survey = Survey(site)
    for n in range(10):
        now = Now(START + 60 * n, 60 * n)
        for tag, value in (healthy | dict(values)).items():
            if value and n % dict(every).get(tag, 1) == 0:
                payload = {"value": value(n), "time": now.wall + dict(ahead_s).get(tag, 0)}
                survey.take(Heard(f"plant/{tag}", encode(payload), tag in retained, now))
    return site, survey


def test_a_healthy_plant_has_no_findings_even_at_a_steady_zero():
    assert findings(*surveyed({"A": lambda n: 0})) == []


def test_each_tag_shows_its_value_unit_and_age():
    table = list(rows(*surveyed({"B": None}), Now(START + 552, 552)))
    assert table[:2] == [
        ("A", "yard detector", "2.09", "ppm", "12 s", "60 s"),
        ("B", "yard detector", "none", "ppm", "", ""),
    ]


def test_over_range_is_shown_in_words():
    first, *_ = rows(*surveyed({"A": lambda n: "Over Range"}), Now(START + 552, 552))
    assert first[:3] == ("A", "yard detector", "over-range")


@pytest.mark.parametrize(
    ("trouble", "words"),
    [
        ({"values": {"speed": None, "sped": float}}, "'speed' never arrived. Did you mean 'sped'?"),
        ({"values": {"A": None, "pad/A": float}}, "'A' never arrived. Did you mean 'pad/A'?"),
        ({"values": {"from": lambda n: 4.1 + n / 9}}, "'from': every direction was under 6.3"),
        ({"values": {"A": lambda n: 2.5}}, "'A': the value never changed"),
        ({"values": {"A": lambda n: None}}, "'A': the source marks it bad"),
        ({"values": {"A": lambda n: ">100" if n > 5 else n}}, "'A': it is over-range"),
        ({"values": {"A": lambda n: 40 + n}}, "its `max_background`"),
        ({"values": {"speed": lambda n: 300 + n}}, "'speed': the value is unlikely in m/s"),
        ({"values": {"other": lambda n: "on"}}, "10 payloads could not be read"),
        ({"values": {"A": lambda n: 4 + n / 999}, "detector": {"unit": "%LEL"}}, 'unit = "mA"'),
        ({"ahead_s": {"A": 3600}}, "'A': its clock is 60 min ahead of this machine's. If it is lo"),
        ({"ahead_s": dict.fromkeys(QUIET, -864_000)}, "Every tag: its clock is 10 days behind"),
        ({"every": {"A": 3, "B": 3}}, "'A', 'B': it comes less often than `period_s`"),
        ({"retained": ["A"]}, "'A': only the broker's retained copy arrived"),
        ({"values": dict.fromkeys(QUIET)}, "No reading arrived"),
    ],
)
def test_one_cause_gives_one_finding(trouble, words):
    (finding,) = findings(*surveyed(**trouble))
    assert words in finding
