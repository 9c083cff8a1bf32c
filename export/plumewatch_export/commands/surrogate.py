"""Trains each of a site's surrogates from a table, and prints hold-out scores.

The table has a column for every input and output, oldest row first unless it has times. The
bundle is written at the surrogate's `model`, and the offline set for retraining beside it.

Example:
  plumewatch-export surrogate site.toml history.csv
"""

import argparse
from math import nan
from pathlib import Path

from plumewatch.errors import UserError
from plumewatch.site.load import load_site
from plumewatch_export import parallel
from plumewatch_export.surrogate.choice import named


def describe(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("site", type=Path, metavar="SITE")
    parser.add_argument("data", type=Path, metavar="DATA.csv")
    parser.add_argument("--name", help="train only this surrogate")
    parser.add_argument("--units", type=int, default=50, help="of the hidden layer (50)")
    parser.add_argument("--seed", type=int, default=0, help="for the first weights (0)")
    parallel.add_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from plumewatch.tables.series import read_columns

    if not (1 <= args.units <= 2000 and 0 <= args.seed < 2**32):
        raise UserError("--units must be from 1 to 2000, and --seed from 0 to 4294967295")
    site = load_site(args.site)
    tables = [
        (each, read_columns(args.data, each.inputs + each.output_tags, site.tables))
        for each in named(site, args.name)
    ]

    from plumewatch.models.model import Model
    from plumewatch_export.surrogate.training import train

    # On a small table, starting processes takes longer than training.
    small = sum(len(rows) for _, rows in tables) * args.units < 250_000
    with parallel.workers(args.cluster, args.jobs or (1 if small else None)) as spread:
        for surrogate, rows in tables:
            trained = train(surrogate, rows, units=args.units, seed=args.seed, spread=spread)
            Model(trained.bundle)  # proves the graph against scikit-learn's answers
            trained.offline.write(surrogate.model)
            trained.bundle.write(surrogate.model)
            print(
                f"{surrogate.name}: trained on {trained.rows} of {len(rows)} rows "
                f"({args.units} {trained.recipe.activation} units). Wrote {surrogate.model}\n"
                f"Hold-out scores, on the last {trained.held_out} rows:"
            )
            width = max(map(len, ("output", *surrogate.output_tags)))
            print(f"  {'output':<{width}} {'MAE':>10} {'RMSE':>10} {'R2':>8}")
            for tag in surrogate.output_tags:
                mae, rmse, r2 = (trained.scores(tag).get(s, nan) for s in ("mae", "rmse", "r2"))
                print(f"  {tag:<{width}} {mae:>10.4g} {rmse:>10.4g} {r2:>8.4f}")
