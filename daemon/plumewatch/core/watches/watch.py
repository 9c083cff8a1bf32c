"""What the watch over an area and the watch over a surrogate share: readings in, frames out."""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterable

from msgspec import Struct, field

from plumewatch.core.alarms.book import AlarmBook
from plumewatch.core.framing.cells import Frame
from plumewatch.core.framing.framer import Framed, Framer
from plumewatch.core.framing.holds import Holds
from plumewatch.core.framing.state import FramerState, by_new_slot
from plumewatch.core.instruments.health import Health, stale_limit
from plumewatch.core.instruments.panel import Checked, Panel, PanelState
from plumewatch.core.records import Kind, Record
from plumewatch.messages.alarms import Alarm, Fault, FaultAlarm
from plumewatch.readings import Now

_MOVED_FROM, _MOVED_TO = int(Kind.MOVED_FROM), int(Kind.MOVED_TO)


class WatchState(Struct):
    tags: tuple[str, ...]  # by slot
    period_s: float
    framer: FramerState
    panel: PanelState = field(default_factory=PanelState)
    silent: set[int] = field(default_factory=set)  # slots, while nothing at all arrives
    wrong_clocks: set[int] = field(default_factory=set)  # as last reported

    def fit(self, tags: tuple[str, ...], period_s: float, now: Now) -> None:
        """After a change of tags or period, what was evaluated is made again from the journal."""
        if (self.tags, self.period_s) == (tags, period_s):
            return
        slots, old = {tag: slot for slot, tag in enumerate(tags)}, self.panel.health
        moved = {before: slots[tag] for before, tag in enumerate(self.tags) if tag in slots}
        health = Health(by_new_slot(old.faults, moved), by_new_slot(old.gaps, moved))
        held = self.panel.holds
        holds = held and Holds(by_new_slot(held.values, moved), by_new_slot(held.until, moved))
        self.framer = self.framer.rearranged(moved, len(tags), self.period_s, period_s, now)
        self.silent, self.wrong_clocks = {moved[s] for s in self.silent if s in moved}, set()
        self.tags, self.period_s, self.panel = (
            tags,
            period_s,
            PanelState(health=health, holds=holds),
        )


class Watch(ABC):
    """Its `channels` are numbered from `first_channel`. What it gives waits in it to be taken."""

    panel: Panel

    def __init__(
        self, book: AlarmBook, state: WatchState, stale_s: float | None, keep_s: float
    ) -> None:
        self.name, self.book, self._state = book.owner, book, state
        self.tags = self.channels = state.tags
        self.framer = Framer(
            state.framer, state.period_s, stale_limit(state.period_s, stale_s), keep_s
        )
        self.first_channel = self.frames = 0
        self.dropped = Counter[str]()  # readings that no frame used, by reason
        self.records: list[Record] = []
        self._fault_topic = FaultAlarm.TOPIC.format(name=self.name)
        self._is_unreported = True  # a restored alarm may no longer match the site file

    @property
    def faults(self) -> dict[str, Fault]:
        state = self._state
        faults: dict[int, Fault] = dict.fromkeys(state.wrong_clocks, "clock")
        faults |= state.panel.health.faults
        faults.update(dict.fromkeys(state.silent - self._inhibited_now(), "stale"))
        return {self.tags[slot]: faults[slot] for slot in sorted(faults)}

    @abstractmethod
    def take(self, slot: int, value: float, timestamp: float, now: Now) -> None: ...

    @abstractmethod
    def topics(self) -> list[str]:
        """The alarms that it can raise and clear."""

    def hold(self, slot: int, seconds: float, timestamp: float | None, now: Now) -> None:
        if slot < len(self.tags):
            at, framed = self.framer.hold(slot, seconds, timestamp, now)
            self.records.append((Kind.HOLD + self.first_channel + slot, seconds, at))
            self._use(framed)

    def tick(self, now: Now) -> None:
        """No frames close while nothing arrives, so silence goes by the monotonic clock."""
        self._use(self.framer.tick(now))
        if (quiet_s := self.quiet_s(now)) > self.panel.stale_s:
            silent = {slot for slot in range(len(self.tags)) if quiet_s > self.panel.limit_s(slot)}
            if silent - self._state.silent:
                self._state.silent |= silent
                self.report_health(now.wall)

    def finish(self, now: Now) -> None:
        self._use(self.framer.finish(now))

    def resume(self, now: Now) -> None:
        self.book.resume(now)

    def assume(self, topic: str, alarm: Alarm, now: Now) -> None:
        """The broker has this alarm as active, and the book knew nothing of it."""
        self._is_unreported = True

    def quiet_s(self, now: Now) -> float:
        return now.monotonic - self.framer.state.heard_at

    def interval_s(self, slot: int) -> float:
        return self.framer.state.deliveries.interval_s(slot, self._state.period_s)

    @abstractmethod
    def report_health(self, time: float) -> None: ...

    @abstractmethod
    def _use_checked(self, checked: Checked) -> None: ...

    def _inhibited_now(self) -> set[int]:
        return set()

    def _follow_step(self) -> None:
        return

    def inhibited_in(self, index: int) -> Collection[int]:
        return ()

    def _add(self, slot: int, value: float, timestamp: float, now: Now) -> None:
        framed = self.framer.add(slot, value, timestamp, now)
        if framed and framed.refusal:
            self.dropped[framed.refusal] += 1
            if framed.refusal == "too old" and slot in self.framer.state.held_until:
                # Its clock has been reset, so the value that is held may no longer be true.
                self._add(slot, math.nan, self.framer.present(now), now)
        else:
            self.records.append((self.first_channel + slot, value, timestamp))
        if framed:
            self._use(framed)

    def _use(self, framed: Framed) -> None:
        if framed.stepped:
            self.records.append((Kind.STEP + self.first_channel, 0.0, math.inf))
            self.dropped["too old"] = max(self.dropped["too old"] - len(framed.moves), 0)
        for slot, value, timestamp, at in framed.moves:
            if not framed.stepped:
                self.records.append((_MOVED_FROM + self.first_channel + slot, value, timestamp))
            self.records.append((_MOVED_TO + self.first_channel + slot, value, at))
        self._use_frames(framed.frames)
        if framed.stepped:
            self._follow_step()

    def _use_frames(self, frames: Iterable[Frame]) -> None:
        state = self._state
        for frame in frames:
            for checked in self.panel.take(frame, self.inhibited_in(frame.index)):
                offsets = self.framer.state.clocks.offsets
                is_stale = (
                    self._is_unreported or state.silent or state.wrong_clocks != offsets.keys()
                )
                if checked.has_new_faults or (is_stale and checked.values):
                    state.wrong_clocks, self._is_unreported = set(offsets), False
                    state.silent = set() if checked.values else state.silent
                    self.report_health(checked.start)
                if checked.values:
                    self.frames += 1
                    self._use_checked(checked)
