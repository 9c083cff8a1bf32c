import csv
import tomllib

import numpy as np
import pytest

from plumewatch_export.cli import main
from plumewatch_export.surrogate import exchangers
from plumewatch_export.surrogate.network import mean_error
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


def test_a_study_of_a_users_table_reports_every_strategy_and_suggests_tolerances(tmp_path, capsys):
    rows = plant(160)
    rows[100:, 3] += 2
    site, data = write_site(tmp_path), write_table(tmp_path / "data.csv", rows)
    report = tmp_path / "study.html"
    options = ["--every", "3", "--jobs", "1", "--report", str(report)]
    assert main(["study", str(site), str(data), *options]) == 0
    table, suggestion, _ = capsys.readouterr().out.split("\n\n")
    errors = {line.split()[0]: float(line.split()[1]) for line in table.splitlines()[1:]}
    assert len(errors) == 8
    assert errors["plumewatch"] < errors["baseline"]
    outputs = tomllib.loads(suggestion.partition("\n")[2])["outputs"]
    assert [each["tag"] for each in outputs] == ["purity", "duty"]
    for heading in ("Adaptability", "Robustness", "Predictions over time"):
        assert heading in report.read_text()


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
