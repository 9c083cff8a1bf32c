"""Training is cut short here. docs/results/layout.md has the figures at full length."""

import re
from pathlib import Path

import onnx
import pytest
from msgspec.structs import replace

from plumewatch.models.files import BUILT_IN_LEAK_MODEL, read_bundle
from plumewatch.site.load import load_site
from plumewatch_export.site_model.filing import destination
from tests.support.daemon import replay
from tests.support.layouts import run_documented, write_crossed_runs, write_leak, yard


@pytest.fixture(autouse=True)
def site(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return yard(tmp_path)


def leak_alarms(site, source):
    messages = replay(site, write_leak(Path("readings.csv"), site, source))
    return [alarm for topic, alarm in messages if topic.endswith("/leak")]


def test_the_printed_line_puts_a_fine_tuned_model_to_work(site, capsys):
    assert run_documented("train-leak.md", "leak site.toml", "--steps 2 --held-out 4 --jobs 1") == 0
    printed = capsys.readouterr().out
    assert "the built-in one on 4 held-out simulated scenarios" in printed
    yard(site.parent, printed.splitlines()[-1])
    assert load_site(site).areas[0].model == site.with_name("yard.bundle")
    assert read_bundle(Path("yard.bundle")).graph != read_bundle(BUILT_IN_LEAK_MODEL).graph
    assert "Pump" in [alarm["source"] for alarm in leak_alarms(site, 0)]

    page = Path("yard-report.html").read_text()
    for part in "Learning curves", "calibration", "by wind and rate", "cannot tell apart":
        assert part in page
    assert "<b>" not in page
    assert not re.search(r'(src|href)="(?!#|data:)', page)


def test_the_users_runs_teach_geometry_that_a_plume_model_gets_wrong(capsys):
    write_crossed_runs(Path("cfd"))
    more = "--steps 60 --held-out 2 --jobs 1"
    assert run_documented("train-leak.md", "--scenarios cfd", more) == 0
    printed = capsys.readouterr().out
    assert "beats the built-in one on 13 of your scenarios, held out" in printed
    built_in, trained = map(float, re.search(r"Accuracy +(\S+)% +(\S+)%", printed).groups())
    assert trained > built_in + 15


def test_the_papers_network_runs_on_the_gateway_and_the_old_bundle_is_kept(site, capsys):
    yard(site.parent, 'model = "models/own.bundle"')
    old = read_bundle(BUILT_IN_LEAK_MODEL)
    old.write(Path("models/own.bundle"))
    more = "--trials 1 --epochs 12 --held-out 2 --jobs 1"
    assert run_documented("train-leak.md", "--method paper", more) == 0
    assert "already names it" in capsys.readouterr().out
    assert read_bundle(Path("models/own.bundle.previous")) == old

    bundle = read_bundle(Path("models/own.bundle"))
    assert (bundle.manifest.spec.look_back, bundle.manifest.version) == (
        11,
        old.manifest.version + 1,
    )
    operations = [node.op_type for node in onnx.load_from_string(bundle.graph).graph.node]
    assert (operations.count("GRU"), operations.count("Loop")) == (1, 0)
    alarms = leak_alarms(site, 1)
    assert {alarm["source"] for alarm in alarms} - {None} == {"Valve <b>"}
    assert not alarms[-1]["active"]


def test_a_model_that_other_areas_use_is_not_overwritten(site):
    loaded = load_site(yard(site.parent, 'model = "yard.bundle"'))
    (area,) = loaded.areas
    assert destination(loaded, site, area) == area.model
    shared = replace(loaded, areas=(area, replace(area, name="other")))
    assert destination(shared, site, area) == site.with_name("yard.own.bundle")
