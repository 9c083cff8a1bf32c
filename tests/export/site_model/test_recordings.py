import numpy as np
import pytest

from plumewatch.errors import UserError
from plumewatch.site.tables import Tables
from plumewatch_export.simulation.layout import Layout
from plumewatch_export.site_model.exam import truth
from plumewatch_export.site_model.playback import as_recorded, mixed_batch
from plumewatch_export.site_model.recordings import hold_out, read_recordings
from plumewatch_export.trials.grading import SKIP
from tests.support.layouts import area_of, write_table, yard

HEADER = "file,source,start_s,end_s,rate_kg_h,wind_speed,wind_from\n"
START = 1_700_000_000


@pytest.fixture
def area(tmp_path):
    return area_of(yard(tmp_path))


def runs(folder, last_row="run.csv,none,,,,3,270", step=5):
    """Five runs in which A reads the time in seconds, and one more row."""
    times = np.arange(0, 101, step)
    for name in "run", *range(5):
        write_table(folder / f"{name}.csv", times, [[t, 0, 0, 0] for t in times])
    rows = "".join(f"{n}.csv,pump,15,80,2.5,3,270\n" for n in range(5))
    (folder / "releases.csv").write_text(HEADER + rows + last_row)
    return folder


def campaign(folder):
    """One long table, in which B reads gas during six releases, two of which overlap."""
    spans = [(100, 150), (200, 260), (250, 300), (400, 450), (500, 550), (2000, 2050)]
    ppm = np.random.default_rng(0).normal(2, 0.03, (2100, 4))
    rows = ["Source;Start;End"]
    for start, end in spans:
        ppm[start + 3 : end, 1] += 20
        start, end = (np.datetime64(START + 10 * frame, "s") for frame in (start, end))
        rows.append(f"Valve <b>;{start};{end}")
    write_table(folder / "readings.csv", START + 10 * np.arange(2100), ppm, (3, 180))
    (folder / "releases.csv").write_text("\n".join(rows))
    return folder


def test_a_flow_models_runs_are_framed_in_seconds_under_their_stated_wind(tmp_path, area):
    *leaks, quiet = read_recordings(runs(tmp_path), area, Tables())
    (release,) = leaks[0].releases
    assert (release.source, release.start, release.end, release.rate_kg_h) == (0, 1, 8, 2.5)
    assert leaks[0].ppm[:3, 0].tolist() == [2.5, 12.5, 22.5]
    assert leaks[0].wind[0] == pytest.approx([3, 0])
    assert (len(leaks), leaks[0].modelled, quiet.releases) == (5, True, ())


def test_a_run_written_less_often_than_frames_has_no_gaps(tmp_path, area):
    first = read_recordings(runs(tmp_path, step=20), area, Tables())[0]
    assert first.ppm[:3, 0].tolist() == [0, 10, 20]


def test_tables_are_in_the_detectors_own_units(tmp_path):
    site = yard(tmp_path)
    loop = '"mA", loop = { unit = "%LEL", span = 100 }'
    site.write_text(site.read_text().replace('"ppm"', loop, 1))
    first = read_recordings(runs(tmp_path, step=10), area_of(site), Tables())[0]
    assert first.ppm[1:3, 0].tolist() == [18_750, 50_000]  # 10 and 20 mA


def test_a_campaign_is_cut_between_releases_and_held_out_by_release(tmp_path, area):
    recordings = read_recordings(campaign(tmp_path), area, Tables())
    assert [len(each.releases) for each in recordings] == [1, 2, 1, 1, 0, 1]
    assert sum(len(each.ppm) for each in recordings) == 2100
    assert not any(each.modelled for each in recordings)
    known, unseen = hold_out(recordings, seed=0)
    assert (sum(bool(each.releases) for each in unseen), len(known) + len(unseen)) == (1, 6)


def test_frames_are_graded_from_the_first_gas_and_not_while_two_leak(tmp_path, area):
    first, double, *_ = read_recordings(campaign(tmp_path), area, Tables())
    layout, rng = Layout.of(area), np.random.default_rng(0)
    labels = truth(as_recorded(layout, first, rng))
    assert labels[[99, 100, 102, 103, 149, 150]].tolist() == [2, SKIP, SKIP, 1, 1, 2]
    assert truth(as_recorded(layout, double, rng))[255 - 175] == SKIP


def test_training_mixes_recordings_with_simulation(tmp_path, area):
    recordings = read_recordings(campaign(tmp_path), area, Tables())
    recorded, simulated = (mixed_batch(Layout.of(area), recordings, (0, n)) for n in (0, 1))
    assert recorded.leaking.any(axis=(0, 1)).tolist() == [False, True, False]
    assert np.isnan(recorded.log_rate).all()
    assert simulated.leaking[..., 0].any()


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("run.csv,Pimp,15,80,,3,270", r"releases.csv.*Did you mean 'Pump'"),
        ("run.csv,,15,80,,3,270", "line 7.*no `source`"),
        ("run.csv,Pump,80,15,,3,270", "line 7.*end after it starts"),
        ("run.csv,Pump,,,,3,270", "line 7.*`start_s` and `end_s`"),
        ("run.csv,Pump,15,80,0,3,270", "line 7.*above zero"),
        ("run.csv,Pump,15,80,,3,", "line 7.*both"),
        ("run.csv,Pump,15,80,,,", "run.csv.*speed"),
        ("run.csv,Pump,500,600,,3,270", "run.csv: its times miss the release"),
        ("0.csv,Pump,85,95,,3,90", "several winds"),
        ("gone.csv,Pump,15,80,,3,270", "gone.csv"),
    ],
)
def test_mistakes_are_explained(tmp_path, area, row, cause):
    with pytest.raises(UserError, match=cause):
        read_recordings(runs(tmp_path, row), area, Tables())


def test_too_little_and_too_much_are_refused(tmp_path, area):
    with pytest.raises(UserError, match=r"no releases\.csv"):
        read_recordings(tmp_path, area, Tables())
    (runs(tmp_path) / "releases.csv").write_text(HEADER + "0.csv,Pump,15,80,,3,270")
    with pytest.raises(UserError, match="At least 5"):
        read_recordings(tmp_path, area, Tables())
    write_table(tmp_path / "0.csv", [0, START], np.zeros((2, 4)))
    with pytest.raises(UserError, match="limit"):
        read_recordings(tmp_path, area, Tables())
