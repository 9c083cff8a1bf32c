"""What detectors report: background, lag, noise, drift, coarse steps, and their faults."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from plumewatch.units import GASES, ppm_per
from plumewatch_export.simulation.chance import Floats, log_uniform, smooth, span, wander
from plumewatch_export.simulation.layout import Layout


@dataclass(frozen=True)
class Instruments:
    """An area's detectors. Levels are in ppm, and arrays are by detector."""

    noise: Floats
    offset: Floats
    zero_below: Floats
    full_scale: Floats
    ambient: float = 0.0
    ambient_swing: float = 0.0  # how far the whole area's background wanders
    drift: float = 0.0  # how far each detector's own zero wanders
    resolution: float = 0.0
    lag_s: float = 0.0
    lingering: float = 0.0  # the share of the response that takes minutes to fade

    @property
    def faintest(self) -> Floats:
        """About the least gas that each can tell from none."""
        blur = np.hypot(self.noise, 0.4 * self.drift + 0.005 * self.ambient)
        return np.asarray(np.maximum(3 * blur, self.zero_below).clip(max(self.resolution, 0.06)))


def random_instruments(rng: Generator, layout: Layout, ideal: bool) -> Instruments:
    """What the layout declares is kept. Ideal detectors have no lag or drift, and may be exact."""
    count = len(layout.detectors)
    draw = _flammable_gas_detectors if layout.coarse else _monitors
    made = draw(rng, layout)
    if ideal:
        made = replace(
            made,
            noise=np.full(count, made.noise.mean() * rng.choice([0, 1])),
            offset=made.offset * rng.choice([0, 1]),
            ambient_swing=0.0,
            drift=0.0,
            lag_s=0.0,
            lingering=0.0,
        )
    if layout.full_scale is not None and np.isfinite(layout.full_scale).any():
        made = replace(made, full_scale=layout.full_scale)
    if layout.zero_below is not None and layout.zero_below.any():
        shrink = min(1.0, layout.zero_below.max() / (5 * made.noise.mean() + 3 * made.drift + 1e-9))
        made = replace(
            made,
            zero_below=layout.zero_below,
            noise=made.noise * shrink,
            offset=made.offset * shrink,
            drift=made.drift * shrink,
            resolution=min(made.resolution, layout.zero_below.max()),
        )
    return made


def _monitors(rng: Generator, layout: Layout) -> Instruments:
    count = len(layout.detectors)
    methane = layout.gas == "methane"
    noise = log_uniform(rng, 0.004, 0.3) if methane else log_uniform(rng, 0.02, 3)
    ambient = rng.uniform(1.8, 2.3) if methane else rng.choice([0, 0.5])
    return Instruments(
        noise=noise * np.exp(rng.normal(0, rng.uniform(0, 0.5), count)),
        offset=rng.normal(0, rng.uniform(0, 0.25) + noise, count),
        zero_below=np.zeros(count),
        full_scale=np.full(count, rng.choice([np.inf, np.inf, 2000 * max(noise, 0.05)])),
        ambient=ambient,
        ambient_swing=log_uniform(rng, 0.01, 0.2) * ambient / 2,
        drift=max(noise, 0.06) * log_uniform(rng, 0.2, 4),
        resolution=rng.choice([0, 0, 0, 0.01, noise * log_uniform(rng, 0.5, 5)]),
        lag_s=log_uniform(rng, 1, 40),
        lingering=rng.choice([0, 0, 1]) * rng.uniform(0, 0.4),
    )


def _flammable_gas_detectors(rng: Generator, layout: Layout) -> Instruments:
    count = len(layout.detectors)
    percent_lel = ppm_per("%LEL", GASES[layout.gas].lel_percent_vol)
    threshold = rng.choice([0, 0.5, 1, 2, 3, 5]) * percent_lel
    noise = log_uniform(rng, 0.04, 0.2) * (threshold or 2 * percent_lel)
    return Instruments(
        noise=noise * np.exp(rng.normal(0, 0.2, count)),
        offset=rng.normal(0, noise * rng.uniform(0, 1.5), count),
        zero_below=np.full(count, threshold),
        full_scale=np.full(count, 100 * percent_lel),
        drift=noise * log_uniform(rng, 0.3, 2),
        resolution=min(rng.choice([0, 0.1, 0.5, 1]) * percent_lel, threshold or np.inf),
        lag_s=log_uniform(rng, 2, 20),
    )


def respond(rng: Generator, instruments: Instruments, gas: Floats, step_s: float) -> Floats:
    """The gas by step and detector, as the sensing elements follow it."""
    quick = smooth(gas, instruments.lag_s / step_s)
    if not instruments.lingering:
        return quick
    share = instruments.lingering * 2 * rng.random(gas.shape[1]) ** 2
    return quick + share * (smooth(gas, log_uniform(rng, 60, 500) / step_s) - quick)


