"""Sends a gateway an earlier model again, under a new version number.

Examples:
  plumewatch-export rollback site.toml --key plant.key
  plumewatch-export rollback site.toml --key plant.key --to 4
"""

import argparse
from pathlib import Path

from plumewatch.errors import UserError
from plumewatch.site.load import load_site
from plumewatch_export.retrainer import sending
from plumewatch_export.retrainer.ledger import Ledger
from plumewatch_export.retrainer.store import Store, Version


def describe(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("site", type=Path, metavar="SITE")
    parser.add_argument("--to", type=int, metavar="VERSION", help="(the one before the present)")
    sending.add_arguments(parser)


def run(args: argparse.Namespace) -> None:
    site = load_site(args.site)
    names = [each.name for each in site.surrogates] + [each.name for each in site.areas]
    target = sending.target_of(site, args, names)

    def issue(store: Store, ledger: Ledger) -> Version:
        versions, deployed = {v.version: v for v in store.versions(target)}, ledger.deployed(target)
        previous = deployed.parent if deployed else None
        wanted = versions.get((previous if args.to is None else args.to) or 0)
        if wanted is None:
            kept = ", ".join(map(str, sorted(versions))) or "none"
            raise UserError(f"{target} has no such earlier version here; those kept are: {kept}")
        return ledger.issue(
            target, wanted.contents()[0], "rollback", versions.get(wanted.parent or 0)
        )

    sending.send(site, target, args, issue)
