"""`init` and `check`, as a user meets them."""

import contextlib
import itertools
import json
import re
import shlex
import threading
import time
import tomllib
from pathlib import Path

import pytest

from plumewatch.cli import main
from plumewatch.site.load import load_site
from plumewatch.site.tables import Tables
from plumewatch.tables.series import read_series
from plumewatch_export.embedded_broker import free_port
from tests.support import surrogates
from tests.support.daemon import Daemon, plumewatch
from tests.support.payloads import PRODUCERS, kepware
from tests.support.sites import write_site

ROOT = Path(__file__).parents[3]
PAGE = ROOT / "docs/commission.md"
ANSWERS = ("--gas", "methane", "--unit", "ppm", "--wind-unit", "m/s")
POSITIONS = "name,x,y,z\nGD1,0,20,2\nGD2,20,0,2\nTank,0,0,1\n"


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        status = main(list(map(str, arguments)))
        return status, "".join(capsys.readouterr())

    return run


@contextlib.contextmanager
def publishing(broker, messages_at):
    """Sends `messages_at(n)` twenty times a second."""
    client, done = broker.client(), threading.Event()

    def work():
        for n in itertools.takewhile(lambda _: not done.wait(0.05), itertools.count()):
            for message in messages_at(n):
                client.publish(*message)

    thread = threading.Thread(target=work)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def live_plant(producer):
    def messages_at(n):
        values = {"GD1": 2 + n / 100, "GD2": 3 + n / 100, "WindSpd": 1 + n / 99, "WindDir": 90 + n}
        return producer.greet(values, time.time()) + producer.publish(values, time.time())

    return messages_at


@pytest.mark.parametrize("name", ["json", "opcua", "sparkplug", "telegraf"])
def test_init_writes_a_site_that_check_finds_right(cli, broker, name):
    Path("positions.csv").write_text(POSITIONS)
    with publishing(broker, live_plant(PRODUCERS[name])):
        status, _ = cli(
            "init", f"127.0.0.1:{broker.port}", "--positions", "positions.csv", *ANSWERS
        )
        assert status == 0
        status, said = cli("check", "--live", "site.toml")
    assert (status, "nothing looks wrong" in said) == (0, True), said
    site = load_site(Path("site.toml"))
    (area,) = site.areas
    assert [each.format for each in site.inputs] == [PRODUCERS[name].input["format"]]
    assert [re.search(r"GD\d|Wind\w+", tag)[0] for tag in area.tags] == (
        ["GD1", "GD2", "WindSpd", "WindDir"]
    )
    assert (area.period_s, area.sources[0].name) == (5, "Tank")


def test_with_no_table_only_what_the_broker_cannot_tell_is_left(cli, broker):
    odd = 'a "tag"\n[evil]\\'
    plant = live_plant(PRODUCERS["kepware"])
    with publishing(broker, lambda n: plant(n) + kepware({odd: 1}, time.time())):
        status, said = cli("init", f"127.0.0.1:{broker.port}", "--seconds", 2)
    assert status == 0
    left = set(re.findall(r"site\.toml: \S+\.(\w+):", said))
    assert left == {"gas", "unit", "position"}
    text = Path("site.toml").read_text()
    assert [d["tag"] for d in tomllib.loads(text)["areas"][0]["detectors"]] == ["GD1", "GD2", odd]
    assert cli("init", "127.0.0.1") == (
        2,
        "plumewatch: cannot write site.toml: it exists already. Choose another with --output.\n",
    )
    assert Path("site.toml").read_text() == text


def test_init_gives_lel_detectors_usual_set_points(cli, broker):
    Path("positions.csv").write_text(
        "name,x,y,z,unit\nGD1,0,20,2,% lel\nGD2,20,0,2,ppm\nTank,0,0,1,\n"
    )
    with publishing(broker, lambda n: [("plant/GD1", b'{"value":">100"}'), ("plant/GD2", b"2")]):
        address = f"127.0.0.1:{broker.port}"
        cli("init", address, "--positions", "positions.csv", "--gas", "methane", "--seconds", 1)
    detectors = load_site(Path("site.toml")).areas[0].detectors
    assert [(d.high, d.high_high) for d in detectors] == [(20, 40), (None, None)]
    text = Path("site.toml").read_text()
    assert "Change them to match the site's own" in text
    assert "high_high = 40 },  # over-range" in text


def test_a_silent_or_absent_broker_is_explained_and_nothing_is_written(cli, broker, tmp_path):
    status, said = cli("init", f"127.0.0.1:{broker.port}", "--seconds", 0.1)
    assert (status, "no topic carried a reading" in said) == (2, True)
    done = plumewatch("init", f"127.0.0.1:{free_port()}", cwd=tmp_path)
    assert (done.returncode, done.stderr.count("cannot be reached")) == (2, 1)
    assert not Path("site.toml").exists()


