"""Finds detectors whose value has stopped changing.

A steady value alone proves nothing, since coarse detectors rest on one for days. So it is held
against where this detector, or another, has rested before. Values are ppm, sampled once a minute.
"""

from plumewatch.core.instruments.samples import FROZEN_SAMPLES, Samples
from plumewatch.core.instruments.signals import Scale

STUCK_SAMPLES = 30
REST_SAMPLES = 15  # a value that lasts this long, and then moves, was a rest
NEAR_REST = 0.1  # of the detector's most background


def find_frozen(samples: Samples, scales: list[Scale]) -> set[int]:
    """Those that repeat a value on which they are not known to rest."""
    repeating = [
        s
        for s in range(len(scales))
        if samples.repeats[s] >= FROZEN_SAMPLES and samples.values[s] < scales[s].full_scale
    ]
    resting = {slot for slot in repeating if _is_at_rest(samples, slot, scales[slot])}
    usual = {samples.values[slot] for slot in resting if samples.repeats[slot] >= REST_SAMPLES}
    return {slot for slot in repeating if slot not in resting and samples.values[slot] not in usual}


def find_stuck(samples: Samples, scales: list[Scale], frozen: set[int]) -> set[int]:
    """Those that have long been still, though they used to vary or most of the others do."""
    slots = range(len(scales))
    still = [slot for slot in slots if samples.repeats[slot] >= STUCK_SAMPLES]
    if not still:
        return set()
    others_vary = sum(samples.is_varying(slot) for slot in slots) > len(slots) / 2
    return {
        slot
        for slot in still
        if (value := samples.values[slot]) < scales[slot].full_scale
        and (
            (slot in frozen and samples.is_lively(slot))
            or (others_vary and value != 0 and slot not in samples.rests)
        )
    }


def note_rest(samples: Samples, slot: int, scale: Scale) -> None:
    """Call just before the slot's value changes."""
    is_sound = not (samples.is_lively(slot) or slot in samples.stuck)
    is_background = samples.values[slot] <= scale.max_background
    if samples.repeats[slot] >= REST_SAMPLES and is_sound and is_background:
        samples.rests[slot] = samples.values[slot]


def _is_at_rest(samples: Samples, slot: int, scale: Scale) -> bool:
    value, rest = samples.values[slot], samples.rests.get(slot)
    if slot not in samples.varied or (value == 0 and scale.zero_below):
        return True
    return rest is not None and abs(value - rest) <= NEAR_REST * scale.max_background
