"""What the browser is told, live and in a report alike. Each copies what it takes of the core."""

import math
from typing import Any

from plumewatch.core.instruments.health import stale_limit
from plumewatch.core.plant import Plant
from plumewatch.page.recorder import AreaPast, Recorder, SurrogatePast
from plumewatch.page.trend import Trend
from plumewatch.site.areas import Area
from plumewatch.site.geometry import detector_positions, source_positions, to_metres
from plumewatch.site.surrogates import Surrogate

View = dict[str, Any]
LATELY_FRAMES = 60  # the plan looks this far back for gas, whatever span the trends show


def site_view(plant: Plant, recorder: Recorder) -> View:
    alarms = plant.latest()
    return {
        "gateway": plant.site.gateway.id,
        "areas": [*plant.areas],
        "surrogates": [*plant.surrogates],
        "unheard": [
            name for name, watch in plant.watches.items() if watch.panel.state.index is None
        ],
        "alarms": [
            {"topic": topic, "payload": alarm, "raised": recorder.raised.get(topic)}
            for topic, alarm in alarms.items()
            if alarm.state != "normal"
        ],
    }


def area_view(plant: Plant, name: str, past: AreaPast, span_s: float = math.inf) -> View:
    watch = plant.areas[name]
    area, lately_s = watch.area, LATELY_FRAMES * watch.area.period_s
    return {
        **_layout(area),
        **_pace(area),
        "lately_s": lately_s,
        "faults": list(watch.faults.items()),
        "chances": plant.leaks.view(name),
        "readings": past.readings.since(_start(past.readings, max(span_s, lately_s))),
        "leaks": past.leaks[:],
    }


def surrogate_view(plant: Plant, name: str, past: SurrogatePast, span_s: float = math.inf) -> View:
    surrogate = next(each for each in plant.site.surrogates if each.name == name)
    start = _start(past.predictions, span_s)
    return {
        **_pace(surrogate),
        "name": name,
        "outputs": [
            {
                "tag": output.tag,
                "tolerance": output.tolerance,
                "tolerance_percent": output.tolerance_percent,
                "references": past.references[output.tag],
                "breaches": past.breaches[output.tag],
            }
            for output in surrogate.outputs
        ],
        "latest": past.latest,
        "estimate": past.estimate,
        "models": past.models[:],
        "predictions": past.predictions.since(start),
        "samples": past.samples.since(start),
    }


def _start(trend: Trend, span_s: float) -> float:
    return trend.span[1] - span_s if trend.span else 0.0


def _pace(watched: Area | Surrogate) -> View:
    return {"period_s": watched.period_s, "stale_s": stale_limit(watched.period_s, watched.stale_s)}


def _layout(area: Area) -> View:
    """Positions are metres east, north and up."""
    corners = None
    if drawing := area.drawing:
        points = [(*drawing.south_west, 0.0), (*drawing.north_east, 0.0)]
        corners = to_metres(area, points).tolist()
    detectors = zip(area.detectors, detector_positions(area).tolist(), strict=True)
    sources = zip(area.sources, source_positions(area).tolist(), strict=True)
    return {
        "name": area.name,
        "gas": area.gas,
        "in_feet": area.position_unit == "ft",
        "wind_tags": area.wind.tags if area.wind else (),
        "drawing": corners,
        "sources": [{"name": source.name, "at": at} for source, at in sources],
        "detectors": [
            {
                "tag": detector.tag,
                "at": at,
                "unit": detector.gas_unit,
                "ppm_per_unit": area.ppm_per_unit(detector),
                "high": detector.high,
                "high_high": detector.high_high,
            }
            for detector, at in detectors
        ],
    }
