"""Decides when the core's state and messages go to the store, and brings them back at the start."""

import logging
from collections.abc import Iterable
from itertools import groupby

import msgspec

from plumewatch.core import checkpoint, version1
from plumewatch.core.checkpoint import Checkpoint
from plumewatch.core.plant import Plant
from plumewatch.core.records import Kind
from plumewatch.messages.base import DeliveryClass, Publication
from plumewatch.readings import Now
from plumewatch.service.pipeline import Pipeline
from plumewatch.store.evaluations import StoredEvaluation
from plumewatch.store.journal import Journal, Position
from plumewatch.store.journal_reader import in_arrival_order
from plumewatch.store.outbox import OutboxMessage
from plumewatch.store.store import Store

log = logging.getLogger(__name__)

# With nothing to say, all state is stored after this long, or after this many records for the site
# and for each watch. Both bound the work of a restart.
CHECKPOINT_S, CHECKPOINT_RECORDS, RECORDS_PER_WATCH = 1200.0, 100_000, 2000
EVALUATION_S = 900.0  # of an area's own time, between the evaluations that are kept
TIDY_SAMPLES = 100  # fewer acknowledged ones than this wait for the next commit to be deleted
RETRY_S = 5.0
# No area can have these names.
FORMER_SUBSCRIPTIONS, BIRTHS, UNREAD = "/subscriptions", "/births", "/unread/"

_encode = msgspec.json.Encoder().encode


