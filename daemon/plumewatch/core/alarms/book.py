"""Keeps one owner's alarms, and turns conditions and operators' commands into messages."""

import math
from collections.abc import Collection
from urllib.parse import unquote

from msgspec import Struct, field
from msgspec.structs import replace

from plumewatch.core.alarms.states import ACTIVE_STATES, PRIORITIES, after
from plumewatch.core.timers import Timer
from plumewatch.errors import UserError
from plumewatch.messages.alarms import Alarm, AlarmState, HighAlarm
from plumewatch.messages.base import Publication, message_id
from plumewatch.readings import Now, utc
from plumewatch.site.schema import Site

MAX_SPANS = 100
UNCONFIRMED = "Unconfirmed: this was active when the gateway lost its state. "


class Entry(Struct, array_like=True):
    condition: Alarm  # what its monitor last said
    published: Alarm
    state: AlarmState = "normal"  # goes on changing under a shelf
    shelf: Timer | None = None
    spans: list[tuple[float, float]] = field(default_factory=list)  # when the condition held


def _is_worse(alarm: Alarm, shown: Alarm) -> bool:
    if isinstance(alarm, HighAlarm) and isinstance(shown, HighAlarm):
        return alarm.value >= 2 * shown.value  # any rise would make a ramp chatter
    return bool(alarm.subjects() - shown.subjects())


class AlarmBook:
    """The owner is an area, a surrogate or the gateway. `entries` is the book's state, by topic."""

    def __init__(self, site: Site, owner: str, entries: dict[str, Entry] | None = None) -> None:
        self.owner, self.entries = owner, entries or {}
        self._gateway, self._latching = site.gateway.id, site.alarms.latch
        self._priorities = PRIORITIES | site.alarms.priorities
        self.publications: list[Publication] = []  # until they are taken

    def take(self) -> list[Publication]:
        publications, self.publications = self.publications, []
        return publications

    def report(
        self, topic: str, condition: Alarm, is_seen: bool = False, latch: bool = False
    ) -> None:
        """Publishes a finding, unless it changes nothing. One that `is_seen` is an operator's."""
        if not (condition.active or self.is_raised(topic)):
            return
        entry = self.open(topic, condition)
        before, at = entry.condition, condition.time.timestamp()
        if replace(before, time=condition.time) == condition:
            return
        entry.condition = condition
        if not condition.active:
            is_latching = latch or condition.KIND in self._latching
            entry.state = after(entry.state, "clear latching" if is_latching else "clear")
            entry.spans[-1:] = [(start, at) for start, _ in entry.spans[-1:]]
        elif not before.active or condition.subjects() - before.subjects():
            entry.state = after(entry.state, "raise")
        if condition.active and not before.active:
            entry.spans = [*entry.spans[1 - MAX_SPANS :], (at, math.inf)]
        if is_seen:
            entry.state = after(entry.state, "ack")
        self._publish(topic, entry)

    def report_past(self, topic: str, raised: Alarm, cleared: Alarm) -> None:
        """A condition that was over when it was found. It stays active until it is acknowledged."""
        entry, span = self.open(topic, raised), (raised.time.timestamp(), cleared.time.timestamp())
        present, spans = entry.condition, [span, *entry.spans[1 - MAX_SPANS :]]
        if entry.state != "latched" or _is_worse(raised, entry.published):
            entry.condition, entry.state = raised, after(entry.state, "raise")
            self._publish(topic, entry)
            self.report(topic, present if present.active else cleared, latch=True)
        entry.spans = spans

    def recall(self, topic: str, retained: Alarm) -> bool:
        """Takes the broker's copy of an alarm. Says whether it is active, and was not known."""
        entry = self.open(topic, retained)
        if retained.sequence <= entry.published.sequence:
            return False
        entry.published = replace(entry.published, sequence=retained.sequence)
        if is_unknown := retained.active and not entry.condition.active:
            message = UNCONFIRMED + retained.message.removeprefix(UNCONFIRMED)
            entry.condition = replace(retained, message=message, unconfirmed=True)
            entry.state = "acknowledged" if retained.state == "acknowledged" else "unacknowledged"
            entry.spans.append((retained.time.timestamp(), math.inf))
        if retained.active or entry.condition.active:
            self._publish(topic, entry)
        elif entry.state != "latched":
            entry.published, entry.state = (
                retained,
                retained.state if retained.state == "returned" else "normal",
            )
        return is_unknown

    def open(self, topic: str, condition: Alarm) -> Entry:
        """Makes an alarm known, as inactive, unless it is known already."""
        if topic not in self.entries:
            quiet = replace(condition, active=False, sequence=0)
            self.entries[topic] = Entry(quiet, quiet)
        return self.entries[topic]

    def acknowledge(self, topic: str) -> None:
        entry = self.entries[topic]
        if after(entry.state, "ack") == entry.state:
            name = topic.removeprefix("alarm/")
            raise UserError(f"{name} is {entry.state}: there is nothing to acknowledge.")
        entry.state = after(entry.state, "ack")
        self._publish(topic, entry)

    def shelve(self, topic: str, seconds: float, now: Now) -> None:
        self.entries[topic].shelf = Timer.start(seconds, now) if seconds else None
        self._publish(topic, self.entries[topic])

    def tick(self, now: Now) -> None:
        for topic, entry in self.entries.items():
            if entry.shelf and entry.shelf.has_run_out(now):
                entry.shelf, entry.state = None, after(entry.state, "shelf expired")
                self._publish(topic, entry)

    def resume(self, now: Now) -> None:
        for entry in self.entries.values():
            entry.shelf = entry.shelf and entry.shelf.resumed(now)

    def is_raised(self, topic: str) -> bool:
        return topic in self.entries and self.entries[topic].condition.active

    def was_active(self, topic: str, start: float, end: float) -> bool:
        """At any time from `start` to `end`, to the microsecond that messages carry."""
        spans = self.entries[topic].spans if topic in self.entries else ()
        return any(first - 1e-6 <= end and start < last for first, last in spans)

    def topic_of(self, name: str) -> str | None:
        return next((t for t in self.entries if f"alarm/{name}" in (t, unquote(t))), None)

    def retire(self, topics_in_use: Collection[str], now: Now) -> None:
        """Ends the alarms that nothing in the site file could clear any more."""
        for topic, entry in self.entries.items():
            if topic not in topics_in_use and entry.state != "normal":
                text = "No longer watched: it was taken out of the site file."
                entry.condition = replace(
                    entry.condition,
                    time=utc(now.wall),
                    active=False,
                    message=text,
                    unconfirmed=False,
                )
                entry.state, entry.shelf, entry.spans = "normal", None, []
                self._publish(topic, entry)

    def _publish(self, topic: str, entry: Entry) -> None:
        # A latched alarm goes on showing what was wrong.
        shown = entry.published if entry.state == "latched" else entry.condition
        sequence = entry.published.sequence + 1
        entry.published = replace(
            shown,
            id=message_id(self._gateway, topic, sequence, entry.condition.time, entry.state),
            sequence=sequence,
            time=entry.condition.time,
            active=entry.state in ACTIVE_STATES,
            state="shelved" if entry.shelf else entry.state,
            priority=self._priorities[shown.KIND],
            shelved_until=utc(entry.shelf.until) if entry.shelf else None,
        )
        self.publications.append(Publication(topic, entry.published, self.owner))
