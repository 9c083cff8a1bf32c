"""Fails each of the store's system calls in turn, with strace, and checks what is left."""

import re
import shutil
import sqlite3
import subprocess
import sys
from collections import Counter
from contextlib import closing
from itertools import product
from pathlib import Path

from plumewatch.messages.base import DeliveryClass
from plumewatch.store.outbox import OutboxMessage
from plumewatch.store.store import FILE, Store

STRACE = shutil.which("strace")
CALLS = "openat,pread64,pwrite64,fsync,fdatasync,ftruncate,unlink,fcntl"
READS = ("openat", "pread64")
LASTING = "errors from then on"
FAULTS = {
    "one I/O error": "error=EIO:when={}",
    LASTING: "error=ENOSPC:when={}+",
    "killed": "signal=KILL:when={}",
}
STEPS = 4


def fail_each_call(folder, every=1):
    """Raises if the store is ever left inconsistent. Gives the trials of each fault."""
    calls = Counter(re.findall(r"^\d+ +(\w+)\(", _trace(folder / "count", CALLS).stderr, re.M))
    assert calls["pwrite64"]
    assert calls["fdatasync"] + calls["fsync"] >= STEPS, "a commit must reach the disk"
    places = [(call, n + 1) for call, count in sorted(calls.items()) for n in range(count)]
    # SQLite waits ten seconds each time for a lock that keeps failing, which no disk causes.
    plan = [(f, p) for f, p in product(FAULTS, places) if (f, p[0]) != (LASTING, "fcntl")]
    trials = Counter()
    for n, (fault, (call, nth)) in enumerate(plan[::every]):
        done = _trace(folder / str(n), call, f"--inject={call}:{FAULTS[fault].format(nth)}")
        assert re.search("INJECTED|killed by SIGKILL", done.stderr), (fault, call, nth)
        assert fault == "killed" or done.returncode == 0, done.stderr
        if fault == LASTING and call in READS:
            _bring_back(folder / str(n))
        _check(folder / str(n), done.stdout, (fault, call, nth))
        trials[fault] += 1
    return dict(trials)


def _trace(folder, calls, *options):
    folder.mkdir()
    files = [f"--trace-path={folder / FILE}{end}" for end in ("", "-wal", "-shm", "-journal")]
    log = folder / "trace"
    quickly = [] if "signal" in str(options) else ["--seccomp-bpf"]  # which delivers no signal
    command = [STRACE, "-f", *quickly, "-o", log, f"--trace={calls}", *files, *options]
    done = subprocess.run(
        [*command, sys.executable, "-m", __name__, folder],
        capture_output=True,
        text=True,
        check=False,
    )
    done.stderr += log.read_text()
    return done


def _bring_back(folder):
    """A file that stays unreadable is set aside, and must be sound all the same."""
    if (folder / f"{FILE}.corrupt-1").exists():
        for path in [*folder.glob(f"{FILE}-*"), folder / FILE]:
            path.unlink(missing_ok=True)
        for path in folder.glob(f"{FILE}.corrupt-1*"):
            path.rename(path.with_name(path.name.replace(".corrupt-1", "")))


def _check(folder, printed, trial):
    """Step n stores state n, alarm n and its record together, and strikes off alarm n - 2."""
    with closing(Store(folder, 100)) as store:
        step = int(store.states().get("yard", 0))
        waiting = [int(letter.payload) for letter in store.outbox.take(100)]
        records = [int(record.topic) for record in reversed(store.records(None, 100))]
        assert (store.failure, store.kept_aside) == (None, None), trial
    with closing(sqlite3.connect(folder / FILE)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)], trial
    sent = [int(n) for n in re.findall(r"sent (\d)", printed)]
    assert step >= max(map(int, re.findall(r"stored (\d)", printed)), default=0), trial
    assert records == list(range(1, step + 1)), trial
    assert waiting == sorted(set(waiting)), trial
    assert sent == sorted(set(sent)), trial
    assert set(waiting) <= set(records) <= {*sent, *waiting}, trial


def _work(folder):
    """It reopens half-way, so that recovery is failed too."""
    store = Store(folder, 100)
    store.states()
    for step in range(1, STEPS + 1):
        store.outbox.put(OutboxMessage("alarm", b"%d" % step, True, DeliveryClass.ALARM))
        store.history.unsaved.append((str(step), b"{}"))
        if store.commit({"yard": b"%d" % step}):
            print("stored", step, flush=True)
        if step == 2 and not store.failure:
            store.close()
            store = Store(folder, 100)
            store.states()
        store.page_in()
        for letter in store.outbox.take(step > 2):
            print("sent", int(letter.payload), flush=True)
            store.outbox.finish(letter)
    store.end_day(5)
    store.close()


if __name__ == "__main__":
    _work(Path(sys.argv[1]))
