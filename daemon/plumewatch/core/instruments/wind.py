"""Finds an anemometer that has stopped varying as real wind does. `slots` are its two tags."""

from plumewatch.core.instruments.samples import FROZEN_SAMPLES, Samples

STUCK_SAMPLES = 10  # for a tag that used to change every minute
SLOW_STUCK_SAMPLES = 120  # for one that is coarse or seldom updated
CALM_SAMPLES = 12 * 60  # no calm is dead for longer
STALL_M_S = 1.0  # in less wind, a vane or cups may stand still


def find_frozen(samples: Samples, slots: range) -> set[int]:
    return {s for s in slots if samples.repeats[s] >= FROZEN_SAMPLES or s not in samples.varied}


def find_stuck(samples: Samples, slots: range) -> set[int]:
    """A wind that has never changed at all is taken for a fixed value, which is no fault."""
    if samples.varied.isdisjoint(slots):
        return set()
    first, second = slots
    if samples.last_wind_m_s < STALL_M_S:  # time spent in a calm does not count against the vane
        samples.repeats[second] = min(samples.repeats[second], FROZEN_SAMPLES)
    return {
        slot
        for slot, other in ((first, second), (second, first))
        if samples.repeats[slot] >= _patience(samples, slot, other)
    }


def _patience(samples: Samples, slot: int, other: int) -> int:
    """Cups start in less wind than a vane, so a calm excuses them only while the vane rests too."""
    is_speed = slot < other
    if samples.last_wind_m_s < STALL_M_S and not (is_speed and samples.is_varying(other)):
        return CALM_SAMPLES
    should_vary = samples.is_lively(slot) or slot not in samples.varied
    return STUCK_SAMPLES if should_vary and samples.is_lively(other) else SLOW_STUCK_SAMPLES
