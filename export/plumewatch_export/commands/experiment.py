"""Runs the published experiment on our simulator, for the published network and for ours.

Four sources and no leak, eight wind directions and four speeds, split 80/20 by scenario. It prints
accuracy and log loss on the same test windows, and writes a report with confusion matrices.

Examples:
  plumewatch-export experiment
  plumewatch-export experiment --look-backs 11 --seeds 1 --trials 5
"""

from argparse import ArgumentParser, Namespace

from plumewatch.commands.terminal import print_table
from plumewatch_export import parallel
from plumewatch_export.commands import options


def describe(parser: ArgumentParser) -> None:
    add, count = parser.add_argument, options.count
    frames = options.between(1, 30)
    add("--look-backs", type=frames, nargs="+", default=[3, 7, 11], metavar="N", help="(3 7 11)")
    add("--seeds", type=count, default=3, metavar="N", help="each has its own scenarios (3)")
    add("--trials", type=count, default=50, metavar="N", help="of the paper's search (50)")
    add("--epochs", type=options.epochs, default=100, metavar="N", help="at most, a trial (100)")
    add("--steps", type=count, default=300, metavar="N", help="of fine-tuning ours (300)")
    add("--report", type=options.ending(".html"), default="experiment.html", help="(%(default)s)")
    parallel.add_arguments(parser)


def run(args: Namespace) -> None:
    options.require_writable(args.report)

    from plumewatch.models.files import BUILT_IN_LEAK_MODEL, read_bundle
    from plumewatch_export.paper import report
    from plumewatch_export.paper.experiment import Design, experiment

    look_backs, built_in = sorted(set(args.look_backs)), read_bundle(BUILT_IN_LEAK_MODEL)
    design = Design(built_in, look_backs, args.seeds, args.trials, args.epochs, args.steps)
    with parallel.workers(args.cluster, args.jobs) as spread:
        found = experiment(design, spread)
    print(f"The paper's network, the best of {args.trials}: {found.searched[0].settings}.\n")
    print_table(report.HEADER, report.rows(found))
    report.report(found).write(args.report)
    print(f"\n{report.verdict(found)}\nWrote {args.report}")
