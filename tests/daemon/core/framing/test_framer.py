"""Timelines of stamps. Each reading's value is its row, so a frame shows what was put in it."""

import random
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import msgpack

from plumewatch.core.framing.framer import Framer
from plumewatch.core.framing.state import FramerState
from plumewatch.readings import Now

T0 = 1_700_000_040.0  # a whole minute
YEAR = 365 * 86_400
TAGS = 5
STAMPS = st.floats(-T0, 60_500) | st.floats(62_000, 1e11)  # any but those of the rows checked


class Area:
    """`live` lets real time pass with the rows; otherwise they are a backlog at full speed."""

    def __init__(self, live=False, period=60, wall=T0):
        self.frames, self.dropped = [], Counter()
        self.moved = {}
        self.live, self.period = live, period
        self.now = Now(wall if live else wall + 5 * YEAR, 0.0)
        self.start(FramerState.fresh(TAGS, self.now))

    def start(self, state):
        self.framer = Framer(state, self.period, 3 * self.period, keep_s=7 * 86_400)

    @property
    def offsets(self):
        return set(self.framer.state.clocks.offsets)

    @property
    def late_from(self):
        index = self.framer.state.late_from
        return index and index * self.period - T0

    def use(self, framed):
        for frame in framed.frames if framed else ():
            cells = [sorted(cell.values()) for cell in frame.cells]
            self.frames.append((frame.index * self.period - T0, cells))
        for slot, value, _, at in framed.moves if framed and not framed.stepped else ():
            self.moved[(at - T0) // self.period * self.period, slot] = value
        if framed and framed.stepped:  # those that were refused begin the new timeline
            self.dropped["too old"] -= len(framed.moves)
        self.dropped.update([framed.refusal] if framed and framed.refusal else [])

    def wait(self, seconds):
        for _ in range(int(seconds)):
            self.now = Now(self.now.wall + 1, self.now.monotonic + 1)
            self.use(self.framer.tick(self.now))

    def send(self, slot, value, offset):
        self.use(self.framer.add(slot, value, T0 + offset, self.now))

    def rows(self, rows, shift=0, errors=None, without=()):
        for row in rows:
            for slot in range(TAGS):
                if slot not in without:
                    self.send(slot, row, row * self.period + shift + (errors or {}).get(slot, 0))
            if self.live:
                self.wait(self.period)
        return self

    def finish(self):
        self.use(self.framer.finish(self.now))
        return self.frames


def reviewed(area):
    """The frames, with the readings that a wrong clock had kept out of them."""
    frames = area.finish()
    for start, cells in frames:
        for slot, cell in enumerate(cells):
            cell += [area.moved[start, slot]] if not cell and (start, slot) in area.moved else []
    return frames


def whole(rows, shift=0):
    return [(row * 60 + shift, [[row]] * TAGS) for row in rows]


live_or_backlog = pytest.mark.parametrize("live", [True, False], ids=["live", "backlog"])
first_middle_or_last = pytest.mark.parametrize("slot", [0, 2, TAGS - 1])


def test_a_frame_closes_once_every_live_tag_has_moved_past_it():
    area = Area().rows([0])
    for slot in range(TAGS - 1):
        area.send(slot, 1, 60)
    assert area.frames == []
    area.send(TAGS - 1, 1, 60)
    assert area.frames == whole([0])


def test_a_silent_tag_holds_a_frame_open_only_for_the_grace():
    area = Area(live=True)
    for second in range(91):
        for slot in range(TAGS if second < 30 else TAGS - 1):
            area.send(slot, 1, second)
        assert len(area.frames) == (second == 90)
        area.wait(1)


def test_readings_out_of_order_within_the_open_frames_find_their_own():
    area = Area().rows([0])
    area.send(0, 1, 65)
    area.send(0, 0.5, 30)
    assert area.finish()[0][1][0] == [0, 0.5]


def test_a_duplicate_counts_once_but_a_new_value_under_a_coarse_stamp_counts():
    area = Area().rows([0, 0])
    area.send(0, 7, 0)
    area.send(0, 7, 0)
    assert area.finish()[0][1][0] == [0, 7]
    assert area.dropped == {"duplicate": TAGS + 1}


def test_a_flood_from_one_tag_is_refused_and_counted():
    area = Area(period=1).rows([0])
    for n in range(1, 1000):
        area.send(0, n, n / 1000)
    assert len(area.finish()[0][1][0]) == 200
    assert area.dropped == {"too fast": 800}


@live_or_backlog
def test_a_reading_for_a_closed_frame_is_late(live):
    area = Area(live).rows(range(4))
    area.send(0, 99, 10)
    assert area.rows(range(4, 6)).finish() == whole(range(6))
    assert (area.late_from, area.dropped) == (0, {})


def test_silence_closes_open_frames_and_leaves_the_rest_for_the_backlog():
    area = Area(live=True).rows(range(3))
    area.wait(3600)
    assert area.frames == whole(range(3))
    area.live = False
    assert area.rows(range(3, 63)).finish() == whole(range(63))


def test_the_last_frame_of_a_backlog_does_not_wait_a_whole_period():
    area = Area(period=3600).rows(range(3))
    area.wait(4)
    assert len(area.frames) == 3


def test_a_pause_in_a_backlog_does_not_cut_a_frame_short():
    area = Area()
    for second in range(0, 180, 10):
        area.wait(10 if second == 90 else 0)
        for slot in range(TAGS):
            area.send(slot, second, second)
    assert [len(cells[0]) for _, cells in area.finish()] == [6, 6, 6]


@live_or_backlog
@first_middle_or_last
@pytest.mark.parametrize("good_rows", [0, 5])
@pytest.mark.parametrize("error", [600, YEAR])
def test_one_clock_that_is_ahead_changes_no_frame(live, slot, good_rows, error):
    area = Area(live).rows(range(good_rows)).rows(range(good_rows, 20), errors={slot: error})
    assert area.offsets == {slot}
    assert (reviewed if not live else Area.finish)(area.rows(range(20, 30))) == whole(range(30))
    assert not area.offsets


def test_a_clock_a_little_ahead_makes_no_other_reading_late():
    area = Area(live=True)
    for second in range(600):
        for slot in range(TAGS):
            area.send(slot, second, second + (40 if slot == 1 else 0))
        area.wait(1)
    assert not area.dropped
    assert {len(cells[0]) for _, cells in area.finish()[:10]} == {60}


@live_or_backlog
@pytest.mark.parametrize("good_rows", [0, 5])
@pytest.mark.parametrize("error", [-600, -T0])
def test_a_steady_lag_joins_the_current_frame(live, good_rows, error):
    area = Area(live).rows(range(good_rows)).rows(range(good_rows, 30), errors={TAGS - 1: error})
    frames = area.finish()
    if (live, good_rows, error) == (False, 0, -600):  # the backlog begins at its oldest timestamp
        frames = [(start, cells) for start, cells in frames if start >= 0]
    assert [(start, cells[:-1]) for start, cells in frames] == [
        (start, cells[:-1]) for start, cells in whole(range(30))
    ]
    assert frames[15:] == whole(range(15, 30))


@live_or_backlog
def test_a_catch_up_burst_is_merely_late(live):
    area = Area(live).rows(range(5)).rows(range(5, 25), without={0})
    for row in range(5, 20):
        area.send(0, row, row * 60)
    frames = area.rows(range(25, 30)).finish()
    assert [cells[0] for _, cells in frames[5:]] == [[]] * 20 + [[row] for row in range(25, 30)]
    assert (area.late_from, area.dropped, area.offsets) == (300, {}, set())


def test_a_large_burst_of_old_readings_does_not_step_a_live_area():
    area = Area(live=True).rows(range(5))
    area.live = False
    area.rows(range(5000), shift=-YEAR).live = True
    assert area.rows(range(5, 10)).finish() == whole(range(10))


@pytest.mark.parametrize("before", [0, 5])
def test_devices_may_empty_their_queues_one_after_another(before):
    area = Area(live=True).rows(range(before))
    area.wait(1800)
    for slot in range(TAGS):
        for row in range(before, 35):
            area.send(slot, row, row * 60)
    assert area.finish() == whole(range(35))


def test_stamps_that_run_away_into_the_future_do_not_take_the_area_along():
    area = Area(live=True).rows(range(5))
    for n in range(5000):
        area.send(0, -1, 300 + n * 30)
    assert max(start for start, _ in area.finish()) <= 360


@live_or_backlog
def test_a_whole_area_sent_again_counts_once(live):
    area = Area(live).rows(range(50))
    area.live = False
    area.rows(range(10, 40)).live = live
    assert area.rows(range(50, 60)).finish() == whole(range(60))


@live_or_backlog
@pytest.mark.parametrize("step", [3600, YEAR, -86_400, -YEAR])
def test_frames_follow_a_step_of_the_whole_area(live, step):
    area = Area(live).rows(range(10)).rows(range(10, 20), shift=step)
    area.wait(121 * (not live))
    assert area.rows([20], shift=step).finish() == whole(range(10)) + whole(range(10, 21), step)
    assert not +area.dropped


@pytest.mark.parametrize("step", [YEAR, -YEAR])
def test_frames_follow_clocks_that_step_one_by_one(step):
    area = Area(live=True).rows(range(10))
    for stepped in range(1, TAGS + 1):
        area.rows(
            range(stepped * 10, stepped * 10 + 10), errors=dict.fromkeys(range(stepped), step)
        )
    assert area.finish()[-5:] == whole(range(55, 60), step)
    assert not area.offsets


def test_a_gateway_in_1970_still_goes_by_the_devices_stamps():
    area = Area(live=True, wall=10.0).rows(range(5)).rows(range(5, 10), without={1})
    assert area.rows(range(10, 15)).finish()[10:] == whole(range(10, 15))
    assert not area.offsets


@live_or_backlog
def test_the_few_tags_that_are_left_carry_on(live):
    area = Area(live).rows(range(5)).rows(range(5, 30), without={0, 1, 2, 3})
    assert [cells[-1] for _, cells in area.finish()] == [[row] for row in range(30)]


@given(st.integers(0, 10_000), st.sampled_from([0.05, 0.5, 0.95]))
def test_any_stream_in_order_loses_nothing_and_ignores_a_restart(seed, density):
    chance = random.Random(seed)
    area, expected, at = Area(), {}, 0.0
    for value in range(150):
        at += chance.choice([1, 7, 60, 60, 61, 500])
        for slot in chance.sample(range(TAGS), TAGS):
            if chance.random() < density:
                area.send(slot, value, at)
                expected.setdefault(at // 60 * 60, [[] for _ in range(TAGS)])[slot].append(value)
        if chance.random() < 0.05:
            area.start(msgpack.decode(msgpack.encode(area.framer.state), type=FramerState))
    assert area.finish() == sorted(expected.items())


@given(st.lists(st.tuples(st.integers(0, TAGS - 1), STAMPS, st.booleans())))
def test_no_stamps_can_stop_good_ones_from_being_framed_again(readings):
    area = Area(live=True)
    for slot, offset, pause in readings:
        area.send(slot, -1, offset)
        area.wait(pause)
    assert area.rows(range(1000, 1031)).frames[-5:] == whole(range(1025, 1030))
