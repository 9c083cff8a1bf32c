"""How often each tag's readings arrive, in real time. A logger may upload only now and then."""

from msgspec import Struct

ONE_DELIVERY_S = 30.0  # readings that arrive within this time, or one frame, came together
LONGEST_INTERVAL_S = 2 * 3600.0


class Deliveries(Struct, array_like=True):
    """By slot. Times are monotonic."""

    began_at: list[float]  # the latest delivery
    waits_s: list[tuple[float, float]]  # before that one, and before the one before

    def note(self, slot: int, now_s: float, age_s: float) -> None:
        """A delivery begins with a reading of this age, by a clock that may be wrong.

        A tag that is seldom sent, but at once, is no upload. The first has only the age to go by.
        """
        wait_s = now_s - self.began_at[slot]
        if wait_s < float("inf"):
            self.waits_s[slot] = min(wait_s, abs(age_s)), self.waits_s[slot][0]
        elif 0 < age_s <= LONGEST_INTERVAL_S:
            self.waits_s[slot] = age_s, age_s
        self.began_at[slot] = now_s

    def interval_s(self, slot: int, period_s: float) -> float:
        """Zero for a tag that is sent at once. One long wait is an outage, not yet a habit."""
        interval_s = min(*self.waits_s[slot], LONGEST_INTERVAL_S)
        return interval_s if interval_s > 2 * max(ONE_DELIVERY_S, period_s) else 0.0
