"""Where detectors and sources stand: taken from a site file, or drawn at random."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import Generator

from plumewatch.site.areas import BACKGROUND_SHARE, Area, Detector, Source, Wind
from plumewatch.site.geometry import detector_positions, source_positions
from plumewatch.units import GASES, PPM_PER_PERCENT, GasName
from plumewatch_export.simulation.chance import Floats, log_uniform

_COARSE_FROM_PPM = 5000.0  # a range this wide is a flammable-gas detector's


@dataclass(frozen=True)
class Layout:
    """Positions are metres east, north and up from the ground, one row each."""

    gas: GasName
    period_s: float
    detectors: Floats
    sources: Floats
    coarse: bool  # %LEL detectors, not ppm monitors
    has_wind: bool = True
    full_scale: Floats | None = None  # ppm by detector, where the site declares it; else infinite
    zero_below: Floats | None = None  # likewise; else zero

    @classmethod
    def of(cls, area: Area) -> Self:
        detectors, sources = detector_positions(area), source_positions(area)
        lowest = min(detectors[:, 2].min(), sources[:, 2].min())
        ground = np.array([0, 0, 0 if 0 <= lowest <= 10 else lowest - 1])  # heights above the sea
        full_scale = np.array([area.full_scale_ppm(d) for d in area.detectors])
        coarse = [
            scale >= _COARSE_FROM_PPM if math.isfinite(scale) else d.gas_unit != "ppm"
            for d, scale in zip(area.detectors, full_scale, strict=True)
        ]
        return cls(
            area.gas,
            area.period_s,
            detectors - ground,
            sources - ground,
            coarse=2 * sum(coarse) > len(coarse),
            has_wind=area.wind is not None,
            full_scale=full_scale,
            zero_below=np.array(
                [(d.zero_below or 0) * area.ppm_per_unit(d) for d in area.detectors]
            ),
        )

    def area(self, name: str = "simulated") -> Area:
        """As a site file would give it, in ppm: detectors D0, D1... and sources S0, S1..."""
        count = len(self.detectors)
        full_scale = np.full(count, np.inf) if self.full_scale is None else self.full_scale
        zero_below = np.zeros(count) if self.zero_below is None else self.zero_below
        lel_ppm = GASES[self.gas].lel_percent_vol * PPM_PER_PERCENT
        return Area(
            name=name,
            gas=self.gas,
            period_s=self.period_s,
            wind=Wind(east="wind_east", north="wind_north") if self.has_wind else None,
            detectors=tuple(
                Detector(
                    tag=f"D{n}",
                    position=tuple(position),
                    unit="ppm",
                    full_scale=float(full_scale[n]) if np.isfinite(full_scale[n]) else None,
                    max_background=BACKGROUND_SHARE * lel_ppm if self.coarse else None,
                    zero_below=float(zero_below[n]) or None,
                )
                for n, position in enumerate(self.detectors.tolist())
            ),
            sources=tuple(
                Source(name=f"S{n}", position=tuple(position))
                for n, position in enumerate(self.sources.tolist())
            ),
        )

    @property
    def distances(self) -> Floats:
        """By detector and source."""
        return np.asarray(np.linalg.norm(self.detectors[:, None] - self.sources, axis=-1))


def random_layout(rng: Generator, detectors: int, sources: int) -> Layout:
    """A fence of monitors around a pad, or detectors scattered among the equipment."""
    coarse = rng.random() < 0.33
    fenced = rng.random() < (0.2 if coarse else 0.65)
    radius = log_uniform(rng, 5, 45) if coarse else log_uniform(rng, 14, 130)
    half_sides = radius * np.array([1, rng.uniform(0.3 if coarse else 0.5, 1)])
    if fenced:
        turns = (np.arange(detectors) + rng.normal(0, 0.2, detectors)) / detectors + rng.random()
        ring = np.column_stack([np.cos(2 * np.pi * turns), np.sin(2 * np.pi * turns)])
        detector_plan = ring * half_sides * rng.uniform(0.9, 1.2, (detectors, 1))
    else:
        detector_plan = _scatter(rng, detectors, half_sides)
    source_plan = _scatter(rng, sources, half_sides * rng.uniform(0.5, 0.8 if fenced else 1))
    top = rng.uniform(2, 6)
    heights = rng.uniform(1, top + 1, 1 if rng.random() < 0.6 else detectors)
    periods = [1, 2, 5, 5, 5, 10, 30, 60] if coarse else [1, 5, 10, 15, 30, *[60] * 7]
    return Layout(
        gas="hydrogen" if rng.random() < (0.6 if coarse else 0.15) else "methane",
        period_s=float(rng.choice(periods)),
        detectors=np.column_stack([detector_plan, np.broadcast_to(heights, detectors)]),
        sources=np.column_stack([source_plan, rng.uniform(0.5, top, sources)]),
        coarse=coarse,
        has_wind=rng.random() > 0.06,
    )


def _scatter(rng: Generator, count: int, half_sides: Floats) -> Floats:
    """Each point is the loneliest of a few tries, as equipment is seldom piled up."""
    tries = rng.uniform(-1, 1, (count, int(rng.integers(1, 6)), 2)) * half_sides
    points = tries[:, 0].copy()
    for n in range(1, count):
        room = np.linalg.norm(tries[n, :, None] - points[:n], axis=-1).min(axis=1)
        points[n] = tries[n, room.argmax()]
    return points
