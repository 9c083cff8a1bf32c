"""Turns what an instrument sent into ppm or wind. Whatever cannot be believed becomes NaN."""

import math
from bisect import bisect
from typing import NamedTuple, Self

from plumewatch.core.framing.cells import Cell
from plumewatch.messages.alarms import Fault
from plumewatch.readings import OVER_RANGE
from plumewatch.site.areas import Area, Detector, Loop, Wind
from plumewatch.units import METRES_PER_SECOND

CREDIBLE_PPM = 1_100_000.0  # pure gas, with a span error
CREDIBLE_MILLIAMPS = 30.0  # no transmitter drives more
UNKNOWN_RANGE = 10  # times its most background: a detector's least range, where none is stated
CREDIBLE_WIND_M_S = 120.0
CREDIBLE_DEGREES = (-360.0, 720.0)
MAX_VALUE = 1e30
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


class Signal(NamedTuple):
    """What one tag's raw values mean. The limits are in its own unit, or in its loop's."""

    lowest: float = -MAX_VALUE
    highest: float = MAX_VALUE
    over_range: float = math.nan  # what over-range is read as
    loop: Loop | None = None

    @classmethod
    def of_detector(cls, area: Area, detector: Detector) -> Self:
        """A zero drifts no further down than up. Over-range reaches every set point."""
        (_, limit, full_scale), to_ppm = Scale.of(area, detector), area.ppm_per_unit(detector)
        top = min(full_scale if full_scale < math.inf else UNKNOWN_RANGE * limit, CREDIBLE_PPM)
        over_range = max(top / to_ppm, detector.high or 0, detector.high_high or 0)
        return cls(-limit / to_ppm, CREDIBLE_PPM / to_ppm, over_range, detector.loop)

    @classmethod
    def of_wind(cls, wind: Wind) -> list[Self]:
        fastest = CREDIBLE_WIND_M_S / METRES_PER_SECOND[wind.unit]
        if wind.speed:
            return [cls(0.0, fastest), cls(*CREDIBLE_DEGREES)]
        return [cls(-fastest, fastest)] * 2

    def read(self, raw: float) -> float:
        value = _from_milliamps(self.loop, raw) if self.loop else raw
        if value == OVER_RANGE:
            return self.over_range
        return value if self.lowest <= value <= self.highest else math.nan

    def good(self, cell: Cell) -> Cell:
        """The readings that can be believed, converted."""
        values = cell.values()
        total = sum(values)  # NaN if any is
        is_plain = cell and not self.loop and total == total
        if is_plain and self.lowest <= min(values) and max(values) <= self.highest:
            return cell
        return {at: value for at, raw in cell.items() if (value := self.read(raw)) == value}


def loop_fault(loop: Loop, milliamps: float) -> Fault | None:
    """NAMUR NE 43 calls a high current a fault, but many detectors signal over-range with it."""
    if loop.calibrating and loop.calibrating[0] <= milliamps <= loop.calibrating[1]:
        return "calibrating"
    if not loop.over_range and loop.fault_above <= milliamps <= CREDIBLE_MILLIAMPS:
        return "over range"
    return None


def _from_milliamps(loop: Loop, milliamps: float) -> float:
    """A detector's own bands come before the general fault limits."""
    if fault := loop_fault(loop, milliamps):
        return OVER_RANGE if fault == "over range" else math.nan
    is_in_band = loop.over_range and loop.over_range[0] <= milliamps <= loop.over_range[1]
    if is_in_band or milliamps == OVER_RANGE:
        return OVER_RANGE
    if not loop.fault_below < milliamps < loop.fault_above:
        return math.nan
    # Rounded, so that 7.2 mA of 100 is 20 and reaches a set point of 20.
    return min(round((milliamps - 4) / 16, 12), 1.0) * loop.span


def means(signals: list[Signal], cells: list[Cell]) -> list[float]:
    """Of each cell's good readings. The sums are exact, so the order of arrival changes nothing."""
    values = []
    for signal, cell in zip(signals, cells, strict=True):
        if len(cell) == 1:
            (value,) = cell.values()
            if signal[3] or not signal[0] <= value <= signal[1]:
                value = signal.read(value)
        else:
            good = signal.good(cell)
            value = math.fsum(good.values()) / len(good) if good else math.nan
        values.append(value)
    return values


def wind_vector(wind: Wind, cells: list[Cell], values: list[float]) -> tuple[float, float]:
    """The air's mean velocity east and north, from the wind tags' good readings and their means."""
    first, second = values
    scale, offset = METRES_PER_SECOND[wind.unit], wind.offset_deg
    if wind.east:
        cos, sin = math.cos(math.radians(offset)), math.sin(math.radians(offset))
        return scale * (first * cos + second * sin), scale * (second * cos - first * sin)
    if first == 0:
        return 0.0, 0.0  # many vanes give no direction in a calm
    if math.isnan(first + second):
        return NO_WIND
    pairs = _paired(*cells) if cells[0] and len(cells[1]) > 1 else [values]
    east = north = 0.0
    for speed, direction in pairs:
        blows_from = math.radians(direction + offset)
        east -= speed * math.sin(blows_from)
        north -= speed * math.cos(blows_from)
    return east * scale / len(pairs), north * scale / len(pairs)


def _paired(speeds: Cell, directions: Cell) -> list[list[float]]:
    """Each direction in turn, with the speed that was measured nearest in time."""
    times = sorted(speeds)

    def nearest(at: float) -> float:
        after = bisect(times, at)
        return min(times[max(after - 1, 0) : after + 1], key=lambda time: abs(time - at))

    return [
        [speeds[at if at in speeds else nearest(at)], directions[at]] for at in sorted(directions)
    ]
