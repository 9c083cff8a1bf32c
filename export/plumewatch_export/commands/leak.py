"""Trains a leak model for each area of a site, and says whether it beats the built-in one there.

The bundle is written at the area's `model`, or else beside the site file, with an HTML report.
A bundle that it replaces is kept as NAME.previous.

Examples:
  plumewatch-export leak site.toml
  plumewatch-export leak site.toml --scenarios cfd
  plumewatch-export leak site.toml --method paper --trials 50
"""

from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from plumewatch.commands.terminal import print_table
from plumewatch.errors import UserError
from plumewatch.site.areas import Area
from plumewatch.site.load import load_site
from plumewatch.site.schema import Site
from plumewatch_export import parallel
from plumewatch_export.commands import options
from plumewatch_export.site_model import filing
from plumewatch_export.trials.areas import named, only

MOST_PAIRS = 10_000  # detectors x sources, past which a training step needs gigabytes
_EXAM_SEED = 2**41  # no training run's


def describe(parser: ArgumentParser) -> None:
    add, count = parser.add_argument, options.count
    add("site", type=Path, metavar="SITE")
    add("--area", metavar="NAME", help="train only this area")
    add("--method", choices=("fine-tune", "paper"), default="fine-tune", help="(fine-tune)")
    add("--scenarios", type=Path, metavar="DIR", help="your own CFD runs or release tests")
    add("--steps", type=count, default=600, metavar="N", help="of fine-tuning (600)")
    add("--trials", type=count, default=10, metavar="N", help="of the paper's search (10)")
    add("--epochs", type=options.epochs, default=100, metavar="N", help="at most, a trial (100)")
    add(
        "--held-out",
        type=options.between(2, 2000),
        default=64,
        metavar="N",
        help="simulated scenarios to compare on (64)",
    )
    add("--seed", type=options.seed, default=0, help="(0)")
    add("--output", type=options.ending(".bundle"), metavar="FILE.bundle", help="write it here")
    parallel.add_arguments(parser)


def run(args: Namespace) -> None:
    site = load_site(args.site)
    areas = (only(site, args.area),) if args.scenarios or args.output else named(site, args.area)
    paths = [args.output or filing.destination(site, args.site, area) for area in areas]
    for area, path in zip(areas, paths, strict=True):
        if (pairs := len(area.detectors) * len(area.sources)) > MOST_PAIRS:
            raise UserError(
                f"area {area.name!r} has {pairs:,} pairs of a detector and a source, and training "
                f"takes at most {MOST_PAIRS:,}. Split it into smaller areas."
            )
        options.require_writable(path)
    with parallel.workers(args.cluster, args.jobs) as spread:
        for area, path in zip(areas, paths, strict=True):
            _train(site, area, path, args, spread)


def _train(site: Site, area: Area, path: Path, args: Namespace, spread: parallel.Map) -> None:
    from plumewatch.models.files import BUILT_IN_LEAK_MODEL, read_bundle
    from plumewatch_export.leak.examples import FRAMES
    from plumewatch_export.simulation.layout import Layout
    from plumewatch_export.simulation.scenario import simulate
    from plumewatch_export.site_model import report
    from plumewatch_export.site_model.exam import compare
    from plumewatch_export.site_model.playback import as_recorded
    from plumewatch_export.site_model.recordings import hold_out, read_recordings

    layout, rng = Layout.of(area), np.random.default_rng(args.seed)
    recordings = read_recordings(args.scenarios, area, site.tables) if args.scenarios else []
    known, unseen = hold_out(recordings, args.seed)
    print(f"Training a model for area {area.name}. This takes a few minutes.", flush=True)

    from plumewatch_export.site_model.methods import fine_tune, follow_paper

    built_in = read_bundle(BUILT_IN_LEAK_MODEL)
    if args.method == "paper":
        made = follow_paper(area, known, args.trials, args.epochs, args.seed, spread)
    else:
        made = fine_tune(area, built_in, known, unseen, args.steps, args.seed, spread)

    seeds = [(_EXAM_SEED, args.seed, n) for n in range(args.held_out)]
    unmet = {
        "of your scenarios, held out": [as_recorded(layout, each, rng) for each in unseen],
        "held-out simulated scenarios": list(
            spread(partial(simulate, layout=layout, frames=FRAMES), seeds)
        ),
    }
    exams = [
        compare(f"{len(scenarios)} {kind}", scenarios, area, (built_in, made.bundle), spread)
        for kind, scenarios in unmet.items()
        if scenarios
    ]
    manifest = made.bundle.manifest
    scores = manifest.scores | {
        "log_loss": exams[0].trained.answers.log_loss,
        "built_in_log_loss": exams[0].built_in.answers.log_loss,
    }
    kept = filing.file_away(replace(made.bundle, manifest=replace(manifest, scores=scores)), path)
    page = path.with_name(f"{path.stem}-report.html")
    report.report(area, made.about, made.curves, exams).write(page)
    print(made.about)
    for exam in exams:
        print()
        print_table(report.HEADER, report.rows(exam))
        print(report.verdict(exam))
    print(f"\nWrote {path}\nWrote {page}" + (f"\nKept the old bundle as {kept}" if kept else ""))
    print(filing.advice(args.site, area, path))
