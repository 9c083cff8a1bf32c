import csv
import sys
from pathlib import Path

import numpy as np
import pytest

from plumewatch.models.files import BUILT_IN_LEAK_MODEL
from plumewatch_export.cli import main
from plumewatch_export.coverage import report
from plumewatch_export.coverage.study import Brief, study
from plumewatch_export.simulation.weather import wind_from
from plumewatch_export.trials.winds import EvenRose, WindHistory
from tests.support.layouts import area_of, run_documented, yard


@pytest.fixture(autouse=True)
def site(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return yard(tmp_path)


def studied(site, climate, rate_kg_h):
    return study(
        Brief(area_of(site), BUILT_IN_LEAK_MODEL.read_bytes(), climate, rate_kg_h, 4, leaks=16), map
    )


def test_the_proposal_suits_the_wind_and_beats_the_site_and_a_grid(site):
    site.write_text(site.read_text().replace("[-8, 15, 2]", "[-90, 15, 2]"))
    southerly = WindHistory(np.arange(50) * 3600.0, wind_from(np.linspace(130, 200, 50), 3.0, 50))
    found = studied(site, southerly, 1.0)
    assert (found.proposed.layout.detectors[:, 1] > 0).all()
    assert found.proposed.survey.named > max(found.present.survey.named, found.grid.survey.named)
    assert len(found.cover.layout.detectors) <= 4


def test_sources_side_by_side_are_reported_as_confused(site):
    site.write_text(site.read_text().replace("[8, 0, 2]", "[-8, 0.5, 2]"))
    assert "doubt: Pump and Valve <b>" in report.confusions(studied(site, EvenRose(), 20.0))


def test_the_report_has_maps_and_keeps_names_as_text_without_tensorflow(monkeypatch, capsys):
    for library in "tensorflow", "keras":
        monkeypatch.setitem(sys.modules, library, None)
    assert run_documented("coverage.md", "coverage site.toml", "--leaks 8 --jobs 1") == 0
    assert "Valve <b>" in capsys.readouterr().out
    page = Path("coverage.html").read_text()
    assert page.count("<svg") == 5
    assert "Valve &lt;b&gt;" in page
    assert "<b>" not in page


def test_proposals_keep_to_the_users_spots():
    Path("wind.csv").write_text("time,speed,from\n2024-01-01 00:00,3,180\n")
    Path("spots.csv").write_text("x,y,z\n-8,9,2\n8,9,2\n0,-9,2\n")
    more = "--leaks 8 --jobs 1 --spots spots.csv --detectors 2 --positions out.csv"
    assert run_documented("coverage.md", "--detectors 10", more) == 0
    rows = csv.reader(Path("out.csv").read_text().splitlines())
    proposed = [row[1:] for row in rows if row[0] == "Proposed"]
    assert proposed == [["-8.0", "9.0", "2.0"], ["8.0", "9.0", "2.0"]]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--area yrad", "Did you mean 'yard'"),
        ("--rate 0.0001", "raise --rate"),
        ("--wind nowhere.csv", "nowhere.csv"),
        ("--spots spots.csv", "4 detectors do not fit on 1 positions"),
    ],
)
def test_mistakes_are_explained(options, cause, capsys):
    Path("spots.csv").write_text("x,y,z\n-8,9,2\n")
    assert main(f"coverage site.toml --leaks 8 --jobs 1 {options}".split()) == 2
    assert cause in capsys.readouterr().err


def test_a_report_cannot_overwrite_the_site_file(capsys):
    with pytest.raises(SystemExit):
        main(["coverage", "site.toml", "--report", "site.toml"])
    assert "must end in .html" in capsys.readouterr().err
