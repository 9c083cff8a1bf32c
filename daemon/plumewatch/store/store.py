"""Commits state, outbox and history together, and carries on in memory when the disk fails."""

import logging
import os
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path

from plumewatch.store import evaluations, history
from plumewatch.store.database import is_corruption, is_sound, open_database, set_aside
from plumewatch.store.evaluations import StoredEvaluation
from plumewatch.store.history import History, Record
from plumewatch.store.outbox import Outbox

log = logging.getLogger(__name__)

FILE = "plumewatch.db"
READ_ATTEMPTS = 3
UNSAVED_EVALUATIONS = 4
MIGRATIONS = [
    """
    CREATE TABLE state (name TEXT PRIMARY KEY, snapshot BLOB NOT NULL);
    CREATE TABLE outbox (
        id INTEGER PRIMARY KEY,
        worth INTEGER NOT NULL, topic TEXT NOT NULL, payload BLOB NOT NULL, retain INTEGER NOT NULL
    );
    CREATE INDEX outbox_by_worth ON outbox (worth, id);
    CREATE TABLE history (
        id INTEGER PRIMARY KEY, day INTEGER NOT NULL, topic TEXT NOT NULL, payload BLOB NOT NULL
    );
    CREATE TABLE calendar (day INTEGER NOT NULL);
    INSERT INTO calendar VALUES (0)
    """,
    """
    CREATE TABLE evaluations (
        name TEXT NOT NULL, frame INTEGER NOT NULL, meaning TEXT NOT NULL,
        segment INTEGER NOT NULL, state BLOB NOT NULL, PRIMARY KEY (name, frame)
    )
    """,
]


class Store:
    """No method raises for a failing disk: `failure` says what is wrong until a commit works."""

    def __init__(self, folder: Path, outbox_limit: int) -> None:
        self.path = folder / FILE
        self.outbox, self.history = Outbox(outbox_limit), History()
        self.failure: str | None = None
        self.kept_aside: Path | None = None  # a corrupt file, until the day ends
        self.first_segment = 0  # of the journal; an evaluation from before it cannot be run on
        self._evaluations: dict[str, list[StoredEvaluation]] = {}  # unsaved, by area
        self._database: sqlite3.Connection | None = None
        self._writable = self._is_condemned = False
        self._open()

    def states(self) -> dict[str, bytes]:
        """For start-up. What can be read is rescued before the file is checked.

        One that cannot be read now is given up, or its old alarms would follow newer ones.
        """
        states: dict[str, bytes] = {}
        for _ in range(READ_ATTEMPTS):
            with self._guard():
                if self._database:
                    self.outbox.count_rows(self._database)
                    self.outbox.page_in(self._database)
                    states.update(self._database.execute("SELECT name, snapshot FROM state"))
                    if self._database.execute("PRAGMA quick_check(1)").fetchone() == ("ok",):
                        return states
            if self.kept_aside:
                return states
            self._open()
        self.replace_corrupt_file()
        return states

    def commit(self, states: Mapping[str, bytes]) -> bool:
        """Stores these snapshots with every message so far, or nothing."""
        if self.failure or not self._writable:  # a file opened on a bad disk may stay read-only
            self._open()
        with self._guard():
            if (database := self._database) and self._writable:
                with database:
                    self.outbox.write(database)
                    self.history.write(database)
                    for each in chain(*self._evaluations.values()):
                        evaluations.write(database, each, self.first_segment)
                    database.executemany(
                        "INSERT INTO state VALUES (?, ?) "
                        "ON CONFLICT (name) DO UPDATE SET snapshot = excluded.snapshot",
                        states.items(),
                    )
                self.outbox.written()
                self.history.written()
                self._evaluations.clear()
                self.failure = None
                return True
        return False

    def add_evaluation(self, new: StoredEvaluation) -> None:
        """It goes with the next commit. Until then a few are kept, the first among them."""
        unsaved = self._evaluations.get(new.name, [])
        earlier = [
            each for each in unsaved if each.frame < new.frame and each.meaning == new.meaning
        ]
        self._evaluations[new.name] = [*earlier[:1], *earlier[1:][-UNSAVED_EVALUATIONS:], new]

    def evaluation_before(self, name: str, frame: int, meaning: str) -> StoredEvaluation | None:
        """Those that are later are about to be made again."""
        unsaved = [each for each in self._evaluations.get(name, ()) if each.meaning == meaning]
        if earlier := [each for each in unsaved if each.frame < frame]:
            return earlier[-1]
        with self._guard():
            if self._database and self._writable:
                return evaluations.last_before(
                    self._database, name, frame, meaning, self.first_segment
                )
        return None

    def page_in(self) -> None:
        """New alarms queue behind stored ones, so a file that stays unreadable is given up."""
        for _ in range(READ_ATTEMPTS):
            if not self.outbox.needs_page:
                return
            with self._guard():
                if self._database:
                    self.outbox.page_in(self._database)
        if self.outbox.needs_page:
            self.replace_corrupt_file()

    def records(self, before: int | None, count: int) -> list[Record]:
        with self._guard():
            if self._database:
                return history.read_history(self._database, before, count)
        return []

    def end_day(self, keep_days: float) -> None:
        self.kept_aside = None
        with self._guard():
            if self._database and self._writable:
                history.end_day(self._database, keep_days)

    def replace_corrupt_file(self) -> None:
        """The next commit starts a new file."""
        self.close()
        self.outbox.forget_rows()
        self._is_condemned = os.path.isfile(self.path)  # noqa: PTH113  (which never raises)
        self._set_aside()

    def close(self) -> None:
        if self._database:
            with suppress(sqlite3.Error):
                self._database.close()
        self._database, self._writable = None, False

    def _set_aside(self) -> None:
        """On a read-only disk a condemned file stays, unused, until it can be moved."""
        if self._is_condemned:
            with self._guard():
                self.kept_aside, self._is_condemned = set_aside(self.path), False
                log.error("The store could not be read, and is kept as %s", self.kept_aside)

    def _open(self) -> None:
        self.close()
        self._set_aside()
        if self._is_condemned:
            return
        with self._guard():
            self._database = open_database(self.path, MIGRATIONS)
            self._writable = True
        if self._database is None and not self._is_condemned:
            self._open_read_only()
        with self._guard():
            if self._database:
                writable, self._writable = self._writable, False  # until the rows are counted
                self.outbox.count_rows(self._database)
                self._writable = writable

    def _open_read_only(self) -> None:
        """Even to read, SQLite writes a log and an index of it, unless told that it is alone."""
        mode = "mode=ro&vfs=unix-none" if Path(f"{self.path}-wal").exists() else "immutable=1"
        with suppress(sqlite3.Error):
            self._database = sqlite3.connect(f"{self.path.absolute().as_uri()}?{mode}", uri=True)
            self._database.execute("PRAGMA locking_mode = EXCLUSIVE")

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            if not self.failure:
                log.error("Cannot use %s: %s", self.path, error)
            self.failure = str(error)
            if is_corruption(error) and not is_sound(self.path):
                self.replace_corrupt_file()
