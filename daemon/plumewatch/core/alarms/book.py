"""Keeps each alarm's state, and turns conditions and operators' commands into messages."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal
from urllib.parse import unquote

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from plumewatch.core.alarms.states import ACTIVE_STATES, PRIORITIES, after
from plumewatch.core.timers import SavedTimer, Timer
from plumewatch.errors import UserError, did_you_mean
from plumewatch.messages import alarms
from plumewatch.messages.alarms import Alarm, AlarmState
from plumewatch.messages.base import Publication, message_id
from plumewatch.messages.leak import LeakAlarm
from plumewatch.messages.surrogate import AccuracyAlarm
from plumewatch.readings import Now, utc
from plumewatch.site.schema import AlarmKind, Site

_TYPES: dict[AlarmKind, type[Alarm]] = {
    alarm.KIND: alarm
    for alarm in (
        LeakAlarm,
        AccuracyAlarm,
        alarms.BlindAlarm,
        alarms.FaultAlarm,
        alarms.GatewayAlarm,
        alarms.HighAlarm,
        alarms.HighHighAlarm,
        alarms.InhibitAlarm,
    )
}


@dataclass(slots=True)
class _Entry:
    condition: Alarm  # what its monitor last said
    published: Alarm
    state: AlarmState = "normal"  # goes on changing under a shelf
    shelf: Timer | None = None


class SavedEntry(Struct, array_like=True):
    topic: str
    kind: AlarmKind
    condition: Raw
    published: Raw
    state: AlarmState
    shelf: SavedTimer | None


def owner_of(topic: str) -> str:
    """The area or surrogate that a topic is about, or `gateway`."""
    return topic.split("/", 2)[1]


class AlarmBook:
    def __init__(self, site: Site, out: list[Publication]) -> None:
        self._gateway, self._out = site.gateway.id, out
        self._latching = site.alarms.latch
        self._priorities = PRIORITIES | site.alarms.priorities
        self._entries: dict[str, dict[str, _Entry]] = {}  # by owner, then topic
        self._shelved: set[str] = set()

    @property
    def owners(self) -> Collection[str]:
        return self._entries.keys()

    def report(self, topic: str, condition: Alarm, is_seen: bool = False) -> None:
        """Publishes a finding, unless it changes nothing. One that `is_seen` is an operator's."""
        if not (condition.active or self.is_raised(topic)):
            return
        entry = self._find(topic) or self.open(topic, condition)
        before = entry.condition
        if replace(before, time=condition.time) == condition:
            return
        entry.condition = condition
        if not condition.active:
            event: Literal["clear", "clear latching"]
            event = "clear latching" if condition.KIND in self._latching else "clear"
            entry.state = after(entry.state, event)
        elif not before.active or condition.subjects() - before.subjects():
            entry.state = after(entry.state, "raise")
        if is_seen:
            entry.state = after(entry.state, "ack")
        self._publish(topic, entry)

    def open(self, topic: str, condition: Alarm) -> _Entry:
        """Makes an alarm known, as inactive, unless it is known already."""
        quiet = replace(condition, active=False)
        return self._entries.setdefault(owner_of(topic), {}).setdefault(topic, _Entry(quiet, quiet))

    def acknowledge(self, name: str) -> None:
        topic, entry = self._named(name)
        if after(entry.state, "ack") == entry.state:
            raise UserError(f"{name} is {entry.state}: there is nothing to acknowledge.")
        entry.state = after(entry.state, "ack")
        self._publish(topic, entry)

    def shelve(self, name: str, seconds: float, now: Now) -> None:
        topic, entry = self._named(name)
        entry.shelf = Timer.start(seconds, now) if seconds else None
        self._shelved.add(topic)
        self._publish(topic, entry)

    def tick(self, now: Now) -> None:
        for topic in sorted(self._shelved):
            entry = self._entries[owner_of(topic)][topic]
            if entry.shelf and entry.shelf.has_run_out(now):
                entry.shelf, entry.state = None, after(entry.state, "shelf expired")
                self._publish(topic, entry)
            if entry.shelf is None:
                self._shelved.remove(topic)

    def is_raised(self, topic: str) -> bool:
        entry = self._find(topic)
        return entry is not None and entry.condition.active

    def conditions(self, owner: str) -> list[Alarm]:
        return [entry.condition for entry in self._entries.get(owner, {}).values()]

    def latest(self) -> dict[str, Alarm]:
        """The last message on each topic."""
        return {t: e.published for entries in self._entries.values() for t, e in entries.items()}

    def retire(self, owner: str, topics_in_use: Collection[str], now: Now) -> None:
        """Ends the alarms that nothing in the site file could clear any more."""
        for topic, entry in self._entries.get(owner, {}).items():
            if topic not in topics_in_use and entry.state != "normal":
                text = "No longer watched: it was taken out of the site file."
                entry.condition = replace(
                    entry.condition, time=utc(now.wall), active=False, message=text
                )
                entry.state, entry.shelf = "normal", None
                self._publish(topic, entry)

    def save(self, owner: str, now: Now) -> list[SavedEntry]:
        return [
            SavedEntry(
                topic,
                entry.condition.KIND,
                Raw(msgspec.msgpack.encode(entry.condition)),
                Raw(msgspec.msgpack.encode(entry.published)),
                entry.state,
                entry.shelf.save(now) if entry.shelf else None,
            )
            for topic, entry in self._entries.get(owner, {}).items()
        ]

    def restore(self, entries: list[SavedEntry], now: Now) -> None:
        for saved in entries:
            self._entries.setdefault(owner_of(saved.topic), {})[saved.topic] = _Entry(
                msgspec.msgpack.decode(saved.condition, type=_TYPES[saved.kind]),
                msgspec.msgpack.decode(saved.published, type=_TYPES[saved.kind]),
                saved.state,
                Timer.resume(saved.shelf, now) if saved.shelf else None,
            )
            if saved.shelf:
                self._shelved.add(saved.topic)

    def _find(self, topic: str) -> _Entry | None:
        return self._entries.get(owner_of(topic), {}).get(topic)

    def _named(self, name: str) -> tuple[str, _Entry]:
        for topic, entry in self._entries.get(name.partition("/")[0], {}).items():
            if f"alarm/{name}" in (topic, unquote(topic)):
                return topic, entry
        names = (known.removeprefix("alarm/") for known in self.latest())
        raise UserError(f"no alarm {name!r} has been raised.{did_you_mean(name, names)}")

    def _publish(self, topic: str, entry: _Entry) -> None:
        # A latched alarm goes on showing what was wrong.
        shown = entry.published if entry.state == "latched" else entry.condition
        sequence = entry.published.sequence + 1
        active = entry.state in ACTIVE_STATES
        entry.published = replace(
            shown,
            id=message_id(self._gateway, topic, sequence, entry.condition.time, entry.state),
            sequence=sequence,
            time=entry.condition.time,
            active=active,
            state="shelved" if entry.shelf else entry.state,
            priority=self._priorities[shown.KIND],
            shelved_until=utc(entry.shelf.until) if entry.shelf else None,
        )
        self._out.append(Publication(topic, entry.published))
