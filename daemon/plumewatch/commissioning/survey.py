"""What each tag has done while we listened."""

import math
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import median_low

from plumewatch.commissioning.listening import Heard
from plumewatch.decoders.intake import Intake
from plumewatch.readings import HOLD, OVER_RANGE
from plumewatch.site.schema import Site

MAX_OTHER_TAGS = 20_000  # that the site does not list
_KEPT = 100  # readings of each tag


@dataclass(slots=True)
class TagLog:
    topic: str
    last: float = math.nan
    heard_at: float = 0.0  # monotonic
    fresh: int = 0  # readings, leaving out the broker's retained copies
    ahead_s: float | None = None  # how far the last fresh stamp was ahead of our clock
    values: deque[float] = field(default_factory=lambda: deque(maxlen=_KEPT))  # finite ones
    times: deque[float] = field(default_factory=lambda: deque(maxlen=_KEPT))

    @property
    def is_over_range(self) -> bool:
        return self.last == OVER_RANGE

    @property
    def interval_s(self) -> float | None:
        gaps = [later - earlier for earlier, later in pairwise(sorted(set(self.times)))]
        return median_low(gaps) if gaps else None


class Survey:
    def __init__(self, site: Site) -> None:
        self.intake = Intake(site, survey=True)
        self.tags: dict[str, TagLog] = {}
        self._listed = frozenset(site.tags)

    def take(self, heard: Heard) -> None:
        # Retained values are let through, to show that a tag exists, but are not counted fresh.
        for tag, value, stamp in self.intake.decode(heard.topic, heard.payload, False, heard.at):
            if tag.startswith(HOLD):
                continue
            if (log := self.tags.get(tag)) is None:
                if len(self.tags) >= MAX_OTHER_TAGS and tag not in self._listed:
                    continue
                log = self.tags[tag] = TagLog(heard.topic)
            log.last, log.heard_at = value, heard.at.monotonic
            if math.isfinite(value):
                log.values.append(value)
            if not heard.retained:
                log.fresh += 1
                log.times.append(heard.at.wall if stamp is None else stamp)
                log.ahead_s = None if stamp is None else stamp - heard.at.wall

    def has_heard(self, tags: Iterable[str], times: int) -> bool:
        return all(tag in self.tags and self.tags[tag].fresh >= times for tag in tags)


def duration(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{seconds:.0f} s" if seconds >= 10 else f"{round(seconds, 2):g} s"
