"""Tells a wrong clock from a queue. This is the only place where a timestamp is doubted.

A timestamp is believed unless its tag's clock is shown to be wrong, in one of two ways:

- It lies in the future of the gateway's clock, while the area's time does not.
- The tag stays the same distance from the area's time for five frames. A queue gains on that time,
  and a batch spans it, but a wrong clock runs beside it. A small lag is taken for a slow link.

A wrong clock gets an offset, which places its readings at their arrival.
"""

from collections.abc import Collection
from statistics import median_low

from msgspec import Struct, field

STEADY_FRAMES = 5
SLOW_LINK_S = 300.0
MAX_DOUBTED = 2000  # readings of one tag


class Doubt(Struct, array_like=True, gc=False):
    """A tag's latest readings, which all came equally far from the area's time."""

    ahead_s: float
    readings: list[tuple[float, float, float]]  # value, timestamp, the area's time at its arrival
    expected: float | None = None  # where the first of them was due, by the tag's own pace
    is_future: bool = False
    reversals: int = 0  # as the count stood at the last of them

    def offset(self, period_s: float) -> float:
        """It keeps readings off a frame's edge, where rounding could make them late."""
        (_, first, began), (_, last, arrived) = self.readings[0], self.readings[-1]
        if self.expected is not None and abs(self.expected - began) <= period_s >= abs(
            last - arrived - self.ahead_s
        ):
            return first - self.expected - 1e-3
        return last - arrived - 1e-3

    def is_steady(self, period_s: float) -> bool:
        return self.readings[-1][2] - self.readings[0][2] >= STEADY_FRAMES * period_s


class Clocks(Struct, array_like=True):
    """By slot."""

    offsets: dict[int, float] = field(default_factory=dict)  # how far ahead each wrong clock is
    doubts: dict[int, Doubt] = field(default_factory=dict)
    last_at: float = 0.0  # the place of the last reading that was noted
    reversals: int = 0  # how often one has come after a later one

    def note(
        self,
        slot: int,
        value: float,
        timestamp: float,
        present: float,
        expected: float,
        wall: float,
        period_s: float,
    ) -> None:
        """Takes a reading that is not on time, or whose tag has an offset or is in doubt."""
        offset = self.offsets.get(slot, 0.0)
        if offset and abs(timestamp - present) < min(
            abs(timestamp - offset - present), 2 * period_s
        ):
            del self.offsets[slot]  # it has been put right
            offset = 0.0
        self.reversals += timestamp - offset < self.last_at - period_s
        self.last_at, ahead_s = timestamp - offset, timestamp - offset - present
        if -max(SLOW_LINK_S, 2 * period_s) <= ahead_s <= period_s:
            self.doubts.pop(slot, None)
            return
        is_future = timestamp - offset > wall + period_s >= present
        doubt = self.doubts.get(slot)
        # In a stream that is in order, a tag is ahead only because the others have nothing to say.
        is_in_order = doubt and ahead_s > 0 and doubt.reversals == self.reversals
        if not doubt or (
            not is_future and (is_in_order or abs(ahead_s - doubt.ahead_s) > period_s)
        ):
            doubt = self.doubts[slot] = Doubt(ahead_s, [], expected)
        doubt.is_future, doubt.reversals = is_future, self.reversals
        doubt.readings.append((value, timestamp, present))
        del doubt.readings[1:-MAX_DOUBTED]

    def shared_offset(self, live: Collection[int], majority: int, period_s: float) -> float:
        """There is one when most clocks have stepped alike. It is then taken off them all."""
        offsets = self.offsets
        if len(offsets) < majority:
            return 0.0
        step = median_low(offsets.values())
        if sum(abs(offset - step) <= period_s for offset in offsets.values()) < majority:
            return 0.0
        offsets = dict.fromkeys(live, 0.0) | offsets
        self.offsets = {s: o - step for s, o in offsets.items() if abs(o - step) > period_s}
        self.doubts = {}
        return step
