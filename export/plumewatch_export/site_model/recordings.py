"""Reads a folder of the user's own scenarios: `releases.csv`, and the tables that it names."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

import numpy as np
from msgspec import Struct, structs

from plumewatch.core.instruments.signals import Signal
from plumewatch.errors import UserError
from plumewatch.site.areas import Area
from plumewatch.site.tables import Tables
from plumewatch.tables.records import read_records
from plumewatch.tables.series import read_series
from plumewatch_export.simulation.chance import Floats
from plumewatch_export.simulation.releases import Release
from plumewatch_export.simulation.weather import wind_from
from plumewatch_export.trials.areas import source_index
from plumewatch_export.trials.grading import Indices
from plumewatch_export.trials.splits import split
from plumewatch_export.trials.winds import velocities

INDEX = "releases.csv"
LEAST_RELEASES = 5
MOST_READINGS = 20_000_000  # frames x detectors, in all
_NO_LEAK = {"none", "no leak"}
_QUIET_FRAMES = 640  # a longer stretch with no release is cut into scenarios of this length


@dataclass(frozen=True)
class Recording:
    ppm: Floats  # by frame and detector
    wind: Floats
    releases: tuple[Release, ...]
    modelled: bool  # a flow model's pure gas, with no background, noise or threshold

    def part(self, first: int, last: int) -> "Recording":
        releases = tuple(
            replace(r, start=max(r.start, first) - first, end=min(r.end, last) - first)
            for r in self.releases
            if r.start < last and r.end > first
        )
        return Recording(self.ppm[first:last], self.wind[first:last], releases, self.modelled)


class _Row(Struct, kw_only=True):
    file: str = "readings.csv"
    source: str | None
    start: datetime | None = None
    end: datetime | None = None
    start_s: float | None = None
    end_s: float | None = None
    rate_kg_h: float | None = None
    wind_speed: float | None = None
    wind_from: float | None = None

    def __post_init__(self) -> None:
        if not self.source and (self.span or self.rate_kg_h):
            raise ValueError("the release has no `source`; write none there if nothing leaked")
        if self.source and self.source.casefold() in _NO_LEAK:
            self.source = None
        if (self.wind_speed is None) != (self.wind_from is None):
            raise ValueError("give both `wind_speed` and `wind_from`, or neither")
        if not self.source:
            return
        if self.span is None:
            raise ValueError("give `start` and `end` as times, or `start_s` and `end_s` in seconds")
        if self.span[1] <= self.span[0]:
            raise ValueError("the release must end after it starts")
        if self.rate_kg_h is not None and self.rate_kg_h <= 0:
            raise ValueError("`rate_kg_h` must be above zero, or blank")

    @property
    def span(self) -> tuple[float, float] | None:
        if self.start and self.end:
            return self.start.timestamp(), self.end.timestamp()
        return None if self.start_s is None or self.end_s is None else (self.start_s, self.end_s)


def read_recordings(folder: Path, area: Area, settings: Tables) -> list[Recording]:
    """One for each release, or group of overlapping ones, and for each stretch with none."""
    index = folder / INDEX
    if not index.is_file():
        raise UserError(
            f"{folder}: there is no {INDEX}, which lists each table's source and times."
        )
    by_file = defaultdict(list)
    for row in read_records(index, _Row, settings):
        by_file[row.file].append(row)
        if row.start_s is not None:
            settings = structs.replace(settings, time_numbers="epoch")
    recordings: list[Recording] = []
    room = MOST_READINGS
    for name, rows in by_file.items():
        whole = _read(folder / name, rows, area, settings, room)
        recordings += _cut(whole)
        room -= whole.ppm.size
    if (count := sum(bool(each.releases) for each in recordings)) < LEAST_RELEASES:
        raise UserError(
            f"{index}: it has {count} separate releases. At least {LEAST_RELEASES} are needed, "
            "so that some can be held out."
        )
    return recordings


def hold_out(recordings: Sequence[Recording], seed: int) -> tuple[list[Recording], list[Recording]]:
    """Those to train on, and a fifth of those with a release and of those without."""
    leaks = split([each for each in recordings if each.releases], seed)
    quiet = split([each for each in recordings if not each.releases], seed)
    return leaks[0] + quiet[0], leaks[1] + quiet[1]


def _read(path: Path, rows: Sequence[_Row], area: Area, settings: Tables, room: int) -> Recording:
    stated = {(row.wind_speed, row.wind_from) for row in rows} - {(None, None)}
    if len(stated) > 1:
        raise UserError(f"{path}: {INDEX} gives it several winds. Put the wind in the table.")
    count = len(area.detectors)
    times, values = read_series(path, area.tags[:count] if stated else area.tags, settings)
    numbers = (times // area.period_s - times[0] // area.period_s).astype(np.intp)
    if (frames := int(numbers[-1]) + 1) * count > room:
        raise UserError(
            f"{path}: its times span {frames:,} frames, which takes the scenarios past their limit "
            f"of {MOST_READINGS:,} frames x detectors. Cut out the long pauses."
        )
    wind = np.full((frames, 2), np.nan)
    if area.wind and stated:
        speed, direction = stated.pop()
        wind = wind_from(direction or 0.0, speed or 0.0, frames)
    elif area.wind:
        wind = _framed(numbers, velocities(area.wind, values[:, count:]))
    ppm = _framed(numbers, _to_ppm(area, values[:, :count]))
    modelled = times[0] < 1e8  # seconds from the start of a run, where a date would be past 1973
    if modelled:
        ppm, wind = _interpolated(ppm), _interpolated(wind)
    origin = times[0] // area.period_s * area.period_s
    releases = (_release(path, row, area, origin, frames) for row in rows if row.source)
    return Recording(ppm, wind, tuple(sorted(releases, key=lambda r: r.start)), bool(modelled))


def _release(path: Path, row: _Row, area: Area, origin: float, frames: int) -> Release:
    assert row.source
    assert row.span
    start, end = ((at - origin) / area.period_s for at in row.span)
    if end <= 0 or start >= frames:
        when = row.start or f"{row.start_s:g} s"
        raise UserError(f"{path}: its times miss the release at {row.source!r} from {when}.")
    try:
        source = source_index(area, row.source)
    except UserError as error:
        raise UserError(f"{path.with_name(INDEX)}: {error}") from None
    return Release(source, max(int(start), 0), min(math.ceil(end), frames), row.rate_kg_h or np.nan)


def _to_ppm(area: Area, values: Floats) -> Floats:
    ppm = values.copy()
    for column, detector in zip(ppm.T, area.detectors, strict=True):
        column[:] = list(map(Signal.of_detector(area, detector).read, column.tolist()))
        column *= area.ppm_per_unit(detector)
    return ppm


def _framed(numbers: Indices, values: Floats) -> Floats:
    """The mean of each frame's readings."""
    totals, counts = np.zeros((2, int(numbers[-1]) + 1, values.shape[1]))
    np.add.at(totals, numbers, np.nan_to_num(values))
    np.add.at(counts, numbers, ~np.isnan(values))
    return np.asarray(totals / np.where(counts > 0, counts, np.nan))


def _interpolated(values: Floats) -> Floats:
    """A flow model may write less often than once a frame."""
    frames, filled = np.arange(len(values)), values.copy()
    for column in filled.T:
        if (known := ~np.isnan(column)).any():
            column[:] = np.interp(frames, frames[known], column[known])
    return filled


def _cut(whole: Recording) -> Iterator[Recording]:
    """Halfway between releases, and wherever nothing leaks for long."""
    frames, cuts, quiet_from = len(whole.ppm), [0], 0
    for start, end in [*((r.start, r.end) for r in whole.releases), (frames, frames)]:
        pause = start - quiet_from
        if pause > _QUIET_FRAMES:
            cuts += range(
                quiet_from + _QUIET_FRAMES // 2, start - _QUIET_FRAMES // 4, _QUIET_FRAMES
            )
        elif pause >= 0 and quiet_from > 0 and start < frames:
            cuts.append(quiet_from + pause // 2)
        quiet_from = max(quiet_from, end)
    for first, last in zip(cuts, [*cuts[1:], frames], strict=True):
        if not np.isnan(whole.ppm[first:last]).all():
            yield whole.part(first, last)
