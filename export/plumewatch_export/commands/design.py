"""Writes a Latin hypercube design as CSV, to run through your own flowsheet simulator.

Add the simulator's outputs as columns, and train on the result with `plumewatch-export surrogate`.

Example:
  plumewatch-export design FEED_FLOW=60000:140000 FEED_TEMP=20:60 --points 200 > design.csv
"""

import argparse
import sys
from contextlib import suppress
from math import isfinite

from plumewatch.errors import UserError
from plumewatch.tables.export import write_csv

MOST_CELLS = 10_000_000


def describe(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("ranges", nargs="+", metavar="TAG=LOW:HIGH")
    parser.add_argument("--points", type=int, default=200, help="rows (200)")
    parser.add_argument("--seed", type=int, default=0, help="another gives another design (0)")


def run(args: argparse.Namespace) -> None:
    ranges = dict(map(_range, args.ranges))
    if len(ranges) < len(args.ranges):
        raise UserError("a tag is given twice")
    if not 1 <= args.points <= MOST_CELLS // len(ranges) or args.seed < 0:
        raise UserError(
            f"--points must be from 1 to {MOST_CELLS // len(ranges):,}, and --seed not negative"
        )

    from plumewatch_export.surrogate.design import latin_hypercube

    points = latin_hypercube(list(ranges.values()), args.points, args.seed)
    write_csv(sys.stdout, list(ranges), (row.tolist() for row in points))


def _range(text: str) -> tuple[str, tuple[float, float]]:
    tag, _, bounds = text.rpartition("=")
    with suppress(ValueError):
        low, high = map(float, bounds.split(":"))
        if tag and low < high and isfinite(high - low):
            return tag, (low, high)
    raise UserError(f"{text!r} is not TAG=LOW:HIGH with LOW below HIGH, such as FEED_TEMP=20:60")
