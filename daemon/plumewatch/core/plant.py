"""The whole core behind one face. `run`, `replay`, evaluation and tests all drive this."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from plumewatch.core import checkpoint
from plumewatch.core.alarms.book import AlarmBook
from plumewatch.core.checkpoint import Checkpoint, Evaluation
from plumewatch.core.commands import carry_out
from plumewatch.core.frames import AreaFrame
from plumewatch.core.leak.monitor import LeakMonitor
from plumewatch.core.records import Channel, Kind, Record
from plumewatch.core.watches.area import AreaState, AreaWatch
from plumewatch.core.watches.surrogate import SurrogateState, SurrogateWatch
from plumewatch.core.watches.watch import Watch
from plumewatch.messages.alarms import Alarm, GatewayAlarm
from plumewatch.messages.base import GATEWAY, Publication, message_id
from plumewatch.messages.commands import Command
from plumewatch.messages.leak import LeakAlarm
from plumewatch.models.model import Model
from plumewatch.readings import HOLD, Now, Reading, utc
from plumewatch.site.schema import Site

CLOCK_STEP_S = 0.5  # the core's time moves in steps of at least this, each of which is journalled


class Results(NamedTuple):
    publications: list[Publication]
    frames: list[AreaFrame]  # that the leak monitor has just evaluated


class Plant:
    """Feed it with `ingest`, `tick` and `command`, then `collect` what came of them.

    Its own monotonic time carries on from its checkpoints, without the time spent down. After
    making it from checkpoints, `run_forward` over any later records and then `resume`.
    """

    def __init__(
        self,
        site: Site,
        models: Mapping[str, Model],
        now: Now = Now(0, 0),  # noqa: B008
        checkpoints: Mapping[str, Checkpoint] = {},
    ) -> None:
        self.site = site
        self.errors: list[Exception] | None = None  # a list keeps one owner's from stopping others
        self._now = max(
            (each.now for each in checkpoints.values()), key=lambda n: n[1], default=now
        )
        self._behind_s = self._now.monotonic - now.monotonic  # how far the caller's clock is
        self._checkpointed_at = self._now.monotonic
        self._received = self._accepted = self._arrivals = self._unknown = 0
        self._arrived = now
        self._records: list[Record] = []
        self._evaluated: list[AreaFrame] = []
        self._others: list[Publication] = []
        names = [
            GATEWAY,
            *(a.name for a in site.areas),
            *(s.name for s in site.surrogates),
            *checkpoints,
        ]
        past = {name: checkpoints.get(name) or Checkpoint(self._now) for name in names}
        self.books = {name: AlarmBook(site, name, each.alarms) for name, each in past.items()}
        self.leaks = LeakMonitor(
            site.areas, models, {name: each.leak for name, each in past.items()}
        )
        self.areas: dict[str, AreaWatch] = {}
        self.surrogates: dict[str, SurrogateWatch] = {}
        for area in site.areas:
            state, book = past[area.name].watch, self.books[area.name]
            self.areas[area.name] = AreaWatch(
                site, area, book, state if isinstance(state, AreaState) else None, self._now
            )
            self._note_settings(area.name)
        for each in site.surrogates:
            state, book = past[each.name].watch, self.books[each.name]
            state = state if isinstance(state, SurrogateState) else None
            self.surrogates[each.name] = SurrogateWatch(
                site, each, models[each.name], book, state, self._now
            )
            self.surrogates[each.name].monitor.restore(past[each.name].surrogate)
        self.watches: dict[str, Watch] = {**self.areas, **self.surrogates}
        self.channels: list[Channel] = []  # by number, as the records give them
        self._takers = defaultdict[str, list[tuple[Watch, int]]](list)
        for watch in self.watches.values():
            watch.first_channel = len(self.channels)
            for slot, tag in enumerate(watch.channels):
                self.channels.append((watch.name, tag))
                self._takers[tag].append((watch, slot))
        self._busy: dict[Watch, None] = {}  # those that may have something to be taken
        self._unrecorded: dict[Watch, None] = {}

    @property
    def dropped(self) -> Counter[str]:
        """Readings that no frame used, by reason."""
        dropped = Counter({"unknown tag": self._unknown})
        for watch in self.watches.values():
            dropped.update(watch.dropped)
        return +dropped

    @property
    def accepted(self) -> int:
        """Readings. It never falls, though one that two areas drop is taken off twice."""
        self._accepted = max(self._accepted, self._received - self.dropped.total())
        return self._accepted

    @property
    def frames(self) -> int:
        return sum(watch.frames for watch in self.watches.values()) - self.frames_waiting

    @property
    def frames_waiting(self) -> int:
        return sum(len(watch.closed) for watch in self._busy if isinstance(watch, AreaWatch))

    @property
    def has_messages(self) -> bool:
        return bool(self._others) or any(watch.book.publications for watch in self._busy)

    @property
    def now(self) -> Now:
        return self._now

    def latest(self) -> dict[str, Alarm]:
        """The last message on each alarm's topic."""
        return {topic: alarm for topic, alarm, _ in self.retained() if isinstance(alarm, Alarm)}

    def retained(self) -> list[Publication]:
        return [
            Publication(topic, entry.published, owner)
            for owner, book in self.books.items()
            for topic, entry in book.entries.items()
            if entry.published.sequence
        ]

    def troubles(self) -> list[str]:
        conditions = (entry.condition for entry in self.books[GATEWAY].entries.values())
        return [alarm.message for alarm in conditions if alarm.active]

    def ingest(self, readings: list[Reading], now: Now) -> None:
        if now.monotonic + self._behind_s >= self._now.monotonic + CLOCK_STEP_S:
            self._set_clock(Kind.CLOCK, now)
        self._received += len(readings)
        takers_of, time, unrecorded = self._takers.get, self._now, self._unrecorded
        for tag, value, timestamp in readings:
            if not (takers := takers_of(tag)):
                self._take_other(tag, value, timestamp)
                continue
            at = self._arrival(now) if timestamp is None else timestamp
            for watch, slot in takers:
                unrecorded[watch] = None
                try:
                    watch.take(slot, value, at, time)
                except Exception as error:  # noqa: BLE001
                    self._fail(error)
        self._busy |= unrecorded

    def tick(self, now: Now) -> None:
        """About once a second."""
        self._set_clock(Kind.TICK, now)
        self._tick(self.watches)

    def finish(self, now: Now) -> None:
        """A recording has ended."""
        for watch in self.watches.values():
            watch.finish(self._now)
            self._busy[watch] = self._unrecorded[watch] = None

    def run_forward(
        self, records: Iterable[tuple[Kind, Channel, float, float]], owners: Collection[str]
    ) -> None:
        """Gives these owners what the journal has after their checkpoints."""
        for kind, (owner, tag), value, time in records:
            if kind in (Kind.CLOCK, Kind.TICK):
                self._now = Now(time, value)
                self._tick(owners if kind == Kind.TICK else ())
            elif kind in (Kind.READING, Kind.HOLD) and owner in owners:
                for watch, slot in (
                    each for each in self._takers.get(tag, ()) if each[0].name == owner
                ):
                    self._busy[watch] = self._unrecorded[watch] = None
                    try:
                        (watch.take if kind == Kind.READING else watch.hold)(
                            slot, value, time, self._now
                        )
                    except Exception as error:  # noqa: BLE001
                        self._fail(error)
        self.take_records()

    def resume(self, now: Now) -> None:
        """Goes on at the caller's time, and ends the alarms that have left the site file."""
        self._behind_s = max(self._now.monotonic, self._checkpointed_at) - now.monotonic
        self._set_clock(Kind.CLOCK, now)
        for name, book in self.books.items():
            (self.watches.get(name) or book).resume(self._now)
            if name != GATEWAY:
                book.retire(self.watches[name].topics() if name in self.watches else (), self._now)

    def reset_counts(self) -> None:
        for watch in self.watches.values():
            watch.frames, watch.dropped = 0, Counter()

    def end_lasting_holds(self, now: Now) -> None:
        held = ((w, w.framer.state.held_until.items()) for w in self.watches.values())
        tags = {
            watch.tags[slot] for watch, each in held for slot, until in each if until == math.inf
        }
        self.ingest([(HOLD + tag, 0.0, None) for tag in sorted(tags)], now)

    def command(self, command: Command, now: Now) -> None:
        """Raises UserError if it cannot be done."""
        self._set_clock(Kind.CLOCK, now)
        self.evaluate()
        self._others.append(carry_out(command, self.books, self.areas, self.leaks, self._now))

    def recall(self, owner: str, topic: str, retained: Alarm) -> None:
        """Takes the broker's copy of one of our alarms, which may be newer than our state."""
        book = self.books.setdefault(owner, AlarmBook(self.site, owner))
        if not book.recall(topic, retained):
            return
        if isinstance(retained, GatewayAlarm):
            self.report_trouble(topic.rpartition("/")[2], None, self._now)
        elif watch := self.watches.get(owner):
            watch.assume(topic, retained, self._now)
            book.retire(watch.topics(), self._now)
            if isinstance(retained, LeakAlarm) and owner in self.areas:
                self.evaluate()
                self.leaks.watches[owner].assume(retained)
                self.areas[owner].state.is_rerun_due = True
        else:
            book.retire((), self._now)

    def report_trouble(self, part: str, trouble: str | None, now: Now) -> None:
        """Raises one of the gateway's own alarms, or clears it."""
        text = trouble or f"The gateway's {part} problem is over."
        alarm = GatewayAlarm(time=utc(now.wall), active=bool(trouble), message=text)
        self.books[GATEWAY].report(GatewayAlarm.TOPIC.format(part=part), alarm)

    def swap(self, name: str, model: Model) -> None:
        """Raises UserError if the model does not fit."""
        if name in self.areas:
            self.evaluate()
            self.leaks.swap(name, model)
            self._note_settings(name)
        else:
            self.surrogates[name].monitor.swap(model)

    def evaluate(self) -> None:
        """Frames wait for this, so that the leak model takes them in one batch."""
        frames: list[AreaFrame] = []
        for watch in self._busy:
            if isinstance(watch, AreaWatch) and watch.closed:
                frames += watch.closed
                watch.closed = []
        for name, outcome in self.leaks.outcomes(frames):
            if isinstance(outcome, Exception):
                self._fail(outcome)
            else:
                self.areas[name].report_leak(outcome)
        self._evaluated += frames

    def collect(self) -> Results:
        self.evaluate()
        publications = [
            each for book in self.books.values() if book.publications for each in book.take()
        ]
        results = Results(publications + self._others, self._evaluated)
        self._evaluated, self._others, self._busy = [], [], {}
        return results

    def take_errors(self) -> list[Exception]:
        errors = self.errors or []
        self.errors = [] if errors else self.errors
        return errors

    def take_records(self) -> list[Record]:
        """For the journal: all that has been accepted since the last call."""
        self._gather_records()
        records, self._records = self._records, []
        return records

    def snapshot(
        self, name: str, position: tuple[int, int] | None = None, whole: bool = False
    ) -> bytes:
        """One owner's checkpoint, after `collect`. `whole` adds what is too big to write often."""
        state = Checkpoint(self._now, position, self.books[name].entries)
        if area := self.areas.get(name):
            state.watch, state.leak = area.state, self.leaks.watches[name].state
        elif surrogate := self.surrogates.get(name):
            state.watch, state.surrogate = surrogate.state, surrogate.monitor.snapshot(whole=whole)
        return checkpoint.encode(state)

    def evaluation(self, name: str) -> tuple[int | None, bytes]:
        """An area's last frame, and the state that late readings after it are run from."""
        state = Evaluation(self.areas[name].state.panel, self.leaks.watches[name].state)
        return state.panel.index, checkpoint.encode(state)

    def _note_settings(self, name: str) -> None:
        watch = self.areas[name]
        settings = message_id(
            self.leaks.watches[name].state.meaning, watch.tags, watch.area.evaluated_settings()
        )
        watch.state.is_rerun_due |= watch.state.settings not in ("", settings)
        watch.state.settings = settings

    def _take_other(self, tag: str, value: float, timestamp: float | None) -> None:
        if not tag.startswith(HOLD):
            self._unknown += 1
            return
        self._received -= 1
        for watch, slot in self._takers.get(tag.removeprefix(HOLD), ()):
            self._unrecorded[watch] = None
            watch.hold(slot, value, timestamp, self._now)

    def _tick(self, owners: Collection[str]) -> None:
        for name in owners:
            if watch := self.watches.get(name):
                try:
                    watch.tick(self._now)
                except Exception as error:  # noqa: BLE001
                    self._fail(error)
                self._busy[watch] = self._unrecorded[watch] = None
        for book in self.books.values() if owners else ():
            book.tick(self._now)

    def _set_clock(self, kind: Kind, now: Now) -> None:
        self._gather_records()
        self._now = Now(now.wall, now.monotonic + self._behind_s)
        self._records.append((kind, self._now.monotonic, now.wall))

    def _gather_records(self) -> None:
        for watch in self._unrecorded:
            self._records += watch.records
            watch.records = []
        self._unrecorded.clear()

    def _arrival(self, now: Now) -> float:
        """Readings that arrive together get distinct timestamps, or they would be duplicates."""
        self._arrivals = self._arrivals + 1 if now is self._arrived else 0
        self._arrived = now
        return now.wall + self._arrivals * 1e-6

    def _fail(self, error: Exception) -> None:
        if self.errors is None:
            raise error
        self.errors.append(error)
