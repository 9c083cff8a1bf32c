"""Scenarios as the network trains on them. Nothing here needs TensorFlow."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np

from plumewatch.core.leak.background import Array
from plumewatch.core.leak.senses import Senses, sense
from plumewatch_export.simulation.dispersion import sketched, textbook, turbulent
from plumewatch_export.simulation.layout import Layout, random_layout
from plumewatch_export.simulation.scenario import Scenario, simulate

FRAMES = 640
STRETCH = 64  # frames that one training step learns from
_ROUND, _PASSES = 96, 3  # batches held in memory at once, and how often each is used
_HELD_OUT_SEED = 2**40  # no run's own
_PHYSICS, _PHYSICS_SHARES = (turbulent, textbook, sketched), (0.8, 0.14, 0.06)
# Detectors, sources, and areas in a batch. Small sites are common, and cheap to train on.
_SIZES = (
    *[(8, 5, 32)] * 3,
    *[(6, 3, 40), (11, 4, 28), (9, 6, 24), (4, 2, 48), (7, 4, 32), (12, 8, 16)] * 2,
    *[(3, 1, 48), (3, 3, 40), (10, 1, 40), (5, 8, 24), (16, 5, 20), (24, 12, 8), (64, 6, 6)],
    *[(14, 40, 4), (40, 24, 3)],
)


@dataclass(frozen=True)
class Batch:
    """Scenarios of one size and length, side by side. The first three fields are `Sensed`."""

    readings: Array
    air: Array
    offsets: Array
    leaking: Array  # [frame, area, source + 1]: 1 from a leak's first sighting; last is unlisted
    log_rate: Array  # [frame, area, source]; NaN where there is no leak, or its rate is unknown


Maker = Callable[[tuple[int, int]], Batch]
Mapper = Callable[[Maker, Sequence[tuple[int, int]]], Iterable[Batch]]  # `map`, or a pool's


def stream(make: Maker, steps: int, seed: int = 0, mapper: Mapper = map) -> Iterator[Batch]:
    """Batches without end, simulated a round at a time so that memory stays bounded."""
    size = min(_ROUND, 1 + steps * STRETCH // (FRAMES * _PASSES))
    for first in count(0, size):
        yield from list(mapper(make, [(seed, n) for n in range(first, first + size)])) * _PASSES


def held_out(make: Maker, batches: int, mapper: Mapper = map) -> list[Batch]:
    return list(mapper(make, [(_HELD_OUT_SEED, n) for n in range(batches)]))


def to_batch(scenarios: Sequence[Scenario]) -> Batch:
    """The scenarios must agree in their numbers of frames, detectors and sources."""
    frames, sources = len(scenarios[0].ppm), len(scenarios[0].layout.sources)
    leaking = np.zeros((frames, len(scenarios), sources + 1), np.float32)
    log_rate = np.full_like(leaking, np.nan)
    for n, scenario in enumerate(scenarios):
        for release, seen in zip(scenario.releases, scenario.first_seen, strict=True):
            if seen is not None:
                where = (
                    slice(seen, release.end),
                    n,
                    -1 if release.source is None else release.source,
                )
                leaking[where], log_rate[where] = 1, np.log(release.rate_kg_h)
    periods = np.array([scenario.layout.period_s for scenario in scenarios])
    order = np.argsort(periods, kind="stable")
    parts = []
    for period in np.unique(periods):
        alike = [scenario for scenario in scenarios if scenario.layout.period_s == period]
        parts.append(
            sense(
                [Senses(scenario.layout.area()) for scenario in alike],
                np.stack([scenario.ppm for scenario in alike], axis=1, dtype=np.float32),
                np.stack([scenario.wind for scenario in alike], axis=1, dtype=np.float32),
            )
        )
    return Batch(
        np.concatenate([part.readings for part in parts], axis=2),
        np.concatenate([part.air for part in parts], axis=2),
        np.concatenate([part.offsets for part in parts]),
        leaking[:, order],
        log_rate[:, order, :-1],
    )


def wide_batch(seed: tuple[int, int]) -> Batch:
    """Random sites, for the built-in model. `seed` is the run's, then the batch's number."""
    detectors, sources, areas = _SIZES[seed[1] * 7 % len(_SIZES)]
    rng = np.random.default_rng(seed)
    return _simulate_batch(seed, [random_layout(rng, detectors, sources) for _ in range(areas)])


def layout_batch(layout: Layout, seed: tuple[int, int]) -> Batch:
    """One site under random weather, leaks and faults, for fine-tuning."""
    pairs = len(layout.detectors) * len(layout.sources)
    return _simulate_batch(seed, [layout] * int(np.clip(1400 // pairs, 2, 32)))


def _simulate_batch(seed: tuple[int, int], layouts: Sequence[Layout]) -> Batch:
    kinds = np.random.default_rng((*seed, 0, 1)).choice(3, len(layouts), p=_PHYSICS_SHARES)
    return to_batch(
        [
            simulate((*seed, n + 1), layout, FRAMES, physics=_PHYSICS[kinds[n]])
            for n, layout in enumerate(layouts)
        ]
    )
