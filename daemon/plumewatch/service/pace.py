"""When the loop does what. A few milliseconds of waiting turn many small jobs into one."""

import math

TICK_S = 1.0
BATCH_WAIT_S = 0.005  # the longest that a closed frame waits for others to share a model call
BATCH_FRAMES = 500
GATHER_S = 0.002
TRICKLE = 16  # messages in one poll; a broker with more to send fills a window of at least 20
FLOOD_S = 0.05  # no gathering for this long after a fuller poll, so a backlog is not slowed


class Pace:
    """Times are monotonic."""

    def __init__(self) -> None:
        self._tick_at = self._flood_until = -math.inf
        self._batch_at = math.inf

    def patience(self, now: float) -> float:
        return max(min(self._tick_at, self._batch_at) - now, 0.0)

    def is_tick(self, now: float) -> bool:
        if now < self._tick_at:
            return False
        self._tick_at = now + TICK_S
        return True

    def is_batch_due(self, frames: int, now: float) -> bool:
        due = frames >= BATCH_FRAMES or now >= self._batch_at
        self._batch_at = min(self._batch_at, now + BATCH_WAIT_S) if frames and not due else math.inf
        return due

    def pause(self, messages: int, now: float, is_sending: bool) -> float:
        if messages >= TRICKLE:
            self._flood_until = now + FLOOD_S
        if not messages or is_sending or now < self._flood_until:
            return 0.0
        return min(GATHER_S, self.patience(now))
