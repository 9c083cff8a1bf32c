"""Reads the journal: in the order of arrival, to run a checkpoint forward, or in order of time."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from plumewatch.core.records import CHANNELS, Channel, Kind, Placed, Result
from plumewatch.readings import LAST_STAMP
from plumewatch.store.journal import CHUNK, Position, Records, Segment

log = logging.getLogger(__name__)

SLICE = 2048  # readings that are given at once
_ROW = np.dtype([("time", "f8"), ("order", "i8"), ("slot", "i4"), ("kind", "u4"), ("value", "f8")])
_KINDS = {int(kind): kind for kind in Kind}
_UNREADABLE = (OSError, ValueError)  # it has been dropped meanwhile, or the disk is failing


def in_arrival_order(
    segments: Sequence[Segment], start: Position, end: Position
) -> Iterator[list[tuple[Kind, Channel, float, float]]]:
    for segment in segments:
        if not start.segment <= segment.number <= end.segment:
            continue
        try:
            channels = segment.header().channels or [("", "")]
            last = min(len(segment), end.record) if segment.number == end.segment else len(segment)
            for first in range(start.record * (segment.number == start.segment), last, SLICE):
                yield [
                    (kind, channels[code % CHANNELS], value, time)
                    for code, value, time in segment.read(first, min(SLICE, last - first)).tolist()
                    if (kind := _KINDS.get(code - code % CHANNELS)) is not None
                    and code % CHANNELS < len(channels)
                    and 0 <= time < LAST_STAMP
                ]
        except _UNREADABLE as error:
            log.warning("Cannot read %s: %s", segment.path, error)


class _Chunk(NamedTuple):
    oldest: float
    number: int  # in the order of arrival
    segment: Segment
    first: int
    length: int
    slots: NDArray[np.int32]  # by channel; -1 for those that are not wanted


def in_time_order(
    segments: Sequence[Segment], slots: Mapping[Channel, int], since: float, until: float
) -> Iterator[list[Placed]]:
    """The readings and holds of these channels, as they were placed. Some slices are empty.

    A first pass finds where each chunk's times begin. The chunks are then merged in that order, so
    only those whose times overlap are in memory together.
    """
    chunks: list[_Chunk] = []
    owners = {slot: owner for (owner, _), slot in slots.items()}
    stepped: dict[str, tuple[int, float]] = {}  # an owner's last step, and where its time began
    for chunk in _chunks(segments, slots, since):
        rows = _rows(chunk)
        if len(steps := np.flatnonzero(rows["kind"] == Kind.STEP)):
            stepped |= {owners[s]: (order, np.inf) for _, order, s, _, _ in rows[steps].tolist()}
        for owner, (order, begins) in stepped.items():
            is_its = np.isin(rows["slot"], [slot for slot in owners if owners[slot] == owner])
            stepped[owner] = (
                order,
                rows["time"][is_its & (rows["order"] > order)].min(initial=begins),
            )
        times = rows["time"][(rows["time"] >= since) & (rows["time"] < until)]
        if len(times):
            chunks.append(chunk._replace(oldest=times.min()))
        yield []
    chunks.sort(key=lambda chunk: chunk[:2])
    # Where clocks have stepped back, the new timeline replaces the old one.
    by_slot = (stepped.get(owners.get(s, ""), (-1, 0.0)) for s in range(max(owners, default=0) + 1))
    firsts, beginnings = np.array(list(by_slot)).T
    waiting = np.empty(0, _ROW)
    for n, chunk in enumerate(chunks):
        rows = _rows(chunk)
        rows = rows[
            (rows["order"] > firsts[rows["slot"]]) | (rows["time"] < beginnings[rows["slot"]])
        ]
        rows = np.concatenate([waiting, rows[(rows["time"] >= since) & (rows["time"] < until)]])
        is_due = rows["time"] < (chunks[n + 1].oldest if n + 1 < len(chunks) else np.inf)
        due, waiting = _without_moved(rows[is_due]), rows[~is_due]
        due = due[np.lexsort((due["order"], due["time"]))]
        for first in range(0, len(due), SLICE):
            part = due[first : first + SLICE]
            columns = part["slot"], part["value"], part["time"], part["kind"] == Kind.HOLD
            yield list(zip(*(column.tolist() for column in columns), strict=True))


def results_since(
    segments: Sequence[Segment], outputs: Mapping[Channel, int], since: float
) -> Iterator[list[Result]]:
    """A surrogate's, in the order that they were made."""
    for chunk in _chunks(segments, outputs, since):
        rows = _rows(chunk, of_results=True)
        yield rows[rows["time"] >= since][["time", "kind", "slot", "value"]].tolist()


def _chunks(
    segments: Sequence[Segment], slots: Mapping[Channel, int], since: float
) -> Iterator[_Chunk]:
    number = 0
    for segment in list(segments):
        try:
            length = len(segment)
            firsts = [
                f for f in range(0, length, CHUNK) if not segment.newest.get(f, since) < since
            ]
            channels = segment.header().channels if firsts else []
        except _UNREADABLE:
            continue
        wanted = np.array([*(slots.get(channel, -1) for channel in channels), -1], np.int32)
        for first in firsts:
            number += 1
            yield _Chunk(0.0, number, segment, first, min(CHUNK, length - first), wanted)


def _rows(chunk: _Chunk, of_results: bool = False) -> Records:
    try:
        records = chunk.segment.read(chunk.first, chunk.length)
    except _UNREADABLE:
        return np.empty(0, _ROW)
    channels = records["code"] % CHANNELS
    kinds = records["code"] - channels
    is_placed = (kinds != Kind.CLOCK) & (kinds != Kind.TICK)
    if len(records) == CHUNK:
        chunk.segment.newest[chunk.first] = float(records["time"][is_placed].max(initial=0.0))
    slots = chunk.slots.take(channels, mode="clip")
    chosen = np.flatnonzero(is_placed & (slots >= 0) & ((kinds >= Kind.PREDICTED) == of_results))
    rows = np.empty(len(chosen), _ROW)
    rows["time"], rows["value"] = records["time"][chosen], records["value"][chosen]
    rows["slot"], rows["kind"], rows["order"] = (
        slots[chosen],
        kinds[chosen],
        chunk.number * CHUNK + chosen,
    )
    return rows


def _without_moved(rows: Records) -> Records:
    is_moved = rows["kind"] == Kind.MOVED_FROM
    if not is_moved.any():
        return rows
    moved = {(s, t): n for t, n, s, _, _ in rows[is_moved].tolist()}
    keep = [n > moved.get((slot, time), -1) for time, n, slot, _, _ in rows.tolist()]
    kept: Records = rows[np.array(keep) & ~is_moved]
    return kept
