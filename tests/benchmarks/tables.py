"""CPU time and peak memory of the table reader, on ten tags at one row a minute.

python -m tests.benchmarks.tables [--rows 52560 525600] [--forms NAME ...]
"""

import argparse
import math
import multiprocessing
import random
import re
import tempfile
import time
import tomllib
from pathlib import Path
from zoneinfo import ZoneInfo

import msgspec

from plumewatch.site.tables import Tables
from plumewatch.tables.series import Recording
from tests.support.sheets import FORMS

START = 1_704_067_200.0
TAGS = [f"gd{n}" for n in range(10)]
USUAL_FORMS = ["clean", "American local time", "long", "all at once"]


def write(path, name, count):
    rng = random.Random(0)

    def value():
        return round(rng.uniform(1.5, 20), 3) if rng.random() > 0.01 else math.nan

    rows = [(START + 60 * n, [value() for _ in TAGS]) for n in range(count)]
    FORMS[name].write(path, TAGS, rows)
    return sum(not math.isnan(cell) for _, row in rows for cell in row)


def read(path, name):
    """Readings, CPU seconds and peak megabytes."""
    document = tomllib.loads(FORMS[name].settings)
    settings = msgspec.convert(document, Tables, dec_hook=lambda _, zone: ZoneInfo(zone))
    began = time.process_time()
    count = sum(map(len, Recording(path, TAGS, settings)))
    spent = time.process_time() - began
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return count, spent, int(peak[1]) / 1024


def in_new_process(function, *arguments):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[52_560, 525_600])
    parser.add_argument("--forms", nargs="+", choices=FORMS, default=USUAL_FORMS)
    args = parser.parse_args()
    print("| Form |", *(f"{count:,} minutes |" for count in args.rows))
    print("|---|" + "---|" * len(args.rows))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "readings.csv")
        for name in args.forms:
            cells = []
            for count in args.rows:
                written = in_new_process(write, path, name, count)
                found, spent, peak = in_new_process(read, path, name)
                assert found == written
                cells.append(f"{spent:.1f} s, {peak:.0f} MB |")
            print(f"| {name} |", *cells, flush=True)


if __name__ == "__main__":
    main()
