"""Shows how likely and how fast each source is detected and named, and proposes better positions.

It plays simulated leaks through the gateway's own alarm logic, and writes a report with maps.

Examples:
  plumewatch-export coverage site.toml
  plumewatch-export coverage site.toml --wind history.csv --rate 2 --detectors 10
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from msgspec.structs import replace

from plumewatch.commands.terminal import print_table
from plumewatch.site.load import load_site
from plumewatch.text import printable
from plumewatch_export import parallel
from plumewatch_export.commands import options
from plumewatch_export.trials.areas import only


def describe(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("site", type=Path, metavar="SITE")
    add("--area", metavar="NAME", help="if the site has several")
    add("--wind", type=Path, metavar="CSV", help="time and the wind tags (all directions alike)")
    add("--rate", type=options.rate, metavar="KG_H", help="of the leaks (one plain to see)")
    add("--detectors", type=options.between(1, 200), metavar="N", help="to place (as many as now)")
    add("--spots", type=Path, metavar="CSV", help="x, y, z where detectors may stand (anywhere)")
    add("--leaks", type=options.between(8, 20_000), default=320, metavar="N", help="to try (320)")
    add("--seed", type=options.seed, default=0, help="(0)")
    add("--report", type=options.ending(".html"), default="coverage.html", help="(coverage.html)")
    add("--positions", type=options.ending(".csv"), metavar="CSV", help="write the proposals there")
    parallel.add_arguments(parser)


def run(args: Namespace) -> None:
    site = load_site(args.site)
    area = only(site, args.area)
    for path in filter(None, (args.report, args.positions)):
        options.require_writable(path)

    from plumewatch.core.leak.monitor import LeakMonitor
    from plumewatch.models.files import BUILT_IN_LEAK_MODEL, load_models
    from plumewatch.tables.export import write_csv
    from plumewatch_export.coverage import report
    from plumewatch_export.coverage.spots import read_spots
    from plumewatch_export.coverage.study import Brief, study
    from plumewatch_export.simulation.layout import Layout
    from plumewatch_export.trials.leaks import usual_rate
    from plumewatch_export.trials.winds import EvenRose, WindHistory

    LeakMonitor([area], load_models(replace(site, areas=(area,), surrogates=())))  # does it fit?
    brief = Brief(
        area,
        bundle=(area.model or BUILT_IN_LEAK_MODEL).read_bytes(),
        climate=WindHistory.read(args.wind, area, site.tables) if args.wind else EvenRose(),
        rate_kg_h=args.rate or usual_rate(Layout.of(area)),
        detectors=args.detectors or len(area.detectors),
        spots=read_spots(args.spots, area, site.tables) if args.spots else None,
        leaks=args.leaks,
        seed=args.seed,
    )
    with parallel.workers(args.cluster, args.jobs) as spread:
        found = study(brief, spread)
    print(f"Area {area.name}: {report.terms(found)}\n")
    print_table(report.SOURCE_HEADER, report.source_rows(found))
    print(f"\n{printable(report.confusions(found))}\n")
    print_table(report.LAYOUT_HEADER, report.layout_rows(found))
    report.report(found).write(args.report)
    print("", *report.verdict(found), f"Wrote {args.report}, with maps and positions.", sep="\n")
    if args.positions:
        with args.positions.open("w", encoding="utf-8", newline="") as file:
            write_csv(file, report.POSITION_HEADER, report.position_rows(found))
        print(f"Wrote {args.positions}.")
