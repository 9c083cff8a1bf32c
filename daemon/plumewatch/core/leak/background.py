"""Learns each detector's background and noise, and gives the gas above them.

Learning is the one step that cannot be vectorised over time, so it happens once a block of frames.
Blocks follow each area's own count of frames, so results do not depend on how frames are batched.
"""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from plumewatch.core.leak.blocks import BLOCK, Blocks
from plumewatch.core.leak.blocks import Array as Array

_FIRST_LESSON = 4  # frames; detectors count as missing until then

# The rows of an area's memory, which has a column for each detector.
(
    LEVEL,  # ppm of background; NaN until the detector has reported
    NOISE,  # ppm; the largest of the scatter, the wander, the step and the floors
    JITTER,  # ppm; the part of that which shows from one reading to the next
    BUSY,  # the share of recent frames with gas
    AIM_EAST,  # the same, weighted by the wind's direction: a plume has one, a fault has none
    AIM_NORTH,
    USUAL_EAST,  # the wind's direction over those frames, gas or no gas
    USUAL_NORTH,
    FLAT,  # near 1 while the reading stands high and does not move
    REPEATS,  # the share of readings equal to the one before
    LESSONS,  # blocks learnt from
    _SCATTER,  # ppm by which readings fall below the background
    _WANDER,  # ppm by which the background outruns its estimate
    _SETTLED,  # near 1 once it has been flat for a good while
    _VISITED,  # near 1 while plumes come and go
    _STEP,  # ppm between the values that a coarse detector can give; 0 until seen
    _RAISED,  # near 1 if the last block stood above the background
    _RAISED_EAST,  # the wind's direction in the first block that did
    _RAISED_NORTH,
    _RECENT,  # from here, the last block of readings
) = range(20)
TRAITS = LESSONS + 1  # the rows that the model sees
ROWS = _RECENT + BLOCK

GAS_SIGMAS = 4.0  # a reading this far above its background is gas
_FLOOR_PPM, _FLOOR_SHARE = 0.01, 0.005  # open air is itself uneven by about this much
_FIRST_WANDER = 0.03  # of the background, until the detector shows better or worse
_FOLLOW_S, _ABSORB_S, _VISIT_S = 900.0, 600.0, 1500.0
_NOISE_S, _HABIT_S = 3600.0, 3600.0
_COARSEST_PPM = 500.0  # 1 %LEL of methane
_ZERO, _ONE = np.zeros((), np.float32), np.ones((), np.float32)


def fresh_memory(detectors: int) -> Array:
    memory = np.zeros((ROWS, detectors), np.float32)
    memory[LEVEL] = memory[_RECENT:] = np.nan
    memory[NOISE] = memory[JITTER] = 1
    return memory


def follow(
    memory: Array,
    counts: NDArray[np.int64],
    ppm: Array,
    headings: Array,
    limits: Array,
    period_s: float,
) -> Array:
    """Updates `memory` [row, area, detector], and returns the traits in force at each frame.

    `ppm` is [frame, area, detector], and `counts` the frames that each area has had before.
    `headings` [frame, area, 2] holds the wind's direction, starting one block earlier than `ppm`.
    `limits` [3, area, detector] holds the least reading, full scale and most background.
    """
    frames = len(ppm)
    series = np.concatenate([memory[_RECENT:], ppm])
    traits = np.empty((TRAITS, *ppm.shape), np.float32)
    reached = counts + np.arange(1, frames + 1)[:, None]
    due = (reached % BLOCK == 0) | (reached == _FIRST_LESSON)
    lasts, areas = np.nonzero(due)
    done = 0
    if len(areas):
        spans = lasts + np.arange(1, BLOCK + 1)[:, None]
        blocks = Blocks.of(series[spans, areas], headings[spans, areas], limits[:, areas])
        for first, after in pairwise([0, *np.flatnonzero(np.diff(lasts)) + 1, len(lasts)]):
            end, some = lasts[first] + 1, slice(first, after)
            traits[:, done:end] = memory[:TRAITS, None]
            which = slice(None) if after - first == len(counts) else areas[some]
            learning = memory[:_RECENT, which]
            _Lesson(learning, blocks.part(some), period_s).learn()
            memory[:_RECENT, which], done = learning, end
    traits[:, done:] = memory[:TRAITS, None]
    memory[_RECENT:] = series[-BLOCK:]
    return traits


def excess_over(level: Array, ppm: Array) -> tuple[Array, Array]:
    """Gas above each background, and apart from it the shift that the whole area shares."""
    above = ppm - level
    limit = 0.5 * np.fmax(np.fmin.reduce(level, axis=-1, keepdims=True), _ZERO)
    shared = np.fmin(np.fmax(_among_peers(above, least=3), -limit), limit)
    return above - shared, shared


