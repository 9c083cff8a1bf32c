"""Gives one process a clock of its own, through libfaketime."""

import os
import time
from pathlib import Path

import pytest

LIBRARY = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)
needs_faketime = pytest.mark.skipif(not LIBRARY, reason="needs libfaketime")
# libfaketime 0.9.10 shifts clock_nanosleep's deadline even on a monotonic clock that it spares.
_SLEEP = "import select, time; time.sleep = lambda seconds: select.select((), (), (), seconds)"


def faked(**settings):
    return os.environ | {"LD_PRELOAD": str(LIBRARY), **settings}


class WallClock:
    """Steps, as NTP steps it. The monotonic clock runs on."""

    def __init__(self, folder):
        self._file = folder / "clock"
        (folder / "sitecustomize.py").write_text(_SLEEP)
        self.env = faked(
            PYTHONPATH=str(folder),
            FAKETIME_TIMESTAMP_FILE=str(self._file),
            FAKETIME_NO_CACHE="1",
            FAKETIME_DONT_FAKE_MONOTONIC="1",
        )

    def set(self, stamp):
        draft = self._file.with_suffix(".draft")
        draft.write_text(f"{stamp - time.time():+.0f}\n")
        draft.replace(self._file)
