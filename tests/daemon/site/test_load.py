import re
import tomllib
from pathlib import Path

import pytest

from plumewatch.errors import UserError
from plumewatch.schemas import site_schema
from plumewatch.site.load import load_site
from tests.benchmarks import fuzz

PAGE = Path(__file__).parents[3] / "docs/reference/site-file.md"
SITE = """
[gateway]
id = "gw"
[broker]
host = "127.0.0.1"
port = 1883
[[inputs]]
topic = "plant/#"
format = "json"
[[areas]]
name = "pad"
gas = "methane"
period_s = 60
wind = { speed = "s", direction = "d" }
detectors = [
  { tag = "N", position = [130, 0, 2], unit = "ppm" },
  { tag = "S", position = [0, -30, 2], unit = "ppm" },
]
sources = [{ name = "Tank", position = [0, 0, 1] }]
"""


def load(folder, text, encoding="utf-8"):
    (folder / "site.toml").write_bytes(text.encode(encoding))
    return load_site(folder / "site.toml")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("period_s", "period", "areas[0].period: unknown key. Did you mean 'period_s'?"),
        ("port", "zzz", "broker.zzz: unknown key. The keys here are host, port,"),
        ("1883", '"1883"', 'broker.port: it must be a whole number, not "1883". Remove the quot'),
        ("1883", "70000", "broker.port: it must be at least 1 and at most 65,535, not 70000."),
        ('gas = "methane"', "", 'areas[0].gas: it is missing. Add `gas` as one of "hydrogen",'),
        ('"methane"', '"Methane"', "not \"Methane\". Did you mean 'methane'?"),
        ("[[areas]]", "[areas]", "Write [[areas]], with double brackets."),
        ("[broker]", "[[broker]]", "Write [broker], with single brackets."),
        ("[0, 0, 1]", "[0, 0]", "areas[0].sources[0].position: it must have 3 numbers, not 2."),
        ("[0, 0, 1]", "[0, nan, 1]", "sources[0].position[1]: it must be an ordinary number"),
        ('"pad"', '"a/b"', 'areas[0].name: "a/b" goes into topics'),
        ('"pad"', '"gateway"', "is kept for the gateway's own alarms"),
        ('"S"', '"N"', "detectors[1].tag: 'N' is already used by areas[0].detectors[0].tag"),
        ('"ppm"', '"PPM"', "Did you mean 'ppm'? The same goes for 1 more like it."),
        ('"ppm"', '"mA"', 'areas[0].detectors[0]: unit = "mA" and `loop` go together'),
        (', direction = "d"', "", "areas[0].wind: give `speed` and `direction`"),
        ("= 60", "= 60\nmin_detectors = 3", "it would always be blind"),
        ("= 60", '= 60\nposition_unit = "lat-lon"', "give latitude (-90 to 90)"),
        ("plant/#", "plant/#/gas", "inputs[0]: in 'plant/#/gas', + and # must each fill a level"),
        ('"json"', '"sparkplug"', 'use "spBv1.0/#"'),
        ('"json"', '"kepware"\nvalues = "v"', '`values` does not apply to format = "kepware"'),
        ('"json"', '"json"\non_change = true', "needs a sign that the source is alive"),
        ('"json"', '"json"\ntimezone = "Europe/Olso"', "Did you mean 'Europe/Oslo'?"),
        ('"gw"', "gw", "(at line 3, column 6). Text needs quotation marks"),
        ('"gw"', "\u201cgw\u201d", "Retype its curly quotation marks"),
        ('"gw"', '"gw"\nstate_dir = "C:\\plant"', "backslashes in 'single quotation marks'"),
    ],
)
def test_a_mistake_names_its_key_and_the_fix(tmp_path, old, new, message):
    with pytest.raises(UserError, match=re.escape(message)) as caught:
        load(tmp_path, SITE.replace(old, new))
    assert str(caught.value).count("site.toml") == 1


def test_several_mistakes_are_shown_at_once(tmp_path):
    with pytest.raises(UserError, match=r"(?s)broker\.hots.*areas\[0]\.period_s"):
        load(tmp_path, SITE.replace("host", "hots").replace("= 60", "= true"))


def test_a_file_saved_on_windows_loads_or_says_how_to_save_it(tmp_path):
    text = SITE.replace("Tank", "Réservoir")
    assert load(tmp_path, text.replace("\n", "\r\n"), "utf-8-sig") == load(tmp_path, text)
    with pytest.raises(UserError, match="line 19: it is not UTF-8"):
        load(tmp_path, text, "cp1252")


def test_paths_start_at_the_files_folder(tmp_path):
    site = load(tmp_path, SITE + 'model = "models/pad.bundle"')
    assert site.gateway.state_dir == tmp_path / "state"
    assert site.areas[0].model == tmp_path / "models/pad.bundle"


@pytest.mark.parametrize("name", ["metec", "gas-turbine"])
def test_the_field_sites_load_as_written(field_data, name):
    assert len(load_site(field_data / name / "site.toml").tags) >= 10


def test_the_manuals_example_loads(tmp_path):
    (text,) = re.findall(r"```toml\n([^`]*)```", PAGE.read_text())
    assert load(tmp_path, text).gateway.id == tomllib.loads(text)["gateway"]["id"]


def test_the_manual_names_every_key():
    pages = "".join(PAGE.with_name(n).read_text() for n in (PAGE.name, "payloads.md", "tables.md"))
    schema = site_schema()
    keys = {key for part in (schema, *schema["$defs"].values()) for key in part["properties"]}
    assert {key for key in keys if not re.search(rf"`\[*{key}]*`", pages)} == set()


def test_damaged_site_files_load_or_give_a_message(tmp_path):
    outcome = fuzz.sites(500, 1, tmp_path)
    assert 200 < outcome.rejected < 500
