"""Writes today's store as SQL text: a leak under way, and all else that must outlive an upgrade.

Run it when a release changes what is stored, and keep the files of earlier releases:

    python -m tests.daemon.store.specimen tests/daemon/store/formats/RELEASE.sql
"""

import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from plumewatch.messages.commands import Command
from plumewatch.readings import Now
from plumewatch.service.gateway import Gateway
from plumewatch.site.load import load_site
from tests.faults import column
from tests.faults.yard import QUIET, START, Yard, area_text, gateway_text
from tests.support import surrogates

FRAMES = 150
LEAD = QUIET - 100  # the leak began 50 frames ago
DRIFT = 0.8  # of the purity, which the corrector has learnt
NOW = Now(START + 60 * FRAMES, 0)


def new_site(folder):
    column.install_column(folder)
    (folder / "site.toml").write_text(
        gateway_text(1883, "") + area_text("yard", 60) + column.COLUMN
    )
    return load_site(folder / "site.toml")


def column_readings(frame):
    row = surrogates.plant(1, seed=frame)[0] + np.array([0, 0, 0, DRIFT, 0])
    return [(tag, float(v), START + 60 * frame) for tag, v in zip(column.TAGS, row, strict=True)]


def specimen(folder):
    gateway, yard = Gateway(new_site(folder), NOW), Yard(1, period=60)
    plant = gateway.plant
    for frame in range(FRAMES):
        plant.ingest([(t, v, at - 60 * LEAD) for t, v, at in yard.readings(frame + LEAD)], NOW)
        plant.ingest(column_readings(frame) if frame >= FRAMES - 20 else [], NOW)
    plant.ingest([("D0", 900.0, yard.stamp(FRAMES))], NOW)
    gateway.pipeline.collect()
    for action, target, seconds in (
        ("ack", "yard/leak", None),
        ("shelve", "yard/high/D0", 3600),
        ("inhibit", "D10", 3600),
    ):
        order = Command(action=action, target=target, who="Ana", why="test", duration_s=seconds)
        plant.command(order, NOW)
    gateway.checkpoints.subscriptions = ["plant/#"]
    gateway.dispatch(NOW)
    gateway.keep_all(NOW)
    gateway.close()
    with closing(sqlite3.connect(gateway.store.path)) as database:
        (version,) = database.execute("PRAGMA user_version").fetchone()
        return "\n".join([f"PRAGMA user_version = {version};", *database.iterdump(), ""])


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        Path(sys.argv[1]).write_text(specimen(Path(scratch)))
