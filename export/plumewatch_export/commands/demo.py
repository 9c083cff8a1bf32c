"""Plays a simulated plant to the real daemon and retrainer, through an embedded broker.

Within a minute a leak is raised, named and cleared, and a surrogate drifts and is retrained.
On a terminal the plant then runs on until you press Enter.

Example:
  plumewatch-export demo
"""

import argparse
import signal
import sys
from pathlib import Path
from select import select
from tempfile import TemporaryDirectory

from plumewatch.errors import UserError


def describe(parser: argparse.ArgumentParser) -> None:
    pass


def run(args: argparse.Namespace) -> None:
    print("Training a surrogate; starting a broker, the retrainer and the daemon.", flush=True)
    from plumewatch_export.demo.narrator import Narrator
    from plumewatch_export.demo.play import FAST_FRAMES, play
    from plumewatch_export.demo.stage import running_site

    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)  # so that the services end too
    with TemporaryDirectory(prefix="plumewatch-") as scratch, running_site(Path(scratch)) as site:
        assert site.http
        print(f"\nStatus page: http://{site.http.host}:{site.http.port}/\n", flush=True)
        narrator = Narrator()
        frames = play(site, narrator)
        for frame in frames:
            if not narrator.awaited or frame > FAST_FRAMES:
                break
        if narrator.awaited:
            log = Path(scratch, "services.log").read_text()
            raise UserError(f"the demo missed: {', '.join(sorted(narrator.awaited))}.\n{log}")
        if sys.stdin.isatty() and sys.stdout.isatty():
            print("\nThe plant and its page run on. Press Enter to stop.")
            for _ in frames:
                if select([sys.stdin], [], [], 0)[0]:
                    input()
                    break
