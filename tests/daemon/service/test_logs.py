import logging
import time

import pytest

from plumewatch.service import logs


@pytest.fixture
def log(monkeypatch, capsys):
    def lines(*texts):
        monkeypatch.setattr(logging.root, "handlers", handlers)
        logs.log_to_stderr()
        for text in texts:
            logging.getLogger("plumewatch.test").warning("%s", text)
        return capsys.readouterr().err.splitlines()

    handlers = []
    monkeypatch.setenv("JOURNAL_STREAM", "8:1")
    return lines


def test_journald_gets_one_line_with_its_priority(log):
    (line,) = log("a tag\n<0>with a line of its own")
    assert line.startswith("<4>a tag")


def test_repeats_are_held_back_and_counted(log, monkeypatch):
    assert len(log(*range(1000))) == logs.REPEATS_SHOWN
    later = time.monotonic() + logs.REPEAT_WINDOW_S + 1
    monkeypatch.setattr(time, "monotonic", lambda: later)
    assert log("again") == ["<4>again (and 995 more like it)"]
