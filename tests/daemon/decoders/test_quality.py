"""Quality flags and over-range mean the same in every payload and table."""

import math

import pytest

from plumewatch.readings import OVER_RANGE, Now
from plumewatch.site.tables import Tables
from plumewatch.tables.series import Recording
from tests.support.payloads import DOUBLE, encode, intake_for, shown, sparkplug_message

T = 1_704_448_800.0
GOOD = [True, "true", "Good", "GOOD", "ok", "Good_LocalOverride", "GoodClamped", "OK (0x0)", ""]
GOOD += [192, 216, 219, "192", "192.0", "0xC0", "Good (192)", "Good, non-specific", "No Error"]
GOOD += ["The operation succeeded. StatusGood (0x0)", 0x40940200]
GOOD += ["UncertainEngineeringUnitsExceeded", "\uff2f\uff2b"]
BAD = [False, "Bad", "bad", "BadSensorFailure", "Uncertain", "Not Good", "NOK", "Last Good Value"]
BAD += [0, 24, 64, 127, 220, 500, 0x808C0000, 0x40900000, "0x808C0000", "-2138308608", "0.5"]
BAD += ["Comm Failure", "Error_Configuration", "{fault}", "Bad_OutOfRange", "Stale", "what?"]
OVER = [">100", "> 100", ">=100", "≥100", ">100 %LEL", "Over Range", "OVERRANGE", "over-range"]
OVER += ["OVER_RANGE", "O/R", "OR", "OL", "Overscale", "+OVER", "Over\u00a0Range", "\uff1e100"]


def decode(message, format="json", **settings):
    intake = intake_for({"topic": "p/#", "format": format, **settings})
    payload = message if isinstance(message, bytes) else encode(message)
    return {t: v for t, v, _ in shown(intake.decode("p/a", payload, False, Now(T, 0)))}


def kepware(**entry):
    return decode({"values": [{"id": "a", "t": T * 1000, **entry}]}, "kepware")["a"]


def sparkplug(value, flag):
    kind = {bool: "boolean_value", int: "long_value", str: "string_value"}[type(flag)]
    flags = [{kind: flag.encode() if type(flag) is str else flag}] if flag != "" else []
    metric = {"name": b"GD1", "datatype": DOUBLE}
    metric |= {"string_value": value.encode()} if type(value) is str else {"double_value": value}
    metric["properties"] = {"keys": [b"Quality"], "values": flags}
    intake = intake_for({"topic": "spBv1.0/#", "format": "sparkplug"})
    payload = sparkplug_message([metric], T)
    return shown(intake.decode("spBv1.0/P/NBIRTH/E", payload, False, Now(T, 0)))[0][1]


@pytest.fixture
def everywhere(tmp_path):
    """The readings that a value with a flag gives, by each way in."""

    def table(header, start, value, flag):
        rows = [f'{T},{start}"{value}","{flag}"', f"{T + 1},{start}0,Good"]
        (tmp_path / "t.csv").write_text("\n".join([header, *rows]), "utf-8-sig")
        recording = Recording(tmp_path / "t.csv", ["a"], Tables())
        return {t: v for batch in recording for _, v, t in batch}.get(T, "bad")

    def read(value, flag):
        return {
            "plain": decode({"value": value, "quality": flag})["a"],
            "path": decode({"v": value, "q": flag}, value="v", quality="q")["a"],
            "values": decode({"v": value, "Quality": flag}, values=".")["a/v"],
            "kepware": kepware(v=value, q=flag),
            "kepware template": kepware(v=value, quality=flag),
            "sparkplug": sparkplug(value, flag),
            "long": table("time,tag,value,quality", "a,", value, flag),
            "wide": table("time,a,Quality", "", value, flag),
        }

    return read


@pytest.mark.parametrize(
    ("value", "flag", "reading"),
    [(40, flag, 40) for flag in GOOD]
    + [(40, flag, "bad") for flag in BAD]
    + [(40, word, OVER_RANGE) for word in OVER]
    + [(word, "Good", OVER_RANGE) for word in OVER]
    + [(">100", "Bad", "bad"), ("", "Over Range", OVER_RANGE)],
)
def test_every_way_in_agrees(everywhere, value, flag, reading):
    found = everywhere(value, flag)
    assert found == dict.fromkeys(found, reading)


@pytest.mark.parametrize("word", OVER)
def test_over_range_as_a_bare_payload_or_an_opcua_value(word):
    assert decode(word.encode()) == decode(word) == {"a": OVER_RANGE}
    assert decode({"GD1": {"Value": word}}, "opcua") == {"GD1": OVER_RANGE}


@pytest.mark.parametrize("value", ["<0", "-OVER", "Under Range", "order", ">", "inf", math.inf])
def test_what_only_looks_like_over_range_is_bad(value):
    assert decode({"v": value}, value="v") == {"a": "bad"}


@pytest.mark.parametrize("key", ["quality", "Quality", "QUALITY", "qUALITY"])
@pytest.mark.parametrize("value", [{"value": 100}, {"value": "100"}, {"value": "x"}, {}])
def test_the_key_may_have_any_case_and_bad_quality_needs_no_value(key, value):
    assert decode({key: "Bad"} | value) == {"a": "bad"}


def test_a_flag_covers_what_is_beside_it_and_further_in_and_is_no_tag():
    message = {"GD1": {"lel": 1, "quality": "Bad"}, "GD2": {"lel": 2, "quality": "Good"}, "t": 3}
    assert decode(message, values=".") == {"a/GD1/lel": "bad", "a/GD2/lel": 2, "a/t": 3}
    readings = decode(message | {"quality": "Bad"}, values=".")
    assert readings == dict.fromkeys(["a/GD1/lel", "a/GD2/lel", "a/t"], "bad")


@pytest.mark.parametrize(
    "message",
    [
        {"quality": "Bad", "all": [{"fields": {"v": 1}}]},
        {"all": [{"quality": "Bad", "fields": {"v": 1}}]},
        {"all": [{"fields": {"v": 1, "Quality": "StatusBadNodeIDUnknown (0x80340000)"}}]},
    ],
)
def test_a_flag_is_found_at_each_level_of_the_paths(message):
    assert decode(message, records="all", value="fields.v") == {"a": "bad"}
    assert decode(message, records="all", values="fields") == {"a/v": "bad"}


def test_the_settings_can_say_that_quality_is_a_reading():
    assert decode({"quality": 87}, value="quality") == {"a": 87}
    assert decode({"quality": 87, "v": 1}, values=".", quality="q") == {"a/quality": 87, "a/v": 1}


@pytest.mark.parametrize("paths", [{}, {"value": "value"}, {"quality": "quality"}])
def test_the_site_file_can_say_that_zero_is_good(paths):
    for flag, reading in (0, 4), ("0", 4), ("Good", 4), (0x808C0000, "bad"), (1, "bad"):
        assert decode({"value": 4, "quality": flag}, good_quality=[0], **paths) == {"a": reading}


def test_one_is_true_for_kepware():
    assert (kepware(v=4, q=1), kepware(v=4, q=0), kepware(v=4)) == (4, "bad", 4)
