"""`plumewatch replay --report`."""

import re
import shlex

import numpy as np
import pytest
from playwright.sync_api import expect

from plumewatch.cli import main
from plumewatch.page import report
from plumewatch.site.load import load_site
from tests.support import surrogates
from tests.support.page import MODULE, leak_rows, module_site, write_readings

DRAWING = 'drawing = { file = "plot.svg", south_west = [0, 0], north_east = [36, 12] }'
REPLAY = ["replay", "site.toml", "readings.csv", "--report"]


@pytest.fixture
def incident(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "plot.svg").write_text('<svg xmlns="http://www.w3.org/2000/svg"/>')
    (tmp_path / "site.toml").write_text(
        module_site(settings=DRAWING).replace('"Storage manifold"', '"</script><!-- $style"')
    )
    area = load_site(tmp_path / "site.toml").areas[0]
    write_readings(tmp_path / "readings.csv", area.tags, np.vstack(leak_rows(area)), area.period_s)
    return tmp_path


def test_one_file_plays_an_incident_from_raise_to_clear(incident, tab):
    manual = (MODULE.parents[1] / "docs/status-page.md").read_text()
    assert main(shlex.split(re.search(r"^plumewatch (replay .*)", manual, re.M)[1])) == 0
    (incident / "plot.svg").unlink()
    tab.goto((incident / "incident.html").as_uri())
    expect(tab.locator(".alarm")).to_contain_text("Leak at Dryer")
    expect(tab.locator(".suspects")).to_contain_text("</script><!-- $style")
    expect(tab.locator(".trends canvas")).to_have_count(2)
    expect(tab.locator(".plan img")).to_be_visible()

    chart, whole = tab.locator(".u-over").first, tab.get_by_role("button", name="All", exact=True)
    chart.drag_to(chart, source_position={"x": 50, "y": 50}, target_position={"x": 300, "y": 50})
    expect(whole).to_have_attribute("aria-pressed", "false")
    chart.dblclick()
    expect(whole).to_have_attribute("aria-pressed", "true")
    tab.get_by_role("checkbox", name="GD-01").check()
    expect(tab.locator(".trends .key").first).to_contain_text("GD-01")

    tab.get_by_role("slider").press("Home")
    expect(tab.locator("#player time")).to_have_text("2023-11-14 22:14:00")
    expect(tab.locator(".alarm")).to_have_count(0)
    tab.get_by_role("button", name="Next event").click()
    expect(tab.locator(".alarm")).to_contain_text("Leak")

    tab.get_by_role("link", name="History").click()
    cleared = tab.locator(".history li", has_text="Cleared").first.locator("time a")
    when = cleared.text_content()
    cleared.click()
    expect(tab.locator("#player time")).to_have_text(when)
    expect(tab.locator(".alarm-panel")).to_contain_text("No active alarms")
    fetched = [url for url in tab.requested if not url.startswith("data:")]
    assert fetched == [(incident / "incident.html").as_uri()]


def test_a_surrogate_is_reported_too(tmp_path, monkeypatch, tab):
    monkeypatch.chdir(tmp_path)
    rows = surrogates.plant(60, noise=0.1)
    rows[20:, 3] += 3
    write_readings(tmp_path / "readings.csv", load_site(surrogates.write_site(tmp_path)).tags, rows)
    assert main([*REPLAY, "out.html"]) == 0
    tab.goto((tmp_path / "out.html").as_uri())
    expect(tab.locator(".alarm")).to_contain_text("Out of tolerance")
    expect(tab.locator(".figures").first).to_contain_text("40 of 60")


def test_it_says_how_many_events_did_not_fit(incident, monkeypatch, tab):
    monkeypatch.setattr(report, "MAX_EVENTS", 0)
    assert main([*REPLAY, "out.html"]) == 0
    tab.goto((incident / "out.html").as_uri() + "#/history")
    expect(tab.locator(".history li")).to_have_count(1)
    expect(tab.locator(".history-card")).to_contain_text("did not fit in this report")


def test_the_field_data_gives_a_report_that_names_a_source(field_data, tmp_path, tab):
    files = [field_data / "metec/site.toml", field_data / "metec/readings.csv"]
    assert main(["replay", *map(str, files), "--report", str(tmp_path / "out.html")]) == 0
    tab.goto((tmp_path / "out.html").as_uri())
    expect(tab.locator(".plan .named").first).to_be_visible()
    expect(tab.locator("#tally")).to_contain_text("5,010 frames")


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        ("readings.csv", "must end in .html"),
        ("absent/out.html", "there is no folder absent"),
        ("out.html", "plot.svg, does not exist"),
    ],
)
def test_a_mistake_is_named_before_anything_is_replayed(incident, capsys, target, cause):
    (incident / "plot.svg").unlink()
    assert main([*REPLAY, target]) != 0
    printed = capsys.readouterr()
    assert cause in printed.err
    assert not printed.out
