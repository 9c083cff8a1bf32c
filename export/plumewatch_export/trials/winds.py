"""The winds that test leaks meet: a site's own history, or every direction alike."""

from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from typing import Protocol, Self

import numpy as np
from numpy.random import Generator

from plumewatch.core.instruments.signals import Signal, wind_vector
from plumewatch.errors import UserError
from plumewatch.site.areas import Area, Wind
from plumewatch.site.tables import Tables
from plumewatch.tables.series import read_series
from plumewatch_export.simulation.chance import Floats
from plumewatch_export.simulation.weather import wind_from

PLAIN_WIND = Wind(speed="wind_speed", direction="wind_from")  # columns, for an area with no tags
SPEEDS_M_S = (2.0, 4.0, 6.0, 8.0)
_VEER_DEG = 30.0  # over one test leak


class Climate(Protocol):
    def stretches(self, rng: Generator, count: int, frames: int, period_s: float) -> list[Floats]:
        """A fair sample. Each is east and north velocity by frame."""


class EvenRose:
    def stretches(self, rng: Generator, count: int, frames: int, period_s: float) -> list[Floats]:
        veers = _VEER_DEG * rng.uniform(-1, 1, (count, 1)) * np.linspace(-1, 1, frames)
        directions = 360 * (np.arange(count)[:, None] + rng.random()) / count + veers
        return [wind_from(*wind, frames) for wind in zip(directions, cycle(SPEEDS_M_S))]


@dataclass(frozen=True)
class WindHistory:
    times: Floats
    velocity: Floats

    @classmethod
    def read(cls, path: Path, area: Area, settings: Tables) -> Self:
        wind = area.wind or PLAIN_WIND
        times, values = read_series(path, wind.tags, settings)
        velocity = velocities(wind, values)
        known = np.isfinite(velocity).all(axis=1)
        if not known.any():
            raise UserError(f"{path}: no row has a credible {' and '.join(wind.tags)}.")
        return cls(times[known], velocity[known])

    def stretches(self, rng: Generator, count: int, frames: int, period_s: float) -> list[Floats]:
        # At random within each step, since even steps could all fall at one time of day.
        rows = ((np.arange(count) + rng.random(count)) * len(self.times) / count).astype(int)
        at = self.times[rows, None] + (np.arange(frames) - frames / 2) * period_s
        return list(np.stack([np.interp(at, self.times, part) for part in self.velocity.T], -1))


def velocities(wind: Wind, values: Floats) -> Floats:
    """Rows of the two wind tags as east and north in m/s, just as the gateway reads them."""
    lowest, highest = np.transpose([signal[:2] for signal in Signal.of_wind(wind)])
    values = np.where((lowest <= values) & (values <= highest), values, np.nan)
    rows = [wind_vector(wind, [{0: a}, {0: b}], [a, b]) for a, b in values.tolist()]
    return np.array(rows).reshape(-1, 2)


def bearings(wind: Floats) -> Floats:
    """Degrees clockwise from north that it blows from."""
    return np.asarray(np.degrees(np.arctan2(-wind[..., 0], -wind[..., 1])) % 360)
