"""How gas gets from a release to the detectors: Gaussian puffs, or the steady plume."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.special import ndtr

from plumewatch.units import GASES, GasName, ppm_per_kg_m3
from plumewatch_export.simulation.chance import Floats, log_uniform, wander
from plumewatch_export.simulation.weather import Weather

AIR_G_MOL = 28.97
_AGE_RATIO = 1.3  # between one puff and the next older
_YOUNGEST_S = 0.15
OLDEST_S = 900.0
_CHUNK = 400_000  # steps x puffs x detectors worked on at once


@dataclass(frozen=True)
class Emission:
    """A release as the air meets it."""

    position: Floats
    kg_s: Floats  # by step
    gas: GasName


Physics = Callable[[Generator, Weather, Emission, Floats], Floats]
"""Gives ppm by step and detector, for the detectors' positions."""


@dataclass(frozen=True)
class Surroundings:
    """What shapes a plume near its source. The defaults are a passive point in the open."""

    wake_m: float = 0.0  # the size to which equipment mixes the gas at once
    jet_m: tuple[float, float, float] = (0.0, 0.0, 0.0)  # how far its momentum carries it
    lift: float = 0.0  # buoyant rise in metres, a second after release
    deflection: complex = 0j  # equipment turns the wind by up to this many radians
    eddy_life_s: float = np.inf  # after this a puff grows as the root of its age


def steady_plume(
    offsets: Floats, height: float, speed: Floats, across: Floats, upward: Floats
) -> Floats:
    """Seconds per cubic metre, with ground reflection. `offsets` ends in downwind, side, height."""
    downwind, side, up = np.moveaxis(offsets, -1, 0)
    age = np.maximum(downwind, 0.5) / speed
    wide, tall = across * age, upward * age
    vertical = np.exp(-0.5 * ((up - height) / tall) ** 2) + np.exp(
        -0.5 * ((up + height) / tall) ** 2
    )
    plume = np.exp(-0.5 * (side / wide) ** 2) * vertical / (2 * np.pi * speed * wide * tall)
    return np.asarray(plume * (downwind > 0))


def textbook(rng: Generator, weather: Weather, emission: Emission, detectors: Floats) -> Floats:
    """The steady plume under each step's wind, with no travel time and no turbulence."""
    east, north, _ = (detectors - emission.position).T
    turned = (east + 1j * north) * np.exp(-1j * np.angle(weather.wind))[:, None]
    up = np.broadcast_to(detectors[:, 2], turned.shape)
    dilution = steady_plume(
        np.stack([turned.real, turned.imag, up], axis=-1),
        emission.position[2],
        np.maximum(np.abs(weather.wind), 0.5)[:, None],
        np.maximum(weather.across, 0.05)[:, None],
        np.maximum(weather.upward, 0.05)[:, None],
    )
    return dilution * emission.kg_s[:, None] * ppm_per_kg_m3(emission.gas)


def sketched(rng: Generator, weather: Weather, emission: Emission, detectors: Floats) -> Floats:
    """A test signal as one makes it by hand: a fixed step on each detector that is downwind."""
    plan = (detectors - emission.position)[:, :2] @ [1, 1j]
    downwind = np.abs(np.angle(plan * weather.wind[:, None].conj())) < rng.uniform(0.1, 0.4)
    metres, speed = np.abs(plan) + 1, np.median(np.abs(weather.wind)) + 0.5
    dilution = 1 / (np.pi * speed * 0.16 * 0.1 * metres**2)
    return np.asarray(downwind * dilution * emission.kg_s[:, None] * ppm_per_kg_m3(emission.gas))


def turbulent(rng: Generator, weather: Weather, emission: Emission, detectors: Floats) -> Floats:
    """Puffs from random surroundings, made as patchy as real plumes are."""
    steps, count = len(weather.wind), len(detectors)
    reach = float(np.median(np.linalg.norm(detectors - emission.position, axis=1)))
    jet = rng.standard_normal(3) * min(0.05 * reach, 2) * rng.choice([0, 1]) * [1, 1, 0.5]
    surroundings = Surroundings(
        wake_m=log_uniform(rng, 0.3, 2.5),
        jet_m=tuple(jet),
        lift=min(buoyant_lift(emission), 1.0) * rng.uniform(0, 1),
        deflection=rng.normal(0, 0.08) * np.exp(2j * np.pi * rng.random()),
        eddy_life_s=log_uniform(rng, 30, 400),
    )
    mean = puffs(weather, emission, detectors, surroundings)
    if rng.random() < 0.6:
        mean = _in_wisps(rng, mean, weather.step_s)
    quick, slow, shelter = rng.uniform(0.1, 1.0), rng.uniform(0.1, 0.7), rng.uniform(0.1, 0.5)
    patchiness = (
        quick * wander(rng, log_uniform(rng, 3, 60) / weather.step_s, steps, count)
        + slow * wander(rng, log_uniform(rng, 200, 3000) / weather.step_s, steps, 1)
        + shelter * rng.standard_normal(count)
    )
    return np.asarray(mean * np.exp(patchiness - (quick**2 + slow**2 + shelter**2) / 2))


