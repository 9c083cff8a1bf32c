"""The record of alarms and operators' actions."""

import sqlite3
from collections import deque

from msgspec import Raw, Struct

MAX_ROWS = 1_000_000
MAX_UNSAVED = 10_000


class Record(Struct, frozen=True):
    number: int
    topic: str  # under plumewatch/<gateway>/
    payload: Raw  # the JSON that was published


class History:
    """Age is counted in midnights seen, so a clock that jumps by years deletes nothing early."""

    def __init__(self) -> None:
        self.unsaved: deque[tuple[str, bytes]] = deque(maxlen=MAX_UNSAVED)
        self._first: int | None = None  # fixed until a commit succeeds, so a retry adds no twins

    def write(self, database: sqlite3.Connection) -> None:
        (highest,) = database.execute("SELECT max(id) FROM history").fetchone()
        self._first = first = self._first or (highest or 0) + 1
        database.executemany(
            "INSERT OR REPLACE INTO history SELECT ?, day, ?, ? FROM calendar",
            ((number, *entry) for number, entry in enumerate(self.unsaved, first)),
        )

    def written(self) -> None:
        self.unsaved.clear()
        self._first = None


def read_history(database: sqlite3.Connection, before: int | None, count: int) -> list[Record]:
    """Newest first."""
    rows = database.execute(
        "SELECT id, topic, payload FROM history WHERE id < ? ORDER BY id DESC LIMIT ?",
        (before or 2**62, count),
    )
    return [Record(number, topic, Raw(payload)) for number, topic, payload in rows]


def end_day(database: sqlite3.Connection, keep_days: float) -> None:
    with database:
        database.execute("UPDATE calendar SET day = day + 1")
        database.execute(
            "DELETE FROM history WHERE day < (SELECT day FROM calendar) - ? "
            "OR id <= (SELECT max(id) FROM history) - ?",
            (keep_days, MAX_ROWS),
        )
