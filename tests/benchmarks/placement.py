"""Proposed layouts against even grids, on random sites: python -m tests.benchmarks.placement"""

import argparse
from dataclasses import replace

import numpy as np

from plumewatch.models.files import BUILT_IN_LEAK_MODEL
from plumewatch_export import parallel
from plumewatch_export.coverage.report import gains
from plumewatch_export.coverage.study import Brief, study
from plumewatch_export.coverage.survey import Survey
from plumewatch_export.simulation.layout import random_layout
from plumewatch_export.simulation.weather import wind_from
from plumewatch_export.trials.leaks import usual_rate
from plumewatch_export.trials.winds import EvenRose, WindHistory


def prevailing(rng, hours=2000):
    """Hourly winds, mostly within 50 degrees of one direction."""
    directions = np.degrees(rng.vonmises(rng.uniform(-3, 3), 2, hours))
    return WindHistory(
        3600.0 * np.arange(hours), wind_from(directions, 4 * rng.weibull(2, hours), hours)
    )


def sites(count):
    for seed in range(count):
        rng = np.random.default_rng((seed, 77))
        layout = random_layout(rng, int(rng.integers(6, 12)), int(rng.integers(3, 7)))
        yield replace(layout, has_wind=True), rng


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sites", type=int, default=8)
    parser.add_argument("--leaks", type=int, default=100, help="on each site")
    parallel.add_arguments(parser)
    args = parser.parse_args()
    bundle = BUILT_IN_LEAK_MODEL.read_bytes()
    with parallel.workers(args.cluster, args.jobs) as spread:
        for title, climate in ("Even winds", lambda _: EvenRose()), ("Prevailing wind", prevailing):
            studies = []
            for layout, rng in sites(args.sites):
                rate, count = usual_rate(layout), len(layout.detectors)
                brief = Brief(layout.area(), bundle, climate(rng), rate, count, leaks=args.leaks)
                studies.append(study(brief, spread))
            show(title, [s.proposed.survey for s in studies], [s.grid.survey for s in studies])


def show(title, proposed, grids):
    wins = sum(ours.named > grid.named for ours, grid in zip(proposed, grids, strict=True))
    ours, grid = (
        Survey._make(map(np.concatenate, zip(*s, strict=True))) for s in (proposed, grids)
    )
    print(f"{title}: {len(ours.source)} leaks; more are named on {wins} of {len(grids)} sites")
    for name, survey in ("proposed", ours), ("grid", grid):
        print(f"  {name:9}detected {survey.detected:.0%}, named {survey.named:.0%}")
    print(f"  {gains(ours, grid)}", flush=True)


if __name__ == "__main__":
    main()
