"""What the core asks to have written in the journal. Each record is (code, value, time).

A code is a kind plus a channel, which is one tag of one area or surrogate. The first four kinds are
all that the core was told, in order, so a checkpoint and those records give its state again. The
next three say where readings were placed in time, for those who read the journal by time. The last
three are a surrogate's results, for its trends: the model that gave them may since have gone.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from enum import IntEnum

from plumewatch.messages.base import Publication
from plumewatch.messages.surrogate import Gap, Prediction, Sample

Record = tuple[int, float, float]
Channel = tuple[str, str]  # owner and tag
Placed = tuple[int, float, float, bool]  # slot, value or seconds, time, and whether it is a hold
Result = tuple[float, int, int, float]  # time, kind, the output's number, value

CHANNELS = 1 << 28


class Kind(IntEnum):
    READING = 0 * CHANNELS  # its raw value and its timestamp
    HOLD = 1 * CHANNELS  # seconds, and from when
    CLOCK = 2 * CHANNELS  # the core's monotonic time and the wall clock
    TICK = 3 * CHANNELS  # likewise
    MOVED_FROM = 4 * CHANNELS  # this reading's clock was wrong, so it does not belong at this time
    MOVED_TO = 5 * CHANNELS  # it belongs here
    STEP = 6 * CHANNELS  # the owner's clocks have stepped, so its earlier times no longer apply
    PREDICTED = 7 * CHANNELS  # an output's corrected value, or NaN for a gap
    RAW = 8 * CHANNELS  # in a sample, the model's own value
    MEASURED = 9 * CHANNELS  # and the reference


def result_records(
    publications: Iterable[Publication], outputs: Mapping[str, Mapping[str, int]]
) -> Iterator[Record]:
    """`outputs` has the channel of each surrogate's output tags."""
    for _, message, owner in publications:
        if not isinstance(message, Prediction | Gap | Sample):
            continue
        time = message.time.timestamp()
        for tag, channel in outputs[owner].items():
            if not isinstance(message, Sample):
                values = message.values if isinstance(message, Prediction) else {}
                yield Kind.PREDICTED + channel, values.get(tag, math.nan), time
            elif tag in message.measured:
                yield Kind.RAW + channel, message.raw[tag], time
                yield Kind.MEASURED + channel, message.measured[tag], time
