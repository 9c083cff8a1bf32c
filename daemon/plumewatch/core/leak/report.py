"""Words a decision as an alarm, and says when it has changed enough to publish again."""

import math
from datetime import UTC, datetime

from msgspec import Struct

from plumewatch.core.leak.all_clear import HOLD_S
from plumewatch.core.leak.decision import BELIEVED, AlarmLogic, Decision, Seen
from plumewatch.core.leak.evidence import FrameEvidence
from plumewatch.core.leak.senses import CALM_M_S
from plumewatch.messages.leak import Awaited, Candidate, Leak, LeakAlarm, Sighting

_LEAST_CHANCE, _MOST_CANDIDATES, _MOST_SIGHTINGS = 0.05, 6, 6
_WIDEST_SPREAD = 1.2  # a rate less sure than this, a factor of 7 either way, is not given
_NINE_IN_TEN = 1.645  # standard deviations
_NEW_RATE, _NEW_CHANCE = math.log(1.4), 0.3  # smaller changes are not worth a message
_REST_S, _REST_FRAMES = 120.0, 10  # and these are given no oftener than both


class LastPublished(Struct, frozen=True, gc=False):
    """What the last alarm said."""

    active: bool = False
    named: tuple[str, ...] = ()
    unlisted: bool = False
    chances: tuple[float, ...] = ()
    log_rates: tuple[float | None, ...] = ()
    at_s: float = 0.0
    waiting_for: Awaited | None = None
    is_brief: bool = False


def is_news(
    told: LastPublished, decision: Decision, now: FrameEvidence, logic: AlarmLogic, period_s: float
) -> bool:
    if (told.active, told.named, told.unlisted) != _gist(decision):
        return True
    if not decision.active:
        return False
    waiting_for = decision.awaited and decision.awaited[0]
    if (told.is_brief, not told.waiting_for) != (decision.is_brief, not waiting_for):
        return True
    if waiting_for:  # the reason may change by the minute
        is_due = decision.clock_s - told.at_s >= HOLD_S
        return is_due and waiting_for != told.waiting_for
    rested = decision.clock_s - told.at_s >= max(_REST_S, _REST_FRAMES * period_s)
    if not (rested and now.leak >= BELIEVED and decision.has_recent_gas):
        return False
    if not decision.named:
        return any(
            abs(a - b) > _NEW_CHANCE for a, b in zip(told.chances, now.sources, strict=False)
        )
    return any(
        rate is not None and (before is None or abs(rate - before) > _NEW_RATE)
        for before, rate in zip(told.log_rates, _log_rates(decision, now, logic), strict=True)
    )


def tell(
    decision: Decision, now: FrameEvidence, logic: AlarmLogic, start: float
) -> tuple[LeakAlarm, LastPublished]:
    time = datetime.fromtimestamp(start, UTC)
    if not decision.active:
        message = "No leak: the detectors read background under a wind that would show one."
        if not logic.area.wind:
            message = "The detectors that read the gas have read background for 20 minutes or more."
        return LeakAlarm(time=time, active=False, message=message), LastPublished()
    now = decision.as_estimated(now)
    log_rates = _log_rates(decision, now, logic)
    leaks = tuple(
        _leak(name, log_rate, now.log_rate_spread[logic.sources[name]])
        for name, log_rate in zip(decision.named, log_rates, strict=True)
    )
    candidates = _candidates(now, logic)
    sightings = sorted(
        (_sighting(tag, seen) for tag, seen in logic.recent(decision).items()),
        key=lambda sighting: (-sighting.excess_ppm, sighting.detector),
    )[:_MOST_SIGHTINGS]
    advice = _advice(leaks, decision.unlisted, candidates)
    if decision.is_brief:
        advice = "One detector has read gas. Check there, and whether it is being tested."
    elif now.leak < BELIEVED and not (leaks or decision.unlisted or decision.awaited):
        advice = "Gas is present, or a detector is broken. Check where it was read."
    waiting_for = decision.awaited[0] if decision.awaited else None
    alarm = LeakAlarm(
        time=time,
        active=True,
        message=advice + _grounds(sightings) + _waiting(decision),
        source=leaks[0].source if leaks else None,
        rate_kg_h=leaks[0].rate_kg_h if leaks else None,
        candidates=candidates,
        leaks=leaks,
        unlisted=decision.unlisted,
        sightings=tuple(sightings),
        waiting_for=waiting_for,
    )
    return alarm, LastPublished(
        *_gist(decision),
        tuple(now.sources),
        log_rates,
        decision.clock_s,
        waiting_for,
        decision.is_brief,
    )


