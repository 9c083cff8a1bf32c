"""Finds instruments whose value has frozen."""

import math

from msgspec import Struct

SAMPLE_S = 60.0
DETECTOR_SAMPLES = 30
WIND_SAMPLES = 120
LIVELY, MOST_LIVELY = 10, 30


class SavedStuck(Struct, array_like=True):
    values: list[float]
    repeats: list[int]
    liveliness: list[int]
    stuck: set[int]
    wait: int


class StuckFinder:
    """Coarse detectors rest on one value for days, so a steady value alone proves nothing.

    An instrument is stuck when it used to vary, or when most detectors beside it do, and it is
    at neither end of its scale.
    """

    def __init__(self, ceilings: list[float], wind_tags: int, period: float) -> None:
        self._detectors = len(ceilings)
        self._ceilings = ceilings + [math.inf] * wind_tags
        self._limits = [DETECTOR_SAMPLES] * len(ceilings) + [WIND_SAMPLES] * wind_tags
        self._frames_per_sample = math.ceil(SAMPLE_S / period)
        size = len(self._ceilings)
        self.state = SavedStuck([math.nan] * size, [0] * size, [0] * size, set(), 0)

    def update(self, values: list[float]) -> set[int]:
        """Takes a frame's values, and gives the slots that are stuck."""
        state = self.state
        state.wait -= 1
        if state.wait > 0 and not state.stuck:
            return state.stuck
        if state.wait <= 0:
            state.wait = self._frames_per_sample
            self._sample(values)
        if state.stuck:
            state.stuck = {s for s in state.stuck if not _differ(values[s], state.values[s])}
        return state.stuck

    def _sample(self, values: list[float]) -> None:
        state = self.state
        previous, repeats, liveliness = state.values, state.repeats, state.liveliness
        for slot, value in enumerate(values):
            if value != value:
                continue
            if not -1e-9 < value - previous[slot] < 1e-9:
                if repeats[slot] or liveliness[slot] < MOST_LIVELY:
                    liveliness[slot] = max(liveliness[slot] + 1 - 2 * repeats[slot], 0)
                    state.stuck.discard(slot)
                previous[slot], repeats[slot] = value, 0
            else:
                repeats[slot] += 1
                if repeats[slot] >= self._limits[slot] and self._should_vary(slot):
                    state.stuck.add(slot)

    def _should_vary(self, slot: int) -> bool:
        state, detectors = self.state, self._detectors
        if not 0 < abs(state.values[slot]) < self._ceilings[slot]:
            return False
        if state.liveliness[slot] >= LIVELY:
            return True
        lively = (state.liveliness[s] >= LIVELY and not state.repeats[s] for s in range(detectors))
        return slot < detectors and sum(lively) > detectors / 2


def _differ(value: float, other: float) -> bool:
    return abs(value - other) >= 1e-9  # false for a missing value
