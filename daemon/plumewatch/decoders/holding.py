"""Gives holds for the tags of publishers that send only changes, while they are known to be alive.

A hold (see HOLD in readings.py) tells the core to carry a tag's last value forward. Which value
that is, which frames get it and whose clock is right are for the core to decide.

- A hold comes after the readings of the message that proves its publisher alive.
- Holds are renewed only now and then, because each is written to the journal. Each lasts one
  renewal interval longer than `alive_s`, so a publisher that is alive never lapses.
- An end that waits for `take_ends` is cancelled if its tag is held again first.
"""

import math
from collections import deque
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

from plumewatch.readings import HOLD, Now, Reading
from plumewatch.site.schema import Site

MAX_PUBLISHERS = 20_000  # beyond one for each tag
RENEWALS_PER_ALIVE_S = 4
ENDLESS_RENEWAL_S = 60.0  # an endless hold is renewed only to move a backlog's time on
# A publisher may relay devices with different clocks. Remembering several renewals keeps each
# change from one clock to another from looking like time that has passed.
REMEMBERED_RENEWALS = 8


@dataclass(slots=True)
class _LastValue:
    value: float
    timestamp: float  # or its arrival; minus infinity for a retained value with no timestamp
    topic: str
    is_waiting: bool = False  # it was retained, and its publisher is not yet known to be alive


@dataclass(slots=True, eq=False)
class _Publisher:
    alive_s: float
    values: dict[str, _LastValue] = field(default_factory=dict)  # by tag
    heard_at: float | None = None  # monotonic; None while it is not known to be alive
    renewed_at: float = -math.inf  # monotonic
    renewal_timestamps: deque[float] = field(
        default_factory=lambda: deque(maxlen=REMEMBERED_RENEWALS)
    )

    def is_alive(self, now: Now) -> bool:
        return self.heard_at is not None and now.monotonic - self.heard_at < self.alive_s

    def is_renewal_due(self, timestamp: float | None, now: Now) -> bool:
        interval = self.alive_s / RENEWALS_PER_ALIVE_S
        if self.heard_at is None or now.monotonic - self.renewed_at >= interval:
            return True
        if interval == math.inf:
            interval = ENDLESS_RENEWAL_S
        return timestamp is not None and all(
            abs(timestamp - earlier) >= interval for earlier in self.renewal_timestamps
        )


