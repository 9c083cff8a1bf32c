"""What the commands that talk to a running daemon share."""

import getpass
import os
import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path

from plumewatch.errors import UserError
from plumewatch.messages.commands import Command, Verb
from plumewatch.service import control
from plumewatch.site.load import load_site, read_document

_SECONDS = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400}


def add_site(parser: ArgumentParser) -> None:
    parser.add_argument("site", type=Path, metavar="SITE", help="the running daemon's site file")


def add_order(parser: ArgumentParser, target: str, about: str, timed: bool) -> None:
    add_site(parser)
    parser.add_argument("target", metavar=target, help=about)
    if timed:
        span = parser.add_mutually_exclusive_group(required=True)
        span.add_argument("--for", dest="seconds", type=duration, help="such as 90s, 15m, 8h or 2d")
        span.add_argument("--end", dest="seconds", action="store_const", const=0, help="end it now")
    parser.add_argument("--why", default="", help="the reason, for the record")
    parser.add_argument("--who", help="for the record (default: your login name)")
    parser.set_defaults(seconds=None)


def duration(text: str) -> float:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) *([a-z]+)", text.strip().lower())
    if not match or match[2] not in _SECONDS:
        raise ArgumentTypeError(f"{text!r} needs a number and a unit, as in 90s, 15m, 8h or 2d")
    return float(match[1]) * _SECONDS[match[2]]


def state_folder(args: Namespace) -> Path:
    """The daemon runs on when its site file is spoilt, and must still be reached."""
    folder: Path = args.site.absolute().parent
    try:
        return folder / str(read_document(args.site)["gateway"].get("state_dir", "state"))
    except (UserError, KeyError, AttributeError):
        if args.site.exists() and (folder / "state").exists():
            return folder / "state"
        return load_site(args.site).gateway.state_dir  # which says what is wrong


def order(action: Verb, args: Namespace) -> None:
    who = args.who or os.environ.get("SUDO_USER") or getpass.getuser()
    command = Command(
        action=action, target=args.target, who=who, why=args.why, duration_s=args.seconds
    )
    control.ask(state_folder(args), control.Obey(command), object)
    print(f"Done, and recorded under {who}.")
