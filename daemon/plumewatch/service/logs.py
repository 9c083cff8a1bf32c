"""Logging that suits journald: one line a record, with repeats summarised."""

import logging
import os
import time

from plumewatch.text import printable

REPEAT_WINDOW_S = 60.0
REPEATS_SHOWN = 5
_SYSLOG_LEVELS = {logging.INFO: 6, logging.WARNING: 4, logging.ERROR: 3, logging.CRITICAL: 2}


class _Repeats(logging.Filter):
    """Lets through a few warnings a minute from each line of code, and counts the rest."""

    def __init__(self) -> None:
        super().__init__()
        self._windows: dict[tuple[str, int], tuple[float, int]] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno < logging.WARNING:
            return True
        place, now = (record.pathname, record.lineno), time.monotonic()
        opened, count = self._windows.get(place, (now, 0))
        if now - opened > REPEAT_WINDOW_S:
            if count > REPEATS_SHOWN:
                record.msg = f"{record.msg} (and {count - REPEATS_SHOWN} more like it)"
            opened, count = now, 0
        self._windows[place] = (opened, count + 1)
        return count < REPEATS_SHOWN


class _Line(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:  # noqa: N802
        text = printable(record.message)
        if "JOURNAL_STREAM" in os.environ:
            return f"<{_SYSLOG_LEVELS.get(record.levelno, 7)}>{text}"
        return f"{self.formatTime(record, '%Y-%m-%d %H:%M:%S')} {record.levelname} {text}"


def log_to_stderr() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Line())
    handler.addFilter(_Repeats())
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    for package in ("plumewatch", "plumewatch_export"):
        logging.getLogger(package).setLevel(logging.INFO)
