"""Decides when the core's state and messages go to the store."""

import logging
from collections.abc import Iterable, Iterator

import msgspec

from plumewatch.core.alarms.book import owner_of
from plumewatch.core.plant import Plant
from plumewatch.messages.base import Publication, Worth
from plumewatch.readings import Now
from plumewatch.store.outbox import Letter
from plumewatch.store.store import Store

log = logging.getLogger(__name__)

CHECKPOINT_S = 120.0  # with nothing to say, state is stored this often, in real and in plant time
REST_S = 0.005  # between a backlog's checkpoints, for each watch, which bounds what they cost
TIDY_SAMPLES = 100  # fewer acknowledged ones than this wait for the next commit to be deleted
RETRY_S = 5.0
FORMER_SUBSCRIPTIONS = "/subscriptions"  # no area can have this name

_encode = msgspec.json.Encoder().encode


class Keeper:
    """An alarm or a sample is committed, with the state that caused it, before it is sent."""

    def __init__(self, store: Store, now: Now) -> None:
        self._store = store
        self._changed: set[str] = set()  # names whose state must go with the next commit
        self._frames_stored: dict[str, int] = {}
        self._started_at = self._committed_at = self._checkpoint_at = now.monotonic
        self._backlog_seen_at = now.monotonic
        self.subscriptions: list[str] = []

    def restore(self, plant: Plant, now: Now) -> None:
        states = self._store.states()
        try:
            former = states.pop(FORMER_SUBSCRIPTIONS, b"[]")
            self.subscriptions = msgspec.json.decode(former, type=list[str])
        except msgspec.DecodeError:
            self._store.replace_corrupt_file()
        damaged = [name for name, state in states.items() if not _restored(plant, name, state, now)]
        if damaged:
            self._store.replace_corrupt_file()

    def post(self, plant: Plant, publications: Iterable[Publication]) -> None:
        root, outbox = plant.site.topic_root, self._store.outbox
        for topic, message in publications:
            payload = _encode(message)
            outbox.put(Letter(root + topic, payload, message.RETAINED, message.WORTH))
            if message.WORTH == Worth.PREDICTION:
                continue
            if topic.startswith(("alarm/", "surrogate/", "model/")):
                self._changed.add(owner_of(topic))
            if message.WORTH == Worth.ALARM:
                self._store.history.unsaved.append((topic, payload))

    def remind(self, plant: Plant, publications: Iterable[Publication]) -> None:
        """Sends retained messages again. History has them already."""
        outbox = self._store.outbox
        waiting = outbox.topics_in_memory()
        for topic, message in publications:
            letter = Letter(plant.site.topic_root + topic, _encode(message), True, message.WORTH)
            if letter.topic not in waiting:
                outbox.put(letter)

    def keep(self, plant: Plant, now: Now) -> None:
        """Call after `post`, with nothing left to collect from the plant."""
        store, outbox = self._store, self._store.outbox
        if now.monotonic - self._backlog_seen_at >= REST_S * len(plant.watches):
            self._backlog_seen_at = now.monotonic
            self._changed.update(self._far_ahead_of_the_store(plant))
        if store.failure:
            due = now.monotonic - self._committed_at >= RETRY_S
        else:
            untidy = outbox.has_finished_alarms or outbox.finished >= TIDY_SAMPLES
            due = bool(self._changed) or outbox.has_unsaved or untidy
        if due:
            self._commit(plant, now)
        store.page_in()
        outbox.shed_excess()

    def checkpoint(self, plant: Plant, now: Now) -> None:
        """Marks the state that is due to be stored, although no message needs it.

        The intervals start short and double, so that a daemon which keeps dying still gets on.
        """
        since = now.monotonic - self._checkpoint_at
        if since >= min(self._checkpoint_at - self._started_at, CHECKPOINT_S):
            self._checkpoint_at = now.monotonic
            watches = plant.watches.items()
            self._changed.update(name for name, watch in watches if watch.quiet_s(now) <= since)

    def keep_all(self, plant: Plant, now: Now) -> None:
        self._changed.update(plant.owners)
        self._commit(plant, now, whole=True)

    def trouble(self) -> str | None:
        """What the storage alarm should say."""
        store = self._store
        if store.failure:
            return (
                f"The gateway cannot write to its disk ({store.failure}). Alarms are still "
                f"published, but would not survive a restart. Check {store.path.parent}."
            )
        if store.kept_aside:
            return (
                f"The gateway's store could not be read, and is kept as {store.kept_aside}. "
                "It started a new one, without the earlier history. Check the disk."
            )
        return None

    def _far_ahead_of_the_store(self, plant: Plant) -> Iterator[str]:
        for name, watch in plant.watches.items():
            unsaved = watch.frames - self._frames_stored.get(name, 0)
            if unsaved * watch.framer.window.period > CHECKPOINT_S:
                yield name

    def _commit(self, plant: Plant, now: Now, whole: bool = False) -> None:
        if self._store.failure:  # the file may be a new one
            self._changed.update(plant.owners)
        states = {name: plant.snapshot(name, now, whole) for name in self._changed}
        if whole or self._store.failure:
            states[FORMER_SUBSCRIPTIONS] = _encode(self.subscriptions)
        self._committed_at = now.monotonic
        if self._store.commit(states):
            for name in self._changed & plant.watches.keys():
                self._frames_stored[name] = plant.watches[name].frames
            self._changed.clear()


def _restored(plant: Plant, name: str, state: bytes, now: Now) -> bool:
    try:
        plant.restore(name, state, now)
    except Exception:  # damage that SQLite cannot see may surface as any error
        log.exception("The stored state of %s is damaged", name)
        return False
    return True