def read(
    rng: Generator, instruments: Instruments, gas: Floats, speed: Floats, period_s: float
) -> Floats:
    """Readings by frame and detector, given the gas from releases and the wind's speed."""
    frames, count = gas.shape
    hour = 3600 / period_s
    tails = rng.uniform(4, 30)
    noise = rng.standard_t(tails, (frames, count)) * np.sqrt(1 - 2 / tails)
    noise *= np.exp(rng.uniform(0, 0.3) * wander(rng, 2 * hour, frames, count))
    ppm = (
        gas
        + instruments.ambient
        + instruments.ambient_swing * _regional_gas(rng, speed, count, hour)
        + instruments.offset
        + instruments.drift * _drift(rng, frames, count, hour)
        + instruments.noise * noise
    )
    if instruments.resolution:
        ppm = np.round(ppm / instruments.resolution) * instruments.resolution
    if instruments.zero_below.any() or rng.random() < 0.6:
        ppm[ppm < instruments.zero_below] = 0
    return np.asarray(np.minimum(ppm, instruments.full_scale))


def _drift(rng: Generator, frames: int, count: int, hour: float) -> Floats:
    """Ageing is slow. Sun and humidity move a zero within the hour, smoothly and in spells."""
    slow = smooth(wander(rng, log_uniform(rng, 1, 12) * hour, frames, count), 0.05 * hour)
    memory = log_uniform(rng, 0.1, 0.5) * hour
    quick = smooth(smooth(wander(rng, memory, frames, count), 0.4 * memory), 0.2 * memory)
    spells = np.exp(0.5 * smooth(wander(rng, 3 * hour, frames, 1), 0.3 * hour))
    flicker = wander(rng, log_uniform(rng, 0.03, 0.4) * hour, frames, count)
    return slow + rng.uniform(0, 1) * spells * quick + 0.3 * rng.random() ** 2 * flicker


def _regional_gas(rng: Generator, speed: Floats, count: int, hour: float) -> Floats:
    """Gas from far away reaches every detector, though not quite alike. Still air holds more."""
    frames = len(speed)
    stillness = smooth(1 / (0.6 + 0.4 * speed), 0.3 * hour)[:, None]
    surge = stillness * np.exp(0.8 * wander(rng, log_uniform(rng, 0.2, 3) * hour, frames, 1))
    uneven = rng.uniform(0.02, 0.25) * wander(
        rng, log_uniform(rng, 0.02, 0.3) * hour, frames, count
    )
    return np.asarray(wander(rng, 6 * hour, frames, 1) + surge * (1 + uneven))


def spoil(
    rng: Generator, instruments: Instruments, ppm: Floats, frail: Sequence[int] | None = None
) -> None:
    """Adds gaps and stray spikes everywhere, and worse faults on one or two `frail` detectors."""
    frames, count = ppm.shape
    frail = range(count) if frail is None else frail
    faint = float(np.median(instruments.faintest))
    if rng.random() < 0.5:
        stray = rng.random(ppm.shape) < log_uniform(rng, 0.001, 0.03) / count
        ppm[stray] += faint * np.exp(rng.uniform(0, 5, stray.sum()))
    for _ in range(rng.choice([0, 1, 1, 2]) if frail else 0):
        whole = rng.random() < 0.35
        when = slice(None) if whole else span(rng, frames, 10, 2 * frames)
        _break_detector(rng, ppm[when, rng.choice(frail)], faint * log_uniform(rng, 1.5, 150))
    np.minimum(ppm, instruments.full_scale, out=ppm)
    for _ in range(rng.choice([0, 0, 1, 2])):
        ppm[span(rng, frames, 3, frames), rng.integers(count)] = np.nan
    if rng.random() < 0.15:
        ppm[:, rng.integers(count)] = np.nan
    if rng.random() < 0.2:
        ppm[rng.random(ppm.shape) < log_uniform(rng, 0.003, 0.4)] = np.nan


def _break_detector(rng: Generator, ppm: Floats, size: float) -> None:
    frames = len(ppm)
    match rng.choice([*["offset", "spiking"] * 2, "stuck", "stuck high", "zero", "noisy", "ramp"]):
        case "offset":
            ppm += size
        case "stuck":
            ppm[:] = ppm[0]
        case "stuck high":
            ppm[:] = ppm[0] + size
        case "spiking":
            spikes = rng.random(frames) < log_uniform(rng, 0.01, 0.15)
            spikes[1:] |= spikes[:-1] & (rng.random(frames - 1) < rng.choice([0, 0.3]))
            ppm += spikes * size * np.exp(rng.choice([0, 0.7]) * rng.standard_normal(frames))
        case "noisy":
            ppm += size * log_uniform(rng, 0.01, 0.1) * rng.standard_normal(frames)
        case "ramp":
            ppm += size * np.minimum(np.arange(frames) / log_uniform(rng, 100, 2000), 1)
        case "zero":
            ppm[rng.random(frames) < rng.choice([0.05, 1])] = 0
