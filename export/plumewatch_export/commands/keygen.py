"""Makes an Ed25519 key pair for signing models.

NAME.key stays with the retrainer. NAME.pub goes to each gateway, as `[retraining] public_key`.

Example:
  plumewatch-export keygen plant
"""

import argparse
from pathlib import Path

from plumewatch.models.signing import write_keys


def describe(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="the files' path, without the ending")


def run(args: argparse.Namespace) -> None:
    private, public = Path(f"{args.name}.key"), Path(f"{args.name}.pub")
    write_keys(private, public)
    print(f"Wrote {private}, to keep secret, and {public}, for `[retraining] public_key`.")
