import csv
import io
import tomllib
from contextlib import redirect_stdout

import numpy as np
import pytest
from distributed import LocalCluster

from plumewatch_export.cli import main
from plumewatch_export.surrogate import exchangers
from plumewatch_export.surrogate.network import mean_error
from plumewatch_export.surrogate.study import scored_rows
from plumewatch_export.surrogate.trials import Case, run_plumewatch, run_strategy
from tests.support.surrogates import plant, trained_exchangers, write_site, write_table


def test_each_exchanger_closes_its_energy_balance():
    feed, feed_in, product, product_in, _, _, *outlets = exchangers.offline_rows().T
    product_between, feed_between, feed_out, product_out = outlets
    feed, product = feed * exchangers.FEED_HEAT, product * exchangers.PRODUCT_HEAT
    assert feed * (feed_between - feed_in) == pytest.approx(
        product * (product_between - product_out)
    )
    assert feed * (feed_out - feed_between) == pytest.approx(
        product * (product_in - product_between)
    )


def test_each_duty_agrees_with_the_log_mean_temperature_difference():
    inputs = np.array([[100_000, 30, 100_000, 220, 1e-4, 2e-4]], float)
    product_between, feed_between, feed_out, product_out = exchangers.outlet_temperatures(inputs)[0]
    for area, fouling, rise, ends in [
        (120, 1e-4, feed_between - 30, (product_between - feed_between, product_out - 30)),
        (90, 2e-4, feed_out - feed_between, (220 - feed_out, product_between - feed_between)),
    ]:
        log_mean = (ends[0] - ends[1]) / np.log(ends[0] / ends[1])
        assert area / (2 / 4000 + fouling) * log_mean == pytest.approx(210_000 * rise)


def test_on_the_exchangers_we_halve_the_hybrids_error_and_keep_the_offline_set():
    offline = trained_exchangers().offline
    inputs, measured = np.hsplit(exchangers.online_rows(), [6])
    case = Case(exchangers.SURROGATE, trained_exchangers().bundle, offline, inputs, measured)
    ours, hybrid = run_plumewatch(case), run_strategy(case, "hybrid", 3e-5)
    assert mean_error(ours.predictions, measured) < mean_error(hybrid.predictions, measured) / 2
    x, y = offline.x.array(), offline.y.array()
    assert len(ours.mase) > 3
    assert mean_error(ours.network(x), y) < 1.1 * mean_error(offline.fit.array(), y)


@pytest.fixture(scope="module")
def studied(tmp_path_factory):
    """The command's arguments, what it printed and its report, for a table with a marker in it."""
    folder, rows = tmp_path_factory.mktemp("study"), plant(100)
    rows[60:, 3] += 2
    rows[51, 3] = -9999
    command = ["study", write_site(folder), write_table(folder / "data.csv", rows), "--every", 3]
    return command, *study(command, folder, "--jobs", 1)


def study(command, folder, *options):
    with redirect_stdout(io.StringIO()) as printed:
        assert main([*map(str, [*command, *options, "--report", folder / "study.html"])]) == 0
    return printed.getvalue().rpartition("\n\n")[0], (folder / "study.html").read_text()


def test_a_study_of_a_users_table_reports_every_strategy_and_suggests_tolerances(studied):
    _, printed, report = studied
    table, suggestion = printed.split("\n\n")
    errors = {line.split()[0]: float(line.split()[1]) for line in table.splitlines()[2:]}
    assert len(errors) == 8
    assert errors["plumewatch"] < errors["baseline"] < 1
    outputs = tomllib.loads(suggestion.partition("\n")[2])["outputs"]
    assert [each["tag"] for each in outputs] == ["purity", "duty"]
    for heading in ("Adaptability", "Robustness", "Predictions over time"):
        assert heading in report


def test_a_dask_cluster_gives_the_same_study_as_this_process(studied, tmp_path):
    command, *local = studied
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster:
        assert list(study(command, tmp_path, "--cluster", cluster.scheduler_address)) == local
        assert cluster.scheduler.n_tasks > 26  # so it was the cluster that ran the 26 trials


def test_a_long_table_is_studied_on_a_bounded_spread_of_its_rows():
    rows, given = scored_rows(np.arange(500_000)[:, None], every=None)
    assert 700 < given.sum() <= 750
    assert len(rows) <= 10_750
    assert (rows[0], rows[-1]) == (0, 499_999)


def test_a_report_cannot_overwrite_the_table(capsys):
    assert main(["study", "site.toml", "data.csv", "--report", "data.csv"]) == 2
    assert "must end in .html" in capsys.readouterr().err


def test_a_design_has_one_point_in_each_part_of_each_range(capsys):
    assert main(["design", "flow=10:30", "a=b=-1:0", "--points", "20"]) == 0
    header, *rows = csv.reader(capsys.readouterr().out.splitlines())
    assert header == ["flow", "a=b"]
    for parts in ((np.array(rows, float) - [10, -1]) * [1, 20]).T:
        assert sorted(parts.astype(int)) == list(range(20))


@pytest.mark.parametrize("bad", ["flow", "flow=3:1", "flow=1", "=1:2", "flow=0:inf"])
def test_a_bad_range_is_named(bad, capsys):
    assert main(["design", bad]) == 2
    assert repr(bad) in capsys.readouterr().err
