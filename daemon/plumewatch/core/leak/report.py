"""Words a decision as an alarm, and says when it has changed enough to publish again."""

import math
from datetime import UTC, datetime

from msgspec import Struct

from plumewatch.core.leak.decision import BELIEVED, Decision, Judge, Moment, Seen
from plumewatch.core.leak.senses import CALM_M_S
from plumewatch.messages.leak import Candidate, Leak, LeakAlarm, Sighting

_LEAST_CHANCE, _MOST_CANDIDATES, _MOST_SIGHTINGS = 0.05, 6, 6
_WIDEST_SPREAD = 1.2  # a rate less sure than this, a factor of 7 either way, is not given
_NINE_IN_TEN = 1.645  # standard deviations
_NEW_RATE, _NEW_CHANCE = math.log(1.4), 0.3  # smaller changes are not worth a message
_REST_S, _REST_FRAMES = 120.0, 10  # and these are given no oftener than both


class Told(Struct, frozen=True, gc=False):
    """What the last alarm said."""

    active: bool = False
    named: tuple[str, ...] = ()
    unlisted: bool = False
    chances: tuple[float, ...] = ()
    log_rates: tuple[float | None, ...] = ()
    at_s: float = 0.0


def is_news(told: Told, decision: Decision, now: Moment, judge: Judge, period_s: float) -> bool:
    if (told.active, told.named, told.unlisted) != _gist(decision):
        return True
    rested = decision.clock_s - told.at_s >= max(_REST_S, _REST_FRAMES * period_s)
    if not (rested and decision.active and now.leak >= BELIEVED):
        return False
    if not decision.named:
        return any(
            abs(a - b) > _NEW_CHANCE for a, b in zip(told.chances, now.sources, strict=False)
        )
    return any(
        rate is not None and (before is None or abs(rate - before) > _NEW_RATE)
        for before, rate in zip(told.log_rates, _log_rates(decision, now, judge), strict=True)
    )


def tell(decision: Decision, now: Moment, judge: Judge, start: float) -> tuple[LeakAlarm, Told]:
    time = datetime.fromtimestamp(start, UTC)
    if not decision.active:
        message = "No leak: the detectors read background under a wind that would show one."
        return LeakAlarm(time=time, active=False, message=message), Told()
    log_rates = _log_rates(decision, now, judge)
    leaks = tuple(
        _leak(name, log_rate, now.log_rate_spread[judge.sources[name]])
        for name, log_rate in zip(decision.named, log_rates, strict=True)
    )
    candidates = _candidates(now, judge)
    sightings = sorted(
        (_sighting(tag, seen) for tag, seen in judge.recent(decision).items()),
        key=lambda sighting: (-sighting.excess_ppm, sighting.detector),
    )[:_MOST_SIGHTINGS]
    alarm = LeakAlarm(
        time=time,
        active=True,
        message=_advice(leaks, decision.unlisted, candidates) + _grounds(sightings),
        source=leaks[0].source if leaks else None,
        rate_kg_h=leaks[0].rate_kg_h if leaks else None,
        candidates=candidates,
        leaks=leaks,
        unlisted=decision.unlisted,
        sightings=tuple(sightings),
    )
    return alarm, Told(*_gist(decision), tuple(now.sources), log_rates, decision.clock_s)


def _gist(decision: Decision) -> tuple[bool, tuple[str, ...], bool]:
    return decision.active, tuple(decision.named), decision.unlisted


def _log_rates(decision: Decision, now: Moment, judge: Judge) -> tuple[float | None, ...]:
    return tuple(
        now.log_rate[n] if now.log_rate_spread[n] < _WIDEST_SPREAD else None
        for n in map(judge.sources.__getitem__, decision.named)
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


def _candidates(now: Moment, judge: Judge) -> tuple[Candidate, ...]:
    chances = [*zip(judge.sources, now.sources, strict=True), (None, now.unlisted)]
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


def _grounds(sightings: list[Sighting]) -> str:
    if not sightings:
        return ""
    first = sightings[0]
    wind = "" if first.wind_from_deg is None else f", with wind from {first.wind_from_deg:.0f}°"
    return f" {first.detector} read {first.excess_ppm:g} ppm over its background{wind}."
