"""The life of an alarm, shown on a set point."""

from typing import get_args

import pytest

from plumewatch.core.alarms.states import PRIORITIES
from plumewatch.errors import UserError
from plumewatch.site.schema import AlarmKind
from tests.support.timeline import QUIET, Timeline, small_site

POINTS = {"high": 100, "high_high": 400}


@pytest.fixture
def yard():
    return Timeline(small_site(POINTS)).play(2)


def test_every_kind_has_a_priority():
    assert set(PRIORITIES) == set(get_args(AlarmKind))


def test_a_set_point_raises_on_the_reading_itself(yard):
    yard.send(("A", 400.0, yard.stamp))
    (high,), (high_high,) = yard.on("high/A"), yard.on("high-high/A")
    assert (high.active, high.priority, high_high.priority) == (True, "high", "critical")
    assert "A in yard reads 400 ppm" in high.message


def test_a_level_that_hovers_at_the_set_point_does_not_chatter(yard):
    for _ in range(5):
        yard.play(A=101).play(2, A=95)
    assert yard.states("high/A") == ["unacknowledged"]
    assert yard.play(2).states("high/A") == ["unacknowledged", "returned"]


def test_a_late_reading_is_checked_but_a_redelivered_one_is_not(yard):
    late = ("A", 150.0, yard.stamp - 600)
    yard.send(late).play(3).restart().send(late).play(3)
    assert yard.states("high/A") == ["unacknowledged", "latched"]
    assert yard.order("ack", "yard/high/A").send(late).states("high/A")[2:] == ["normal"]


@pytest.mark.parametrize("loss", [{"without": ["A"]}, {"A": float("nan")}], ids=["stale", "bad"])
def test_losing_the_detector_does_not_clear_its_alarm(yard, loss):
    assert yard.play(A=150).play(20, **loss).states("high/A") == ["unacknowledged"]


def test_an_acknowledged_alarm_returns_to_normal_and_the_action_is_recorded(yard):
    yard.play(A=150).order("ack", "yard/high/A", why="crew sent").play(3)
    assert yard.states("high/A") == ["unacknowledged", "acknowledged", "normal"]
    assert [alarm.sequence for alarm in yard.on("high/A")] == [1, 2, 3]
    assert len({alarm.id for alarm in yard.on("high/A")}) == 3
    (action,) = [message for topic, message, _ in yard.published if topic == "action"]
    assert (action.who, action.why, action.target) == ("sam", "crew sent", "yard/high/A")


def test_a_latching_alarm_stays_active_until_acknowledged():
    yard = Timeline(small_site(POINTS, alarms={"latch": ["high"]})).play(A=150).play(5)
    assert (yard.on("high/A")[-1].state, yard.on("high/A")[-1].value) == ("latched", 150)
    yard.restart().order("ack", "yard/high/A")
    assert [alarm.active for alarm in yard.on("high/A")] == [True, True, False]


def test_a_shelved_alarm_stays_truthful_and_comes_back(yard):
    yard.play(A=150).order("shelve", "yard/high/A", 600).play(3).play(10, A=150)
    assert [(alarm.state, alarm.active) for alarm in yard.on("high/A")] == [
        ("unacknowledged", True),
        ("shelved", True),
        ("shelved", False),
        ("shelved", True),
        ("unacknowledged", True),
    ]


@pytest.mark.parametrize(
    ("restart", "frames_left"),
    [({}, 10), ({"down_s": 300}, 5), ({"wall": 1000.0}, 10)],
    ids=["at once", "later", "in 1970"],
)
def test_a_shelf_survives_a_restart(yard, restart, frames_left):
    yard.play(A=150).order("shelve", "yard/high/A", 600).restart(**restart)
    assert yard.play(frames_left - 1, A=150).states("high/A")[-1] == "shelved"
    assert yard.play(A=150).states("high/A")[-1] == "unacknowledged"


def test_a_restart_neither_clears_nor_raises_again(yard):
    assert yard.play(A=150).restart().play(3, A=150).states("high/A") == ["unacknowledged"]
    assert yard.restart().play(3).states("high/A") == ["unacknowledged", "returned"]


def test_an_alarm_ends_when_its_set_point_leaves_the_site_file(yard):
    yard.play(A=150).restart(small_site())
    assert [alarm.active for alarm in yard.on("high/A")] == [True, False]
    assert "taken out of the site file" in yard.on("high/A")[-1].message


def test_a_bump_test_under_an_inhibit_raises_nothing_else(yard):
    yard.order("inhibit", "A", 600).play(4, A=5000).restart().play(4, A=5000).play(30)
    assert {topic for topic, _, _ in yard.published} == {"action", "alarm/yard/inhibit/A"}
    assert yard.states("inhibit/A") == ["acknowledged", "normal"]
    assert yard.play(A=150).states("high/A") == ["unacknowledged"]


def test_an_inhibit_does_not_clear_an_alarm(yard):
    yard.play(A=150).order("inhibit", "A", 600).play(9)
    assert yard.states("high/A") == ["unacknowledged"]


def test_a_tag_stays_one_level_of_a_topic():
    yard = Timeline(small_site(POINTS | {"tag": "a/#+"})).send(("a/#+", 150.0, None))
    assert [topic for topic, _, _ in yard.published] == ["alarm/yard/high/a%2F%23%2B"]


@pytest.mark.parametrize(
    ("order", "refusal"),
    [
        (("ack", "yard/hihg/A"), "Did you mean 'yard/high/A'"),
        (("ack", ""), "no alarm"),
        (("inhibit", "a", 60), "Did you mean 'A'"),
        (("inhibit", "A"), "needs a duration"),
        (("inhibit", "A", 90_000), "24 hours at most"),
        (("shelve", "yard/high/A", 60, " "), "needs a reason"),
    ],
)
def test_a_command_that_cannot_be_done_says_why(yard, order, refusal):
    with pytest.raises(UserError, match=refusal):
        yard.play(A=150).order(*order)


def test_frames_from_before_an_excess_do_not_clear_it():
    yard = Timeline(small_site({"high": 100})).play(5)
    began = yard.stamp
    yard.wait(1800)
    for tag, quiet in QUIET.items():
        levels = [quiet] * 20 + [150.0 if tag == "A" else quiet] * 10
        yard.send(*((tag, level, began + 60 * n) for n, level in enumerate(levels)))
    assert yard.wait(100).states("high/A") == ["unacknowledged"]


def test_a_leak_can_be_shelved_before_the_first_one():
    yard = Timeline(small_site()).play(30).order("shelve", "yard/leak", 7200)
    for level in range(100, 120):
        yard.play(A=level)
    assert {(a.state, a.active) for a in yard.on("leak")} == {("shelved", False), ("shelved", True)}


def test_an_alarm_is_found_by_its_tag_as_people_write_it():
    yard = Timeline(small_site({"tag": "c/1 é", "high": 100}))
    yard.send(("c/1 é", 500.0, yard.stamp)).order("ack", "yard/high/c/1 é")
    assert yard.states("high/c%2F1 %C3%A9") == ["unacknowledged", "acknowledged"]


def test_an_expired_shelf_asks_for_a_new_acknowledgement(yard):
    yard.play(A=150).order("ack", "yard/high/A").order("shelve", "yard/high/A", 600).play(11, A=150)
    assert yard.states("high/A") == ["unacknowledged", "acknowledged", "shelved", "unacknowledged"]
