"""Times `replay` on a month and on a year of one-minute rows, and each command's start-up.

python -m tests.benchmarks.commands
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

import plumewatch.cli
import plumewatch_export.cli
from plumewatch.readings import utc
from tests.benchmarks.subjects import peak_mb
from tests.benchmarks.workload import START, Workload, rows

WEEK = 7 * 1440


def timed(package, *arguments):
    """Seconds and peak MB. A child's `ru_maxrss` would start from this process's own."""
    began, peak = time.monotonic(), 0.0
    process = psutil.Popen([sys.executable, "-m", package, *arguments], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        peak = max(peak, peak_mb(process))
        time.sleep(0.01)
    assert process.returncode == 0
    return time.monotonic() - began, peak


def time_replays(folder):
    workload = Workload(1, WEEK, "json", period_s=60)
    site, table = folder / "site.toml", folder / "readings.csv"
    site.write_text(workload.site(1883))
    week = [",".join(map(str, row)) for row in rows(workload.scenarios[0]).tolist()]
    for days in (36, 365):
        with table.open("w") as file:
            print("time", *(f"a0/{n}" for n in range(workload.tags)), sep=",", file=file)
            for n in range(days * 1440):
                print(utc(START + 60 * n).isoformat(), week[n % WEEK], sep=",", file=file)
        seconds, peak = timed("plumewatch", "replay", site, table)
        micros = 1e6 * seconds / (days * 1440 * workload.tags)
        print(f"replay, {days} days: {seconds:.1f} s, {micros:.1f} µs a reading, {peak:.0f} MB")
    print(f"check: {timed('plumewatch', 'check', site)[0]:.2f} s")


def main():
    with tempfile.TemporaryDirectory() as scratch:
        time_replays(Path(scratch))
    for package in (plumewatch, plumewatch_export):
        for command in package.cli.COMMANDS:
            seconds = min(timed(package.__name__, command, "--help")[0] for _ in range(3))
            print(f"{package.__name__} {command} --help: {seconds:.2f} s")


if __name__ == "__main__":
    main()
