"""Turns what an instrument sent into ppm or wind. Whatever cannot be believed becomes NaN."""

import math
from bisect import bisect
from collections.abc import Callable
from itertools import chain
from typing import NamedTuple, Self

from plumewatch.core.framing.window import Cell
from plumewatch.readings import OVER_RANGE
from plumewatch.site.areas import Area, Detector, Loop, Wind
from plumewatch.units import METRES_PER_SECOND

CREDIBLE_PPM = 1_100_000.0  # pure gas, with a span error
CREDIBLE_MILLIAMPS = 30.0  # no transmitter drives more
UNKNOWN_RANGE = 10  # times its most background: a detector's least range, where none is stated
CREDIBLE_WIND_M_S = 120.0
CREDIBLE_DEGREES = (-360.0, 720.0)
NO_WIND = (math.nan, math.nan)


class Scale(NamedTuple):
    """A detector's levels, in ppm."""

    zero_below: float
    max_background: float
    full_scale: float

    @classmethod
    def of(cls, area: Area, detector: Detector) -> Self:
        zero_below = (detector.zero_below or 0) * area.ppm_per_unit(detector)
        return cls(zero_below, area.max_background_ppm(detector), area.full_scale_ppm(detector))


def gas_limits(area: Area, detector: Detector) -> tuple[float, float]:
    """The credible range, in its own unit. A zero drifts no further down than up."""
    to_ppm = area.ppm_per_unit(detector)
    return -area.max_background_ppm(detector) / to_ppm, CREDIBLE_PPM / to_ppm


def over_range_value(area: Area, detector: Detector) -> float:
    """What over-range is read as, in the detector's unit. It reaches every set point."""
    scale, to_ppm = Scale.of(area, detector), area.ppm_per_unit(detector)
    top = scale.full_scale if scale.full_scale < math.inf else UNKNOWN_RANGE * scale.max_background
    return max(min(top, CREDIBLE_PPM) / to_ppm, detector.high or 0, detector.high_high or 0)


def loop_reader(
    loop: Loop, on_calibration: Callable[[], None], on_ambiguity: Callable[[], None]
) -> Callable[[float], float]:
    """From mA to the loop's unit. A detector's own bands come before the general fault limits.

    NAMUR NE 43 calls a high current a fault, but many gas detectors signal over-range with it.
    """

    def read(milliamps: float) -> float:
        if loop.calibrating and loop.calibrating[0] <= milliamps <= loop.calibrating[1]:
            on_calibration()
            return math.nan
        is_in_band = loop.over_range and loop.over_range[0] <= milliamps <= loop.over_range[1]
        if is_in_band or milliamps == OVER_RANGE:
            return OVER_RANGE
        if not loop.over_range and loop.fault_above <= milliamps <= CREDIBLE_MILLIAMPS:
            on_ambiguity()
            return OVER_RANGE
        if not loop.fault_below < milliamps < loop.fault_above:
            return math.nan
        # Rounded, so that 7.2 mA of 100 is 20 and reaches a set point of 20.
        return min(round((milliamps - 4) / 16, 12), 1.0) * loop.span

    return read


def wind_limits(wind: Wind) -> list[tuple[float, float]]:
    """The credible range of each wind tag, in its own unit."""
    fastest = CREDIBLE_WIND_M_S / METRES_PER_SECOND[wind.unit]
    return [(0.0, fastest), CREDIBLE_DEGREES] if wind.speed else [(-fastest, fastest)] * 2


def means(cells: list[Cell]) -> list[float]:
    """The mean of each cell's good readings."""
    if all(cells) and len(only := list(chain.from_iterable(map(dict.values, cells)))) == len(cells):
        return only
    plain = [sum(cell.values()) / len(cell) if cell else math.nan for cell in cells]
    if math.isnan(sum(plain)):
        for slot, cell in enumerate(cells):
            if len(cell) > 1 and math.isnan(plain[slot]) and (good := _good(cell)):
                plain[slot] = sum(good.values()) / len(good)
    return plain


def wind_vector(wind: Wind, cells: list[Cell], values: list[float]) -> tuple[float, float]:
    """The air's mean velocity east and north, from the wind tags' cells and their means."""
    first, second = values
    scale, offset = METRES_PER_SECOND[wind.unit], wind.offset_deg
    if wind.east:
        cos, sin = math.cos(math.radians(offset)), math.sin(math.radians(offset))
        return scale * (first * cos + second * sin), scale * (second * cos - first * sin)
    if first == 0:
        return 0.0, 0.0  # many vanes give no direction in a calm
    if math.isnan(first + second):
        return NO_WIND
    pairs = [values] if len(cells[1]) == 1 else _paired(_good(cells[0]), _good(cells[1]))
    east = north = 0.0
    for speed, direction in pairs:
        blows_from = math.radians(direction + offset)
        east -= speed * math.sin(blows_from)
        north -= speed * math.cos(blows_from)
    return east * scale / len(pairs), north * scale / len(pairs)


def _paired(speeds: Cell, directions: Cell) -> list[list[float]]:
    """Each direction, with the speed that was measured nearest in time."""
    stamps = sorted(speeds)

    def nearest(at: float) -> float:
        after = bisect(stamps, at)
        return min(stamps[max(after - 1, 0) : after + 1], key=lambda stamp: abs(stamp - at))

    return [[speeds[at if at in speeds else nearest(at)], to] for at, to in directions.items()]


def _good(cell: Cell) -> Cell:
    return {at: value for at, value in cell.items() if value == value}
