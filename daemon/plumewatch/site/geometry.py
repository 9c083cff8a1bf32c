"""An area's positions as metres east, north and up."""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from plumewatch.site.areas import Area, Position
from plumewatch.units import METRES_PER_FOOT

_WGS84_RADIUS_M = 6_378_137.0
_WGS84_ECCENTRICITY_SQUARED = 0.00669437999014


def to_metres(area: Area, positions: Iterable[Position]) -> NDArray[np.float64]:
    """One row a position. Latitude and longitude are measured from the first detector."""
    points = np.array(list(positions), dtype=np.float64)
    if area.position_unit != "lat-lon":
        return points * (METRES_PER_FOOT if area.position_unit == "ft" else 1.0)
    latitude, longitude, _ = area.detectors[0].position
    squash = 1 - _WGS84_ECCENTRICITY_SQUARED * math.sin(math.radians(latitude)) ** 2
    east_radius = _WGS84_RADIUS_M * math.cos(math.radians(latitude)) / math.sqrt(squash)
    north_radius = _WGS84_RADIUS_M * (1 - _WGS84_ECCENTRICITY_SQUARED) / squash**1.5
    east = np.radians((points[:, 1] - longitude + 180) % 360 - 180) * east_radius
    north = np.radians(points[:, 0] - latitude) * north_radius
    return np.column_stack([east, north, points[:, 2]])


def detector_positions(area: Area) -> NDArray[np.float64]:
    return to_metres(area, (detector.position for detector in area.detectors))


def source_positions(area: Area) -> NDArray[np.float64]:
    return to_metres(area, (source.position for source in area.sources))
