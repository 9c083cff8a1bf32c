import pytest

from plumewatch.core.records import Kind
from plumewatch.store.journal import FOLDER, RECORD, SEGMENT_S, Journal, segments_in
from plumewatch.store.journal_reader import in_time_order

CHANNEL = ("yard", "A")


def opened(folder, days=7, megabytes=1000):
    journal = Journal(folder)
    journal.configure([CHANNEL], days, megabytes, 0)
    return journal


def write(journal, times):
    journal.append([(Kind.READING, 2.0, time) for time in times])


def times_in(folder):
    slices = in_time_order(list(segments_in(folder)), {CHANNEL: 0}, 0, 1e12)
    return [time for each in slices for _, _, time, _ in each]


def test_readings_are_there_without_a_close_and_come_back_in_order_of_time(tmp_path):
    journal = opened(tmp_path)
    write(journal, range(50_000, 100_000))
    write(journal, range(50_000))
    assert times_in(tmp_path) == list(range(100_000))
    journal.close()


@pytest.mark.parametrize("lost", [1, RECORD.itemsize - 1])
def test_a_record_that_a_power_cut_tore_costs_only_itself(tmp_path, lost):
    journal = opened(tmp_path)
    write(journal, [1, 2, 3])
    journal.close()
    path = journal.segments[0].path
    path.write_bytes(path.read_bytes()[:-lost])
    journal = opened(tmp_path)
    write(journal, [4])
    journal.close()
    assert times_in(tmp_path) == [1, 2, 4]


def test_the_last_days_are_kept_and_no_more(tmp_path):
    journal, now = opened(tmp_path, days=2), 10 * 86_400
    for time in range(0, now, 600):
        journal.tend(time)
        write(journal, [time])
    journal.close()
    assert 2 * 86_400 <= now - times_in(tmp_path)[0] <= 2 * 86_400 + 2 * SEGMENT_S


def test_the_oldest_readings_make_room_at_the_limit_of_size(tmp_path):
    journal = opened(tmp_path, megabytes=1)
    for time in range(0, 200_000, 100):
        write(journal, range(time, time + 100))
        journal.tend(0)
        assert sum(path.stat().st_size for path in (tmp_path / FOLDER).iterdir()) < 1.01e6
    journal.close()
    assert times_in(tmp_path)[-35_000:] == list(range(165_000, 200_000))


def test_a_folder_that_cannot_be_made_is_a_failure_until_it_can(tmp_path):
    (tmp_path / FOLDER).touch()
    journal = opened(tmp_path)
    write(journal, [1])
    assert journal.failure
    (tmp_path / FOLDER).unlink()
    journal.tend(60)
    write(journal, [2])
    journal.close()
    assert (journal.failure, times_in(tmp_path)) == (None, [1, 2])
