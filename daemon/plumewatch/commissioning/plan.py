"""Joins the tags that were heard with the table of positions."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from statistics import median_high

from msgspec.structs import replace

from plumewatch.commissioning.positions import Place, tags_for
from plumewatch.commissioning.survey import Survey
from plumewatch.tables.sheet import listed

ASSUMED_HEIGHT = 2.0
MAX_GUESSED_DETECTORS = 64
PERIODS_S = (5, 10, 15, 20, 30, 60, 120, 300, 600, 900, 1800, 3600)
USUAL_PERIOD_S = 60
_WIND = {
    "speed": re.compile(r"(wi?nd|anemo).*(speed|spd|vel)|(\b|_)ws(pd)?(\b|_)", re.IGNORECASE),
    "direction": re.compile(
        r"(wi?nd|anemo|vane).*(dir|from|bearing|deg)|(\b|_)wd(ir)?(\b|_)", re.IGNORECASE
    ),
}
_DERIVED = re.compile(r"gust|max|min\b|std|sigma", re.IGNORECASE)


@dataclass
class AreaPlan:
    name: str
    detectors: list[Place] = field(default_factory=list)  # each named by its tag
    sources: list[Place] = field(default_factory=list)
    wind: dict[str, str] = field(default_factory=dict)  # speed and direction, or nothing
    period_s: int = USUAL_PERIOD_S

    @property
    def tags(self) -> list[str]:
        return [*(detector.name for detector in self.detectors), *self.wind.values()]


def plan_areas(places: list[Place], survey: Survey) -> list[AreaPlan]:
    """A row of no stated kind is a detector if it has a unit or a tag of its name was heard."""
    heard = sorted(survey.tags)
    places = [place for place in places if place.kind != "wind"]
    by_name = tags_for([place.name for place in places if place.kind != "source"], heard)
    by_area = defaultdict(list)
    for place in places:
        by_area[place.area or "plant"].append(place)
    areas = []
    for name, members in (by_area or {"plant": []}).items():
        area = AreaPlan(re.sub(r"[/+#]", "-", name))
        for place in members:
            if place.kind == "detector" or (
                not place.kind and (place.name in by_name or place.unit)
            ):
                area.detectors.append(replace(place, name=by_name.get(place.name, place.name)))
            else:
                area.sources.append(place)
        area.wind = _wind(area, heard)
        if not area.detectors:
            numeric = [t for t in heard if survey.tags[t].values or survey.tags[t].is_over_range]
            spare = [tag for tag in numeric if tag not in area.wind.values()]
            area.detectors = [Place(name=tag) for tag in spare[:MAX_GUESSED_DETECTORS]]
        area.period_s = _period(area, survey)
        areas.append(area)
    return areas


def remarks(areas: list[AreaPlan], survey: Survey) -> Iterator[str]:
    """What was decided, for the user to confirm."""
    for area in areas:
        detectors, sources = ([p.name for p in places] for places in (area.detectors, area.sources))
        yield f"Area {area.name}, in frames of {area.period_s} s:"
        yield f"  detectors: {listed(detectors) or 'none'}"
        yield f"  sources: {listed(sources) or 'none yet'}"
        yield f"  wind: {listed(list(area.wind.values())) or 'not found; sources are hard to name'}"
        if silent := [tag for tag in detectors if tag not in survey.tags]:
            yield f"  Never heard, so check their tags: {listed(silent)}."
        if any(p.x is not None and p.z is None for p in (*area.detectors, *area.sources)):
            yield f"  Where the table gives no height, {ASSUMED_HEIGHT:g} is assumed."


def _wind(area: AreaPlan, heard: list[str]) -> dict[str, str]:
    """Of several anemometers, the one whose tags are most like the area's detectors'."""
    like = area.detectors[0].name if area.detectors else ""
    wind: dict[str, str] = {}
    for role, pattern in _WIND.items():
        fitting = [tag for tag in heard if pattern.search(tag) and tag not in area.tags]
        if not (fitting := [tag for tag in fitting if tag not in wind.values()]):
            return {}
        like = wind[role] = max(
            fitting,
            key=lambda tag: (not _DERIVED.search(tag), SequenceMatcher(None, tag, like).ratio()),
        )
    return wind


def _period(area: AreaPlan, survey: Survey) -> int:
    """The shortest usual period in which a typical detector, and the wind, send a reading."""

    def interval(tags: list[str]) -> float:
        logs = [survey.tags[tag] for tag in tags if tag in survey.tags]
        return median_high([log.interval_s for log in logs if log.interval_s] or [0.0])

    detectors = interval([detector.name for detector in area.detectors]) or USUAL_PERIOD_S
    slowest = max(detectors, interval(list(area.wind.values())))
    return next((period for period in PERIODS_S if period >= 0.9 * slowest), PERIODS_S[-1])
