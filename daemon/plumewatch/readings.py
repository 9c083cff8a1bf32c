"""What decoders and the table reader hand to the core."""

import math
from datetime import UTC, datetime
from typing import NamedTuple

# (tag, value as the device sent it, epoch seconds or None when the payload has no stamp).
# A value of NaN is a reading of bad quality. A plain tuple, because there are millions.
Reading = tuple[str, float, float | None]

# The value of a reading that is at least full scale. An infinity that a device sends is NaN.
OVER_RANGE = math.inf

# Stamps outside 1970-9998 are refused where they are parsed, so `utc` cannot fail.
LAST_STAMP = datetime(9999, 1, 1, tzinfo=UTC).timestamp()

# A gateway whose clock is before 2001 has not set it, and cannot tell a timestamp's age.
CLOCK_IS_SET = 1e9


# A publisher that sends only changes gives holds: (HOLD + tag, seconds, timestamp) says that the
# tag keeps its last value for so many seconds from then. Zero ends a hold, and infinity never does.
HOLD = "\0hold\0"


class Now(NamedTuple):
    """The gateway's clocks, read by the caller: the core reads none."""

    wall: float  # epoch seconds; may step
    monotonic: float  # for timers


def utc(stamp: float) -> datetime:
    return datetime.fromtimestamp(stamp, UTC)
