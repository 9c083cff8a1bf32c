"""Scores leak alarms against a log of releases, minute by minute, as a live consumer saw them."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from statistics import median

import numpy as np
from msgspec import Struct

from plumewatch.messages.leak import LeakAlarm

AFTERMATH_S = 1800.0  # an alarm this soon after a release is not unlogged


class LoggedRelease(Struct, frozen=True):
    start: float  # epoch seconds
    end: float
    source: str
    rate_kg_h: float | None = None


class Outcome(Struct, frozen=True):
    """How one release went. Counts are of its minutes."""

    release: LoggedRelease
    minutes: int
    active: int
    right: int
    wrong: int
    located: bool  # the source named longest is the true one
    minutes_to_name: float  # infinite if it never was
    rate_kg_h: float | None  # the median over the minutes with the right name


class Scores(Struct, frozen=True):
    """Shares are from 0 to 1."""

    releases: int
    detected: int
    located: int
    wrong_name: float  # of the release minutes with a name
    named: float  # of all release minutes: those with the right name
    minutes_to_name: float  # the median over releases
    raised: int
    unlogged: float  # of the minutes outside releases and their aftermath: those in alarm
    rates_within_two: int  # releases whose rate was given to within a factor of two
    outcomes: tuple[Outcome, ...]

    def lines(self) -> list[str]:
        wait = f"{self.minutes_to_name:.1f} min" if math.isfinite(self.minutes_to_name) else "never"
        return [
            f"Detected      {self.detected} of {self.releases}",
            f"Located       {self.located} of {self.releases}",
            f"Wrong-name    {100 * self.wrong_name:.1f} %",
            f"Named         {100 * self.named:.1f} %",
            f"Time to name  {wait}",
            f"Raised        {self.raised}",
            f"Unlogged      {100 * self.unlogged:.1f} %",
            f"Rate within a factor of two  {self.rates_within_two} of {self.releases}",
        ]


def score(
    alarms: Sequence[LeakAlarm],
    releases: Sequence[LoggedRelease],
    start: float,
    end: float,
    period_s: float,
) -> Scores:
    """Scores one area's alarms over the record from `start` to `end`, in epoch seconds.

    An alarm counts from the end of its frame. Releases outside the record are left out.
    """
    minutes = np.arange(math.ceil(start / 60) * 60, end, 60.0)
    published = np.maximum.accumulate([alarm.time.timestamp() + period_s for alarm in alarms])
    standing = [alarms[n - 1] if n else None for n in np.searchsorted(published, minutes, "right")]
    quiet = np.ones(len(minutes), bool)
    outcomes = []
    for release in releases:
        first, last, settled = np.searchsorted(
            minutes, [release.start, release.end, release.end + AFTERMATH_S]
        )
        quiet[first:settled] = False
        if last > first:
            others = {r.source for r in releases if r.start < release.end and release.start < r.end}
            outcomes.append(_outcome(release, standing[first:last], others))
    active = np.array([bool(alarm and alarm.active) for alarm in standing], bool)
    flags = [False, *(alarm.active for alarm in alarms)]
    return combine(
        outcomes,
        raised=sum(now and not before for before, now in pairwise(flags)),
        unlogged=float(active[quiet].mean()) if quiet.any() else 0.0,
    )


def combine(outcomes: Sequence[Outcome], raised: int, unlogged: float) -> Scores:
    """The scores of releases taken together, which may come from several records."""
    right, wrong = sum(o.right for o in outcomes), sum(o.wrong for o in outcomes)
    return Scores(
        releases=len(outcomes),
        detected=sum(o.active > 0 for o in outcomes),
        located=sum(o.located for o in outcomes),
        wrong_name=wrong / max(1, right + wrong),
        named=right / max(1, sum(o.minutes for o in outcomes)),
        minutes_to_name=median(o.minutes_to_name for o in outcomes) if outcomes else math.inf,
        raised=raised,
        unlogged=unlogged,
        rates_within_two=sum(
            0.5 <= o.rate_kg_h / o.release.rate_kg_h <= 2
            for o in outcomes
            if o.rate_kg_h and o.release.rate_kg_h
        ),
        outcomes=tuple(outcomes),
    )


def _outcome(
    release: LoggedRelease, standing: Sequence[LeakAlarm | None], overlapping: set[str]
) -> Outcome:
    """Where releases overlap, naming the other one is neither right nor wrong."""
    names: Counter[str] = Counter()
    right_at, rates = [], []
    for minute, alarm in enumerate(standing):
        if alarm is None or not alarm.active or alarm.source is None:
            continue
        given = {alarm.source: alarm.rate_kg_h}
        if len(overlapping) > 1:
            given |= {leak.source: leak.rate_kg_h for leak in alarm.leaks}
        if release.source in given:
            names[release.source] += 1
            right_at.append(minute)
            rates.append(given[release.source])
        elif alarm.source not in overlapping:
            names[alarm.source] += 1
    right = names.pop(release.source, 0)
    known = [rate for rate in rates if rate is not None]
    return Outcome(
        release,
        minutes=len(standing),
        active=sum(bool(alarm and alarm.active) for alarm in standing),
        right=right,
        wrong=names.total(),
        located=right > max(names.values(), default=0),
        minutes_to_name=right_at[0] if right_at else math.inf,
        rate_kg_h=median(known) if known else None,
    )
