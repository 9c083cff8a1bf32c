"""What leaks, when, and how fast."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from plumewatch.units import ppm_per_kg_m3
from plumewatch_export.simulation.chance import Floats, log_uniform
from plumewatch_export.simulation.layout import Layout


@dataclass(frozen=True)
class Release:
    source: int | None  # an index into the layout's sources; None for one that it does not list
    start: int  # the first frame with gas escaping
    end: int  # the first frame without
    rate_kg_h: float
    position: tuple[float, float, float] | None = None  # else at, or near, the listed position


def faintest_rate(layout: Layout, position: Floats, faintest_ppm: float) -> float:
    """About the kg/h at which the nearer detectors first notice a source, in a fair wind."""
    distance = np.quantile(np.linalg.norm(layout.detectors - position, axis=1), 0.25)
    section_m2 = np.pi * (1 + 0.16 * distance) * (1 + 0.09 * distance)
    return float(faintest_ppm / ppm_per_kg_m3(layout.gas) * 3 * section_m2 * 3600)


def random_releases(
    rng: Generator, layout: Layout, frames: int, faintest_ppm: float
) -> list[Release]:
    """One leak after another, from barely visible to saturating; now and then two at once."""

    def leak(start: int, busy: int | None = None) -> Release:
        free = [n for n in range(len(layout.sources)) if n != busy]
        source = int(rng.choice(free)) if free and rng.random() > 0.1 else None
        position = unlisted_position(rng, layout) if source is None else layout.sources[source]
        least, most = (2, 80) if layout.coarse else (1.5, 500)
        strength = least * (most / least) ** rng.random() ** 1.4  # small leaks are the commoner
        return Release(
            source,
            start,
            min(frames, start + round(log_uniform(rng, 35, 640))),
            strength * faintest_rate(layout, position, faintest_ppm),
            tuple(position) if source is None else None,
        )

    releases: list[Release] = []
    start = 0 if rng.random() < 0.2 else round(log_uniform(rng, 10, 600))
    while start < frames:
        first = leak(start)
        releases.append(first)
        if rng.random() < 0.15:
            joins = start if rng.random() < 0.3 else int(rng.integers(start, first.end))
            releases.append(leak(joins, first.source))
        pause = rng.integers(0, 30) if rng.random() < 0.2 else log_uniform(rng, 40, 700)
        start = max(release.end for release in releases) + round(pause)
    return releases


def unlisted_position(rng: Generator, layout: Layout) -> Floats:
    """Off the site, or on it and well away from every listed source."""
    centre = layout.detectors.mean(axis=0)
    radius = max(np.linalg.norm(layout.detectors - centre, axis=1).max(), layout.distances.mean())
    reach = rng.uniform(1.3, 4) if rng.random() < 0.5 else np.sqrt(rng.random())
    while True:
        angle = rng.uniform(0, 2 * np.pi)
        plan = centre[:2] + reach * radius * np.array([np.cos(angle), np.sin(angle)])
        if np.linalg.norm(layout.sources[:, :2] - plan, axis=1).min() > 0.3 * radius:
            return np.array([*plan, rng.uniform(0.5, 4)])
        reach += 0.05
