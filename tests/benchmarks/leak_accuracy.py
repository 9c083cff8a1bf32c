"""The figures of docs/results/leak.md.

python -m tests.benchmarks.leak_accuracy [field] [faults] [simulated] [quiet] [speed]
"""

import time
from argparse import ArgumentParser
from dataclasses import replace
from functools import partial
from itertools import permutations
from pathlib import Path

import numpy as np

from plumewatch.core.leak.monitor import LeakMonitor
from plumewatch.models.files import BUILT_IN_LEAK_MODEL, read_bundle
from plumewatch.models.model import Model
from plumewatch.scoring import combine, score
from plumewatch.site.load import load_site
from plumewatch_export.leak import evaluation
from plumewatch_export.simulation.dispersion import turbulent
from plumewatch_export.simulation.layout import random_layout
from plumewatch_export.simulation.particles import around_obstacles
from plumewatch_export.simulation.releases import Release, faintest_rate, unlisted_position
from plumewatch_export.simulation.scenario import simulate
from tests.support.leaks import MODULE, PAD, ROOT, field_scores, quiet_days

HELD_OUT = 2**41  # no training run's seed
HEADINGS = ["Detected", "Located", "Wrong-name", "Named", "Time to name", "Raised", "Unlogged"]


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def table(*headings):
    print()
    row(*headings)
    row(*["---"] * len(headings))


def figures(scores):
    return [
        f"{scores.detected} of {scores.releases}",
        scores.located,
        f"{100 * scores.wrong_name:.1f} %",
        f"{100 * scores.named:.1f} %",
        f"{scores.minutes_to_name:g} min",
        scores.raised,
        f"{100 * scores.unlogged:.1f} %",
    ]


def field(model, args):
    scores = field_scores(args.field_data, model=model)
    table(*HEADINGS, "Rates within 2x")
    row(*figures(scores), scores.rates_within_two)
    table("Source", "Minutes", "Named", "Wrong", "Minutes to name", "True kg/h", "Given kg/h")
    for o in scores.outcomes:
        true = o.release.rate_kg_h
        row(o.release.source, o.minutes, o.right, o.wrong, o.minutes_to_name, true, o.rate_kg_h)


def faults(model, args):
    """For each dead detector, the worst of each figure over every choice of the high one."""
    site = load_site(args.field_data / "metec" / "site.toml")
    found = {}
    for dead, high in permutations([d.tag for d in site.areas[0].detectors], 2):
        found.setdefault(dead, []).append(field_scores(args.field_data, dead, high, model))
    table("Dead", *HEADINGS)
    worst = dict.fromkeys(["detected", "located", "named"], min)
    worst |= dict.fromkeys(["wrong_name", "minutes_to_name", "raised", "unlogged"], max)
    for dead, each in found.items():
        values = {name: pick(getattr(s, name) for s in each) for name, pick in worst.items()}
        row(dead, *figures(type(each[0])(8, rates_within_two=0, outcomes=(), **values)))


def trial(seed, hydrogen, physics, listed=True):
    """One leak of 2 hours on a random pad, or of 20 minutes in the hydrogen module."""
    rng = np.random.default_rng((HELD_OUT, seed))
    layout = MODULE
    while not hydrogen and (layout.coarse or not layout.has_wind):
        layout = random_layout(rng, 8, 5)
    if not hydrogen:
        layout = replace(layout, gas="methane", period_s=60.0)
    start, end, frames = (120, 360, 900) if hydrogen else (80, 200, 360)
    source = int(rng.integers(len(layout.sources))) if listed else None
    position = layout.sources[source] if listed else unlisted_position(rng, layout)
    rate = faintest_rate(layout, position, 400 if hydrogen else 0.3) * 10 ** rng.uniform(0.7, 1.7)
    release = Release(source, start, end, rate, None if listed else tuple(position))
    return simulate((HELD_OUT, seed), layout, frames, releases=[release], physics=physics)


