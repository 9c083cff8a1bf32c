"""One simulated stretch of an area's life. Whatever the caller does not fix is drawn at random."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from plumewatch.core.frames import AreaFrame
from plumewatch_export.simulation.chance import Floats
from plumewatch_export.simulation.dispersion import Emission, Physics, sketched, textbook, turbulent
from plumewatch_export.simulation.instruments import (
    Instruments,
    random_instruments,
    read,
    respond,
    spoil,
)
from plumewatch_export.simulation.layout import Layout
from plumewatch_export.simulation.releases import Release, random_releases
from plumewatch_export.simulation.weather import (
    Vectors,
    aimed_wind,
    measure_wind,
    plain_weather,
    random_weather,
)

Seed = int | Sequence[int]


@dataclass(frozen=True)
class Scenario:
    layout: Layout
    ppm: Floats  # by frame and detector, with background; NaN is missing
    wind: Floats  # by frame: the measured east and north velocity; NaN is missing
    releases: tuple[Release, ...]
    first_seen: tuple[int | None, ...]  # by release: the frame when a detector first read its gas

    def frames(self, area: str = "simulated", start: float = 0.0) -> list[AreaFrame]:
        return [
            AreaFrame(area, start + n * self.layout.period_s, 0, ppm, east, north)
            for n, (ppm, (east, north)) in enumerate(
                zip(self.ppm.tolist(), self.wind.tolist(), strict=True)
            )
        ]


def simulate(
    seed: Seed,
    layout: Layout,
    frames: int,
    *,
    releases: Sequence[Release] | None = None,
    wind: Floats | None = None,
    instruments: Instruments | None = None,
    physics: Physics = turbulent,
    faults: bool = True,
) -> Scenario:
    """The same arguments give the same scenario.

    `wind` is the mean east and north velocity by frame, to which gusts are added. With `textbook`
    or `sketched` physics there are none, and positions and the wind vane are exact. `faults` lets
    detectors and the anemometer drop out, stick and spike.
    """
    # Separate streams keep the weather the same when, say, only the detectors are moved.
    sky, plant, plumes, devices = np.random.default_rng(seed).spawn(4)
    ideal = physics in (textbook, sketched)
    instruments = instruments or random_instruments(devices, layout, ideal)
    if releases is None:
        releases = random_releases(plant, layout, frames, float(np.median(instruments.faintest)))
        if ideal and wind is None and (physics is sketched or sky.random() < 0.55):
            wind = aimed_wind(sky, _toward_detectors(sky, layout, releases, frames))
    weather = (plain_weather if ideal else random_weather)(sky, frames, layout.period_s, wind)
    true_wind = weather.by_frame(weather.wind)
    if not layout.has_wind:
        measured = np.full((frames, 2), np.nan)
    elif ideal:
        measured = np.column_stack([true_wind.real, true_wind.imag])
    else:
        measured = measure_wind(sky, weather, layout.period_s, faults)

    total = np.zeros((frames, len(layout.detectors)))
    visible = []
    for release in releases:
        kg_s = np.zeros((frames, weather.steps_per_frame))
        kg_s[release.start : release.end] = release.rate_kg_h / 3600
        emission = Emission(_place(plant, layout, release, ideal), kg_s.ravel(), layout.gas)
        gas = physics(plumes, weather, emission, layout.detectors)
        gas = weather.by_frame(respond(plumes, instruments, gas, weather.step_s))
        total += gas
        visible.append((gas > instruments.faintest)[: release.end])
    ppm = read(devices, instruments, total, np.abs(true_wind), layout.period_s)
    if faults:
        spoil(devices, instruments, ppm, _frail(layout, true_wind, ideal))
    sightings = [np.flatnonzero((v & ~np.isnan(ppm[: len(v)])).any(axis=1)) for v in visible]
    first_seen = tuple(int(frames[0]) if len(frames) else None for frames in sightings)
    if layout.full_scale is None and devices.random() < 0.5:  # half of sites declare their limits
        layout = replace(
            layout, full_scale=instruments.full_scale, zero_below=instruments.zero_below
        )
    return Scenario(layout, ppm, measured, tuple(releases), first_seen)


def _toward_detectors(
    rng: Generator, layout: Layout, releases: Sequence[Release], frames: int
) -> Floats:
    """Headings by frame, as a commissioning test picks them: from each leak to a detector."""
    headings, free_from = np.full(frames, rng.uniform(0, 2 * np.pi)), 0
    for release in releases:
        if release.source is not None and release.start >= free_from:
            east, north, _ = rng.choice(layout.detectors) - layout.sources[release.source]
            turns_at = rng.choice([free_from, int(rng.integers(free_from, release.start + 1))])
            headings[turns_at:] = np.arctan2(north, east) + rng.normal(0, 0.05)
        free_from = max(free_from, release.end + 30)
    return headings


def _frail(layout: Layout, wind: Vectors, ideal: bool) -> list[int]:
    """The detectors that may break.

    Under a textbook's fixed wind, a step on a detector that stands downwind of a source is what a
    leak looks like, and nothing could show it to be a fault. It is to be read as a leak.
    """
    if not ideal or np.median(np.abs(np.angle(wind[1:] * wind[:-1].conj()))) > 0.09:
        return list(range(len(layout.detectors)))
    bearings = (layout.detectors[:, None] - layout.sources)[..., :2] @ [1, 1j]
    downwind = np.abs(np.angle(bearings[..., None] * wind[::8].conj())) < 0.25
    return [n for n, share in enumerate(downwind.any(axis=1).mean(axis=1)) if share < 0.2]


def _place(rng: Generator, layout: Layout, release: Release, exact: bool) -> Floats:
    """A listed position marks a piece of equipment; the hole is somewhere on it."""
    if release.position is not None:
        return np.array(release.position)
    assert release.source is not None, "an unlisted release needs a position"
    spread = 0 if exact else min(3.0, 0.06 * np.median(layout.distances)) * rng.uniform(0.3, 1.4)
    position = layout.sources[release.source] + rng.normal(0, spread, 3) * [1, 1, 0.3]
    return np.array([*position[:2], max(position[2], 0.2)])