def faintest_gas(traits: Array) -> Array:
    return np.asarray(GAS_SIGMAS / 2 * (traits[NOISE] + traits[JITTER]))


def is_gas(excess: Array, traits: Array) -> NDArray[np.bool_]:
    return np.asarray(excess > faintest_gas(traits))


def _among_peers(values: Array, least: int = 1) -> Array:
    """A little under the median along the last axis, since gas only ever adds. Else 0."""
    ordered = np.sort(values, axis=-1).reshape(-1, values.shape[-1])
    present = (ordered == ordered).sum(axis=-1)
    typical = ordered[np.arange(len(ordered)), (present - 1) * 2 // 5]
    typical[present < least] = 0
    return np.reshape(typical, (*values.shape[:-1], 1))


def _unit(value: Array) -> Array:
    return value.clip(_ZERO, _ONE)


class _Lesson:
    """One block's readings against the memory, which its steps change in place.

    Each judgement runs from 0 to 1, so that no result hangs on a threshold.
    """

    def __init__(self, memory: Array, block: Blocks, period_s: float) -> None:
        self.memory, self.block, self._block_s = memory, block, BLOCK * period_s
        if not memory[LESSONS].all():
            _meet(memory, block)
        memory[LESSONS] += block.heard
        self._quick = block.heard / np.maximum(memory[LESSONS], _ONE)

        self.noise = noise = memory[NOISE]
        self.excess, self.shared = excess_over(memory[LEVEL], block.ppm)
        quantiles = block.quantiles(self.excess)
        quantiles[quantiles != quantiles] = 0
        self.lowest, low, self.middle, self.high = quantiles
        self.spread, self.gap = self.high - self.lowest, np.minimum(self.middle, low + noise)
        sigmas = self.gap / noise
        self.raised, self.slight = _unit(sigmas - 2), _unit(3 - 0.35 * sigmas)

        # A plume is ragged, and only adds. While one keeps coming, little may be learnt upward,
        # or level and noise would climb on each other until they hid it.
        self.rough = np.where(block.rough == block.rough, block.rough, noise)
        lopsided = np.minimum(self.spread, self.high + 2 * np.minimum(low, _ZERO)) / noise
        jumpy = np.minimum(self.rough, 0.5 * (self.high - low)) / memory[JITTER]
        ragged = _unit(0.5 * np.maximum(lopsided - 1, jumpy) - 1.25)
        visited = memory[_VISITED]
        np.maximum(ragged, visited - visited * self._pace(_VISIT_S), out=visited)
        self.smooth, self.clear = _ONE - ragged, np.maximum(1 - 1.35 * visited, 0.1)

    def learn(self) -> None:
        offset = self._offset()
        self._learn_noise(offset)
        self._learn_level(offset)
        self._learn_habits()
        _set_noise(self.memory, self.block.zero_below)

    def _pace(self, seconds: float) -> Array:
        return self.block.heard * min(self._block_s / seconds, 0.6)

    def _gain(self, seconds: float) -> Array:
        """The first blocks are simply averaged."""
        return np.asarray(np.maximum(self._quick, self._pace(seconds)))

    def _offset(self) -> Array:
        """How much of a raised reading is the detector's own: a plume answers to the wind."""
        memory, block, noise, raised = self.memory, self.block, self.noise, self.raised
        began, settled = memory[_RAISED_EAST : _RAISED_NORTH + 1], memory[_SETTLED]
        vague = began[0] * began[0] + began[1] * began[1] < 0.25
        began += (block.wind - began) * np.maximum(_ONE - memory[_RAISED], vague)
        memory[_RAISED] = raised
        if not raised.any():
            memory[FLAT] = 0
            settled -= settled * self._pace(_ABSORB_S)
            return np.zeros(raised.shape, np.float32)

        memory[FLAT] = flat = raised * _unit(
            2 - self.spread / np.maximum(2 * noise, 0.05 * self.gap)
        )
        # A plume may hold still for a few frames by chance, and for hours at the top of the scale.
        settled += (flat - settled) * self._pace(_ABSORB_S)
        creeping = raised * self.slight * self.smooth * self.clear
        lasting = np.maximum(flat * _unit(5 * settled - 3), creeping)
        in_range = memory[LEVEL] + self.high < 0.95 * block.full_scale

        turned = 0.5 * ((block.wind - began) ** 2).sum(axis=0) * block.steady  # 1 - cos
        stirred = _unit(30 * (block.firm - block.steady + turned) - 0.7)
        alone = (1 - block.firm) * _unit(2 - raised.sum(axis=-1, keepdims=True))
        even = _unit(2 - self.spread / np.maximum(3 * noise, 0.35 * self.gap))
        under_any_wind = raised * even * _unit(3 * turned - 2)
        odds = np.maximum(lasting * np.maximum(stirred, 0.5 * alone), 0.5 * under_any_wind)
        return np.asarray(odds * in_range * self._gain(_ABSORB_S))

    def _learn_noise(self, offset: Array) -> None:
        """A plume only adds, so the scatter is learnt from readings below the background."""
        memory, noise, middle, clear = self.memory, self.noise, self.middle, self.clear
        scatter, jitter, wander = memory[_SCATTER], memory[JITTER], memory[_WANDER]
        slowly, below, width = self._gain(_NOISE_S), middle - self.lowest, self.spread / noise
        dip = np.minimum(np.maximum(-0.7 * self.lowest, 0.5 * np.minimum(below, noise)), 3 * noise)
        gain = np.maximum(slowly, _unit(1.5 - 3 * width) * self._gain(_ABSORB_S))
        scatter += (dip - scatter) * gain * (_ONE - self.raised) * clear
        scatter += offset * (0.7 * below - scatter).clip(_ZERO, noise)
        jitter += (np.minimum(self.rough, 3 * jitter) - jitter) * slowly * clear
        # Drift is small and smooth, or downward. It counts soon, and is forgotten slowly.
        drifting = np.maximum(_unit(2 - 0.4 * width) * self.slight, middle < _ZERO) * clear
        strayed = np.minimum(1.3 * np.abs(middle), 4 * noise) - wander
        wander += np.maximum(strayed, 0.25 * strayed) * drifting * self._pace(_NOISE_S)

    def _learn_level(self, offset: Array) -> None:
        noise, middle, gap = self.noise, self.middle, self.gap
        follows = self._gain(_FOLLOW_S) * (_ONE - self.raised)
        sunk = _unit(-2 - middle / noise) * 0.8  # a background cannot lie above the readings
        up = gap * np.maximum(follows * np.maximum(self.clear, 0.5 * self.smooth), offset)
        down = np.maximum(gap, np.minimum(middle, _ZERO) - 3 * noise) * np.maximum(follows, sunk)
        shared = self.shared.cumsum(axis=0)[-1]  # adds in one order, however many areas there are
        level = self.memory[LEVEL]
        moved = level + (np.where(gap > _ZERO, up, down) + follows * shared * (0.3 / BLOCK))
        # Gas on most detectors passes for a shared shift, and the clean ones then seem to read low.
        lowest = np.fmin(level, np.fmin.reduce(self.block.ppm))
        level[...] = np.minimum(np.maximum(moved, lowest), self.block.max_background)

    def _learn_habits(self) -> None:
        memory, block, gain = self.memory, self.block, self._gain(_HABIT_S)
        gas, habits, step = is_gas(self.excess, memory), memory[BUSY:FLAT], memory[_STEP]
        now = np.zeros_like(habits)
        if gas.any():
            now[0], now[1:3] = gas.sum(axis=0) / BLOCK, (gas * block.headings).sum(axis=1) / BLOCK
        now[3:] = block.wind
        habits += (now - habits) * np.maximum(gain, 0.1 * block.heard)
        memory[REPEATS] += (block.repeats - memory[REPEATS]) * gain
        np.minimum(step, block.least_move, out=step)
        np.copyto(step, block.least_move, where=block.flickers & (step == _ZERO))


def _meet(memory: Array, block: Blocks) -> None:
    """Starts from the readings, but no higher than the peers: a leak may already be under way."""
    new = (block.heard > 0) & (memory[LESSONS] == 0)
    if not new.any():
        return
    lowest, _, middle, high = block.quantiles(block.ppm)
    scatter = 0.5 * (high - lowest)
    peer_level, peer_scatter = _among_peers(middle), _among_peers(scatter)
    ceiling = peer_level + 0.3 * np.abs(peer_level) + 4 * peer_scatter
    memory[LEVEL][new] = np.minimum(np.minimum(middle, ceiling), block.max_background)[new]
    memory[_SCATTER][new] = np.clip(scatter, peer_scatter, 3 * peer_scatter)[new]
    memory[JITTER][new] = memory[_SCATTER][new]
    memory[_WANDER][new] = _FIRST_WANDER * np.abs(memory[LEVEL][new])
    _set_noise(memory, block.zero_below)


def _set_noise(memory: Array, zero_below: Array) -> None:
    level = np.fmax(memory[LEVEL], _ZERO)
    floor = np.maximum(_FLOOR_PPM + _FLOOR_SHARE * level, zero_below / 3)
    if memory[_STEP].any():
        coarsest = np.where((level > 0.1) & (level < 5), 0.5 * level, _COARSEST_PPM)
        floor = np.maximum(floor, 0.5 * np.minimum(memory[_STEP], coarsest))
    np.maximum(np.maximum(memory[_SCATTER], memory[_WANDER]), floor, out=memory[NOISE])
    np.minimum(np.maximum(memory[JITTER], floor), memory[NOISE], out=memory[JITTER])
