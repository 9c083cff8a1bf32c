"""Turns frames into the leak graph's inputs. Training and the gateway both come through here."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from plumewatch.core.leak import background
from plumewatch.core.leak.background import LEVEL, Array
from plumewatch.core.leak.blocks import BLOCK
from plumewatch.site.areas import Area
from plumewatch.site.geometry import detector_positions, source_positions
from plumewatch.units import ppm_per_kg_m3

CALM_M_S = 0.3  # under this a vane says nothing; from twice this it is believed in full
_MOST_PPM, _MOST_M_S = 1e6, 200.0
LIMIT_ROWS = 3  # rows that come from the site file
_LAGS = 2  # earlier frames whose gas the graph sees beside this one's

# The rows of the graph's `readings` input, and of its `air` input.
EXCESS, EXCESS_BEFORE, EXCESS_EARLIER, WORKING, SATURATED, SHARED = range(6)
TRAITS_FROM = 6  # then the traits of background.py
READING_ROWS = TRAITS_FROM + background.TRAITS
WINDS = 3  # this frame's, a short mean and a long mean, each as east and north
HAS_WIND, STEADINESS, LOG_PERIOD, LOG_PPM_PER_KG = range(2 * WINDS, 2 * WINDS + 4)
AIR_ROWS = LOG_PPM_PER_KG + 1


class Sensed(NamedTuple):
    """The graph's inputs, apart from its state."""

    readings: Array  # [row, frame, area, detector]
    air: Array  # [row, frame, area]
    offsets: Array  # [area, 3, detector, source]: metres from each source to each detector


class SensesState(Struct):
    detectors: np.ndarray  # by detector: the background's rows, the last frames' excess, the limits
    winds: np.ndarray  # of the last frames
    count: int = 0  # frames so far


class Senses:
    """One area's geometry, and what is remembered of its detectors and wind."""

    def __init__(self, area: Area) -> None:
        self.period_s = area.period_s
        self.log_ppm_per_kg = math.log(ppm_per_kg_m3(area.gas))
        offsets = detector_positions(area)[:, None] - source_positions(area)
        self.offsets = np.ascontiguousarray(offsets.transpose(2, 0, 1), np.float32)
        count = len(area.detectors)
        detectors = np.vstack(
            [
                background.fresh_memory(count),
                np.zeros((_LAGS, count)),
                [(d.zero_below or 0) * area.ppm_per_unit(d) for d in area.detectors],
                [area.full_scale_ppm(d) for d in area.detectors],
                [area.max_background_ppm(d) for d in area.detectors],
            ],
            dtype=np.float32,
        )
        winds = np.full((max(BLOCK, *_windows(area.period_s)), 2), np.nan, np.float32)
        self.state = SensesState(detectors, winds)

    def start_under(self, wind: Array) -> None:
        """Else the first wind would look like a turn, and steady gas under it like an offset."""
        if (np.abs(wind) <= _MOST_M_S).all():
            self.state.winds[:] = wind

    @property
    def max_background(self) -> Array:
        return self.state.detectors[-1, :]

    def has_limits_of(self, past: SensesState) -> bool:
        return np.array_equal(past.detectors[-LIMIT_ROWS:], self.state.detectors[-LIMIT_ROWS:])

    def inherit(self, past: SensesState, slots: dict[int, int]) -> set[int]:
        """`slots` maps past detectors to present ones. Gives those whose background still holds."""
        detectors, winds = self.state.detectors, self.state.winds
        kept = {n for n, slot in slots.items() if past.detectors[-1, n] in (detectors[-1, slot], 0)}
        for n in kept:
            detectors[:-LIMIT_ROWS, slots[n]] = past.detectors[:-LIMIT_ROWS, n]
        winds[-len(past.winds) :], self.state.count = past.winds[-len(winds) :], past.count
        return kept


