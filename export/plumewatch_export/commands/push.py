"""Signs a bundle, a surrogate or a leak model, and sends it to a gateway under a new version.

Example:
  plumewatch-export push site.toml emissions.bundle --key plant.key
"""

import argparse
from pathlib import Path

from plumewatch.errors import UserError
from plumewatch.models.bundle import BundleError
from plumewatch.models.files import read_bundle
from plumewatch.models.model import Model
from plumewatch.models.surrogate_spec import SurrogateSpec
from plumewatch.site.load import load_site
from plumewatch_export.retrainer import sending
from plumewatch_export.retrainer.ledger import Ledger
from plumewatch_export.retrainer.store import Store, Version
from plumewatch_export.surrogate.offline import OfflineSet


def describe(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("site", type=Path, metavar="SITE")
    parser.add_argument("bundle", type=Path, metavar="BUNDLE")
    sending.add_arguments(parser)


def run(args: argparse.Namespace) -> None:
    site = load_site(args.site)
    try:
        bundle = read_bundle(args.bundle)
        spec = Model(bundle).manifest.spec
    except BundleError as error:
        raise UserError(f"cannot use {args.bundle}: {error}") from error
    fitting = site.surrogates if isinstance(spec, SurrogateSpec) else site.areas
    target = sending.target_of(site, args, [each.name for each in fitting])

    def issue(store: Store, ledger: Ledger) -> Version:
        if isinstance(spec, SurrogateSpec) and OfflineSet.beside(args.bundle).exists():
            store.add_offline_set(OfflineSet.read(args.bundle, spec.origin))
        return ledger.issue(target, bundle, "push", ledger.deployed(target))

    sending.send(site, target, args, issue)
