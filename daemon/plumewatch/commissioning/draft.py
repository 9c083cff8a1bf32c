"""Writes the first site file, with comments. What it cannot know, it leaves for `check` to ask."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, get_args

from msgspec.structs import fields

from plumewatch.commissioning.plan import ASSUMED_HEIGHT, AreaPlan
from plumewatch.commissioning.positions import Place
from plumewatch.commissioning.survey import Survey, duration
from plumewatch.site.schema import Site
from plumewatch.site.section import Section
from plumewatch.text import printable
from plumewatch.units import GasUnit

_MAX_LISTED = 200
_UNKNOWN = "?"
_USUAL_LEL_SET_POINTS = "high = 20, high_high = 40"
_UNITS = {unit.casefold(): unit for unit in (*get_args(GasUnit), "mA")} | {"lel": "%LEL"}


class Answers(NamedTuple):
    """What only the user knows."""

    gas: str | None
    unit: str | None
    wind_unit: str | None
    position_unit: str


def site_text(site: Site, areas: list[AreaPlan], survey: Survey, answers: Answers) -> str:
    """`site` gives the gateway, the broker and the inputs."""
    lines = [
        '# A Plumewatch site. Fill in each "?" and each empty position, then run',
        "# `plumewatch check --live` on this file. Relative paths start at its folder.",
        "",
        "[gateway]",
        f"id = {_toml(site.gateway.id)}  # alarms appear under plumewatch/<id>/; one id a gateway",
        "",
        "[broker]",
        *_settings(site.broker),
        "",
        "# Take the # off these two lines for a status page at http://127.0.0.1:8080.",
        "# [http]",
        "# port = 8080",
    ]
    for each in site.inputs:
        lines += ["", "[[inputs]]", *_settings(each)]
    for area in areas:
        lines += ["", *_area(area, survey, answers)]
    used = {tag for area in areas for tag in area.tags}
    if spare := sorted(survey.tags.keys() - used):
        lines += ["", "# Other tags that were heard:"]
        lines += [f"#   {printable(tag)}: {_seen(tag, survey)}" for tag in spare[:_MAX_LISTED]]
        lines += [f"#   and {len(spare) - _MAX_LISTED:,} more"] * (len(spare) > _MAX_LISTED)
    return "\n".join(lines) + "\n"


def _settings(section: Section) -> Iterator[str]:
    for field in fields(section):
        if (value := getattr(section, field.name)) != field.default:
            yield f"{field.name} = {_toml(value)}"


def _area(area: AreaPlan, survey: Survey, answers: Answers) -> Iterator[str]:
    yield "[[areas]]"
    yield f"name = {_toml(area.name)}"
    yield f'gas = {_toml(answers.gas or _UNKNOWN)}  # "hydrogen" or "methane"'
    yield f"period_s = {area.period_s}  # readings are averaged over frames this long"
    yield f'position_unit = {_toml(answers.position_unit)}  # "m", "ft" or "lat-lon"'
    yield "# Wind direction is in degrees from north that it blows from."
    yield '# Its unit is "m/s", "km/h", "knots" or "mph". If the positions use a plant north,'
    yield "# add `offset_deg`, which is added to the vane's direction."
    if area.wind:
        speed, direction = (_toml(area.wind[role]) for role in ("speed", "direction"))
        unit = _toml(answers.wind_unit or _UNKNOWN)
        yield f"wind = {{ speed = {speed}, direction = {direction}, unit = {unit} }}"
    else:
        yield '# wind = { speed = "TAG", direction = "TAG", unit = "m/s" }'
    yield "# A position is [east, north, up], or [latitude, longitude, metres up]."
    yield '# A unit is "ppm", "%vol" or "%LEL"; or "mA" with loop = { unit = "%LEL", span = 100 }.'
    units = [_unit(place, answers) for place in area.detectors]
    if "%LEL" in units:
        yield "# The %LEL detectors have usual set points. Change them to match the site's own."
    if set(units) != {"%LEL"}:
        yield "# A detector with no `high` or `high_high` has no set point. Add the site's own,"
        yield f"# in the detector's unit. For %LEL, the usual ones are {_USUAL_LEL_SET_POINTS}."
    yield "# Remove any tag that is not a gas detector."
    yield "# A detector that reads over 10 ppm, or 5 %LEL, in clean air needs `max_background`."
    yield "detectors = ["
    for place, unit in zip(area.detectors, units, strict=True):
        entry = f"tag = {_toml(place.name)}, position = {_position(place)}, unit = {_toml(unit)}"
        if unit == "%LEL":
            entry += f", {_USUAL_LEL_SET_POINTS}"
        yield f"  {{ {entry} }},  # {_seen(place.name, survey)}"
    yield "]"
    yield "# The equipment that could leak. An alarm names one of these."
    yield "sources = ["
    for place in area.sources or [Place(name=_UNKNOWN)]:
        yield f"  {{ name = {_toml(place.name)}, position = {_position(place)} }},"
    yield "]"


def _unit(place: Place, answers: Answers) -> str:
    stated = place.unit or answers.unit or _UNKNOWN
    return _UNITS.get(stated.casefold().replace(" ", ""), stated)


def _position(place: Place) -> str:
    if place.x is None:
        return "[]"
    return str([place.x, place.y, ASSUMED_HEIGHT if place.z is None else place.z])


def _seen(tag: str, survey: Survey) -> str:
    log = survey.tags.get(tag)
    if log is None:
        return "NOT HEARD"
    value = f"last {log.values[-1]:.4g}" if log.values else "no good value"
    value = "over-range" if log.is_over_range else value
    if log.interval_s:
        return f"{value}, every {duration(log.interval_s)}"
    return value if log.fresh else f"{value}, retained"


def _toml(value: object) -> str:
    """JSON's strings, numbers and booleans are TOML's too, but for one character."""
    plain = str(value.absolute()) if isinstance(value, Path) else value
    text = json.dumps(plain, ensure_ascii=False).replace("\x7f", "\\u007f")
    return text.encode(errors="replace").decode()
