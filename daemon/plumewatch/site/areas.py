"""`[[areas]]`: detectors, candidate sources and wind."""

import math
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, to_builtins

from plumewatch.site.section import Name, Period, Positive, Section, Tag
from plumewatch.units import GASES, GasName, GasUnit, SpeedUnit, ppm_per

Position = tuple[float, float, float]  # east, north, up; or latitude, longitude, metres up

# How far a detector's zero may drift, unless the site file says. See `Area.max_background_ppm`.
MONITOR_BACKGROUND_PPM = 10.0
BACKGROUND_SHARE = 0.05  # of the full scale, and at most of the lower explosive limit


class Loop(Section, frozen=True, kw_only=True):
    """What a 4-20 mA signal means. The default bands are those of NAMUR NE 43."""

    unit: GasUnit  # of the span
    span: Positive  # the gas at 20 mA
    fault_below: float = 3.6  # mA; this or less is a fault
    fault_above: float = 21.0  # mA; this or more is a fault, and gas too without `over_range`
    calibrating: tuple[float, float] | None = None  # mA; no reading, and no fault
    over_range: tuple[float, float] | None = None  # mA; at least full scale


class Detector(Section, frozen=True, kw_only=True):
    """Levels are in the detector's unit, or in its loop's."""

    tag: Tag  # as the inputs name it
    position: Position  # east, north and up, in the area's position unit
    unit: Literal[GasUnit, "mA"]  # of its readings
    loop: Loop | None = None  # what the current means, for the unit mA
    full_scale: Positive | None = None  # it saturates here; 100 for %LEL
    max_background: Positive | None = None  # more than this is gas, or a broken detector
    zero_below: Positive | None = None  # it reports less than this as zero
    high: Positive | None = None  # a set point, checked on every reading
    high_high: Positive | None = None  # a higher one

    @property
    def gas_unit(self) -> GasUnit:
        if self.loop is not None:
            return self.loop.unit
        assert self.unit != "mA"
        return self.unit

    def __post_init__(self) -> None:
        if (self.unit == "mA") != (self.loop is not None):
            raise ValueError(
                'unit = "mA" and `loop` go together, as in loop = { unit = "%LEL", span = 100 }'
            )
        if self.high and self.high_high and self.high >= self.high_high:
            raise ValueError("`high` must be below `high_high`")


class Source(Section, frozen=True, kw_only=True):
    name: Tag  # as alarms will give it
    position: Position  # where it is likeliest to leak


class Wind(Section, frozen=True, kw_only=True):
    """Tags for speed and direction, or for the two components."""

    speed: Tag | None = None  # goes with `direction`
    direction: Tag | None = None  # degrees clockwise from north that it blows from
    east: Tag | None = None  # the air's velocity toward the east
    north: Tag | None = None  # and toward the north
    unit: SpeedUnit = "m/s"  # of the speed or the components
    offset_deg: float = 0.0  # added to the vane's direction to give the plan's

    @property
    def tags(self) -> tuple[str, ...]:
        return tuple(tag for tag in (self.speed, self.direction, self.east, self.north) if tag)

    def __post_init__(self) -> None:
        if self.tags not in ((self.speed, self.direction), (self.east, self.north)):
            raise ValueError("give `speed` and `direction`, or `east` and `north`")


class Drawing(Section, frozen=True, kw_only=True):
    """A picture for the status page to draw the plan over."""

    file: Path  # the picture
    south_west: tuple[float, float]  # its lower left corner, in the area's position unit
    north_east: tuple[float, float]  # its upper right corner


class Area(Section, frozen=True, kw_only=True):
    name: Name  # in its alarms' topics
    gas: GasName  # that its detectors measure
    period_s: Period  # the length of a frame
    detectors: Annotated[tuple[Detector, ...], Meta(min_length=1, max_length=1000)]
    sources: Annotated[tuple[Source, ...], Meta(min_length=1, max_length=500)]
    wind: Wind | None = None
    model: Path | None = None  # the built-in model when absent
    position_unit: Literal["m", "ft", "lat-lon"] = "m"  # lat-lon takes heights in metres
    lel_percent_vol: Annotated[float, Meta(gt=0, le=100)] | None = None  # hydrogen 4, methane 5
    stale_s: Positive | None = None  # a tag silent for this long is at fault
    min_detectors: Annotated[int, Meta(ge=1)] | None = None  # blind with fewer; else half
    drawing: Drawing | None = None

    def ppm_per_unit(self, detector: Detector) -> float:
        return ppm_per(detector.gas_unit, self._lel_percent_vol)

    def full_scale_ppm(self, detector: Detector) -> float:
        """Infinite where the site file gives none."""
        usual = 100 if detector.unit == "%LEL" else math.inf
        scale = detector.full_scale or (detector.loop.span if detector.loop else usual)
        return scale * self.ppm_per_unit(detector)

    def max_background_ppm(self, detector: Detector) -> float:
        """A detector in ppm with no full scale is taken for a monitor of open air."""
        if detector.max_background:
            return detector.max_background * self.ppm_per_unit(detector)
        if detector.unit == "ppm" and not detector.full_scale:
            return MONITOR_BACKGROUND_PPM
        scale = min(self.full_scale_ppm(detector), 100 * ppm_per("%LEL", self._lel_percent_vol))
        return max(BACKGROUND_SHARE * scale, MONITOR_BACKGROUND_PPM)

    @property
    def _lel_percent_vol(self) -> float:
        return self.lel_percent_vol or GASES[self.gas].lel_percent_vol

    def evaluated_settings(self) -> object:
        """All but the layout that gives readings their meaning, as plain data."""
        scales = [
            (
                d.unit,
                d.loop,
                d.zero_below,
                self.full_scale_ppm(d),
                self.max_background_ppm(d),
                self.ppm_per_unit(d),
            )
            for d in self.detectors
        ]
        return to_builtins((self.gas, self.stale_s, self.wind, scales))

    @property
    def tags(self) -> tuple[str, ...]:
        """Detectors in order, then wind."""
        return tuple(d.tag for d in self.detectors) + (self.wind.tags if self.wind else ())
