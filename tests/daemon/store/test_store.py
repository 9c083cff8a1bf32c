import sqlite3
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import Mock

import pytest

from plumewatch.errors import UserError
from plumewatch.messages.base import DeliveryClass
from plumewatch.store.outbox import PAGE, OutboxMessage
from plumewatch.store.store import FILE, Store


def put(store, worth, *numbers):
    for number in numbers:
        store.outbox.put(OutboxMessage("t", b"%s %d" % (worth.name.encode(), number), False, worth))


def drain(store):
    sent = []
    while (store.page_in(), letters := store.outbox.take(64))[1]:
        for letter in letters:
            store.outbox.finish(letter)
            sent.append(letter.payload.decode())
    return sent


def reopened(store):
    store.close()
    return Store(store.path.parent, store.outbox.limit)


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path, outbox_limit=10_000)


def test_messages_survive_a_restart_in_order_until_acknowledged(store):
    put(store, DeliveryClass.ALARM, *range(3 * PAGE))
    assert store.commit({"yard": b"state"})
    store.outbox.finish(store.outbox.take(2)[0])
    store.commit({})
    store = reopened(store)
    assert store.states() == {"yard": b"state"}
    put(store, DeliveryClass.ALARM, 3 * PAGE)
    store.commit({})
    assert drain(store) == [f"ALARM {n}" for n in range(1, 3 * PAGE + 1)]
    store.commit({})
    assert len(reopened(store).outbox) == 0


def test_a_full_outbox_sheds_predictions_then_samples_and_keeps_alarms(store):
    store.outbox.limit = 10
    for worth in DeliveryClass:
        put(store, worth, *range(6))
    store.commit({})
    store.outbox.shed_excess()
    assert store.outbox.shed == {"prediction shed": 6, "sample shed": 2}
    put(store, DeliveryClass.ALARM, *range(6, 20))
    store.commit({})
    store.outbox.shed_excess()
    store.commit({})
    assert drain(reopened(store)) == [f"ALARM {n}" for n in range(20)]


def test_on_a_full_disk_alarms_still_go_out_and_the_store_recovers(store):
    store._database.execute("PRAGMA max_page_count = 1")  # SQLite then fails as on a full disk
    put(store, DeliveryClass.ALARM, 1)
    assert not store.commit({"yard": bytes(100_000)})
    assert "full" in store.failure
    assert drain(store) == ["ALARM 1"]
    assert store.commit({"yard": b"state"})
    assert store.failure is None


def test_a_corrupt_file_is_kept_and_a_new_one_started(store):
    store.close()
    store.path.write_bytes(b"not a database" * 1000)
    store = reopened(store)
    assert store.states() == {}
    assert store.commit({"yard": b"state"})
    assert store.kept_aside.read_bytes().startswith(b"not a database")
    assert reopened(store).states() == {"yard": b"state"}


def test_state_is_rescued_from_a_file_whose_history_is_corrupt(store):
    store.history.unsaved.extend([("t", bytes(1000))] * 200)
    store.commit({"yard": b"state"})
    store.close()
    with store.path.open("r+b") as file:
        file.seek(-40_960, 2)
        file.write(b"\xff" * 8192)
    store = reopened(store)
    assert store.states() == {"yard": b"state"}
    assert store.kept_aside.exists()


def test_old_alarms_in_a_file_that_could_not_be_read_never_follow_new_ones(store, monkeypatch):
    put(store, DeliveryClass.ALARM, 1)
    store.commit({"yard": b"old"})
    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", Mock(side_effect=sqlite3.OperationalError("I/O error")))
        store = reopened(store)
        assert store.states() == {}
        put(store, DeliveryClass.ALARM, 2)
        assert drain(store) == ["ALARM 2"]
    assert store.commit({})
    assert drain(store) == []
    assert b"ALARM 1" in store.kept_aside.read_bytes()


def test_one_failed_read_does_not_condemn_a_sound_file(store, monkeypatch):
    error = sqlite3.DatabaseError("database disk image is malformed")
    error.sqlite_errorcode = sqlite3.SQLITE_CORRUPT  # as SQLite reports EIO
    monkeypatch.setattr(store.outbox, "write", Mock(side_effect=[error, None]))
    assert [store.commit({}), store.commit({})] == [False, True]
    assert store.kept_aside is None


def test_a_file_from_a_later_release_is_left_alone(store):
    store._database.execute("PRAGMA user_version = 99")
    with pytest.raises(UserError, match="later release"):
        reopened(store)
    assert [path.name for path in store.path.parent.iterdir()] == [FILE]


def test_history_ages_by_the_days_that_the_daemon_has_seen(store):
    for day in range(5):
        store.history.unsaved.append((f"day {day}", b"{}"))
        store.commit({})
        store.end_day(keep_days=3)
    assert [record.topic for record in store.records(None, 10)] == ["day 4", "day 3", "day 2"]


@pytest.fixture
def quick_folder():
    """In memory where there is such a place, to spare thousands of waits for the disk."""
    with TemporaryDirectory(dir="/dev/shm" if Path("/dev/shm").is_dir() else None) as folder:
        yield Path(folder)


def test_whichever_operation_fails_the_store_opens_and_is_consistent(quick_folder, monkeypatch):
    """Interrupts SQLite at each step of its virtual machine in turn, until none is left."""
    connect = sqlite3.connect
    for failing_step in count():
        steps = count()

        def faulty(*arguments, steps=steps, failing_step=failing_step, **options):
            database = connect(*arguments, **options)
            database.set_progress_handler(lambda: next(steps) == failing_step, 1)
            return database

        monkeypatch.setattr(sqlite3, "connect", faulty)
        store = Store(quick_folder / str(failing_step), 100)
        store.states()
        stored = 0
        for number in (1, 2):
            put(store, DeliveryClass.ALARM, number)
            store.history.unsaved.append((str(number), b"{}"))
            stored = number if store.commit({"yard": b"%d" % number}) else stored
        store.end_day(5)
        assert drain(store) == ["ALARM 1", "ALARM 2"]

        monkeypatch.undo()
        store = reopened(store)
        found = int(store.states().get("yard", 0))
        assert found >= stored
        assert drain(store) == [f"ALARM {n + 1}" for n in range(found)]
        assert len(store.records(None, 10)) == found
        assert (store.failure, store.kept_aside) == (None, None)
        store.close()
        if next(steps) <= failing_step:
            break
    assert failing_step > 300
