"""Turns the user's recordings into scenarios such as a gateway would meet."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from plumewatch_export.leak.examples import FRAMES, Batch, layout_batch, to_batch
from plumewatch_export.simulation.chance import log_uniform, wander
from plumewatch_export.simulation.instruments import random_instruments, read, spoil
from plumewatch_export.simulation.layout import Layout
from plumewatch_export.simulation.scenario import Scenario
from plumewatch_export.site_model.recordings import Recording
from plumewatch_export.trials.leaks import LEAD, usual_instruments

_AMPLE_RELEASES = 64
_LEAST_SHARE, _MOST_SHARE = 0.25, 0.75  # of batches that are recordings


def as_recorded(layout: Layout, recording: Recording, rng: Generator) -> Scenario:
    """A flow model's run gets clean air before it, and the usual detectors."""
    if recording.modelled:
        recording = _padded(recording, LEAD)
    return _sensed(layout, recording, rng, varied=False)


def mixed_batch(layout: Layout, recordings: Sequence[Recording], seed: tuple[int, int]) -> Batch:
    """Recordings or, so that the network forgets no fault, wind or source, simulation.

    The fewer the releases, the more simulation: a handful would only be learnt by heart.
    """
    releases = sum(len(recording.releases) for recording in recordings)
    share = np.clip(releases / _AMPLE_RELEASES, _LEAST_SHARE, _MOST_SHARE)
    if not recordings or np.ceil((seed[1] + 1) * share) == np.ceil(seed[1] * share):
        return layout_batch(layout, seed)
    rng = np.random.default_rng(seed)
    areas = int(np.clip(1400 // layout.distances.size, 2, 32))
    return to_batch([_sensed(layout, _medley(recordings, rng), rng, True) for _ in range(areas)])


def _medley(recordings: Sequence[Recording], rng: Generator) -> Recording:
    """Recordings of one kind end to end, so that leaks start and stop within a sequence."""
    parts = [recordings[int(rng.integers(len(recordings)))]]
    alike = [each for each in recordings if each.modelled == parts[0].modelled]
    while sum(len(part.ppm) for part in parts) < FRAMES:
        parts.append(alike[rng.integers(len(alike))])
    if parts[0].modelled:
        parts = [_padded(_varied(part, rng), int(rng.integers(12, 90))) for part in parts]
    starts = np.cumsum([0, *(len(part.ppm) for part in parts)]).tolist()
    releases = tuple(
        replace(release, start=release.start + start, end=release.end + start)
        for part, start in zip(parts, starts, strict=False)
        for release in part.releases
    )
    ppm, wind = np.vstack([part.ppm for part in parts]), np.vstack([part.wind for part in parts])
    first = 0 if parts[0].modelled else int(rng.integers(len(ppm) - FRAMES + 1))
    return Recording(ppm, wind, releases, parts[0].modelled).part(first, first + FRAMES)


def _varied(run: Recording, rng: Generator) -> Recording:
    """A somewhat larger or smaller leak, under a real vane's jitter."""
    factor = log_uniform(rng, 1 / 3, 3)
    jitter = rng.uniform(0, 0.15) * wander(rng, 4, len(run.wind), 2) @ [1, 1j]
    wind = run.wind @ [1, 1j] * np.exp(jitter + 1j * rng.normal(0, 0.07))
    releases = tuple(replace(r, rate_kg_h=r.rate_kg_h * factor) for r in run.releases)
    return Recording(run.ppm * factor, np.column_stack([wind.real, wind.imag]), releases, True)


def _padded(run: Recording, frames: int) -> Recording:
    before = [(frames, 0), (0, 0)]
    releases = tuple(replace(r, start=r.start + frames, end=r.end + frames) for r in run.releases)
    return Recording(np.pad(run.ppm, before), np.pad(run.wind, before, "edge"), releases, True)


def _sensed(layout: Layout, recording: Recording, rng: Generator, varied: bool) -> Scenario:
    instruments = random_instruments(rng, layout, False) if varied else usual_instruments(layout)
    if recording.modelled:
        speed = np.nan_to_num(np.hypot(*recording.wind.T), nan=3.0)
        ppm = read(rng, instruments, recording.ppm, speed, layout.period_s)
        visible = recording.ppm > instruments.faintest
        if varied:
            spoil(rng, instruments, ppm)
    else:
        ppm = recording.ppm.copy()
        floor, low = np.nanquantile(np.where(np.isnan(ppm).all(axis=0), 0, ppm), [0.05, 0.25], 0)
        visible = ppm - low > np.maximum(8 * (low - floor), usual_instruments(layout).faintest)
    sightings = [
        r.start + np.flatnonzero(visible[r.start : r.end].any(axis=1)) for r in recording.releases
    ]
    first_seen = tuple(int(frames[0]) if len(frames) else None for frames in sightings)
    return Scenario(layout, ppm, recording.wind, recording.releases, first_seen)