def _in_wisps(rng: Generator, mean: Floats, step_s: float) -> Floats:
    """At its edge a plume is not thin but seldom: clean air, then a wisp. The mean is kept."""
    core = rng.uniform(0.1, 0.6) * mean.max(axis=0) + 1e-30
    chance = np.clip(mean / core, 1e-6, 1) ** rng.uniform(0.4, 0.9)
    luck = ndtr(wander(rng, log_uniform(rng, 5, 60) / step_s, *mean.shape))
    return np.asarray(mean * (luck < chance) / chance)


def buoyant_lift(emission: Emission) -> float:
    """Briggs's rise after one second, for a wind of a few metres a second."""
    volume_m3_s = emission.kg_s.max() * ppm_per_kg_m3(emission.gas) * 1e-6
    flux = 9.81 * volume_m3_s * (1 - GASES[emission.gas].molar_mass_g_mol / AIR_G_MOL) / np.pi
    return float(1.1 * flux ** (1 / 3))


def puffs(weather: Weather, emission: Emission, detectors: Floats, near: Surroundings) -> Floats:
    """Mean ppm by step and detector.

    The gas in the air is lumped by age into a few dozen puffs. Each holds exactly what escaped
    during its span of ages, and has gone where the wind has since taken it, through calms and
    reversals. So the cost does not grow with the length of the release.
    """
    edges = _YOUNGEST_S * _AGE_RATIO ** np.arange(
        np.log(OLDEST_S / _YOUNGEST_S) / np.log(_AGE_RATIO)
    )
    ages, edges = np.sqrt(edges[1:] * edges[:-1]), np.concatenate([[0], edges[1:]])
    wind = weather.wind * np.exp(
        1j * np.imag(near.deflection * np.exp(2j * np.angle(weather.wind)))
    )
    clock = np.arange(-1, len(wind) + 1) * weather.step_s
    clock[0] = -OLDEST_S  # before the start, all was as in the first step
    spans = np.diff(clock)
    escaped = np.cumsum(np.r_[0, spans * np.r_[emission.kg_s[0], emission.kg_s]])
    drift = np.cumsum(np.r_[0, spans * np.r_[wind[0], wind]])

    ppm = np.zeros((len(wind), len(detectors)))
    emitting = np.flatnonzero(emission.kg_s)
    if not len(emitting):
        return ppm
    last = min(len(wind), emitting[-1] + 1 + int(OLDEST_S / weather.step_s))
    east, north, _ = (detectors - emission.position).T.astype(np.float32)[:, :, None, None]
    up = detectors[:, 2].astype(np.float32)[:, None, None]
    thrown = 1 - np.exp(-ages / 1.5)
    rise = near.lift * np.minimum(ages, 60) ** (2 / 3)
    height = np.abs(emission.position[2] + near.jet_m[2] * thrown + rise).astype(np.float32)
    growth = ages / np.sqrt(1 + ages / near.eddy_life_s)
    start_m = np.hypot(near.wake_m, 0.4 * rise)
    stride = max(1, _CHUNK // (len(ages) * len(detectors)))
    for first in range(emitting[0], last, stride):
        steps = slice(first, min(first + stride, last))
        now = clock[2:][steps, None]
        kg = -np.diff(np.interp(now - edges, clock, escaped), axis=1)
        path = drift[2:][steps, None] - np.interp(now - ages, clock, drift) + 1e-9
        wide = np.hypot(weather.across[steps, None] * growth, start_m)
        tall = np.hypot(weather.upward[steps, None] * growth, 0.7 * start_m)
        long = np.hypot(wide, 0.55 * (_AGE_RATIO - 1) * np.abs(path))  # closes the gaps
        peak = kg / ((2 * np.pi) ** 1.5 * long * wide * tall)
        centre, heading = path + complex(*near.jet_m[:2]) * thrown, path / np.abs(path)
        x, y, cos, sin, long, wide, tall, peak = np.array(
            [centre.real, centre.imag, heading.real, heading.imag, long, wide, tall, peak],
            np.float32,
        )
        x, y = east - x, north - y
        level = ((x * cos + y * sin) / long) ** 2 + ((y * cos - x * sin) / wide) ** 2
        shape = sum(
            np.exp(-0.5 * np.minimum(level + ((up - image) / tall) ** 2, 80))
            for image in (height, -height)
        )
        ppm[steps] = np.einsum("dsp,sp->sd", shape, peak)
    return ppm * ppm_per_kg_m3(emission.gas)
