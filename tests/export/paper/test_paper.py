import re
from pathlib import Path

import numpy as np
import pytest

from plumewatch_export.paper import module, rival
from plumewatch_export.paper.network import Settings, build
from plumewatch_export.paper.search import draw
from plumewatch_export.paper.windows import Windows, scaled_to
from tests.support.layouts import run_documented


def test_the_papers_best_network_has_its_4955_parameters():
    assert build(Settings(), (11, 20), classes=5).count_params() == 4955


def test_the_search_is_seeded_and_keeps_to_the_papers_ranges():
    drawn = draw(8, seed=0)
    assert drawn == draw(8, seed=0) != draw(8, seed=1)
    assert len(set(drawn)) == 8
    assert all(30 <= s.units <= 50 and 1e-5 <= s.l1 <= 1e-3 <= s.l2 <= 1e-2 for s in drawn)


def test_both_networks_get_the_same_windows_and_ours_no_earlier_gas():
    scenarios = module.scenarios(seed=0)
    assert (len(scenarios), sum(not each.releases for each in scenarios)) == (160, 32)
    labelled = list(map(module.labelled, scenarios[::20]))
    spec = scaled_to(labelled, module.LAYOUT.area(), look_back=11)
    theirs, ours = Windows.cut(labelled, spec), rival.windows(scenarios[::20], 11)
    assert theirs.inputs.shape == (8 * 25, 11, 20)
    ppm = np.array([window.ppm for window in ours])
    assert ppm[:, -11:] / spec.most_ppm == pytest.approx(theirs.inputs[..., :11], abs=1e-6)
    assert not ppm[:, :-11].any()
    assert [w.releases[0].source if w.releases else 4 for w in ours] == theirs.labels.tolist()


def test_the_experiment_grades_each_network_on_the_same_windows(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    more = "--look-backs 30 --seeds 1 --trials 1 --epochs 2 --steps 2 --jobs 1"
    assert run_documented("train-leak.md", "experiment", more) == 0
    rows = re.findall(r"^30 .* (\d+) +(\d+)$", capsys.readouterr().out, re.M)
    assert [windows for _, windows in rows] == [str(32 * 6)] * 3
    assert int(rows[1][0]) < 32 * 6 / 2  # by chance alone, four in five would be wrong
    assert "Confusion with a look-back of 30" in Path("experiment.html").read_text()
