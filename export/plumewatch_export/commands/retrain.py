"""Runs the upstream retrainer: it stores gateways' samples, and sends back better models.

It serves every gateway on the broker that runs one of the site files' surrogates.

Examples:
  plumewatch-export retrain site.toml --key plant.key
  plumewatch-export retrain site.toml --key plant.key --gateway north --gateway south
  plumewatch-export retrain site.toml --key plant.key --share 2/3
"""

import argparse
import re
from pathlib import Path

from plumewatch.errors import UserError
from plumewatch.models.signing import read_private_key, read_public_key
from plumewatch.service.logs import log_to_stderr
from plumewatch.site.load import load_site
from plumewatch_export.parallel import cores


def describe(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sites", type=Path, nargs="+", metavar="SITE", help="the first gives broker and state_dir"
    )
    parser.add_argument("--key", type=Path, required=True, metavar="NAME.key")
    parser.add_argument(
        "--gateway", action="append", default=[], metavar="ID", help="serve only these; repeatable"
    )
    parser.add_argument(
        "--share", default="1/1", metavar="K/N", help="serve the Kth of N parts of the fleet"
    )
    parser.add_argument(
        "--jobs", type=int, metavar="N", help="training processes (one a core, from 2 to 4)"
    )


def run(args: argparse.Namespace) -> None:
    from plumewatch_export.retrainer.sending import gateway_id
    from plumewatch_export.retrainer.service import serve
    from plumewatch_export.retrainer.territory import Territory

    share = re.fullmatch(r"(\d{1,6})/(\d{1,6})", args.share)
    if not share or not 1 <= int(share[1]) <= int(share[2]):
        raise UserError("--share takes a part and the number of parts, such as 2/3")
    if args.jobs is not None and args.jobs < 1:
        raise UserError("--jobs must be at least 1")
    sites, key = [load_site(path) for path in args.sites], read_private_key(args.key)
    for path, site in zip(args.sites, sites, strict=True):
        public = site.retraining.public_key
        if public and public.exists() and read_public_key(public) != key.verify_key:
            raise UserError(f"--key: {args.key} does not match the `public_key` in {path}")
    log_to_stderr()
    gateways = [gateway_id(each) for each in args.gateway]
    territory = Territory(sites, gateways, (int(share[1]), int(share[2])))
    serve(territory, key, args.jobs or min(max(cores(), 2), 4))