def sense(areas: Sequence[Senses], ppm: Array, wind: Array) -> Sensed:
    """Advances areas of one size and period by `ppm` [frame, area, detector] and `wind`."""
    period_s = areas[0].period_s
    memory = np.array([area.state.detectors for area in areas]).transpose(1, 0, 2).copy()
    earlier = np.array([area.state.winds for area in areas]).transpose(1, 0, 2)
    wind = np.where((np.abs(wind) <= _MOST_M_S).all(axis=-1, keepdims=True), wind, np.nan)
    winds = np.concatenate([earlier, wind])
    ppm = np.clip(ppm, -_MOST_PPM, _MOST_PPM)
    lags, limits = memory[background.ROWS : -LIMIT_ROWS], memory[-LIMIT_ROWS:]

    counts = np.array([area.state.count for area in areas])
    headings = _headings(winds[len(earlier) - BLOCK :])
    traits = background.follow(memory[: background.ROWS], counts, ppm, headings, limits, period_s)
    excess, shared = background.excess_over(traits[LEVEL], ppm)
    working = excess == excess
    series = np.concatenate([lags, np.where(working, excess, 0)])
    lags[:] = series[-_LAGS:]
    readings = np.empty((READING_ROWS, *ppm.shape), np.float32)
    for lag in range(_LAGS + 1):
        readings[EXCESS + lag] = series[_LAGS - lag : len(series) - lag]
    readings[WORKING], readings[SHARED] = working, shared
    readings[SATURATED] = ppm >= 0.99 * limits[1]
    readings[TRAITS_FROM:] = traits
    readings[TRAITS_FROM + LEVEL] = np.fmax(traits[LEVEL], 0)

    air = _air(winds, len(ppm), period_s)
    air[LOG_PPM_PER_KG] = [area.log_ppm_per_kg for area in areas]
    kept = zip(areas, memory.transpose(1, 0, 2), winds[len(ppm) :].transpose(1, 0, 2), strict=True)
    for area, detectors, recent in kept:
        area.state.detectors[...], area.state.winds[...] = detectors, recent
        area.state.count += len(ppm)
    return Sensed(readings, air, np.array([area.offsets for area in areas]))


def _windows(period_s: float) -> tuple[int, int, int]:
    """In frames. Gas takes seconds to minutes to arrive, and the detector a while to answer."""
    return 1, min(max(2, round(20 / period_s)), 20), min(max(5, round(75 / period_s)), 60)


def _headings(winds: Array) -> Array:
    """Unit vectors, which shrink to nothing in a calm or with no reading."""
    speed = np.hypot(winds[..., :1], winds[..., 1:])
    scale = np.minimum(speed / CALM_M_S - 1, 1) / np.maximum(speed, CALM_M_S)
    return np.where(scale > 0, winds * scale, 0)


def _air(winds: Array, frames: int, period_s: float) -> Array:
    east, north = winds.transpose(2, 0, 1)
    known = east == east
    # Whole numbers sum exactly, so that a mean is the same wherever its batch begins.
    terms = np.where(known, np.rint(np.array([east, north, np.hypot(east, north)]) * 4096), 0)
    totals = np.concatenate([terms, known[None] * 4096.0]).cumsum(axis=1)
    totals = np.concatenate([np.zeros_like(totals[:, :1]), totals], axis=1)
    air = np.empty((AIR_ROWS, frames, winds.shape[1]), np.float32)
    mean = np.zeros((3, *air.shape[1:]))
    air[HAS_WIND] = 0
    for n, window in reversed(list(enumerate(_windows(period_s)))):
        sums = totals[:, -frames:] - totals[:, -frames - window : -window]
        np.divide(sums[:3], sums[3], out=mean, where=sums[3] > 0)  # else the longer mean stands in
        air[2 * n : 2 * n + 2] = mean[:2]
        air[HAS_WIND] += (sums[3] > 0) / WINDS
        if n == WINDS - 1:
            air[STEADINESS] = np.hypot(mean[0], mean[1]) / np.maximum(mean[2], CALM_M_S)
    air[LOG_PERIOD] = math.log(period_s)
    return air
