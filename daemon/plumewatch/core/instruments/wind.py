"""Finds an anemometer that has stopped varying as real wind does. `slots` are its two tags.

A tag that repeats exactly is found soonest. The speed and heading of the wind vector are checked
too, within a tolerance, because the tags of a seized instrument still change if they are noisy or
are east and north components. The speed is reported on the first tag, the heading on the second.
"""

import math

from plumewatch.core.instruments.samples import FROZEN_SAMPLES, Samples, Spell

STUCK_SAMPLES = 10  # for a tag that used to change every minute
STEADY_SAMPLES = 30  # within the tolerance, which real wind may keep to for ten minutes
UNPROVEN_SAMPLES = 90  # for one that has not yet shown whether it is coarse
SLOW_STUCK_SAMPLES = 120  # for one that is coarse or seldom updated
CALM_SAMPLES = 12 * 60  # no calm is dead for longer
STALL_M_S = 1.0  # in less wind, a vane or cups may stand still
# Over electrical noise and rounding, and well under what the steadiest wind does in half an hour.
SAME_SPEED_M_S, SAME_HEADING = 0.03, math.radians(1)
FINE_MOVE = 5.0  # tolerances: an instrument that has moved by less is not a coarse one


def note_spells(samples: Samples) -> None:
    if not samples.wind:
        return
    (speed, heading), samples.wind = samples.wind, None
    is_calm = speed < STALL_M_S
    turn = math.remainder(heading - samples.heading.mean, math.tau)
    same_heading = SAME_HEADING * max(STALL_M_S / speed, 1)  # rounding turns a short vector more
    _note(samples.speed, speed, speed - samples.speed.mean, SAME_SPEED_M_S, is_calm)
    _note(samples.heading, heading, turn, same_heading, is_calm)


def _note(spell: Spell, value: float, move: float, tolerance: float, is_calm: bool) -> None:
    if not abs(move) <= tolerance:
        spell.is_fine |= abs(move) < FINE_MOVE * tolerance and not is_calm
        spell.mean, spell.repeats = value, 0
    elif not is_calm or spell.repeats < FROZEN_SAMPLES:  # a calm does not count toward a fault
        spell.repeats += 1
        spell.mean += move / (spell.repeats + 1)


def find_steady(samples: Samples, slots: range) -> set[int]:
    spells = zip(slots, (samples.speed, samples.heading), strict=False)
    return {slot for slot, spell in spells if spell.repeats >= FROZEN_SAMPLES}


def find_frozen(samples: Samples, slots: range) -> set[int]:
    still = {s for s in slots if samples.repeats[s] >= FROZEN_SAMPLES or s not in samples.varied}
    return still | find_steady(samples, slots)


def find_stuck(samples: Samples, slots: range) -> set[int]:
    """A wind that has never changed at all is taken for a fixed value, which is no fault."""
    if samples.varied.isdisjoint(slots):
        return set()
    first, second = slots
    if samples.last_wind_m_s < STALL_M_S:  # time spent in a calm does not count against the vane
        samples.repeats[second] = min(samples.repeats[second], FROZEN_SAMPLES)
    return {
        slot
        for slot, other, spell in ((first, second, samples.speed), (second, first, samples.heading))
        if samples.repeats[slot] >= _patience(samples, slot, other)
        or _is_seized(samples, slot, spell)
    }


def _is_seized(samples: Samples, slot: int, spell: Spell) -> bool:
    """A tag that is not lively is left to its own repeats, which allow for a coarse instrument."""
    is_long = spell.repeats >= (STEADY_SAMPLES if spell.is_fine else UNPROVEN_SAMPLES)
    return is_long and (samples.is_lively(slot) or slot in samples.stuck)


def _patience(samples: Samples, slot: int, other: int) -> int:
    """Cups start in less wind than a vane, so a calm excuses them only while the vane rests too."""
    is_speed = slot < other
    if samples.last_wind_m_s < STALL_M_S and not (is_speed and samples.is_varying(other)):
        return CALM_SAMPLES
    if slot not in samples.varied:
        return UNPROVEN_SAMPLES
    should_vary = samples.is_lively(slot) and samples.is_lively(other)
    return STUCK_SAMPLES if should_vary else SLOW_STUCK_SAMPLES