class Holder:
    """A `key` names a publisher. `alive_s` is infinite for one whose status shows it alive."""

    def __init__(self, site: Site) -> None:
        tags = {tag for area in site.areas for tag in area.tags}
        tags.update(tag for each in site.surrogates for tag in each.measured_inputs)
        references = {output.tag for each in site.surrogates for output in each.outputs}
        self._tags = tags - references
        self._publishers: dict[Hashable, _Publisher] = {}
        self._publisher_of: dict[str, _Publisher] = {}  # by tag
        self._ending: set[str] = set()

    def hear(
        self,
        readings: list[Reading],
        key: Hashable,
        alive_s: float,
        now: Now,
        topic: str = "",
        timestamp: float | None = None,
    ) -> list[Reading]:
        """A message that proves life: its readings, oldest first, and then the holds that are due.

        Where the message has no `timestamp` of its own, that of its newest reading serves.
        """
        publisher = self._publisher(key, alive_s)
        if timestamp is None:
            timestamp = next((t for _, _, t in reversed(readings) if t is not None), None)
        due: list[str] = []
        bad: list[Reading] = []
        newest = {reading[0]: reading for reading in readings if reading[0] in self._tags}
        for tag, value, own_timestamp in newest.values():
            new = _LastValue(value, now.wall if own_timestamp is None else own_timestamp, topic)
            last = publisher.values.get(tag)
            if last is None or last.is_waiting:
                due.append(tag)
            elif own_timestamp is not None and _is_backdated_fault(new, last):
                bad.append((tag, math.nan, None))
            self._keep(tag, new, publisher)
        if publisher.is_renewal_due(timestamp, now):
            due = list(publisher.values)
            publisher.renewed_at = now.monotonic
            if timestamp is not None:
                publisher.renewal_timestamps.appendleft(timestamp)
        publisher.heard_at = now.monotonic
        return readings + bad + self._holds(due, publisher, timestamp)

    def remember(
        self, retained: list[Reading], key: Hashable, alive_s: float, now: Now, topic: str
    ) -> list[Reading]:
        """Keeps retained values until their publisher is known to be alive, which may be now."""
        publisher = self._publisher(key, alive_s)
        changed: set[str] = set()
        for tag, value, timestamp in retained:
            new = _LastValue(value, timestamp or -math.inf, topic, is_waiting=True)
            last = self._last_value(tag)
            # One that is newer than the last value changed while the broker was lost.
            if tag in self._tags and (last is None or new.timestamp > last.timestamp):
                self._keep(tag, new, publisher)
                changed.add(tag)
        return self._holds(sorted(changed), publisher, None) if publisher.is_alive(now) else []

    def tags_of(self, key: Hashable, topic: str | None = None) -> list[str]:
        """The publisher's tags, or only those whose values came on this topic."""
        publisher = self._publishers.get(key)
        values = publisher.values if publisher else {}
        return [tag for tag, last in values.items() if topic in (None, last.topic)]

    def mark_bad(self, tags: Iterable[str]) -> list[Reading]:
        """Their new values could not be read. Each is bad quality until it sends another."""
        bad: list[Reading] = []
        for tag in tags:
            if last := self._last_value(tag):
                last.value = math.nan
                bad.append((tag, math.nan, None))
        return bad

    def suspend(self, key: Hashable) -> None:
        """Ends the publisher's holds until it is heard again."""
        if (publisher := self._publishers.get(key)) and publisher.heard_at is not None:
            publisher.heard_at = None
            self._ending.update(publisher.values)

    def suspend_all(self) -> None:
        for key in self._publishers:
            self.suspend(key)

    def forget(self, tags: Iterable[str]) -> None:
        """Ends their holds until each has a new value."""
        for tag in self._tags.intersection(tags):
            self._ending.add(tag)
            if publisher := self._publisher_of.pop(tag, None):
                del publisher.values[tag]

    def end(self, key: Hashable) -> list[Reading]:
        """The publisher has died. Gives the ends of its holds at once."""
        tags = self.tags_of(key)
        self.forget(tags)
        self._publishers.pop(key, None)
        return self.take_ends(tags)

    def take_ends(self, tags: Iterable[str] | None = None) -> list[Reading]:
        """The ends that `suspend` and `forget` have caused, for these tags or for all."""
        ended = sorted(self._ending if tags is None else self._ending.intersection(tags))
        self._ending.difference_update(ended)
        return [(HOLD + tag, 0.0, None) for tag in ended]

    def _publisher(self, key: Hashable, alive_s: float) -> _Publisher:
        if key not in self._publishers:
            if len(self._publishers) >= MAX_PUBLISHERS + len(self._tags):
                self._publishers = {k: p for k, p in self._publishers.items() if p.values}
            self._publishers[key] = _Publisher(alive_s)
        return self._publishers[key]

    def _last_value(self, tag: str) -> _LastValue | None:
        publisher = self._publisher_of.get(tag)
        return publisher.values[tag] if publisher else None

    def _keep(self, tag: str, value: _LastValue, publisher: _Publisher) -> None:
        former = self._publisher_of.get(tag)
        if former and former is not publisher:
            self.forget([tag])
        self._publisher_of[tag] = publisher
        publisher.values[tag] = value

    def _holds(
        self, tags: list[str], publisher: _Publisher, timestamp: float | None
    ) -> list[Reading]:
        """Retained values that were waiting come first."""
        seconds = publisher.alive_s * (1 + 1 / RENEWALS_PER_ALIVE_S)
        released: list[Reading] = []
        for tag in tags:
            self._ending.discard(tag)
            if (last := publisher.values[tag]).is_waiting:
                last.is_waiting = False
                released.append((tag, last.value, None))
        return released + [(HOLD + tag, seconds, timestamp) for tag in tags]


def _is_backdated_fault(new: _LastValue, last: _LastValue) -> bool:
    """Bad quality may carry the timestamp of the last good value, and must still replace it."""
    return math.isnan(new.value) and not math.isnan(last.value) and new.timestamp <= last.timestamp
