"""Samples an area's instruments once a minute, and says which values cannot be believed."""

import math

from plumewatch.core.instruments import drift, stuck, wind
from plumewatch.core.instruments.samples import SAMPLE_S, Samples, differ
from plumewatch.core.instruments.signals import Scale
from plumewatch.messages.alarms import Fault


class Checks:
    """A frozen value supports no all-clear. A stuck one is a fault, and is missing too."""

    def __init__(self, scales: list[Scale], wind_tags: int, period_s: float) -> None:
        self._scales = scales
        self._wind = range(len(scales), len(scales) + wind_tags)
        self._frames_per_sample = math.ceil(SAMPLE_S / period_s)
        self.samples = Samples.fresh(len(scales) + wind_tags)

    def update(self, values: list[float], velocity: tuple[float, float]) -> None:
        """Takes a frame: ppm by detector, then the wind's tags; and the wind east and north."""
        samples = self.samples
        if (speed := math.hypot(*velocity)) > 0:
            samples.last_wind_m_s = speed
            samples.wind = speed, math.atan2(velocity[1], velocity[0])
        if samples.pending and math.isnan(sum(values)):  # a slow tag must be sampled too
            pairs = zip(values, samples.pending, strict=True)
            values = [new if new == new else old for new, old in pairs]
        samples.wait -= 1
        samples.pending = values[:] if samples.wait > 0 else []
        if samples.wait <= 0:
            samples.wait = self._frames_per_sample
            self._sample(values)
        elif samples.frozen or samples.stuck:
            moved = {s for s, value in enumerate(values) if differ(value, samples.values[s])}
            moved -= wind.find_steady(samples, self._wind)  # noise is no sign of life
            samples.frozen -= moved
            samples.stuck -= moved

    def faults(self) -> dict[int, Fault]:
        drifted: dict[int, Fault] = dict.fromkeys(self.samples.drifted, "drift")
        return drifted | dict.fromkeys(self.samples.stuck, "stuck")

    def masked(self) -> list[int]:
        """The slots to treat as missing. What may be gas is never among them."""
        samples, scales = self.samples, self._scales
        return [
            slot
            for slot in samples.stuck | samples.frozen
            if (slot in samples.stuck or (slot not in self._wind and samples.is_lively(slot)))
            and (slot in self._wind or samples.values[slot] <= scales[slot].max_background)
        ]

    def _sample(self, values: list[float]) -> None:
        samples, scales = self.samples, self._scales
        for slot, (value, before) in enumerate(zip(values, samples.values, strict=True)):
            if abs(value - before) < 1e-9:
                samples.repeats[slot] += 1
            elif value == value:
                if samples.repeats[slot] and slot not in self._wind:
                    stuck.note_rest(samples, slot, scales[slot])
                samples.change(slot, value)
        frozen = stuck.find_frozen(samples, scales)
        found = stuck.find_stuck(samples, scales, frozen)
        if self._wind:
            wind.note_spells(samples)
            frozen |= wind.find_frozen(samples, self._wind)
            found |= wind.find_stuck(samples, self._wind)
        samples.frozen = frozen
        samples.stuck = found | {slot for slot in samples.stuck if samples.repeats[slot]}
        drift.note_offsets(samples, scales, values[: len(scales)])
