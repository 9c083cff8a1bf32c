import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from plumewatch.errors import UserError
from plumewatch.site.tables import Tables
from plumewatch_export.trials.grading import Answers, confused_pairs, gain
from plumewatch_export.trials.splits import split
from plumewatch_export.trials.winds import EvenRose, WindHistory, bearings
from tests.support.layouts import area_of, yard


def test_grades_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    answers = Answers(rng.dirichlet([1, 1, 1], 200), rng.integers(3, size=200))
    likeliest = answers.chances.argmax(axis=1)
    assert answers.accuracy == metrics.accuracy_score(answers.truth, likeliest)
    assert answers.log_loss == pytest.approx(metrics.log_loss(answers.truth, answers.chances))
    assert (answers.confusion == metrics.confusion_matrix(answers.truth, likeliest)).all()


def test_a_gain_has_the_interval_of_a_paired_t_test():
    ours, theirs = np.random.default_rng(0).random((2, 9))
    mean, margin = gain(ours, theirs)
    expected = stats.ttest_rel(ours, theirs).confidence_interval()
    assert (mean - margin, mean + margin) == pytest.approx(tuple(expected))
    assert gain([1], [0]) == (1, np.inf)


def test_confusion_counts_both_ways_and_the_worst_pair_is_first():
    mistaken = np.array([[0.6, 0.3, 0.1], [0.1, 0.4, 0.5], [0, 0.5, 0.5]])
    assert confused_pairs(mistaken, 0.1) == [(1, 2, 0.5), (0, 1, 0.2)]


def test_a_split_holds_a_fifth_out_and_loses_nothing():
    known, held = split(range(160), seed=1)
    assert (len(held), sorted(known + held)) == (32, list(range(160)))


def test_the_even_rose_has_every_speed_in_every_quarter():
    winds = np.array(EvenRose().stretches(np.random.default_rng(0), 16, 3, 60))[:, 1]
    assert len(set(zip(bearings(winds) // 90, np.hypot(*winds.T).round(), strict=True))) == 16


def test_a_wind_history_is_read_in_the_sites_units_and_without_its_nonsense(tmp_path):
    site = yard(tmp_path)
    site.write_text(
        site.read_text().replace('"from" }', '"from", unit = "km/h", offset_deg = 90 }')
    )
    table = tmp_path / "wind.csv"
    table.write_text("Time;Speed;From\n2024-01-01 00:00;18,0;180\n2024-01-01 01:00;-999;0\n")
    history = WindHistory.read(table, area_of(site), Tables())
    assert history.stretches(np.random.default_rng(0), 1, 2, 60)[0] == pytest.approx(
        np.array([[5, 0], [5, 0]])
    )
    table.write_text("time,speed,from\n2024-01-01 01:00,-999,0\n")
    with pytest.raises(UserError, match="no row has a credible speed and from"):
        WindHistory.read(table, area_of(site), Tables())
