"""Scores, on alarms whose figures can be worked out by hand."""

import math
from datetime import UTC, datetime

import pytest

from plumewatch.core.frames import AreaFrame
from plumewatch.core.plant import Results
from plumewatch.errors import UserError
from plumewatch.exam import Exam
from plumewatch.messages.base import Publication
from plumewatch.messages.leak import Leak, LeakAlarm
from plumewatch.scoring import LoggedRelease, score
from tests.support.timeline import small_site

PUMP = LoggedRelease(100 * 60, 200 * 60, "pump", 2.0)


def alarm(minute, *sources, active=True, rate=None):
    """Published at that minute: its frame began one earlier."""
    return LeakAlarm(
        time=datetime.fromtimestamp((minute - 1) * 60, UTC),
        active=active,
        message="",
        source=sources[0] if sources else None,
        rate_kg_h=rate,
        leaks=tuple(Leak(source=source) for source in sources),
    )


def scored(*alarms, releases=(PUMP,)):
    return score(alarms, releases, 0, 330 * 60, 60)


def test_each_figure_follows_its_definition():
    scores = scored(
        alarm(10),
        alarm(20, active=False),
        alarm(105),
        alarm(110, "valve"),
        alarm(119, "pump", rate=3.9),
        alarm(240, active=False),
    )
    assert (scores.releases, scores.detected, scores.located, scores.raised) == (1, 1, 1, 2)
    assert (scores.wrong_name, scores.named, scores.unlogged) == pytest.approx((0.1, 0.81, 0.1))
    assert (scores.minutes_to_name, scores.rates_within_two) == (19, 1)


def test_the_source_named_longest_decides_whether_it_is_located():
    scores = scored(alarm(100, "pump", rate=4.1), alarm(140, "valve"))
    assert (scores.located, scores.rates_within_two) == (0, 0)


def test_a_release_with_no_alarm_is_never_named():
    scores = scored()
    assert (scores.detected, scores.named, scores.minutes_to_name) == (0, 0, math.inf)
    assert "Time to name  never" in scores.lines()


def test_a_release_outside_the_record_is_left_out():
    assert scored(releases=[PUMP, LoggedRelease(-9000, -5000, "pump")]).releases == 1


def test_two_releases_at_once_are_both_credited():
    valve = LoggedRelease(PUMP.start, PUMP.end, "valve")
    scores = scored(alarm(100, "pump"), alarm(150, "pump", "valve"), releases=[PUMP, valve])
    assert (scores.located, scores.wrong_name, scores.named) == (2, 0, 0.75)


def exam(tmp_path, row):
    (log := tmp_path / "releases.csv").write_text(f"start,end,source\n{row}\n")
    return Exam(small_site(), log)


def test_a_log_is_held_against_what_was_published(tmp_path):
    held = exam(tmp_path, "1970-01-01T01:00:00Z,1970-01-01T02:00:00Z,PUMP")
    frames = [AreaFrame("yard", minute * 60, 0, [], 0, 0) for minute in range(200)]
    held.record(Results([Publication("alarm/yard/leak", alarm(75, "pump"), "yard")], frames))
    assert held.scores()["yard"].named == 0.75


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("2022-01-01T01:00:00Z,2022-01-01T02:00:00Z,pmup", "no source 'pmup'.*pump"),
        ("2022-01-01T02:00:00Z,2022-01-01T01:00:00Z,pump", "must end after it starts"),
    ],
)
def test_a_mistake_in_the_log_is_named(tmp_path, row, cause):
    with pytest.raises(UserError, match=cause):
        exam(tmp_path, row)
