"""Compares what the broker carries with what the site file expects."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from plumewatch.commissioning.positions import tags_for
from plumewatch.commissioning.survey import Survey, TagLog, duration
from plumewatch.errors import did_you_mean
from plumewatch.readings import Now
from plumewatch.site.schema import Site
from plumewatch.tables.sheet import listed
from plumewatch.units import METRES_PER_SECOND

FROZEN_AFTER = 8  # equal readings
CLOCK_TOLERANCE_S = 30.0
_HINTS = 50  # nearest matches are slow to find
_USUAL = {"ppm": (-50, 1e6), "%vol": (-1, 100), "%LEL": (-10, 200), "mA": (0, 25), "°": (-180, 540)}
_USUAL |= {unit: (0, 60 / factor) for unit, factor in METRES_PER_SECOND.items()}


class Expected(NamedTuple):
    owner: str
    role: str  # detector, wind speed, wind direction, wind component, input or reference
    unit: str
    period_s: float
    max_background: float = math.inf  # in its unit


def expected_tags(site: Site) -> dict[str, Expected]:
    found: dict[str, Expected] = {}
    for surrogate in site.surrogates:
        for role, tags in (
            ("reference", surrogate.output_tags),
            ("input", surrogate.measured_inputs),
        ):
            found |= dict.fromkeys(tags, Expected(surrogate.name, role, "", surrogate.period_s))
    for area in site.areas:
        roles: list[tuple[str | None, str, str]]
        roles = [(detector.tag, "detector", detector.unit) for detector in area.detectors]
        if wind := area.wind:
            roles += [
                (wind.speed, "wind speed", wind.unit),
                (wind.direction, "wind direction", "°"),
            ]
            roles += [(tag, "wind component", wind.unit) for tag in (wind.east, wind.north)]
        found |= {t: Expected(area.name, role, unit, area.period_s) for t, role, unit in roles if t}
        for detector in (each for each in area.detectors if not each.loop):
            limit = area.max_background_ppm(detector) / area.ppm_per_unit(detector)
            found[detector.tag] = found[detector.tag]._replace(max_background=limit)
    return {tag: found[tag] for tag in site.tags}


def rows(site: Site, survey: Survey, now: Now) -> Iterator[tuple[str, ...]]:
    """Tag, use, last value, unit, age and interval."""
    for tag, expected in expected_tags(site).items():
        value, age, every = "none", "", ""
        if log := survey.tags.get(tag):
            value = "bad" if math.isnan(log.last) else f"{log.last:.6g}"
            value = "over-range" if log.is_over_range else value
            age = duration(round(now.monotonic - log.heard_at, 1)) if log.fresh else "retained"
            every = duration(log.interval_s) if log.interval_s else ""
        yield tag, f"{expected.owner} {expected.role}", value, expected.unit, age, every


def findings(site: Site, survey: Survey) -> list[str]:
    """A sentence for each thing that looks wrong. Tags with one cause share one."""
    expected = expected_tags(site)
    holds = any(each.on_change or each.format == "sparkplug" for each in site.inputs)
    alike = defaultdict(list)
    for tag, wanted in expected.items():
        if log := survey.tags.get(tag):
            for doubt in (*_about_values(wanted, log), *_about_times(wanted, log, holds)):
                alike[doubt].append(tag)
    found = list(_absent(expected, survey))
    for doubt, tags in alike.items():
        found.append(f"{'Every tag' if len(tags) == len(expected) > 1 else listed(tags)}: {doubt}")
    if count := survey.intake.rejected.total():
        found.append(f"{count:,} payloads could not be read. The last: {survey.intake.problem}")
    return found


def _absent(expected: dict[str, Expected], survey: Survey) -> Iterator[str]:
    absent = [t for t, e in expected.items() if t not in survey.tags and e.role != "reference"]
    if not survey.tags:
        yield "No reading arrived. Check `topic` and `format` under [[inputs]], or listen longer."
        return
    others = [tag for tag in survey.tags if tag not in expected]
    longer = tags_for(absent, others)
    for tag in absent[:_HINTS]:
        yield f"{tag!r} never arrived." + (
            f" Did you mean {longer[tag]!r}?" if tag in longer else did_you_mean(tag, others)
        )
    if absent[_HINTS:]:
        yield f"Nor did {listed(absent[_HINTS:])}."


def _about_values(expected: Expected, log: TagLog) -> Iterator[str]:
    if math.isnan(log.last):
        yield (
            "the source marks it bad, or it is not a number. "
            "If its quality flag means good, list the flag in the input's `good_quality`."
        )
    if log.is_over_range:
        yield "it is over-range. Check for gas, and then check the instrument."
    if not log.values:
        return
    low, high = min(log.values), max(log.values)
    if low == high != 0 and len(log.values) >= FROZEN_AFTER:
        yield "the value never changed, so it may be frozen."
    fractional = any(not value.is_integer() for value in log.values)
    if expected.role == "wind direction" and low < high and fractional and max(-low, high) < 6.3:
        yield "every direction was under 6.3, so it may be in radians. Send degrees."
    least, most = _USUAL.get(expected.unit, (-math.inf, math.inf))
    if low < (-most if expected.role == "wind component" else least) or high > most:
        yield f"the value is unlikely in {expected.unit}. Check the unit and the scaling."
    elif expected.unit == "%LEL" and 3.9 <= low <= high <= 4.1:
        yield 'it rests at 4, as a current loop does. If it is one, set unit = "mA".'
    elif expected.unit == "mA" and high < 1:
        yield "it is under 1 mA. The loop is broken, or the value is not in mA."
    elif low > expected.max_background:
        yield (
            f"it stays over {expected.max_background:g} {expected.unit}, which raises the leak "
            "alarm. If the air is clean, set the detector's zero or its `max_background`."
        )


def _about_times(expected: Expected, log: TagLog, holds: bool) -> Iterator[str]:
    if expected.role == "reference":
        return  # may be sparse and late
    if not log.fresh and not holds:
        yield "only the broker's retained copy arrived. It may be dead, or need `on_change`."
    if not holds and (log.interval_s or 0) > 1.5 * expected.period_s:
        yield "it comes less often than `period_s`. Lengthen that, or set `on_change`."
    ahead = log.ahead_s or 0.0
    if abs(ahead) > max(CLOCK_TOLERANCE_S, 1.5 * expected.period_s if ahead < 0 else 0):
        like_zone = 1700 < abs(ahead) < 51_000 and abs(math.remainder(ahead, 1800)) < 90
        fix = "If it is local time, set the input's `timezone`." if like_zone else ""
        yield (
            f"its clock is {duration(abs(ahead))} {'ahead of' if ahead > 0 else 'behind'} this "
            f"machine's. {fix or 'Set the clocks, unless this is a backlog or a recording.'}"
        )
