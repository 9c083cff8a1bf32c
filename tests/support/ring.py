"""Eight methane detectors on a 30 m ring, and a table of their readings played through the core."""

from datetime import datetime

import msgspec
import numpy as np

from plumewatch.core.plant import Plant
from plumewatch.readings import Now
from plumewatch.site.schema import Site
from tests.support.leaks import built_in
from tests.support.timeline import restarted

START = 1_700_000_040.0
_TURNS = np.radians(np.arange(8) * 45)
DETECTORS = np.column_stack([30 * np.sin(_TURNS), 30 * np.cos(_TURNS), np.full(8, 2.0)]).round(1)
SOURCES = {"A": [-10.0, 0, 2], "B": [8.0, 10, 2], "C": [6.0, -12, 2]}  # a west wind takes A to D2
TAGS = [*(f"D{n}" for n in range(8)), "speed", "from"]
SPEED, VANE = 8, 9


def ring_document(unit="ppm", period_s=60, has_wind=True, **detector):
    area = {
        "name": "ring",
        "gas": "methane",
        "period_s": float(period_s),
        "detectors": [
            {"tag": tag, "position": at, "unit": unit} | detector
            for tag, at in zip(TAGS, DETECTORS.tolist(), strict=False)
        ],
        "sources": [{"name": name, "position": at} for name, at in SOURCES.items()],
    }
    if has_wind:
        area["wind"] = {"speed": "speed", "direction": "from"}
    return {"gateway": {"id": "test"}, "broker": {"host": "127.0.0.1"}, "areas": [area]}


def ring_site(*arguments, **settings):
    return msgspec.convert(ring_document(*arguments, **settings), Site)


def table_of(levels, wind):
    """A row a frame, in the order of TAGS. `wind` holds the air's velocity east and north."""
    east, north = wind.T
    direction = np.degrees(np.arctan2(-east, -north)) % 360
    return np.column_stack([levels, np.hypot(east, north).round(2), direction.round(1)])


def readings_of(row, timestamp):
    """NaN is a reading that was never sent."""
    return [(tag, v, timestamp) for tag, v in zip(TAGS, row.tolist(), strict=True) if v == v]


class Run:
    def __init__(self, site):
        self.site, self.period_s = site, site.areas[0].period_s
        self.frames, self.published = 0, []
        self.plant = self._new_plant()

    @property
    def now(self):
        return Now(START + self.frames * self.period_s, self.frames * self.period_s)

    def play(self, table):
        for row in table:
            self.plant.ingest(readings_of(row, self.now.wall), self.now)
            self.frames += 1
            self.plant.tick(self.now)
        return self.collect()

    def collect(self):
        self.published += self.plant.collect().publications
        return self

    def restart(self):
        self.plant = restarted(self.plant, {"ring": built_in()}, self.now)

    def on(self, name):
        return [message for topic, message, _ in self.published if topic == f"alarm/ring/{name}"]

    def frame_of(self, alarm):
        return round((datetime.timestamp(alarm.time) - START) / self.period_s)

    def active(self, name):
        """By frame."""
        active = np.zeros(self.frames, bool)
        for alarm in self.on(name):
            active[self.frame_of(alarm) :] = alarm.active
        return active

    def _new_plant(self):
        return Plant(self.site, {"ring": built_in()}, self.now)


def play(site, table, restarts=()):
    run = Run(site)
    for frame in sorted(restarts):
        run.play(table[run.frames : frame]).restart()
    run.play(table[run.frames :]).plant.finish(run.now)
    return run.collect()
