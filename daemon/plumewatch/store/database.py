"""Opens a versioned SQLite file whose commits survive a power cut, and guards its folder."""

import fcntl
import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from itertools import count
from pathlib import Path

from plumewatch.errors import UserError

BUSY_TIMEOUT_S = 5.0  # how long to wait for another process's lock


def open_database(path: Path, migrations: Sequence[str]) -> sqlite3.Connection:
    """`migrations[n]` is the script that turns format n into n + 1; a new file has format 0.

    Several processes may open one file at once. Each migration runs only once.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    database = sqlite3.connect(path, timeout=BUSY_TIMEOUT_S)
    try:
        found = _format(database, path, len(migrations))
        _switch_to_wal(database)
        database.executescript("PRAGMA synchronous = FULL; PRAGMA cache_size = -512;")
        while found < len(migrations):
            found = _migrate_once(database, path, migrations)
    except BaseException:
        database.close()
        raise
    return database


def _format(database: sqlite3.Connection, path: Path, latest: int) -> int:
    found: int = database.execute("PRAGMA user_version").fetchone()[0]
    if found > latest:
        raise UserError(f"{path} has format {found}, from a later release; upgrade Plumewatch.")
    return found


def _switch_to_wal(database: sqlite3.Connection) -> None:
    """The switch turns a read lock into a write lock. SQLite does not wait for that, but fails."""
    deadline = time.monotonic() + BUSY_TIMEOUT_S
    while True:
        try:
            database.executescript("PRAGMA journal_mode = WAL")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
        else:
            return


def _migrate_once(database: sqlite3.Connection, path: Path, migrations: Sequence[str]) -> int:
    """Gives the new format. It is read under the write lock, as another process may be ahead."""
    with database:
        database.execute("BEGIN IMMEDIATE")
        found = _format(database, path, len(migrations))
        if found == len(migrations):
            return found
        for statement in _statements(migrations[found]):  # `executescript` would commit first
            database.execute(statement)
        database.execute(f"PRAGMA user_version = {found + 1}")
    return found + 1


def _statements(script: str) -> Iterator[str]:
    statement = ""
    for part in script.split(";"):
        statement += part + ";"
        if sqlite3.complete_statement(statement):  # not inside a string, a comment or a trigger
            yield statement
            statement = ""
    yield statement


def is_corruption(error: BaseException) -> bool:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def is_sound(path: Path) -> bool:
    """For a second opinion: SQLite takes one failed read for corruption."""
    with suppress(sqlite3.Error), closing(sqlite3.connect(path)) as database:
        return bool(database.execute("PRAGMA integrity_check(1)").fetchone() == ("ok",))
    return False


def set_aside(path: Path) -> Path:
    """Renames a closed database and its log, so that someone can still recover them."""
    names = (path.with_name(f"{path.name}.corrupt-{n}") for n in count(1))
    kept = next(name for name in names if not name.exists())
    for suffix in ("-wal", "-shm", ""):
        with suppress(FileNotFoundError):
            Path(f"{path}{suffix}").rename(f"{kept}{suffix}")
    return kept


def lock_folder(folder: Path) -> int:
    """Locks the folder itself, which works on a read-only disk, until the descriptor closes."""
    folder.mkdir(parents=True, exist_ok=True, mode=0o750)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        raise UserError(
            f"another instance is already using {folder}. Stop it, or set another `state_dir`."
        ) from None
    return descriptor
