"""Finds detectors with an offset that is notable, yet small enough to pass for background."""

from statistics import median_low

from plumewatch.core.instruments.samples import Samples
from plumewatch.core.instruments.signals import Scale

NOTABLE = 0.2  # of the detector's most background
MOST_AMBIENT = 0.25  # of the same: what all detectors may read alike for good
DRIFT_SAMPLES = 30
SHIFT_SAMPLES = 24 * 60  # more gathers in still air, but a night's worth is gone within a day


def note_offsets(samples: Samples, scales: list[Scale], ppm: list[float]) -> None:
    """An offset is steady to within a factor of two, and a plume is not."""
    present = [value for value in ppm if value == value]
    if not present:
        return
    ambient = max(median_low(present), 0.0)
    is_shifted = any(MOST_AMBIENT < ambient / scale.max_background <= 1 for scale in scales)
    samples.shifted = samples.shifted + 1 if is_shifted else 0
    for slot, (value, scale) in enumerate(zip(ppm, scales, strict=True)):
        limit = scale.max_background
        is_air = samples.shifted < SHIFT_SAMPLES and ambient <= limit
        offset = max(value - (ambient if is_air else min(ambient, MOST_AMBIENT * limit)), -value)
        if offset > NOTABLE * limit and value <= limit:
            count, least, most = samples.offsets.get(slot, (0, offset, offset))
            least, most = min(least, offset), max(most, offset)
            is_steady = most <= 2 * least
            samples.offsets[slot] = (count + 1, least, most) if is_steady else (1, offset, offset)
            if samples.offsets[slot][0] >= DRIFT_SAMPLES:
                samples.drifted.add(slot)
        elif value == value:
            samples.offsets.pop(slot, None)
            if offset < NOTABLE * limit / 2:
                samples.drifted.discard(slot)
