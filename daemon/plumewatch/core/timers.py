"""A timer that runs on the monotonic clock and survives a restart."""

from typing import NamedTuple, Self

from plumewatch.readings import Now


class SavedTimer(NamedTuple):
    remaining_s: float
    until: float  # epoch seconds


class Timer(NamedTuple):
    deadline: float  # monotonic
    until: float  # the same moment by the wall clock, for people

    @classmethod
    def start(cls, seconds: float, now: Now) -> Self:
        return cls(now.monotonic + seconds, now.wall + seconds)

    @classmethod
    def resume(cls, saved: SavedTimer, now: Now) -> Self:
        """Time spent down counts, but a clock that woke in 1970 cannot lengthen the timer."""
        return cls(now.monotonic + min(saved.remaining_s, saved.until - now.wall), saved.until)

    def has_run_out(self, now: Now) -> bool:
        return now.monotonic >= self.deadline

    def save(self, now: Now) -> SavedTimer:
        remaining = self.deadline - now.monotonic
        return SavedTimer(remaining, now.wall + remaining)
