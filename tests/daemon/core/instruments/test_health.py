import math
import random

import pytest

from plumewatch.errors import UserError
from tests.support.timeline import CORNERS, Timeline, small_site


@pytest.fixture
def yard():
    return Timeline(small_site()).play(5)


def faults(yard):
    return [alarm.faults for alarm in yard.on("fault")]


def test_a_short_gap_is_no_fault(yard):
    assert yard.play(2, without=["A"]).play(5).published == []


@pytest.mark.parametrize(
    ("trouble", "fault"), [({"without": ["A"]}, "stale"), ({"A": math.nan}, "bad quality")]
)
def test_a_lasting_loss_is_one_fault_that_clears(yard, trouble, fault):
    assert faults(yard.play(10, **trouble).restart().play(10, **trouble).play(2)) == [
        {"A": fault},
        {},
    ]


def test_a_dead_link_raises_one_alarm(yard):
    yard.wait(3600)
    assert [(topic, alarm.active) for topic, alarm, _ in yard.published] == [
        ("alarm/yard/blind", True)
    ]
    assert yard.play(2).states("blind") == ["unacknowledged", "returned"]
    assert faults(yard) == []


def test_an_area_that_never_hears_anything_is_blind():
    assert Timeline(small_site()).wait(600).on("blind")[0].working == 0


def test_an_area_is_blind_with_fewer_than_half_its_detectors(yard):
    assert yard.play(10, without="AB").on("blind") == []
    (blind,) = yard.play(10, without="ABC").on("blind")
    assert (blind.active, blind.working, blind.needed) == (True, 1, 2)


def test_a_new_fault_must_be_acknowledged_afresh(yard):
    yard.play(10, without="A").order("ack", "yard/fault").play(10, without="AB")
    assert yard.states("fault") == ["unacknowledged", "acknowledged", "unacknowledged"]


def test_a_tag_that_reports_slowly_is_not_stale_each_time(yard):
    for _ in range(10):
        yard.play(9, without="A").play()
    assert faults(yard) == [{"A": "stale"}, {}] * 2


def test_a_wrong_clock_is_a_fault_and_its_detector_still_counts(yard):
    for _ in range(5):
        yard.send(("A", 3.0, yard.stamp + 1e7)).play(without="A")
    assert faults(yard) == [{"A": "clock"}]
    assert [frame.ppm[0] for frame in yard.frames[5:]] == [3.0] * (len(yard.frames) - 5)


def test_a_detector_that_freezes_is_masked_until_it_moves(yard):
    noise = random.Random(1)
    for _ in range(20):
        yard.play(A=noise.gauss(2, 0.05))
    yard.play(40, A=2.1)
    assert math.isnan(yard.frames[-1].ppm[0])
    assert faults(yard.play(2, A=2.0)) == [{"A": "stuck"}, {}]


def test_a_steady_zero_is_not_stuck(yard):
    noise = random.Random(1)
    for _ in range(100):
        yard.play(**{tag: noise.gauss(2, 0.05) for tag in CORNERS} | {"A": 0.0})
    assert faults(yard) == []


def test_calibration_is_a_fault_only_when_forgotten():
    loop = {"unit": "ppm", "span": 100, "calibrating": [3.4, 3.6]}
    yard = Timeline(small_site({"unit": "mA", "loop": loop})).play(5, A=4.3)
    assert faults(yard.play(25, A=3.5)) == []
    assert faults(yard.play(10, A=3.5)) == [{"A": "calibrating"}]


def test_an_area_whose_stamps_freeze_is_blind(yard):
    frozen = yard.stamp
    for level in range(5):
        yard.send(*((tag, level, frozen) for tag in CORNERS)).wait(60)
    assert yard.states("blind") == ["unacknowledged"]


def test_an_outage_is_not_taken_for_a_slow_pace(yard):
    yard.wait(1200).play().wait(180)
    assert yard.states("blind") == ["unacknowledged", "returned", "unacknowledged"]


def test_a_fault_that_keeps_coming_back_stands_until_it_stays_away(yard):
    for _ in range(10):
        yard.play(5, without="ABC").play(3)
    assert [alarm.active for alarm in yard.on("blind")] == [True, False, True, False, True]
    assert not yard.play(10).on("blind")[-1].active


def test_a_new_detector_in_the_site_file_does_not_clear_blind(yard):
    yard.play(10, without="BCD").restart(small_site({"tag": "E"})).play(10, without="BCD")
    assert yard.states("blind") == ["unacknowledged"]


def test_the_end_of_an_inhibit_does_not_clear_blind(yard):
    yard.order("inhibit", "B", 900).order("inhibit", "C", 900).wait(1200)
    assert yard.states("blind") == ["unacknowledged"]
    assert yard.play(2).states("blind") == ["unacknowledged", "returned"]


def test_ending_an_inhibit_that_was_never_begun_is_refused(yard):
    with pytest.raises(UserError, match="A is not inhibited"):
        yard.play(10, without="A").order("inhibit", "A", 0)
    assert faults(yard) == [{"A": "stale"}]


def test_an_inhibit_mends_no_fault(yard):
    yard.play(10, without="A").order("inhibit", "A", 600).play(5, without="A")
    assert faults(yard.order("inhibit", "A", 0).play(10, without="A")) == [{"A": "stale"}]
    assert faults(yard.play(2)) == [{"A": "stale"}, {}]


def test_short_dropouts_do_not_flood_the_fault_alarm(yard):
    for n in range(60):
        yard.play(5, without="ABCD"[n % 4]).play(15)
    assert len(faults(yard)) == 8  # of 120, were each dropout told
    assert faults(yard)[-1] == dict.fromkeys("ABCD", "stale")
    assert (faults(yard.play(60))[-1], yard.on("blind")) == ({}, [])