class Checkpoints:
    """An alarm or a sample is committed, with the state that caused it, before it is sent."""

    def __init__(self, store: Store, journal: Journal, now: Now) -> None:
        self._store, self._journal = store, journal
        self._changed: set[str] = set()  # owners whose state must go with the next commit
        self._extras: dict[str, bytes] = {}  # likewise
        self._evaluated: dict[str, int] = {}  # the frame of each area's last stored evaluation
        self._committed_at = self._checkpoint_at = now.monotonic
        self._records = self._births = 0
        self.births = b""
        self.subscriptions: list[str] = []
        self.unread: list[str] = []  # owners whose stored state could not be used, until midnight

    def load(self, now: Now) -> dict[str, Checkpoint]:
        """One that cannot be read is kept under another name, and costs only its own state."""
        found = {}
        for name, state in self._store.states().items():
            try:
                if name == FORMER_SUBSCRIPTIONS:
                    self.subscriptions = msgspec.json.decode(state, type=list[str])
                elif name == BIRTHS:
                    self.births = state
                elif not name.startswith(UNREAD):
                    is_old = checkpoint.format_of(state) == 1
                    found[name] = (
                        version1.migrate(state, now) if is_old else checkpoint.decode(state)
                    )
            except Exception as error:  # noqa: BLE001  (damage may surface as any error)
                log.error("The stored state of %s cannot be read: %s", name, error)
                self._extras[UNREAD + name] = state
                self.unread.append(name)
        return found

    def run_forward(self, plant: Plant, checkpoints: dict[str, Checkpoint]) -> None:
        """Each owner joins in at its own place in the journal. Predictions are not made twice."""
        journal, owners = self._journal, set[str]()
        placed = sorted(
            (Position(*c.position), name) for name, c in checkpoints.items() if c.position
        )
        groups = [
            (start, [name for _, name in each]) for start, each in groupby(placed, lambda p: p[0])
        ]
        ends = [*(start for start, _ in groups), journal.position][1:]
        for (start, names), end in zip(groups, ends, strict=True):
            owners.update(names)
            wall, monotonic = checkpoints[names[0]].now
            plant.run_forward([(Kind.CLOCK, ("", ""), monotonic, wall)], owners)
            for records in in_arrival_order(journal.segments, start, end):
                plant.run_forward(records, owners)
                found = plant.collect().publications
                self.post(
                    plant, (p for p in found if p.message.DELIVERY != DeliveryClass.PREDICTION)
                )
        for name, watch in plant.areas.items():
            stored = checkpoints.get(name)
            watch.state.is_rerun_due |= not stored and bool(journal.segments)
            if stored and not (stored.position and journal.has(stored.position[0])):
                watch.note_hole(plant.now)
        plant.reset_counts()

    def post(self, plant: Plant, publications: Iterable[Publication]) -> None:
        root, outbox = plant.site.topic_root, self._store.outbox
        for topic, message, owner in publications:
            payload = _encode(message)
            outbox.put(OutboxMessage(root + topic, payload, message.RETAINED, message.DELIVERY))
            if message.DELIVERY != DeliveryClass.PREDICTION:
                self._changed.add(owner)
            if message.DELIVERY == DeliveryClass.ALARM:
                self._store.history.unsaved.append((topic, payload))

    def remind(self, plant: Plant, publications: Iterable[Publication]) -> None:
        """Sends retained messages again. History has them already."""
        outbox, root = self._store.outbox, plant.site.topic_root
        waiting = outbox.topics_in_memory()
        for topic, message, _ in publications:
            if root + topic not in waiting:
                outbox.put(OutboxMessage(root + topic, _encode(message), True, message.DELIVERY))

    def keep(self, pipeline: Pipeline, now: Now) -> None:
        """Call after `post`, with the journal written and nothing left to collect."""
        store, outbox, plant = self._store, self._store.outbox, pipeline.plant
        most_records = max(CHECKPOINT_RECORDS, RECORDS_PER_WATCH * len(plant.watches))
        is_far = self._journal.written - self._records >= most_records
        if is_far or now.monotonic - self._checkpoint_at >= CHECKPOINT_S:
            self._checkpoint_at, self._records = now.monotonic, self._journal.written
            self._changed.update(plant.books)
        if self._births != pipeline.intake.births:
            self._births, births = pipeline.intake.births, pipeline.intake.state()
            if births != self.births:
                self.births = self._extras[BIRTHS] = births
        if store.failure:
            due = now.monotonic - self._committed_at >= RETRY_S
        else:
            untidy = outbox.has_finished_alarms or outbox.finished >= TIDY_SAMPLES
            due = bool(self._changed or self._extras) or outbox.has_unsaved or untidy
        if due:
            self._commit(plant, now)
        store.page_in()
        outbox.shed_excess()

    def keep_all(self, plant: Plant, now: Now) -> None:
        self._changed.update(plant.books)
        self._commit(plant, now, whole=True)

    def keep_evaluation(self, plant: Plant, name: str, frame: int | None, state: bytes) -> None:
        """It goes with the next commit."""
        if frame is not None:
            watch = plant.areas[name]
            age_s = max(watch.framer.present(plant.now) - frame * watch.area.period_s, 0.0)
            segment = self._journal.segment_at(plant.now.monotonic - age_s)
            self._store.add_evaluation(StoredEvaluation(name, frame, watch.meaning, segment, state))
            self._evaluated[name] = frame

    def is_evaluation_due(self, plant: Plant, name: str, frame: int | None) -> bool:
        last, period_s = self._evaluated.get(name), plant.areas[name].area.period_s
        return frame is not None and (
            last is None or not 0 <= (frame - last) * period_s < EVALUATION_S
        )

    def evaluation_before(self, plant: Plant, name: str, frame: int) -> StoredEvaluation | None:
        self._store.first_segment = self._first_segment
        found = self._store.evaluation_before(name, frame, plant.areas[name].meaning)
        self._evaluated.pop(name, None)
        if found:
            self._evaluated[name] = found.frame
        return found

    def trouble(self) -> str | None:
        """What the storage alarm should say."""
        store = self._store
        if failure := store.failure or self._journal.failure:
            return (
                f"The gateway cannot write to its disk ({failure}). Alarms are still "
                "published, but would not survive a restart, and leaks in late readings are not "
                f"found meanwhile. Check {store.path.parent}."
            )
        if store.kept_aside:
            return (
                f"The gateway's store could not be read, and is kept as {store.kept_aside}. "
                "It started a new one, without the earlier history. Check the disk."
            )
        if self.unread:
            return (
                f"The stored state of {', '.join(self.unread[:5])} is damaged, or from a later "
                "release. It is kept in the store, and was made again from the journal."
            )
        return None

    @property
    def _first_segment(self) -> int:
        """The one before the journal's first counts as present, if that is the very first."""
        first = self._journal.segments[0].number if self._journal.segments else 0
        return first if first > 1 else 0

    def _commit(self, plant: Plant, now: Now, whole: bool = False) -> None:
        store, position = self._store, self._journal.position
        if store.failure:  # the file may be a new one
            self._changed.update(plant.books)
        states = {name: plant.snapshot(name, position, whole) for name in self._changed}
        for name in self._changed & plant.areas.keys():
            watch = plant.areas[name]
            if watch.is_settled and self.is_evaluation_due(plant, name, watch.state.panel.index):
                self.keep_evaluation(plant, name, *plant.evaluation(name))
        if whole or store.failure:
            states |= {FORMER_SUBSCRIPTIONS: _encode(self.subscriptions), BIRTHS: self.births}
        self._committed_at, store.first_segment = now.monotonic, self._first_segment
        if store.commit(states | self._extras):
            self._changed, self._extras = set(), {}
