"""The figures of docs/results/all-clears.md. Exits with 1 if a case of `faults` goes wrong.

python -m tests.benchmarks.all_clears [faults] [patchy] [clearing]
"""

import sys
from argparse import ArgumentParser
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

import plumewatch  # noqa: F401  (turns onnxruntime's telemetry off)
from tests.benchmarks.leak_accuracy import row, table
from tests.faults import escapes

FIRST = 200_000  # no constant was chosen on these seeds


def _wrongs(seed, patchy):
    return escapes.wrongs(escapes.faulty_leak(seed, patchy))


def _minutes(seed, steady):
    case = escapes.leak(seed, ends_min=120, steady=steady)
    levels = case.table[case.leaking, : len(escapes.DETECTORS)].max(axis=1)
    is_plain = np.mean(levels > escapes.LIMITS[case.unit]) >= 0.1
    return is_plain, escapes.minutes_to_clear(case)


def faults(pool, cases, patchy=False):
    seeds = range(FIRST, FIRST + cases)
    found = list(pool.map(partial(_wrongs, patchy=patchy), seeds, chunksize=20))
    failed = {seed: wrongs for seed, (wrongs, _) in zip(seeds, found, strict=True) if wrongs}
    counts = [
        sum(any(k in w for w in each) for each in failed.values()) for k in ("clear", "plain")
    ]
    table("Plume", "Cases", "Raised", "False all-clear", "Plain gas with no alarm")
    row("patchy" if patchy else "even", cases, sum(raised for _, raised in found), *counts)
    print(dict(list(failed.items())[:10]), file=sys.stderr)
    return not failed or patchy


def patchy(pool, cases):
    return faults(pool, cases // 5, patchy=True)


def clearing(pool, cases):
    table("Wind", "Gas", "Alarms", "Median", "Within 30 min", "Within 80 min")
    for steady in (True, False):
        seeds = range(FIRST, FIRST + cases // 10)
        found = list(pool.map(partial(_minutes, steady=steady), seeds, chunksize=20))
        for is_plain in (True, False):
            minutes = np.array([m for plain, m in found if plain == is_plain and m is not None])
            shares = (f"{np.mean(minutes <= limit):.1%}" for limit in (30, 80))
            kinds = "steady" if steady else "random", "plain" if is_plain else "faint"
            row(*kinds, len(minutes), f"{np.median(minutes):.0f} min", *shares)
    return True


if __name__ == "__main__":
    parts = {part.__name__: part for part in (faults, patchy, clearing)}
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--cases", type=int, default=5000)
    args = parser.parse_args()
    with ProcessPoolExecutor() as pool:
        passed = [parts[name](pool, args.cases) for name in args.parts]
    sys.exit(not all(passed))
