"""Places where a detector could stand, and their way to and from the site file's coordinates."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
from msgspec import Struct

from plumewatch.errors import UserError
from plumewatch.site.areas import Area
from plumewatch.site.geometry import to_metres
from plumewatch.site.tables import Tables
from plumewatch.tables.records import read_records
from plumewatch_export.simulation.chance import Floats
from plumewatch_export.simulation.layout import Layout

MOST_SPOTS = 2000
CLEARANCE_M = 2.0  # from any source: the nearest that the built-in model was trained on
_USUAL_SPOTS, _SPOTS_PER_DETECTOR = 240, 4
_LEAST_SIDE_M = 10.0


class _Row(Struct):
    x: float
    y: float
    z: float


_ALIASES = {"x": ["east", "latitude"], "y": ["north", "longitude"], "z": ["up", "height"]}


def read_spots(path: Path, area: Area, settings: Tables) -> Floats:
    """The three numbers of a `position`, in the area's own unit."""
    rows = read_records(path, _Row, settings, _ALIASES)
    if not 1 <= len(rows) <= MOST_SPOTS:
        raise UserError(f"{path}: it has {len(rows):,} positions; give 1 to {MOST_SPOTS:,}.")
    positions = dict.fromkeys((row.x, row.y, row.z) for row in rows)
    first = to_metres(area, [area.detectors[0].position])
    return np.asarray(to_metres(area, positions) - first + Layout.of(area).detectors[0])


def positions_in(area: Area, points: Floats) -> Floats:
    """A layout's points as the site file would give them."""
    first = np.array(area.detectors[0].position)
    step = 1e-3
    near = to_metres(area, (first + step * np.vstack([np.zeros(3), np.eye(3)])).tolist())
    per_metre = np.linalg.inv((near[1:] - near[0]) / step)
    positions = first + (points - Layout.of(area).detectors[0]) @ per_metre
    return np.column_stack(
        [
            positions[:, :2].round(7 if area.position_unit == "lat-lon" else 1),
            positions[:, 2].round(1),
        ]
    )


def open_spots(layout: Layout, detectors: int) -> Floats:
    """A fine grid over the site's present extent, clear of the sources."""
    low, high = _extent(layout)
    count = min(max(_USUAL_SPOTS, _SPOTS_PER_DETECTOR * detectors), MOST_SPOTS)
    spacing = math.sqrt(np.prod(high - low) / count)
    east, north = (
        np.linspace(a, b, round((b - a) / spacing) + 1) for a, b in zip(low, high, strict=True)
    )
    spots = _raised(layout, [(x, y) for y in north for x in east])
    apart = np.linalg.norm(spots[:, None, :2] - layout.sources[:, :2], axis=-1).min(axis=1)
    return np.asarray(spots[apart >= CLEARANCE_M])


def even_grid(layout: Layout, detectors: int, to_the_edge: bool) -> Floats:
    """Rows as even as the number allows, at the centres of their cells or out to the edges."""
    low, high = _extent(layout)
    width, depth = high - low
    rows = int(np.clip(round(math.sqrt(detectors * depth / width)), 1, detectors))

    def along(axis: int, count: int) -> Floats:
        edges = to_the_edge and count > 1
        share = np.linspace(0, 1, count) if edges else (np.arange(count) + 0.5) / count
        return np.asarray(low[axis] + share * (high - low)[axis])

    counts = np.diff(np.rint(np.linspace(0, detectors, rows + 1))).astype(int)
    lines = zip(along(1, rows), counts, strict=True)
    return _raised(layout, [(x, y) for y, count in lines for x in along(0, count)])


def with_detectors(layout: Layout, points: Floats) -> Layout:
    """New detectors are like the site's middling one."""

    def middling(limits: Floats | None) -> Floats | None:
        return None if limits is None else np.full(len(points), np.sort(limits)[len(limits) // 2])

    return replace(
        layout,
        detectors=points,
        full_scale=middling(layout.full_scale),
        zero_below=middling(layout.zero_below),
    )


def _extent(layout: Layout) -> tuple[Floats, Floats]:
    plan = np.vstack([layout.detectors, layout.sources])[:, :2]
    low, high = plan.min(axis=0), plan.max(axis=0)
    margin = np.maximum(_LEAST_SIDE_M - (high - low), 0) / 2
    return low - margin, high + margin


def _raised(layout: Layout, plan: list[tuple[float, float]]) -> Floats:
    return np.column_stack([plan, np.full(len(plan), np.median(layout.detectors[:, 2]))])
