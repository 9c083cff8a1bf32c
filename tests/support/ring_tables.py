"""Tables of readings for the ring of detectors, and what a run of them published."""

import numpy as np

from plumewatch_export.simulation.weather import wind_from
from tests.support.leaks import plume
from tests.support.ring import DETECTORS, SOURCES, table_of

HOUR = 60  # frames of a minute
GAS = slice(0, 8)


def weather(frames, seed=0, turns_at=None):
    """A gusty west wind, which takes A's gas to D2 until it turns to blow between two detectors."""
    rng = np.random.default_rng(seed)
    direction = 270 + rng.normal(0, 4, frames)
    if turns_at:
        direction[turns_at:] = 60 + rng.normal(0, 1, frames - turns_at)
    return wind_from(direction, 3 + rng.normal(0, 0.3, frames), frames)


def quiet(frames, unit="ppm", seed=0):
    noise = np.random.default_rng(seed).normal(2, 0.03, (frames, 8))
    return table_of(noise.round(3) * (unit == "ppm"), weather(frames, seed))


def leaking(frames, start=HOUR, end=None, kg_h=2.0, seed=0, turns_at=None):
    wind = weather(frames, seed, turns_at)
    table = table_of(quiet(frames, seed=seed)[:, GAS], wind)
    during = slice(start, end or turns_at)
    table[during, GAS] += plume(SOURCES["A"], wind, kg_h, DETECTORS)[during]
    return table


def changes(run):
    """What `active` did."""
    flags = [alarm.active for alarm in run.on("leak")]
    return [flag for n, flag in enumerate(flags) if not n or flag != flags[n - 1]]


def faults(run):
    return [alarm.faults for alarm in run.on("fault")]
