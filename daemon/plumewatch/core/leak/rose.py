"""A second opinion, from which detectors have shown gas under which winds during an alarm.

The network weighs sources against each other, and so is slow to accept two leaks, or none of those
listed. Gas that its favourite cannot have sent, on several detectors, shows both.
"""

import math
from typing import NamedTuple

import numpy as np
from msgspec import Struct, field

from plumewatch.core.leak.blocks import Array

SECTORS = 24
_SECTOR = math.tau / SECTORS
_HEADINGS = np.arange(SECTORS)[:, None] * _SECTOR
_FIRM_M_S = 1.2  # in less wind, gas reaches detectors by any path
_LAG_S = 20.0  # for gas to arrive and a detector to answer
_SUDDEN = math.cos(math.radians(35))  # after such a turn, the gas belongs to neither wind
_TRACE = 0.03  # of the most gas seen: less is the skirt of a plume
_KEEP_S = 4 * 3600.0
_REVIEW_FRAMES = 8
_NEAR, _FAR = math.radians(18), math.radians(33)  # from a plume's axis
_PLACE_M = 3.0  # a hole may be this far from the listed position
_CELLS, _LEAD = 4, 0.67  # a second source explains so many, and its rival at most this share
_BEARINGS, _MISFIT = 4, math.radians(9)  # so many, this far out on average, rule a source out
_VANE = math.radians(20)  # an error that all bearings share may be the vane's


class Rose(Struct, gc=False):
    lit: dict[int, list[float]] = field(default_factory=dict)  # by sector, then detector: 0 to 1
    visited_s: dict[int, float] = field(default_factory=dict)  # by sector
    origin: float = 0.0  # the heading of sector 0: the first wind, so a turned site gives the same
    wind: tuple[float, float] = (0.0, 0.0)
    gas: list[float] = field(default_factory=list)
    peak_ppm: float = 0.0
    frames: int = 0
    leaking: list[int] = field(default_factory=list)  # sources that the last review found
    unlisted: bool = False  # or that it found none to fit

    def note(self, gas: list[float], wind: list[float], clock_s: float, period_s: float) -> bool:
        """Takes a frame, and says whether a review is due."""
        (east, north), (east_then, north_then) = wind, self.wind
        before, self.gas = self.gas or gas, gas
        if not math.isfinite(east + north):
            return False
        stays = math.exp(-period_s / _LAG_S)
        east, north = east + (east_then - east) * stays, north + (north_then - north) * stays
        self.wind, speed = (east, north), math.hypot(east, north)
        likeness = east * east_then + north * north_then
        if speed < _FIRM_M_S or likeness <= _SUDDEN * speed * math.hypot(east_then, north_then):
            return False
        if not self.frames:
            self.origin = math.atan2(north, east)
        sector = round((math.atan2(north, east) - self.origin) / _SECTOR) % SECTORS
        cells = self.lit.get(sector) or [math.nan] * len(gas)
        self.peak_ppm = max(0.0, 0.995 * self.peak_ppm, *gas)
        for n, (ppm, earlier, cell) in enumerate(zip(gas, before, cells, strict=True)):
            lit = float(ppm > _TRACE * self.peak_ppm)
            if ppm == ppm and not (lit and ppm < 0.7 * earlier):  # a fading reading says nothing
                cells[n] = cell + 0.3 * (lit - cell) if cell == cell else 0.6 * lit
        self.lit[sector], self.visited_s[sector] = cells, clock_s
        self.frames += 1
        return self.frames % _REVIEW_FRAMES == 0


class _Cells(NamedTuple):
    """The lit ones."""

    detector: Array
    time_s: Array
    miss: Array  # [cell, source]: radians from that source's plume


