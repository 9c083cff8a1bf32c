"""Runs the daemon until SIGTERM. SIGHUP reloads the site file.

Example:
  plumewatch run /etc/plumewatch/site.toml
"""

import gc
import logging
import signal
from argparse import ArgumentParser, Namespace
from pathlib import Path

from plumewatch.service.control import TIMEOUT_S, ControlServer
from plumewatch.service.logs import log_to_stderr
from plumewatch.site.load import load_site
from plumewatch.store.database import lock_folder

log = logging.getLogger(__name__)


def describe(parser: ArgumentParser) -> None:
    parser.add_argument("site", type=Path, metavar="SITE", help="the site file")


def run(args: Namespace) -> None:
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # while starting, it would end the process
    log_to_stderr()
    site = load_site(args.site)
    folder = site.gateway.state_dir
    try:
        lock_folder(folder)
    except OSError as error:
        log.error("Cannot use %s: %s", folder, error.strerror)

    from plumewatch.service.daemon import Daemon

    daemon = Daemon(args.site.absolute(), site)
    submit = daemon.calls.submit
    try:
        ControlServer(folder, lambda asked: submit(lambda: daemon.answer(asked)).result(TIMEOUT_S))
    except OSError as error:
        log.error("Operators' commands cannot reach the daemon: %s", error)
    signal.set_wakeup_fd(daemon.calls.ringer.fileno())
    signal.signal(signal.SIGHUP, lambda *_: submit(daemon.reload))
    for ending in (signal.SIGTERM, signal.SIGINT):
        signal.signal(ending, lambda *_: daemon.stop())
    log.info("Watching %s", ", ".join(list(daemon.plant.watches)[:20]))
    # A batch of messages is thousands of short-lived objects, which need no collector.
    gc.set_threshold(50_000)
    daemon.run()
