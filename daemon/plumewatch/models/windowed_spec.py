"""What the manifest says of a leak network that classifies a window of one layout's frames."""

from msgspec import Struct

from plumewatch.site.areas import Area, Position

Places = tuple[tuple[str, Position], ...]


class WindowedSpec(Struct, frozen=True, kw_only=True, tag_field="kind", tag="windowed-leak"):
    """Its graph maps `window` [row, frame, input] to `chances` [row, each source then no leak]."""

    detectors: Places  # in the order of its inputs
    sources: Places  # in the order of its outputs
    period_s: float
    look_back: int  # frames
    most_ppm: tuple[float, ...]  # by detector: the gas that is scaled to 1
    most_m_s: float  # the wind speed that is


def places_of(area: Area) -> tuple[Places, Places]:
    """Its detectors, and its sources."""
    return (
        tuple((detector.tag, detector.position) for detector in area.detectors),
        tuple((source.name, source.position) for source in area.sources),
    )
