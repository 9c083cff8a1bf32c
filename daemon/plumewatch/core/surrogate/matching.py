"""Matches each reference to the inputs at its own time stamp, whichever arrives first."""

from math import ceil
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from plumewatch.core.surrogate.predictor import Array
from plumewatch.site.surrogates import Surrogate

FEWEST_FRAMES, MOST_FRAMES = 256, 200_000
MOST_WAITING = 4096  # frames with references and no inputs yet, and readings of one tag in each
_EMPTY = -1

_Readings = dict[int, dict[float, float]]  # by output, then by stamp: a duplicate counts once


class Match(NamedTuple):
    start: float
    inputs: list[float]
    measured: dict[int, float]  # by the output's position


class MatcherState(Struct, array_like=True):
    numbers: bytes
    inputs: bytes
    matched: bytes
    waiting: dict[int, _Readings]


class Matcher:
    """Recent frames lie in a ring, each at its number (start / period) modulo the ring's size."""

    def __init__(self, surrogate: Surrogate) -> None:
        self._period = surrogate.period_s
        size = min(max(ceil(surrogate.reference_wait_s / self._period), FEWEST_FRAMES), MOST_FRAMES)
        self._numbers = np.full(size, _EMPTY)
        self._inputs = np.zeros((size, len(surrogate.inputs)))
        self._matched = np.zeros((size, len(surrogate.outputs)), bool)
        self._newest = _EMPTY
        self._early: dict[int, _Readings] = {}
        self._late: dict[int, _Readings] = {}
        self.unmatched = 0  # references whose inputs never came, or are no longer kept

    def reference(self, output: int, value: float, stamp: float) -> None:
        number = int(stamp // self._period)
        slot = number % len(self._numbers)
        known = self._numbers[slot] == number
        if known and self._matched[slot, output]:
            return
        waiting = self._late if known else self._early
        readings = waiting.setdefault(number, {}).setdefault(output, {})
        if len(readings) < MOST_WAITING:
            readings[stamp] = value
        if len(self._early) > MOST_WAITING:
            self.unmatched += len(self._early.pop(next(iter(self._early))))

    def late(self) -> list[Match]:
        """References for frames that had already closed. Take them before the next `frame`."""
        late, self._late = self._late, {}
        return [self._match(number, readings) for number, readings in late.items()]

    def frame(self, start: float, inputs: list[float]) -> Match | None:
        number = round(start / self._period)
        if number <= self._newest:  # the clocks stepped back, so these times will come again
            self._numbers[self._numbers >= number] = _EMPTY
        self._newest = number
        slot = number % len(self._numbers)
        self._numbers[slot], self._inputs[slot], self._matched[slot] = number, inputs, False
        readings = self._early.pop(number, None)
        while self._early and (first := next(iter(self._early))) < number:
            self.unmatched += len(self._early.pop(first))
        return self._match(number, readings) if readings else None

    def recent_inputs(self, count: int) -> Array:
        return self._inputs[self._recent_slots(count)]

    def state(self, frames: int) -> MatcherState:
        slots = self._recent_slots(frames)
        return MatcherState(
            self._numbers[slots].astype("<i8").tobytes(),
            self._inputs[slots].astype("<f8").tobytes(),
            self._matched[slots].tobytes(),
            dict(list((self._early | self._late).items())[-frames:]),
        )

    def restore(self, state: MatcherState) -> None:
        numbers = np.frombuffer(state.numbers, "<i8")
        slots = numbers % len(self._numbers)
        self._inputs[slots] = np.frombuffer(state.inputs, "<f8").reshape(-1, self._inputs.shape[1])
        self._matched[slots] = np.frombuffer(state.matched, bool).reshape(
            -1, self._matched.shape[1]
        )
        self._numbers[slots] = numbers
        self._newest = int(numbers.max(initial=_EMPTY))
        for by_output in state.waiting.values():
            for output, readings in by_output.items():
                for stamp, value in readings.items():
                    self.reference(output, value, stamp)

    def _recent_slots(self, count: int) -> list[int]:
        slots = np.flatnonzero(self._numbers != _EMPTY)
        recent: list[int] = slots[np.argsort(self._numbers[slots], kind="stable")[-count:]].tolist()
        return recent

    def _match(self, number: int, readings: _Readings) -> Match:
        slot = number % len(self._numbers)
        measured = {}
        for output, by_stamp in sorted(readings.items()):
            self._matched[slot, output] = True
            measured[output] = sum(value / len(by_stamp) for value in by_stamp.values())
        return Match(number * self._period, self._inputs[slot].tolist(), measured)
