"""Lists each model's versions, and the retrainer's latest decisions with their scores.

Errors are mean absolute errors, in standard deviations of the offline data.

Example:
  plumewatch-export versions site.toml --decisions 20
"""

import argparse
from contextlib import closing
from pathlib import Path

from plumewatch.readings import utc
from plumewatch.site.load import load_site
from plumewatch_export.retrainer.store import Store, Target, folder_of


def describe(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("site", type=Path, metavar="SITE")
    parser.add_argument("--name", help="only this area or surrogate")
    parser.add_argument("--gateway", metavar="ID", help="only this gateway")
    parser.add_argument("--decisions", type=int, default=10, metavar="N", help="for each (10)")


def run(args: argparse.Namespace) -> None:
    folder = folder_of(load_site(args.site))
    shown = 0
    if folder.exists():
        with closing(Store(folder)) as store:
            for target in store.targets():
                if args.gateway in (None, target.gateway) and args.name in (None, target.name):
                    _show(store, target, max(args.decisions, 0))
                    shown += 1
    if not shown:
        print(f"Nothing is recorded in {folder} for those models.")


def _show(store: Store, target: Target, decisions: int) -> None:
    progress = store.progress(target)
    running = f"runs version {progress.status.version}" if progress.status else "has not reported"
    _print(f"{target} {running}; {progress.received} samples received")
    for each in store.versions(target):
        state = "" if each.state == "installed" else each.state
        _print(
            f"  version {each.version:<4} {_when(each.time)}  {each.cause:<10}  {state}"
            + (f": {each.reason}" if each.reason else "")
        )
    for decision in store.decisions(target)[:decisions]:
        result = f"promoted {decision.version}" if decision.version else decision.result
        scores = " ".join(f"{name}={value:.3g}" for name, value in decision.scores.items())
        _print(f"  decision     {_when(decision.time)}  {result}: {decision.reason}  {scores}")


def _when(stamp: float) -> str:
    return f"{utc(stamp):%Y-%m-%d %H:%M:%S}Z"


def _print(line: str) -> None:
    """Text from the broker must not drive a terminal."""
    print("".join(c if c.isprintable() else "?" for c in line).rstrip())