class Review:
    """Holds a rose against the layout. `offsets` is [3, detector, source], as the graph has it."""

    def __init__(self, rose: Rose, offsets: Array) -> None:
        east, north, _ = offsets.astype(np.float64)
        self._rose = rose
        self._bearings, self._metres = np.arctan2(north, east) - rose.origin, np.hypot(east, north)
        self._slack = np.arctan2(_PLACE_M, self._metres)

    def conclude(self, favourite: int, clock_s: float) -> None:
        rose = self._rose
        lit, times = np.full((SECTORS, len(self._metres)), np.nan), np.zeros(SECTORS)
        for sector, at_s in rose.visited_s.items():
            if at_s > clock_s - _KEEP_S:
                lit[sector], times[sector] = rose.lit[sector], at_s
        sectors, detectors = np.nonzero(lit > 0.5)
        rose.leaking, rose.unlisted = [], False
        if len(sectors) >= _CELLS:
            miss = np.abs(_turn(_HEADINGS[sectors] - self._bearings[detectors]))
            cells = _Cells(detectors, times[sectors], miss - self._slack[detectors])
            rose.leaking = self._others(cells, lit, favourite)
            rose.unlisted = not rose.leaking and self._points_elsewhere(lit)

    def _others(self, cells: _Cells, lit: Array, favourite: int) -> list[int]:
        """The one source that explains what the favourite cannot; with it, if both still leak."""
        near, far = cells.miss < _NEAR, cells.miss > _FAR
        stray = far[:, favourite]
        if stray.sum() < _CELLS:
            return []

        def fits(source: int) -> bool:
            return self._fits(source, np.unique(cells.detector[near[:, source]]), lit)

        explained = near[stray].sum(axis=0)
        best = [n for n in np.flatnonzero(explained > _LEAD * explained.max()).tolist() if fits(n)]
        if len(best) != 1:
            return []
        theirs, own = stray & near[:, best[0]], near[:, favourite] & far[:, best[0]]
        if not _is_firm(cells, theirs) or (stray & far[:, best[0]]).mean() > 0.15:
            return []
        both = _is_firm(cells, own) and cells.time_s[own].max() >= np.median(cells.time_s[theirs])
        return [favourite, *best] if both and fits(favourite) else best

    def _points_elsewhere(self, lit: Array) -> bool:
        """Detectors that a plume has crossed from edge to edge give bearings on its source."""
        on, off = lit > 0.5, lit <= 0.5
        before, after = np.arange(-1, SECTORS - 1), np.arange(1 - SECTORS, 1)
        starts, ends = (on & off[before]).sum(axis=0), (on & off[after]).sum(axis=0)
        crossed = np.flatnonzero(
            (starts == 1) & (ends == 1) & ((on & ~on[before]).sum(axis=0) == 1)
        )
        if len(crossed) < _BEARINGS:
            return False
        centres = np.angle((on[:, crossed] * np.exp(1j * _HEADINGS)).sum(axis=0))
        errors = _turn(centres[:, None] - self._bearings[crossed])
        errors -= errors.mean(axis=0).clip(-_VANE, _VANE)
        misfit = np.maximum(np.abs(errors) - self._slack[crossed], 0).mean(axis=0)
        return bool(misfit.min() > _MISFIT)

    def _fits(self, source: int, witnesses: Array, lit: Array) -> bool:
        """Few detectors stayed clean in its plume, among those as near to it as its witnesses."""
        if not len(witnesses):
            return False
        metres, miss = self._metres[:, source], np.abs(_turn(_HEADINGS - self._bearings[:, source]))
        looked = ((miss < _SECTOR) & (lit == lit)).sum(axis=0) >= 2
        clean = ~((miss < _NEAR) & (lit > 0.2)).any(axis=0)
        missing = looked & clean & (metres <= metres[witnesses].max())
        return bool(missing.sum() <= len(witnesses) / 4)


def _is_firm(cells: _Cells, chosen: Array) -> bool:
    return bool(chosen.sum() >= _CELLS and len(np.unique(cells.detector[chosen])) >= 2)


def _turn(radians: Array) -> Array:
    return np.asarray((radians + math.pi) % math.tau - math.pi)
