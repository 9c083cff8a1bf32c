"""Hand-made leak data, the field record, and what the built-in model makes of them."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from plumewatch.core import checkpoint
from plumewatch.core.instruments.panel import PanelState
from plumewatch.core.leak.monitor import LeakMonitor
from plumewatch.core.plant import Plant
from plumewatch.core.replay import replay
from plumewatch.exam import Exam
from plumewatch.models.files import BUILT_IN_LEAK_MODEL, read_bundle
from plumewatch.models.model import Model
from plumewatch.site.load import load_site
from plumewatch.tables.series import Recording
from plumewatch_export.simulation.layout import Layout
from plumewatch_export.simulation.scenario import Scenario, simulate
from plumewatch_export.simulation.weather import wind_from

BACKGROUND = 2.0
_TURNS = np.radians(np.arange(8) * 45)
FENCE = np.column_stack([40 * np.sin(_TURNS), 40 * np.cos(_TURNS), np.full(8, 2.0)])  # D0 is north
SOURCES = np.array([[-15.0, 0, 2], [12, 16, 2], [10, -18, 2]])  # a west wind takes S0's gas to D2
PAD = Layout("methane", 60.0, FENCE, SOURCES, coarse=False)
ROOT = Path(__file__).parents[2]
MODULE = Layout.of(load_site(ROOT / "edge_config" / "hydrogen-module.toml").areas[0])


@cache
def built_in():
    return Model(read_bundle(BUILT_IN_LEAK_MODEL))


def swinging(frames, about=270.0, by=60.0):
    """Compass directions that sweep to and fro, with a little jitter."""
    jitter = np.random.default_rng(1).normal(0, by / 10, frames)
    return about + by * np.sin(np.arange(frames) / 7) + jitter


def plume(position, wind, kg_h=2.0, detectors=FENCE):
    """Ppm of methane by frame and detector, by a formula that the simulator does not use."""
    speed = np.hypot(*wind.T)[:, None]
    seen = (detectors - position)[:, :2] @ [1, 1j] * np.conj(wind @ [1, 1j])[:, None] / speed
    along = np.maximum(seen.real, 1)
    wide, tall = 0.32 * along**0.9, 0.2 * along**0.85
    ppm = 410 * kg_h / (np.pi * speed * wide * tall) * np.exp(-0.5 * (seen.imag / wide) ** 2)
    return ppm * (seen.real > 0)


def clean_air(frames, noise=0.03, detectors=8):
    return BACKGROUND + np.random.default_rng(2).normal(0, noise, (frames, detectors))


def quiet_days(seed, layout, days):
    """No leak. Drift, calms, and on each detector a few spikes a day, some two frames long."""
    frames = round(days * 86_400 / layout.period_s)
    rng = np.random.default_rng(seed)
    wind = wind_from(np.cumsum(rng.normal(0, 0.5 * layout.period_s**0.5, frames)), 3, frames)
    wind *= np.sin(np.arange(frames) * layout.period_s / 86_400 * np.pi)[:, None] ** 2 + 0.02
    scenario = simulate((2**41, seed), layout, frames, releases=[], wind=wind, faults=False)
    spikes = rng.random(scenario.ppm.shape) < 3 * layout.period_s / 86_400
    spikes[1:] |= spikes[:-1] & (rng.random(spikes[1:].shape) < 0.2)
    sizes = (400 if layout.coarse else 1) * 10 ** rng.uniform(0, 1.7, spikes.shape)
    return replace(scenario, ppm=scenario.ppm + spikes * sizes)


def frames_of(ppm, wind, layout=PAD, name="pad"):
    return Scenario(layout, ppm, wind, (), ()).frames(name)


def monitor_of(*areas, states=None):
    return LeakMonitor(areas, {area.name: built_in() for area in areas}, states or {})


def stored(monitor, name):
    """Its state, as it comes back from the disk."""
    evaluation = checkpoint.Evaluation(PanelState(), monitor.watches[name].state)
    return {name: checkpoint.decode_evaluation(checkpoint.encode(evaluation)).leak}


class Outcome:
    """The alarms for one record, and the one that stood after each frame."""

    def __init__(self, ppm, wind, layout=PAD):
        changes = monitor_of(layout.area("pad")).evaluate(frames_of(ppm, wind, layout))
        self.alarms = [alarm for _, alarm in changes]
        self.standing = [None] * len(ppm)
        for alarm in self.alarms:
            first = round(alarm.time.timestamp() / layout.period_s)
            self.standing[first:] = [alarm] * (len(ppm) - first)
        self.active = np.array([bool(alarm and alarm.active) for alarm in self.standing])
        self.raised = int((np.diff(self.active, prepend=0) > 0).sum())
        self.names = {leak.source for alarm in self.alarms for leak in alarm.leaks}

    def named(self, frames):
        return {alarm and alarm.source for alarm in self.standing[frames]}


def field_scores(folder, dead=None, high=None, model=None):
    """The METEC record through the whole core. The `high` detector reads 3 ppm too much."""
    site = load_site(folder / "metec" / "site.toml")
    exam = Exam(site, folder / "metec" / "releases.csv")
    batches = (
        [(tag, value + 3 * (tag == high), stamp) for tag, value, stamp in batch if tag != dead]
        for batch in Recording(folder / "metec" / "readings.csv", site.tags, site.tables)
    )
    for results in replay(Plant(site, {"pad": model or built_in()}), batches):
        exam.record(results)
    return exam.scores()["pad"]
