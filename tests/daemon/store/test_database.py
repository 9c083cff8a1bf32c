import multiprocessing
import sqlite3
import threading
from contextlib import closing

import pytest

from plumewatch.store.database import open_database

MIGRATIONS = [
    "CREATE TABLE runs (migration TEXT); INSERT INTO runs VALUES ('first; of two')",
    "INSERT INTO runs VALUES ('second');",
]
PROCESSES, ROUNDS = 4, 25


def open_each(folder, barrier):
    for n in range(ROUNDS):
        barrier.wait(timeout=30)
        try:
            open_database(folder / str(n) / "shared.db", MIGRATIONS).close()
        except sqlite3.Error:
            barrier.abort()
            raise


def test_processes_that_open_a_new_file_at_once_run_each_migration_once(tmp_path):
    context = multiprocessing.get_context("spawn")
    arguments = tmp_path, context.Barrier(PROCESSES)
    processes = [context.Process(target=open_each, args=arguments) for _ in range(PROCESSES)]
    for each in processes:
        each.start()
    for each in processes:
        each.join()
    assert [each.exitcode for each in processes] == [0] * PROCESSES
    for n in range(ROUNDS):
        with closing(sqlite3.connect(tmp_path / str(n) / "shared.db")) as database:
            runs = database.execute("SELECT migration FROM runs").fetchall()
        assert runs == [("first; of two",), ("second",)]


def test_the_switch_to_wal_waits_for_another_writer(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.db", check_same_thread=False)) as other:
        other.execute("BEGIN IMMEDIATE")
        release = threading.Timer(0.3, other.rollback)
        release.start()
        try:
            with closing(open_database(tmp_path / "a.db", MIGRATIONS)) as database:
                assert database.execute("PRAGMA journal_mode").fetchone() == ("wal",)
        finally:
            release.join()


def test_a_migration_that_fails_leaves_the_format_before_it(tmp_path):
    with pytest.raises(sqlite3.OperationalError, match="no such table"):
        open_database(tmp_path / "a.db", [MIGRATIONS[0], "DELETE FROM runs; DELETE FROM absent"])
    with closing(open_database(tmp_path / "a.db", MIGRATIONS)) as database:
        assert database.execute("SELECT count(*) FROM runs").fetchone() == (2,)
