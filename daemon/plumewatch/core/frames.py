"""What the monitors are fed: one period's readings, averaged. NaN is missing, never zero."""

from msgspec import Struct


class AreaFrame(Struct, frozen=True, gc=False):
    area: str
    start: float  # epoch seconds; goes backward when the area's clocks step back
    skipped: int  # frames since the last one that had no readings at all
    ppm: list[float]  # by detector, with background; NaN when silent, faulty or inhibited
    wind_east: float  # the air's mean velocity in m/s, on the plan's axes
    wind_north: float
    frozen: tuple[int, ...] = ()  # detectors whose value has stopped changing
    is_wind_frozen: bool = False


class SurrogateFrame(Struct, frozen=True, gc=False):
    start: float
    inputs: list[float]  # in the order of `Surrogate.measured_inputs`
