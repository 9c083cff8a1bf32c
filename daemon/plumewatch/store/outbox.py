"""Messages that the broker has not yet acknowledged, in one queue for each delivery class."""

import sqlite3
from collections import Counter, deque
from collections.abc import Iterable
from dataclasses import dataclass, field

from plumewatch.messages.base import DeliveryClass

PAGE = 500  # of a queue's stored messages are held in memory


@dataclass(slots=True)
class OutboxMessage:
    topic: str
    payload: bytes
    retain: bool
    delivery: DeliveryClass
    row: int | None = None  # once stored


@dataclass(slots=True)
class _Queue:
    """Oldest to newest: `ready`, then `paged` rows on disk alone, then `unsaved`."""

    ready: deque[OutboxMessage] = field(default_factory=deque)
    paged: int = 0
    last_row: int = 0  # the newest that has been in `ready`
    unsaved: deque[OutboxMessage] = field(default_factory=deque)

    def __len__(self) -> int:
        return len(self.ready) + self.paged + len(self.unsaved)


class Outbox:
    """Predictions are never stored: each is soon replaced, and steady writes wear out a card."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.shed = Counter[str]()
        self._queues = {worth: _Queue() for worth in sorted(DeliveryClass, reverse=True)}
        self._stored = [self._queues[DeliveryClass.ALARM], self._queues[DeliveryClass.SAMPLE]]
        self._finished: list[int] = []  # rows that are still to be deleted
        self.has_finished_alarms = False  # among those rows
        self._highest_row = 0

    def __len__(self) -> int:
        return sum(map(len, self._queues.values()))

    @property
    def has_unsaved(self) -> bool:
        return any(queue.unsaved for queue in self._stored)

    @property
    def finished(self) -> int:
        """Stored messages that a crash would now cause to be sent twice."""
        return len(self._finished)

    @property
    def needs_page(self) -> bool:
        return any(queue.paged and not queue.ready for queue in self._stored)

    def topics_in_memory(self) -> set[str]:
        return {message.topic for q in self._stored for message in (*q.ready, *q.unsaved)}

    def put(self, message: OutboxMessage) -> None:
        queue = self._queues[message.delivery]
        (queue.ready if message.delivery == DeliveryClass.PREDICTION else queue.unsaved).append(
            message
        )

    def take(self, count: int) -> list[OutboxMessage]:
        """The next to send, alarms first. Each must come back to `finish` or `put_back`.

        Any that are still unsaved go too: the disk has failed, and an alarm must not wait for it.
        """
        messages: list[OutboxMessage] = []
        for queue in self._queues.values():
            while len(messages) < count and (queue.ready or (queue.unsaved and not queue.paged)):
                messages.append((queue.ready or queue.unsaved).popleft())
        return messages

    def put_back(self, messages: Iterable[OutboxMessage]) -> None:
        for message in reversed(list(messages)):
            self._queues[message.delivery].ready.appendleft(message)

    def finish(self, message: OutboxMessage) -> None:
        if message.row is not None:
            self._finished.append(message.row)
            self.has_finished_alarms |= message.delivery == DeliveryClass.ALARM

    def shed_excess(self) -> None:
        """Drops the oldest predictions, then the oldest samples, and never an alarm."""
        excess = len(self) - self.limit
        for worth in (DeliveryClass.PREDICTION, DeliveryClass.SAMPLE):
            queue = self._queues[worth]
            while excess > 0 and (queue.ready or (queue.unsaved and not queue.paged)):
                self.finish((queue.ready or queue.unsaved).popleft())
                self.shed[f"{worth.name.lower()} shed"] += 1
                excess -= 1

    def count_rows(self, database: sqlite3.Connection) -> None:
        """Finds what an earlier run left."""
        for worth, queue in self._queues.items():
            (queue.paged,) = database.execute(
                "SELECT count(*) FROM outbox WHERE worth = ? AND id > ?", (worth, queue.last_row)
            ).fetchone()

    def page_in(self, database: sqlite3.Connection) -> None:
        for worth, queue in self._queues.items():
            if queue.paged and not queue.ready:
                rows = database.execute(
                    "SELECT id, topic, payload, retain FROM outbox "
                    "WHERE worth = ? AND id > ? ORDER BY id LIMIT ?",
                    (worth, queue.last_row, PAGE),
                ).fetchall()
                queue.ready.extend(
                    OutboxMessage(t, p, bool(r), worth, row) for row, t, p, r in rows
                )
                queue.paged = queue.paged - len(rows) if len(rows) == PAGE else 0
                queue.last_row = rows[-1][0] if rows else queue.last_row

    def write(self, database: sqlite3.Connection) -> None:
        """Inside the caller's transaction. Once that commits, call `written`.

        A commit may take effect and still report a failure, so a message keeps its row number.
        """
        (highest,) = database.execute("SELECT max(id) FROM outbox").fetchone()
        taken = (queue.last_row for queue in self._stored)
        self._highest_row = max(self._highest_row, highest or 0, *taken)
        messages = [message for queue in self._stored for message in queue.unsaved]
        for message in messages:
            if message.row is None:
                message.row = self._highest_row = self._highest_row + 1
        database.executemany("DELETE FROM outbox WHERE id = ?", zip(self._finished))
        database.executemany(
            "INSERT OR REPLACE INTO outbox VALUES (?, ?, ?, ?, ?)",
            ((e.row, e.delivery, e.topic, e.payload, e.retain) for e in messages),
        )

    def written(self) -> None:
        self._finished.clear()
        self.has_finished_alarms = False
        for queue in self._stored:
            while queue.unsaved:
                message = queue.unsaved.popleft()
                if queue.paged or len(queue.ready) >= PAGE:
                    queue.paged += 1
                else:
                    queue.ready.append(message)
                    queue.last_row = message.row or 0

    def forget_rows(self) -> None:
        """The file is gone. What is in memory is stored again in the next one."""
        self._finished.clear()
        for queue in self._stored:
            self.shed["lost with the store"] += queue.paged
            queue.unsaved.extendleft(reversed(queue.ready))
            queue.ready.clear()
            queue.paged = queue.last_row = 0
