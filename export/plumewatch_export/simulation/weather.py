"""Wind and turbulence, in steps finer than a frame, and what an anemometer makes of them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from plumewatch_export.simulation.chance import Floats, log_uniform, span, wander

Vectors = NDArray[np.complex128]  # east + i north, so that turning is multiplying


@dataclass(frozen=True)
class Weather:
    step_s: float
    steps_per_frame: int
    wind: Vectors  # by step, m/s
    across: Floats  # by step: sideways speed of the eddies that are too quick for `wind`, m/s
    upward: Floats  # likewise, vertically

    def by_frame(self, series: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(series.reshape(-1, self.steps_per_frame, *series.shape[1:]).mean(axis=1))


def wind_from(degrees: float | Floats, speed: float | Floats, frames: int) -> Floats:
    """Rows of east and north velocity, for a wind that blows from a compass direction."""
    angle = np.radians(np.broadcast_to(degrees, frames))
    return np.column_stack([-speed * np.sin(angle), -speed * np.cos(angle)])


def random_weather(
    rng: Generator, frames: int, period_s: float, mean_wind: Floats | None = None
) -> Weather:
    """Gusts and meander around `mean_wind` (by frame), or around a wind that veers and lulls."""
    per_frame = int(np.clip(period_s // 2.5, 1, 5))
    steps, step_s = frames * per_frame, period_s / per_frame
    slow = max(log_uniform(rng, 60, 400), 600 / period_s)  # frames
    mixing = wander(rng, slow, frames)  # high on a sunny day, low on a still night
    if mean_wind is None:
        mean = _veering_wind(rng, frames, slow, mixing)
    else:
        mean = mean_wind[:, 0] + 1j * mean_wind[:, 1]
    mean, mixing = np.repeat(mean, per_frame), np.repeat(mixing, per_frame)
    speed = np.abs(mean)
    intensity = log_uniform(rng, 0.09, 0.3) * np.exp(0.4 * mixing)
    gusts = wander(rng, log_uniform(rng, 15, 90) / step_s, steps, 2) @ [1, 1j]
    meander = wander(rng, log_uniform(rng, 120, 900) / step_s, steps, 2) @ [1, 1j]
    sway = rng.uniform(0.05, 0.35) if mean_wind is None else 0.05
    wind = mean + gusts * intensity * speed + meander * (sway + 0.4 * intensity * speed)
    eddies = intensity * np.abs(wind) * log_uniform(rng, 0.4, 1.1)
    return Weather(
        step_s,
        per_frame,
        wind,
        across=np.hypot(eddies, rng.uniform(0.05, 0.2)),
        upward=np.hypot(eddies * rng.uniform(0.3, 0.7) * np.exp(0.2 * mixing), 0.025),
    )


def plain_weather(
    rng: Generator, frames: int, period_s: float, mean_wind: Floats | None = None
) -> Weather:
    """One wind a frame, as a textbook or a commissioning test has it: held, swept or jittered."""
    if mean_wind is None:
        held = np.cumsum(rng.random(frames) < rng.choice([0, 0.005, 0.03]))
        heading = rng.uniform(0, 2 * np.pi, frames + 1)[held]
        heading += np.arange(frames) * rng.choice([0, 0, 1]) * rng.normal(0, 0.06)
        sway = rng.choice([0, 0.05, 0.15, 0.3, 0.6])
        heading += sway * wander(rng, log_uniform(rng, 0.2, 30), frames)
        speed = rng.uniform(1.2, 8) * np.exp(0.4 * sway * wander(rng, 3, frames))
        wind = speed * np.exp(1j * heading)
    else:
        wind = mean_wind[:, 0] + 1j * mean_wind[:, 1]
    across = np.abs(wind) * log_uniform(rng, 0.07, 0.3)
    return Weather(period_s, 1, wind, across, across * rng.uniform(0.5, 0.9))


def aimed_wind(rng: Generator, headings: Floats) -> Floats:
    """East and north velocity by frame: along `headings`, in radians, or swaying a little."""
    frames = len(headings)
    sway = rng.choice([0, 0, 0.03, 0.08, 0.15])
    heading = headings + sway * wander(rng, log_uniform(rng, 0.2, 10), frames)
    speed = rng.uniform(1.2, 8) * np.exp(sway * wander(rng, 3, frames))
    return np.column_stack([speed * np.cos(heading), speed * np.sin(heading)])


def measure_wind(rng: Generator, weather: Weather, period_s: float, faults: bool) -> Floats:
    """By frame. The mast stands apart from the plume, its vane is biased and its cups stall."""
    wind = weather.by_frame(weather.wind)
    frames = len(wind)
    local = wander(rng, log_uniform(rng, 20, 600) / period_s, frames, 2) @ [1, 1j]
    wind = wind + local * (rng.uniform(0.03, 0.3) + rng.uniform(0.01, 0.08) * np.abs(wind))
    bias = rng.normal(0, rng.choice([4, 9, 14]))  # degrees: surveyed, set by compass, or by eye
    wind *= np.exp(rng.normal(0, 0.15) + 1j * np.radians(bias))
    wind[np.abs(wind) < rng.uniform(0, 0.4)] = 0
    measured = np.column_stack([wind.real, wind.imag])
    if faults and rng.random() < 0.15:
        measured[span(rng, frames, 2, 300)] = np.nan
    if faults and rng.random() < 0.1:
        measured[rng.random(frames) < log_uniform(rng, 0.01, 0.5)] = np.nan
    return measured


def _veering_wind(rng: Generator, frames: int, slow: float, mixing: Floats) -> Vectors:
    speed = log_uniform(rng, 1.3, 6) * np.exp(0.3 * mixing + 0.4 * wander(rng, slow / 2, frames))
    veer = rng.standard_normal(frames) * rng.uniform(0.3, 1.2) / np.sqrt(slow)
    fronts = (rng.random(frames) < 0.6 / slow) * rng.normal(0, 1.4, frames)
    heading = rng.uniform(0, 2 * np.pi) + np.cumsum(veer * np.clip(3 / speed, 0.5, 3) + fronts)
    if rng.random() < 0.25:
        speed[span(rng, frames, 15, 150)] *= rng.uniform(0, 0.2)
    return np.asarray(speed * np.exp(1j * heading))
