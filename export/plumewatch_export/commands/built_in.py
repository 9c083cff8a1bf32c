"""Rebuilds the built-in leak model from simulation alone. The same seed gives the same model.

Example:
  plumewatch-export built-in --output leak.bundle
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from plumewatch.errors import UserError

STEPS = 9_000


def describe(parser: ArgumentParser) -> None:
    parser.add_argument("--output", type=Path, required=True, help="the bundle to write")
    parser.add_argument("--seed", type=int, default=0, help="default: %(default)s")
    parser.add_argument("--steps", type=int, default=STEPS, help="default: %(default)s")


def run(args: Namespace) -> None:
    if args.steps < 1 or args.seed < 0:
        raise UserError("--steps must be at least 1, and --seed at least 0")
    args.output.parent.mkdir(parents=True, exist_ok=True)

    from plumewatch_export.leak.built_in import build

    bundle = build(args.steps, args.seed)
    bundle.write(args.output)
    print(f"Wrote {args.output}. Loss on held-out simulation: {bundle.manifest.scores['loss']:.3f}")
