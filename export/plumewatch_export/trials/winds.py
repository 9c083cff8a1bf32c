"""The winds that test leaks meet: a site's own history, or every direction alike."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, Self

import numpy as np

from plumewatch.core.instruments.signals import wind_limits, wind_vector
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
    def stretch(self, place: float, frames: int, period_s: float) -> Floats:
        """East and north velocity by frame. Even steps of `place`, from 0 to 1, sample fairly."""


class EvenRose:
    def stretch(self, place: float, frames: int, period_s: float) -> Floats:
        # The later digits of `place` are as good as independent of the direction.
        speed = SPEEDS_M_S[int(place * 9973) % len(SPEEDS_M_S)]
        veer = _VEER_DEG * math.sin(place * 7919) * np.linspace(-1, 1, frames)
        return wind_from(360 * place + veer, speed, frames)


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

    def stretch(self, place: float, frames: int, period_s: float) -> Floats:
        at = self.times[int(place * len(self.times))] + (np.arange(frames) - frames / 2) * period_s
        return np.column_stack([np.interp(at, self.times, part) for part in self.velocity.T])


def velocities(wind: Wind, values: Floats) -> Floats:
    """Rows of the two wind tags as east and north in m/s, just as the gateway reads them."""
    lowest, highest = np.transpose(wind_limits(wind))
    values = np.where((lowest <= values) & (values <= highest), values, np.nan)
    rows = [wind_vector(wind, [{0: a}, {0: b}], [a, b]) for a, b in values.tolist()]
    return np.array(rows).reshape(-1, 2)


def bearings(wind: Floats) -> Floats:
    """Degrees clockwise from north that it blows from."""
    return np.asarray(np.degrees(np.arctan2(-wind[..., 0], -wind[..., 1])) % 360)
