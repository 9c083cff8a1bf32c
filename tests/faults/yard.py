"""A simulated area in which leaks come and go, and its site file."""

from datetime import datetime

import numpy as np

from plumewatch.core.plant import Plant
from plumewatch.core.replay import replay
from plumewatch.models.files import load_models
from plumewatch_export.simulation.dispersion import textbook
from plumewatch_export.simulation.instruments import Instruments
from plumewatch_export.simulation.layout import Layout
from plumewatch_export.simulation.releases import Release
from plumewatch_export.simulation.scenario import simulate

START = 1_700_000_040
QUIET, CYCLE = 185, 285  # frames: each cycle is quiet at first, for over half an hour, then leaks
HIGH_PPM = 6  # low enough that set points raise and clear all through a leak
DETECTORS = np.array([[25.0, north, 2.0] for north in np.linspace(-20, 20, 11)])
SOURCES = np.array([[0.0, north, 2.0] for north in (-12, -4, 4, 12)])
GASES = [f"D{n}" for n in range(len(DETECTORS))]
TAGS = [*GASES, "east", "north"]

_GATEWAY = """
[gateway]
id = "north"
[broker]
host = "127.0.0.1"
port = {port}
{login}
[[inputs]]
topic = "plant/#"
format = "json"
[[inputs]]
topic = "plant/kepware"
format = "kepware"
"""


def gateway_text(port, login):
    return _GATEWAY.format(port=port, login=login)


def area_text(name, period, prefix=""):
    detectors = (
        f'{{ tag = "{prefix}{tag}", position = {at}, unit = "ppm", high = {HIGH_PPM} }}'
        for tag, at in zip(GASES, DETECTORS.tolist(), strict=True)
    )
    sources = (f'{{ name = "S{n}", position = {at} }}' for n, at in enumerate(SOURCES.tolist()))
    return (
        f'[[areas]]\nname = "{name}"\ngas = "methane"\nperiod_s = {period}\n'
        f'wind = {{ east = "{prefix}east", north = "{prefix}north" }}\n'
        f"detectors = [{', '.join(detectors)}]\nsources = [{', '.join(sources)}]\n"
    )


class Yard:
    """The wind swings across a fence of detectors, so that each leak and its end can be seen."""

    def __init__(self, cycles, seed=0, period=10, then_quiet=QUIET):
        self.period, self.frames = period, cycles * CYCLE + then_quiet
        self.releases = [
            Release(n % len(SOURCES), n * CYCLE + QUIET, (n + 1) * CYCLE, 6.0)
            for n in range(cycles)
        ]
        heading = 0.3 * np.sin(np.arange(self.frames) / 3)
        speed = 3 + 0.3 * np.sin(np.arange(self.frames) / 7)  # one that never changes has frozen
        each = np.ones(len(DETECTORS))
        scenario = simulate(
            seed,
            Layout("methane", period, DETECTORS, SOURCES, coarse=False),
            self.frames,
            releases=self.releases,
            wind=speed[:, None] * np.column_stack([np.cos(heading), np.sin(heading)]),
            instruments=Instruments(0.05 * each, 0 * each, 0 * each, np.inf * each, ambient=2.0),
            physics=textbook,
            faults=False,
        )
        self.values = np.hstack([scenario.ppm, scenario.wind]).round(3)

    def stamp(self, frame):
        return START + frame * self.period

    def frame_of(self, alarm):
        return round((datetime.fromisoformat(alarm["time"]).timestamp() - START) / self.period)

    def readings(self, frame):
        stamp, row = self.stamp(frame), self.values[frame].tolist()
        return [(tag, value, stamp) for tag, value in zip(TAGS, row, strict=True)]

    def undisturbed(self, site):
        """What the core publishes for these readings when nothing goes wrong."""
        results = replay(Plant(site, load_models(site)), map(self.readings, range(self.frames)))
        return [each for result in results for each in result.publications]


def kepware(readings):
    return {"values": [{"id": tag, "v": v, "q": True, "t": t * 1000} for tag, v, t in readings]}
