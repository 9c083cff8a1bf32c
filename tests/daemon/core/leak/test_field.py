"""The built-in model on real releases. docs/results/leak.md has the figures and the goals.

Time to name and unlogged fall short of their goals, so these bounds guard what is reached.
"""

import pytest

from tests.support.leaks import field_scores


def test_the_metec_releases_are_named_live(field_data):
    scores = field_scores(field_data)
    assert scores.detected == scores.located == scores.releases == 8
    assert scores.wrong_name <= 0.02
    assert scores.named >= 0.8
    assert scores.minutes_to_name <= 20
    assert scores.raised <= 14
    assert scores.unlogged <= 0.4
    assert scores.rates_within_two >= 6


@pytest.mark.parametrize(("dead", "high"), [("N", "SE"), ("S", "NW"), ("E", "NE")])
def test_they_are_named_with_one_detector_dead_and_another_high(field_data, dead, high):
    scores = field_scores(field_data, dead, high)
    assert scores.detected == 8
    assert scores.located >= 7
    assert scores.wrong_name <= 0.05
    assert scores.named >= 0.7
    assert scores.minutes_to_name <= 40
    assert scores.raised <= 17
    assert scores.unlogged <= 0.42
