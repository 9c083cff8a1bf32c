"""Compares the ways of maintaining a surrogate, test-then-train, and suggests tolerances.

With no arguments it runs the published case of two fouling heat exchangers. With your own table,
the first rows train the baseline and the rest arrive online, unless --offline gives a table for
the baseline.

Examples:
  plumewatch-export study
  plumewatch-export study site.toml history.csv --every 10 --report turbine.html
"""

import argparse
from pathlib import Path

from plumewatch.errors import UserError
from plumewatch.site.load import load_site
from plumewatch_export import parallel
from plumewatch_export.surrogate.choice import only

OFFLINE_SHARE = 0.3


def describe(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("site", type=Path, nargs="?", metavar="SITE")
    parser.add_argument("data", type=Path, nargs="?", metavar="DATA.csv")
    parser.add_argument("--name", help="the surrogate, if the site has several")
    parser.add_argument("--offline", type=Path, metavar="CSV", help="(the first 30 %% of DATA)")
    parser.add_argument(
        "--every", type=int, metavar="N", help="a reference on one row in N (up to 750 in all)"
    )
    parser.add_argument("--report", type=Path, default=Path("study.html"), help="(study.html)")
    parallel.add_arguments(parser)


def run(args: argparse.Namespace) -> None:
    if (args.site or args.offline) and not args.data:
        raise UserError("give both SITE and DATA.csv, or neither for the built-in case")
    if args.every is not None and args.every < 1:
        raise UserError("--every must be at least 1")
    if args.report.suffix.lower() not in (".html", ".htm"):  # a slip must not overwrite the table
        raise UserError(f"--report: the name {args.report} must end in .html")
    if args.site:
        from plumewatch.tables.series import read_columns

        site = load_site(args.site)
        surrogate = only(site, args.name)
        tags = surrogate.inputs + surrogate.output_tags
        rows = read_columns(args.data, tags, site.tables)
        cut = 0 if args.offline else round(OFFLINE_SHARE * len(rows))
        offline = read_columns(args.offline, tags, site.tables) if args.offline else rows[:cut]
        online = rows[cut:]
    else:
        from plumewatch_export.surrogate import exchangers

        surrogate = exchangers.SURROGATE
        offline, online = exchangers.offline_rows(), exchangers.online_rows()

    from plumewatch_export.surrogate import study_report
    from plumewatch_export.surrogate.study import run_study

    with parallel.workers(args.cluster, args.jobs) as spread:
        study = run_study(surrogate, offline, online, args.every, spread)
    print(study_report.summary(study))
    for name, *cells in (study_report.HEADER, *study_report.table(study)):
        print(f"{name:<12}" + "".join(f"{cell:>14}" for cell in cells))
    print(f"\nSuggested tolerances:\n{study_report.suggestion(study)}")
    study_report.report(study).write(args.report)
    print(f"\nWrote {args.report}")
