"""The journal: every accepted reading, in files that are only ever appended to.

A write goes to the operating system at once, so a kill loses nothing. It is flushed to the disk
only now and then, since steady flushes wear out a card. A failing disk sets `failure`, and raises
nothing. Records then wait in memory, up to a limit.
"""

import logging
import os
import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import starmap
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from plumewatch.core.records import Channel, Record

log = logging.getLogger(__name__)

FOLDER, FORMAT = "journal", 1
RECORD = np.dtype([("code", "<u4"), ("value", "<f8"), ("time", "<f8")])
SEGMENT_S, SEGMENT_BYTES, LEAST_SEGMENTS = 6 * 3600.0, 16_000_000, 8
FLUSH_S = 25.0  # with a second for the tick, and time for the disk, a power cut loses under 30 s
RETRY_S, UNWRITTEN_BYTES = 5.0, 8_000_000
CHUNK = 16_384  # records that are read at once

_LENGTH, _pack = struct.Struct("<I"), struct.Struct("<Idd").pack
Records = NDArray[np.void]


class Position(NamedTuple):
    segment: int
    record: int


class Header(Struct):
    format: int
    began_at: float  # the core's monotonic time
    channels: list[Channel]


class Segment:
    """One file: the length of its header, the header in MessagePack, then the records."""

    def __init__(self, path: Path) -> None:
        self.path, self.number = path, int(path.stem)
        self.newest: dict[int, float] = {}  # the latest time in each full chunk that has been read
        with path.open("rb") as file:
            (length,) = _LENGTH.unpack(file.read(_LENGTH.size))
        self._start = _LENGTH.size + min(length, path.stat().st_size)
        self.began_at = self.header().began_at

    def header(self) -> Header:
        with self.path.open("rb") as file:
            header = msgspec.msgpack.decode(file.read(self._start)[_LENGTH.size :], type=Header)
        if header.format != FORMAT:
            raise ValueError(f"it has format {header.format}")
        return header

    def __len__(self) -> int:
        """A record that a crash cut short does not count."""
        return (self.path.stat().st_size - self._start) // RECORD.itemsize

    def read(self, first: int, count: int) -> Records:
        return np.fromfile(self.path, RECORD, count, offset=self._start + first * RECORD.itemsize)


def segments_in(state_dir: Path) -> Iterator[Segment]:
    """Oldest first."""
    for path in sorted((state_dir / FOLDER).glob("[0-9]" * 10 + ".journal")):
        try:
            yield Segment(path)
        except (OSError, ValueError, struct.error) as error:
            log.warning("Cannot read %s: %s", path, error)


class Journal:
    """Times are the core's monotonic ones, so a clock that jumps by years deletes nothing."""

    def __init__(self, state_dir: Path) -> None:
        self._folder = state_dir / FOLDER
        self.segments = list(segments_in(state_dir))
        self.failure: str | None = None
        self.written = 0  # records, since the start
        numbers = (int(path.stem) for path in self._folder.glob("[0-9]" * 10 + ".journal"))
        self.position = Position(max(numbers, default=0) + 1, 0)  # of the next record
        self.has_lost = False  # some records were never written; the caller resets it
        self._file: int | None = None
        self._unwritten = bytearray()
        self._channels: list[Channel] = []
        self._keep_s = self._limit_bytes = self._flushed_at = self._opened_at = 0.0
        self._is_flushed = True

    @property
    def has_its_beginning(self) -> bool:
        return self.has(1)

    def segment_at(self, now_s: float) -> int:
        """The one that was being written then, or 0 if it has gone."""
        return max((each.number for each in self.segments if each.began_at <= now_s), default=0)

    def has(self, segment: int) -> bool:
        return any(each.number == segment for each in self.segments)

    def configure(
        self, channels: list[Channel], days: float, megabytes: float, now_s: float
    ) -> None:
        """Starts a new segment, since the channels' numbers may have changed."""
        if self._unwritten and channels != self._channels:
            self._give_up()
        self._channels, self._keep_s, self._limit_bytes = channels, days * 86_400, megabytes * 1e6
        self._start_segment(now_s)

    def append(self, records: Sequence[Record]) -> None:
        self._unwritten += b"".join(starmap(_pack, records))
        self.position = Position(self.position.segment, self.position.record + len(records))
        self.written += len(records)
        self._write()
        if len(self._unwritten) > UNWRITTEN_BYTES:
            self._give_up()

    def tend(self, now_s: float) -> None:
        """Call often."""
        size = self.position.record * RECORD.itemsize if self._file is not None else 0
        is_full = size >= min(SEGMENT_BYTES, self._limit_bytes / LEAST_SEGMENTS)
        longest_s = RETRY_S if self._file is None else min(SEGMENT_S, self._keep_s)
        if is_full or now_s - self._opened_at >= longest_s:
            self._start_segment(now_s)
        elif now_s - self._flushed_at >= FLUSH_S:
            self._flushed_at = now_s
            self._flush()

    def close(self) -> None:
        self._flush()
        if self._file is not None:
            with suppress(OSError):
                os.close(self._file)
            waiting = len(self._unwritten) // RECORD.itemsize
            self._file, self.position = None, Position(self.position.segment + 1, waiting)

    def _write(self) -> None:
        """A record that was written in part is written again, in the next segment."""
        done = 0
        try:
            while self._file is not None and done < len(self._unwritten):
                done += os.write(self._file, self._unwritten[done:])
                self._is_flushed = False
            del self._unwritten[:done]
        except OSError as error:
            del self._unwritten[: done - done % RECORD.itemsize]
            self._fail(error)

    def _give_up(self) -> None:
        self._unwritten, self.has_lost = bytearray(), True
        self.position = Position(self.position.segment + 1, 0)

    def _flush(self) -> None:
        if self._file is not None and not self._is_flushed:
            self._is_flushed = True
            try:
                os.fdatasync(self._file)
            except OSError as error:
                self._fail(error)

    def _start_segment(self, now_s: float) -> None:
        self.close()
        self._opened_at = now_s
        self._drop_old_segments(now_s)
        header = msgspec.msgpack.encode(Header(FORMAT, now_s, self._channels))
        path = self._folder / f"{self.position.segment:010}.journal"
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            path.write_bytes(_LENGTH.pack(len(header)) + header)
            self._file = os.open(path, os.O_WRONLY | os.O_APPEND)
            self.segments.append(Segment(path))
            folder = os.open(self._folder, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)
            self.failure, self._is_flushed = None, False
            self._write()
        except OSError as error:
            if self._file is None:
                with suppress(OSError):
                    path.unlink()
            self._fail(error)

    def _drop_old_segments(self, now_s: float) -> None:
        """One goes when all of it is too old, or when the next could pass the limit of size."""
        with suppress(OSError):
            self.segments = segments = [each for each in self.segments if each.path.exists()]
            sizes = [each.path.stat().st_size for each in segments]
            room = self._limit_bytes - min(SEGMENT_BYTES, self._limit_bytes / LEAST_SEGMENTS)
            while len(segments) > 1 and (
                sum(sizes) > room or now_s - segments[1].began_at > self._keep_s
            ):
                segments[0].path.unlink()
                del segments[0], sizes[0]

    def _fail(self, error: OSError) -> None:
        if not self.failure:
            log.error("Cannot write the journal in %s: %s", self._folder, error)
        self.failure, self._is_flushed = error.strerror or str(error), True
        self.close()
