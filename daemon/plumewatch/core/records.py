"""What the core asks to have written in the journal. Each record is (code, value, time).

A code is a kind plus a channel, which is one tag of one area or surrogate. The first four kinds are
all that the core was told, in order, so a checkpoint and those records give its state again. The
others say where readings were placed in time, for those who read the journal by time.
"""

from enum import IntEnum

Record = tuple[int, float, float]
Channel = tuple[str, str]  # owner and tag
Placed = tuple[int, float, float, bool]  # slot, value or seconds, time, and whether it is a hold

CHANNELS = 1 << 28


class Kind(IntEnum):
    READING = 0 * CHANNELS  # its raw value and its timestamp
    HOLD = 1 * CHANNELS  # seconds, and from when
    CLOCK = 2 * CHANNELS  # the core's monotonic time and the wall clock
    TICK = 3 * CHANNELS  # likewise
    MOVED_FROM = 4 * CHANNELS  # this reading's clock was wrong, so it does not belong at this time
    MOVED_TO = 5 * CHANNELS  # it belongs here
    STEP = 6 * CHANNELS  # the owner's clocks have stepped, so its earlier times no longer apply
