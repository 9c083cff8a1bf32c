"""A small area, driven through the real core a frame at a time."""

import msgspec

from plumewatch.core import checkpoint
from plumewatch.core.plant import Plant
from plumewatch.messages.commands import Command
from plumewatch.models.files import load_models
from plumewatch.readings import Now
from plumewatch.site.schema import Site

START = 1_700_000_040.0
PERIOD = 60
CORNERS = {"A": [20, 0, 2], "B": [0, 20, 2], "C": [-20, 0, 2], "D": [0, -20, 2]}
QUIET = dict.fromkeys(CORNERS, 2.0) | {"speed": 3.0, "from": 270.0}


def small_site(detector=None, alarms=None, **area):
    """`detector` holds settings for A, which lies downwind of the pump in the quiet wind."""
    detectors = [{"tag": tag, "position": at, "unit": "ppm"} for tag, at in CORNERS.items()]
    detectors[0] |= detector or {}
    defaults = {
        "name": "yard",
        "gas": "methane",
        "period_s": PERIOD,
        "wind": {"speed": "speed", "direction": "from"},
        "detectors": detectors,
        "sources": [{"name": "pump", "position": [0, 0, 2]}],
    }
    document = {
        "gateway": {"id": "test"},
        "broker": {"host": "127.0.0.1"},
        "areas": [defaults | area],
        "alarms": alarms or {},
    }
    return msgspec.convert(document, Site)


def restarted(old, models, now, site=None):
    """From the checkpoints of one that has stopped in good order."""
    stored = {name: checkpoint.decode(old.snapshot(name)) for name in old.books}
    plant = Plant(site or old.site, models, now, stored)
    plant.resume(now)
    return plant


class Timeline:
    def __init__(self, site):
        self.now = Now(START, 0.0)
        self.stamp = START
        self.plant = Plant(site, load_models(site), self.now)
        self.published, self.frames = [], []

    def send(self, *readings):
        self.plant.ingest(list(readings), self.now)
        return self._collect()

    def play(self, frames=1, without=(), **values):
        for _ in range(frames):
            row = QUIET | values
            self.send(*((tag, row[tag], self.stamp) for tag in row if tag not in without))
            self.wait(PERIOD)
        return self

    def wait(self, seconds):
        for _ in range(seconds // 10):
            self.stamp += 10
            self.now = Now(self.now.wall + 10, self.now.monotonic + 10)
            self.plant.tick(self.now)
        return self._collect()

    def order(self, action, target, duration_s=None, why="a reason"):
        command = Command(action=action, target=target, who="sam", why=why, duration_s=duration_s)
        self.plant.command(command, self.now)
        return self._collect()

    def restart(self, site=None, down_s=0, wall=None):
        site = site or self.plant.site
        self.now = Now(self.now.wall + down_s if wall is None else wall, 5.0)
        self.plant = restarted(self.plant, load_models(site), self.now, site)
        return self._collect()

    def on(self, name):
        return [message for topic, message, _ in self.published if topic == f"alarm/yard/{name}"]

    def states(self, name):
        return [alarm.state for alarm in self.on(name)]

    def _collect(self):
        results = self.plant.collect()
        self.published += results.publications
        self.frames += results.frames
        return self
