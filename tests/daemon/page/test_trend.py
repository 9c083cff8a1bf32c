import math

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from plumewatch.page.trend import Trend


def unpack(trend, since=0.0):
    series = trend.since(since)
    values = np.frombuffer(series.values, "<f4").reshape(-1, series.columns)
    return np.frombuffer(series.times, "<f8"), values


def filled(rows, peaks=1, keep_s=math.inf, room=32):
    trend = Trend(len(rows[0]), peaks, period_s=1, keep_s=keep_s, room=room)
    for time, row in enumerate(rows):
        trend.append(time, row)
    return trend


@given(st.integers(16, 64), st.integers(1, 1500), st.integers(0, 2**16))
def test_it_stays_in_its_room_and_loses_no_peak(room, count, seed):
    chance = np.random.default_rng(seed)
    rows = chance.random((count, 2), np.float32)
    rows[1:][chance.random((count - 1, 2)) < 0.3] = np.nan
    times, values = unpack(filled(rows.tolist(), peaks=2, room=room))
    assert len(times) < room
    assert (np.diff(times) > 0).all()
    assert np.nanmax(values, axis=0).tolist() == np.nanmax(rows, axis=0).tolist()
    np.testing.assert_array_equal(values[-(room // 4) :], rows[-(room // 4) :])


def test_a_peak_keeps_its_own_time_and_wind():
    times, values = unpack(filled([[50.0 * (n == 77), n] for n in range(1000)]))
    assert (times[values[:, 0].argmax()], values[values[:, 0].argmax(), 1]) == (77, 77)


def test_missing_never_becomes_zero():
    _, values = unpack(filled([[math.nan, 1.0]] * 500, peaks=2))
    assert np.isnan(values[:, 0]).all()


def test_old_rows_go_before_recent_ones_are_merged():
    times, _ = unpack(filled([[1.0]] * 1000, keep_s=20))
    assert times[0] > 960
    assert (np.diff(times) == 1).all()


def test_a_clock_that_steps_back_forgets_the_future():
    trend = filled([[1.0]] * 10)
    trend.append(4, [2.0])
    times, values = unpack(trend, since=3)
    assert (times.tolist(), values.tolist()) == ([3, 4], [[1], [2]])


def test_a_late_row_takes_its_place():
    trend = filled([[1.0], [3.0]])
    trend.insert(0.5, [2.0])
    assert unpack(trend)[1].ravel().tolist() == [1, 2, 3]
