"""A timer on the core's monotonic clock, which stands still while the daemon is down."""

from typing import NamedTuple, Self

from plumewatch.readings import Now


class Timer(NamedTuple):
    deadline: float  # monotonic
    until: float  # the same moment by the wall clock, for people

    @classmethod
    def start(cls, seconds: float, now: Now) -> Self:
        return cls(now.monotonic + seconds, now.wall + seconds)

    def resumed(self, now: Now) -> Self:
        """Time spent down counts, but a clock that woke in 1970 cannot lengthen the timer."""
        return self._replace(deadline=min(self.deadline, now.monotonic + self.until - now.wall))

    def has_run_out(self, now: Now) -> bool:
        return now.monotonic >= self.deadline
