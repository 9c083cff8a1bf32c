import math

import pytest

from tests.support.timeline import Timeline, small_site

LOOP = {"unit": "%LEL", "span": 100}


def frame_of(site, *readings):
    yard = Timeline(site)
    yard.send(*((tag, value, yard.stamp + second) for tag, value, second in readings))
    return yard.wait(100).frames[0]


def wind_of(frame):
    east, north = frame.wind_east, frame.wind_north
    return math.hypot(east, north), math.degrees(math.atan2(-east, -north)) % 360


@pytest.mark.parametrize(
    ("detector", "area", "value"),
    [
        ({"unit": "ppm"}, {"gas": "hydrogen"}, 400),
        ({"unit": "%vol"}, {"gas": "hydrogen"}, 0.04),
        ({"unit": "%LEL"}, {"gas": "hydrogen"}, 1),
        ({"unit": "%LEL"}, {}, 0.8),
        ({"unit": "%LEL"}, {"lel_percent_vol": 4.4}, 400 / 440),
        ({"unit": "mA", "loop": LOOP}, {"gas": "hydrogen"}, 4.16),
    ],
)
def test_each_unit_gives_the_same_ppm(detector, area, value):
    assert frame_of(small_site(detector, **area), ("A", value, 0)).ppm[0] == pytest.approx(400)


@pytest.mark.parametrize(
    ("bands", "milliamps", "percent_lel"),
    [
        ({}, 21.0, 100),
        ({}, 99.0, math.nan),
        ({"over_range": [20.5, 21]}, 22.0, math.nan),
        ({}, 3.5, math.nan),
        ({}, 20.4, 100),
        ({"over_range": [20.5, 22]}, 21.0, 100),
        ({"calibrating": [3.4, 3.6], "fault_below": 2}, 3.5, math.nan),
    ],
)
def test_each_loop_has_its_own_bands(bands, milliamps, percent_lel):
    frame = frame_of(small_site({"unit": "mA", "loop": LOOP | bands}), ("A", milliamps, 0))
    assert frame.ppm[0] == pytest.approx(percent_lel * 500, nan_ok=True)


def test_over_range_reaches_the_set_points():
    detector = {"unit": "mA", "loop": LOOP | {"over_range": [20.5, 22]}, "high_high": 60}
    assert Timeline(small_site(detector)).send(("A", 21.0, None)).on("high-high/A")[0].value == 100


def test_a_frame_averages_good_readings_and_missing_is_not_zero():
    readings = [("A", 2, 0), ("A", math.nan, 1), ("A", 4, 2), ("A", 1e30, 3), ("B", math.nan, 0)]
    frame = frame_of(small_site(), *readings)
    assert frame.ppm == pytest.approx([3, math.nan, math.nan, math.nan], nan_ok=True)
    assert math.isnan(frame.wind_east)


@pytest.mark.parametrize("lag", [0, 1])
def test_wind_is_averaged_as_a_vector(lag):
    readings = [("from", direction, 10 * n + lag) for n, direction in enumerate([355, 5, 15])]
    readings += [("speed", 2, 10 * n) for n in range(3)]
    assert wind_of(frame_of(small_site(), *readings)) == pytest.approx((1.98, 5), abs=0.01)


def test_a_calm_needs_no_direction():
    frame = frame_of(small_site(), ("speed", 0, 0))
    assert (frame.wind_east, frame.wind_north) == (0, 0)


@pytest.mark.parametrize(
    ("wind", "first", "second"),
    [
        ({"speed": "x", "direction": "y", "unit": "km/h"}, 18, 270),
        ({"speed": "x", "direction": "y", "unit": "knots"}, 9.7192, 270),
        ({"speed": "x", "direction": "y", "unit": "mph", "offset_deg": 30}, 11.1847, 240),
        ({"east": "x", "north": "y"}, 5, 0),
        ({"east": "x", "north": "y", "offset_deg": 90}, 0, 5),
    ],
)
def test_each_way_of_giving_the_wind_agrees(wind, first, second):
    frame = frame_of(small_site(wind=wind), ("x", first, 0), ("y", second, 0))
    assert wind_of(frame) == pytest.approx((5, 270), abs=1e-3)
