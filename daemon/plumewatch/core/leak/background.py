"""Learns each detector's background and noise, and gives the gas above them.

Learning is the one step that cannot be vectorised over time, so it happens once a block of frames.
Blocks follow each area's own count of frames, so results do not depend on how frames are batched.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]  # always of float32

BLOCK = 8
_FIRST_LESSON = 4  # frames; detectors count as missing until then

# The rows of an area's memory, which has a column for each detector.
(
    LEVEL,  # ppm of background; NaN until the detector has reported
    NOISE,  # ppm; the largest of the scatter, the step and the floors
    BUSY,  # the share of recent frames with gas
    AIM_EAST,  # the same, weighted by the wind's direction: a plume has one, a fault has none
    AIM_NORTH,
    FLAT,  # near 1 while the reading stands high and does not move
    REPEATS,  # the share of readings equal to the one before
    LESSONS,  # blocks learnt from
    _SCATTER,  # ppm
    _STEP,  # ppm between the values that a coarse detector can give; 0 until seen
    _RAISED_EAST,  # the wind's direction when the reading last left its background
    _RAISED_NORTH,
    _RECENT,  # from here, the last block of readings
) = range(13)
TRAITS = LESSONS + 1  # the rows that the model sees
ROWS = _RECENT + BLOCK

GAS_SIGMAS = 4.0  # a reading this far above its background is gas
_FLOOR_PPM, _FLOOR_SHARE = 0.01, 0.005  # open air is itself uneven by about this much
_FOLLOW_S, _ABSORB_S, _NOISE_S, _HABIT_S = 1200.0, 600.0, 3600.0, 3600.0
_COARSEST_PPM = 500.0  # 1 %LEL of methane
_ZERO, _ONE = np.float32(0), np.float32(1)
_QUANTILES = np.array([0, 0.15, 0.5, 0.86], np.float32)[:, None, None]


def fresh_memory(detectors: int) -> Array:
    memory = np.zeros((ROWS, detectors), np.float32)
    memory[LEVEL] = memory[_RECENT:] = np.nan
    memory[NOISE] = 1
    return memory


def follow(
    memory: Array,
    counts: NDArray[np.int64],
    ppm: Array,
    headings: Array,
    zero_below: Array,
    period_s: float,
) -> Array:
    """Updates `memory` [row, area, detector], and returns the traits in force at each frame.

    `ppm` is [frame, area, detector], and `counts` the frames that each area has had before.
    `headings` [frame, area, 2] holds the wind's direction, starting one block earlier than `ppm`.
    """
    frames = len(ppm)
    series = np.concatenate([memory[_RECENT:], ppm])
    traits = np.empty((TRAITS, *ppm.shape), np.float32)
    reached = counts + np.arange(1, frames + 1)[:, None]
    due = (reached % BLOCK == 0) | (reached == _FIRST_LESSON)
    done = 0
    for end in (np.flatnonzero(due.any(axis=1)) + 1).tolist():
        traits[:, done:end] = memory[:TRAITS, None]
        areas = slice(None) if due[end - 1].all() else np.flatnonzero(due[end - 1])
        block = slice(end, end + BLOCK)
        learning = memory[:_RECENT, areas]
        _learn(learning, series[block, areas], headings[block, areas], zero_below[areas], period_s)
        memory[:_RECENT, areas] = learning
        done = end
    traits[:, done:] = memory[:TRAITS, None]
    memory[_RECENT:] = series[-BLOCK:]
    return traits


def excess_over(level: Array, ppm: Array) -> tuple[Array, Array]:
    """Gas above each background, and apart from it the shift that the whole area shares."""
    above = ppm - level
    limit = 0.5 * np.fmax(np.fmin.reduce(level, axis=-1, keepdims=True), 0)
    shared = np.fmin(np.fmax(_among_peers(above, least=3), -limit), limit)
    return above - shared, shared


def _among_peers(values: Array, least: int = 1) -> Array:
    """A little under the median along the last axis, since gas only ever adds. Else 0."""
    ordered = np.sort(values, axis=-1).reshape(-1, values.shape[-1])
    present = (ordered == ordered).sum(axis=-1)
    typical = ordered[np.arange(len(ordered)), (present - 1) * 2 // 5]
    typical[present < least] = 0
    return np.reshape(typical, (*values.shape[:-1], 1))


def _quantiles(values: Array, present: NDArray[Any]) -> Array:
    """The lowest, a low, the middle and a high value along the first axis."""
    ranks = (_QUANTILES * (present - 1) + 0.5).astype(np.intp)
    places = ranks * present.size + np.arange(present.size).reshape(present.shape)
    return np.asarray(np.sort(values, axis=0).take(places))


def _unit(value: Array) -> Array:
    return value.clip(_ZERO, _ONE)


def _learn(memory: Array, ppm: Array, headings: Array, zero_below: Array, period_s: float) -> None:
    present = (ppm == ppm).sum(axis=0, dtype=np.float32)
    heard = present > 0
    level, noise, lessons = memory[LEVEL], memory[NOISE], memory[LESSONS]
    new = heard & (lessons == 0)
    if new.any():
        _meet(memory, ppm, present, new)
        _set_noise(memory, zero_below)
    lessons += heard
    quick = heard / np.maximum(lessons, 1)  # the first blocks are simply averaged

    def gain(seconds: float) -> Array:
        return np.maximum(quick, heard * np.float32(min(BLOCK * period_s / seconds, 0.6)))

    excess, shared = excess_over(level, ppm)
    lowest, low, middle, high = np.where(heard, _quantiles(excess, present), 0)
    gap = np.minimum(middle, low + noise)
    raised = _unit(gap / noise - 2)
    flat = raised * _unit(2 - (high - lowest) / np.maximum(2.5 * noise, 0.06 * gap))
    wind = headings.mean(axis=0).T[:, :, None]
    offset = _offset_odds(memory, headings, wind, raised, flat) * gain(_ABSORB_S)

    # A plume only adds, so the scatter is learnt from readings that fall below the background.
    scatter = memory[_SCATTER]
    dip = np.minimum(np.maximum(-0.7 * lowest, 0.5 * np.minimum(middle - lowest, noise)), 3 * noise)
    too_wide = _unit(1.5 - 3 * (high - lowest) / noise)
    scatter += (
        (dip - scatter) * np.maximum(gain(_NOISE_S), too_wide * gain(_ABSORB_S)) * (1 - raised)
    )
    scatter += offset * np.maximum(0.7 * (middle - lowest) - scatter, 0)

    follows = gain(_FOLLOW_S)
    sunk = _unit(-middle / noise - 2) * 0.8  # a background cannot lie above the readings
    level += gap * np.maximum(np.maximum(follows * (1 - raised), sunk), offset)
    level += follows * (1 - raised) * 0.3 * shared.mean(axis=0)
    memory[FLAT] = flat
    _learn_habits(memory, ppm, excess > GAS_SIGMAS * noise, headings, gain(_HABIT_S))
    _set_noise(memory, zero_below)


def _meet(memory: Array, ppm: Array, present: Array, new: NDArray[np.bool_]) -> None:
    """Starts from the readings, but no higher than the peers: a leak may already be under way."""
    lowest, _, middle, high = _quantiles(ppm, present)
    scatter = 0.5 * (high - lowest)
    peer_level, peer_scatter = _among_peers(middle), _among_peers(scatter)
    ceiling = peer_level + 0.3 * np.abs(peer_level) + 4 * peer_scatter
    memory[LEVEL][new] = np.minimum(middle, ceiling)[new]
    memory[_SCATTER][new] = np.clip(scatter, peer_scatter, 3 * peer_scatter)[new]


def _offset_odds(memory: Array, headings: Array, wind: Array, raised: Array, flat: Array) -> Array:
    """How surely a raised reading is the detector's own: a plume would answer to the wind."""
    began = memory[_RAISED_EAST : _RAISED_NORTH + 1]
    began += (wind - began) * np.maximum(1 - raised, (began * began).sum(axis=0) < 0.25)
    turned = 0.5 * ((wind - began) ** 2).sum(axis=0)  # 1 - cos, between two firm winds
    firm = (headings * headings).sum(axis=-1).mean(axis=0)[:, None]
    steady = (wind * wind).sum(axis=0)
    stirred = _unit(40 * (firm - steady + turned * steady) - 0.2)
    alone = (1 - firm) * _unit(2 - raised.sum(axis=-1, keepdims=True))
    everywhere = raised * _unit(3 * turned * steady - 2)
    return np.asarray(np.maximum(flat * np.maximum(stirred, 0.5 * alone), 0.5 * everywhere))