def simulated(model, args):
    table("Site", "Physics", *HEADINGS, "Rates within 2x", "In interval", "Unlisted: told, pinned")
    chances, truths = [], []
    for hydrogen in (False, True):
        for name, physics in (("puffs", turbulent), ("particles", around_obstacles)):
            make = partial(trial, hydrogen=hydrogen, physics=physics)
            each, inside = [], []
            for scenario in map(make, range(args.trials)):
                (release,), period_s = scenario.releases, scenario.layout.period_s
                alarms, log = evaluation.alarms(model, scenario), evaluation.logged(scenario)
                each.append(score(alarms, log, 0, len(scenario.ppm) * period_s, period_s))
                during = [a for a in alarms if a.time.timestamp() < log[0].end]
                for candidate in (c for alarm in during for c in alarm.candidates):
                    chances.append(candidate.probability)
                    truths.append(candidate.source == log[0].source)
                leaks = [leak for a in during for leak in a.leaks if leak.source == log[0].source]
                if leaks and (interval := leaks[-1].rate_interval_kg_h):
                    inside.append(interval[0] <= release.rate_kg_h <= interval[1])
            raised, unlogged = sum(s.raised for s in each), np.mean([s.unlogged for s in each])
            scores = combine([s.outcomes[0] for s in each], raised, unlogged)
            row(
                "Hydrogen module" if hydrogen else "Methane pads",
                name,
                *figures(scores),
                f"{scores.rates_within_two} of {sum(bool(o.rate_kg_h) for o in scores.outcomes)}",
                f"{np.mean(inside):.0%}",
                _strangers(model, [make(n, listed=False) for n in range(args.trials // 2)]),
            )
    table("Probability given", "Candidates", "Mean", "Right")
    chances, truths = np.array(chances), np.array(truths)
    for low, high in [(0, 0.2), (0.2, 0.4), (0.4, 0.6), (0.6, 0.8), (0.8, 0.95), (0.95, 1)]:
        among = (chances > low) & (chances <= high)
        means = (f"{values[among].mean():.2f}" for values in (chances, truths))
        row(f"{low}-{high}", among.sum(), *means)


def _strangers(model, scenarios):
    """What the alarm said as a release from an unlisted source ended."""
    last = []
    for scenario in scenarios:
        end = evaluation.logged(scenario)[0].end
        last += [a for a in evaluation.alarms(model, scenario) if a.time.timestamp() < end][-1:]
    told, pinned = sum(a.unlisted for a in last), sum(bool(a.source) for a in last)
    return f"{told}, {pinned} of {sum(a.active for a in last)}"


def quiet(model, args):
    table("Site", "Alarms in each run of 30 days")
    for name, layout, runs in (("Methane pad", PAD, 12), ("Hydrogen module", MODULE, 3)):
        each = (evaluation.scores(model, [quiet_days(n, layout, 30)]) for n in range(runs))
        row(name, ", ".join(str(scores.raised) for scores in each))


def speed(model, _):
    table("Areas", "Detectors", "Sources", "Frames a call", "CPU µs an area-frame")
    sizes = [(100, 11, 4, 1), (100, 11, 4, 8), (1, 11, 4, 1), (1, 8, 5, 400), (1, 64, 40, 8)]
    for count, detectors, sources, at_once in [*sizes, (1, 200, 128, 8)]:
        frames = 4000 if at_once > 100 else 400 if detectors < 100 else 80
        areas, series = [], []
        for n in range(count):
            layout = random_layout(np.random.default_rng(n), detectors, sources)
            layout = replace(layout, period_s=5.0, coarse=False)
            leak = Release(0, start := frames // 4 + 2 * n, start + frames // 10, 20.0)
            areas.append(layout.area(f"a{n}"))
            series.append(
                simulate(n, layout, frames, releases=[leak], faults=False).frames(f"a{n}")
            )
        calls = [
            [frame for own in series for frame in own[n : n + at_once]]
            for n in range(0, frames, at_once)
        ]
        spent = []
        for _ in range(3):
            monitor = LeakMonitor(areas, {area.name: model for area in areas})
            began = time.process_time()
            for call in calls:
                monitor.evaluate(call)
            spent.append(time.process_time() - began)
        row(count, detectors, sources, at_once, f"{min(spent) / frames / count * 1e6:.0f}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (field, faults, simulated, quiet, speed)}
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--bundle", type=Path, default=BUILT_IN_LEAK_MODEL)
    parser.add_argument("--field-data", type=Path, default=ROOT.parent / "shared" / "data")
    parser.add_argument("--trials", type=int, default=100)
    args = parser.parse_args()
    for name in args.parts:
        if name in ("field", "faults") and not args.field_data.is_dir():
            print(f"Skipped {name}: no field data at {args.field_data}")
        else:
            parts[name](Model(read_bundle(args.bundle)), args)