def test_the_manual_leads_from_kepware_to_a_correct_name(cli, broker, field_data):
    metec = load_site(field_data / "metec/site.toml")
    (area,) = metec.areas
    header = re.search(r"```csv\n(.*)", PAGE.read_text())[1]
    rows = [(d.tag, "detector", *d.position) for d in area.detectors]
    rows += [(s.name, "source", *s.position) for s in area.sources]
    Path("positions.csv").write_text("\n".join([header, *(",".join(map(str, r)) for r in rows)]))
    times, values = read_series(field_data / "metec/readings.csv", metec.tags, Tables())

    def minute(n):
        ids = [f"Pad.PLC.{tag}" for tag in metec.tags]
        return kepware(dict(zip(ids, values[n].tolist(), strict=True)), times[n])

    page = PAGE.read_text().replace("127.0.0.1:1883", f"127.0.0.1:{broker.port}")
    blocks = "".join(re.findall(r"```sh\n([^`]*)```", page)).replace("\\\n", "")
    init, check, live, run, alarms = (shlex.split(line)[1:] for line in blocks.splitlines())
    with publishing(broker, minute):
        assert cli(*init)[0] == cli(*check)[0] == 0
        assert "unless this is a backlog or a recording" in cli(*live)[1]
    client = broker.client("plumewatch/#")
    with Daemon(Path(run[1]).absolute(), command=run[0]):
        client.wait_for("status", lambda status: status.get("online"))
        for n in range(830):  # to the end of the second release
            client.publish(*minute(n)[0])
        client.wait_for("leak", lambda a: a["time"] > "2022-05-09T17:50" and a["source"])
        assert "Separator.West" in cli(*alarms)[1]


@pytest.fixture
def module():
    return tomllib.loads((ROOT / "edge_config/hydrogen-module.toml").read_text())


def test_check_sums_up_a_site_and_leaves_nothing_behind(cli, tmp_path):
    site = surrogates.write_site(tmp_path / "site")
    before = set(site.parent.iterdir())
    status, said = cli("check", site)
    assert (status, "Surrogate column: 3 inputs, 2 outputs" in said) == (0, True)
    assert set(site.parent.iterdir()) == before


def test_check_says_what_a_layout_outside_the_trained_distances_costs(cli, tmp_path, module):
    assert "Note" not in cli("check", write_site(tmp_path, module))[1]
    module["areas"][0]["sources"][0]["position"] = [5000, 0, 1]
    status, said = cli("check", write_site(tmp_path, module))
    assert status == 0
    assert re.search(r"Note: .*Electrolyser.*4,?964 m.*Only large leaks", said)


def test_check_doubts_heights_above_sea_level(cli, tmp_path, module):
    (area,) = module["areas"]
    for thing in area["detectors"] + area["sources"]:
        thing["position"][2] += 1570
    assert "lowest detector is 1573 m up" in cli("check", write_site(tmp_path, module))[1]


def drawing(file):
    return {"drawing": {"file": file, "south_west": [0, 0], "north_east": [36, 12]}}


@pytest.mark.parametrize(
    ("section", "settings", "message"),
    [
        ("areas", {"model": "none.bundle"}, r"areas\[0].model: .*No such file.*plumewatch-export"),
        ("areas", {"model": "site.toml"}, r"areas\[0].model: cannot use"),
        ("areas", drawing("plan.png"), r"areas\[0].drawing.file: .*does not exist"),
        ("areas", drawing("plan.dwg"), r"areas\[0].drawing.file: .*must be a PNG"),
        ("broker", {"ca_file": "none.pem"}, r"ca_file"),
        ("broker", {"username": "u", "password_file": "none"}, r"password_file"),
        ("retraining", {"public_key": "none.pub"}, r"public_key"),
    ],
    ids=json.dumps,
)
def test_check_opens_every_file_that_the_site_names(
    cli, tmp_path, module, section, settings, message
):
    (module["areas"][0] if section == "areas" else module.setdefault(section, {})).update(settings)
    status, said = cli("check", write_site(tmp_path, module))
    assert status == 2
    assert re.search(message, said)


def test_a_mistake_exits_with_no_traceback(tmp_path, module):
    module["broker"]["prot"] = 1883
    done = plumewatch("check", write_site(tmp_path, module))
    assert done.returncode == 2
    assert re.fullmatch(r"plumewatch: \S+ broker\.prot: unknown key\. .*'port'\?\n", done.stderr)