def _gist(decision: Decision) -> tuple[bool, tuple[str, ...], bool]:
    return decision.active, tuple(decision.named), decision.unlisted


def _log_rates(
    decision: Decision, now: FrameEvidence, logic: AlarmLogic
) -> tuple[float | None, ...]:
    return tuple(
        now.log_rate[n] if now.log_rate_spread[n] < _WIDEST_SPREAD else None
        for n in map(logic.sources.__getitem__, decision.named)
    )


def _two_figures(value: float) -> float:
    return float(f"{value:.2g}")


def _leak(name: str, log_rate: float | None, spread: float) -> Leak:
    if log_rate is None or not abs(log_rate) < 30:
        return Leak(source=name)
    rate, low, high = (
        _two_figures(math.exp(log_rate + side * _NINE_IN_TEN * spread)) for side in (0, -1, 1)
    )
    return Leak(source=name, rate_kg_h=rate, rate_interval_kg_h=(low, high))


def _candidates(now: FrameEvidence, logic: AlarmLogic) -> tuple[Candidate, ...]:
    chances = [*zip(logic.sources, now.sources, strict=True), (None, now.unlisted)]
    ranked = sorted(
        (Candidate(source=name, probability=round(chance, 2)) for name, chance in chances),
        key=lambda candidate: (-candidate.probability, candidate.source or ""),
    )
    least = min(_LEAST_CHANCE, ranked[0].probability)
    return tuple(c for c in ranked[:_MOST_CANDIDATES] if c.probability >= least)


def _sighting(tag: str, seen: Seen) -> Sighting:
    speed = math.hypot(seen.east, seen.north)
    bearing = math.degrees(math.atan2(-seen.east, -seen.north))
    return Sighting(
        detector=tag,
        excess_ppm=_two_figures(seen.ppm),
        wind_from_deg=float(round(bearing) % 360) if CALM_M_S < speed < math.inf else None,
        wind_m_s=round(speed, 1) if math.isfinite(speed) else None,
    )


def _advice(leaks: tuple[Leak, ...], unlisted: bool, candidates: tuple[Candidate, ...]) -> str:
    if leaks:
        places = " and at ".join(
            leak.source + (f" (about {leak.rate_kg_h:g} kg/h)" if leak.rate_kg_h else "")
            for leak in leaks
        )
        more = " More gas comes from a source that is not listed." if unlisted else ""
        return (
            f"Gas is leaking at {places}. Inspect {'both' if len(leaks) == 2 else 'there'}.{more}"
        )
    if unlisted:
        return "Gas is coming from off the site, or from equipment not listed. Search upwind."
    likeliest = ", ".join(
        f"{c.source or 'an unlisted source'} ({c.probability:.0%})" for c in candidates[:3]
    )
    return f"Gas is leaking, and its source is not yet sure. Check first: {likeliest}."


def _waiting(decision: Decision) -> str:
    if not decision.awaited:
        return ""
    awaited, tags = decision.awaited
    detectors = ", ".join(tags[:_MOST_SIGHTINGS]) or "the detectors"
    lacking = {
        "wind": "a wind that would carry the gas to a working detector",
        "anemometer": "the anemometer, whose readings are missing or frozen",
        "detectors": f"sound readings of background from {detectors}",
    }
    return (
        f" No gas is seen now. The alarm is waiting for {lacking[awaited]}. "
        "Once you have checked the area, you may close it."
    )


def _grounds(sightings: list[Sighting]) -> str:
    if not sightings:
        return ""
    first = sightings[0]
    wind = "" if first.wind_from_deg is None else f", with wind from {first.wind_from_deg:.0f}°"
    return f" {first.detector} read {first.excess_ppm:g} ppm over its background{wind}."