def _learn_habits(
    memory: Array, ppm: Array, gas: NDArray[np.bool_], headings: Array, gain: Array
) -> None:
    moves = np.abs(ppm[1:] - ppm[:-1])
    repeats, moved = (moves == 0).sum(axis=0, dtype=np.float32), moves > 0
    now = np.empty_like(memory[BUSY:FLAT])
    now[0] = gas.sum(axis=0)
    now[1:] = (gas * headings.transpose(2, 0, 1)[..., None]).sum(axis=1)
    memory[BUSY:FLAT] += (now / BLOCK - memory[BUSY:FLAT]) * np.maximum(gain, 0.1 * (gain > 0))
    memory[REPEATS] += (repeats / (BLOCK - 1) - memory[REPEATS]) * gain
    if repeats.any() or memory[_STEP].any():
        step, smallest = memory[_STEP], np.where(moved, moves, np.inf).min(axis=0)
        flickers = (repeats >= 2) & (moved.sum(axis=0) >= 2)
        step[:] = np.where(step > 0, np.minimum(step, smallest), np.where(flickers, smallest, 0))


def _set_noise(memory: Array, zero_below: Array) -> None:
    level = np.fmax(memory[LEVEL], 0)
    step = np.minimum(
        memory[_STEP], np.where((level > 0.1) & (level < 5), 0.5 * level, _COARSEST_PPM)
    )
    floor = np.maximum(_FLOOR_PPM + _FLOOR_SHARE * level, np.maximum(0.5 * step, zero_below / 3))
    memory[NOISE] = np.maximum(memory[_SCATTER], floor)
