"""Opens a versioned SQLite file whose commits survive a power cut, and guards its folder."""

import fcntl
import os
import sqlite3
from collections.abc import Sequence
from contextlib import closing, suppress
from itertools import count
from pathlib import Path

from plumewatch.errors import UserError


def open_database(path: Path, migrations: Sequence[str]) -> sqlite3.Connection:
    """`migrations[n]` is the script that turns format n into n + 1; a new file has format 0."""
    path.parent.mkdir(parents=True, exist_ok=True)
    database = sqlite3.connect(path)
    try:
        (found,) = database.execute("PRAGMA user_version").fetchone()
        if found > len(migrations):
            raise UserError(f"{path} has format {found}, from a later release; upgrade Plumewatch.")
        database.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA cache_size = -512;"
        )
        for version, script in enumerate(migrations[found:], found + 1):
            database.executescript(f"BEGIN; {script}; PRAGMA user_version = {version}; COMMIT;")
    except BaseException:
        database.close()
        raise
    return database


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
