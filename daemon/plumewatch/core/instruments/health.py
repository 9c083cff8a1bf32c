"""Which instruments of an area or a surrogate are at fault."""

import math
from collections.abc import Collection

from msgspec import Struct, field

from plumewatch.core.framing.framer import Framer
from plumewatch.core.framing.window import Cell
from plumewatch.messages.alarms import Fault

STALE_FRAMES = 3
STALE_S = 10.0  # the least default
LEARNT_STALE_S = 1800.0  # the most that a slow tag's own pace can stretch the default to
CALIBRATION_S = 1800.0
# After this many lapses, each within LISTED_S of the last, the faults are intermittent. They then
# stay listed until none has come for LISTED_S, and each detector stays lost for LOST_S.
LAPSES, LISTED_S, LOST_S = 3, 3600.0, 600.0
_STILL_READ: frozenset[Fault] = frozenset({"clock", "drift", "over range"})


def stale_limit(period: float, setting: float | None) -> float:
    """Never so short that a tag could be stale while its last frame is still open."""
    return max(setting, 2 * period) if setting else max(STALE_FRAMES * period, STALE_S)


class HealthState(Struct, array_like=True):
    """By slot. Times count frames, so a clock step changes nothing."""

    faults: dict[int, Fault] = field(default_factory=dict)  # as the fault alarm lists them
    missing_s: dict[int, float] = field(default_factory=dict)
    well_s: dict[int, float] = field(default_factory=dict)  # since a listed fault went away
    calibrating: set[int] = field(default_factory=set)  # until the next good value
    unproven: set[int] = field(default_factory=set)  # back in service, and likewise
    lapses: int = 0
    since_lapse_s: float = 0.0


class Health:
    def __init__(self, framer: Framer, stale_s: float | None) -> None:
        self.state = HealthState()
        self._framer, self._setting = framer, stale_s
        self._stale_s = stale_limit(framer.window.period, stale_s)

    @property
    def lost(self) -> set[int]:
        """The slots that give nothing to go by."""
        state = self.state
        return state.unproven.union(
            slot
            for slot, fault in state.faults.items()
            if fault not in _STILL_READ and state.well_s.get(slot, 0.0) < LOST_S
        )

    def assess(
        self,
        cells: list[Cell],
        values: list[float],
        skipped: int,
        found: dict[int, Fault],
        inhibited: Collection[int] = (),
    ) -> bool:
        """Takes a closed frame, and the faults found in its values. Says whether any changed."""
        framer, state = self._framer, self.state
        total, elapsed = sum(values), (skipped + 1) * framer.window.period
        state.since_lapse_s += elapsed
        is_well = not (state.missing_s or state.faults or found or any(framer.offsets))
        if total == total and is_well:
            return False
        lost = self.lost
        state.missing_s = {
            slot: state.missing_s.get(slot, 0.0) + elapsed
            for slot, value in enumerate(values)
            if math.isnan(value)
        }
        state.calibrating.intersection_update(state.missing_s)
        state.unproven.intersection_update(state.missing_s)
        faults: dict[int, Fault] = {slot: "clock" for slot, o in enumerate(framer.offsets) if o}
        faults.update(found)
        for slot, seconds in state.missing_s.items():
            if fault := self._fault_of_missing(slot, seconds, was_heard=bool(cells[slot])):
                faults[slot] = fault
        return self._settle(faults, inhibited, elapsed) or lost != self.lost

    def assess_silence(self, seconds: float, inhibited: Collection[int] = ()) -> bool:
        """No frames close while nothing arrives, so this goes by the monotonic clock."""
        if seconds <= self._stale_s:
            return False
        state, lost = self.state, self.lost
        silent = [s for s in range(self._framer.window.size) if seconds > self._limit(s)]
        state.missing_s.update(dict.fromkeys(silent, math.inf))
        faults = self._present()
        faults.update(dict.fromkeys(silent, "stale"))
        return self._settle(faults, inhibited, 0.0) or lost != self.lost

    def forgive(self, slot: int) -> None:
        """Its readings were blanked on purpose. That is no fault, and it mends none."""
        self.state.unproven.add(slot)
        if slot not in self._present():
            self.state.missing_s[slot] = 0.0

    def restore(self, saved: HealthState, moved: dict[int, int]) -> None:
        """`moved` gives the present slot of each saved one that is still in the site file."""
        self.state = HealthState(
            {moved[s]: fault for s, fault in saved.faults.items() if s in moved},
            {moved[s]: time for s, time in saved.missing_s.items() if s in moved},
            {moved[s]: time for s, time in saved.well_s.items() if s in moved},
            {moved[s] for s in saved.calibrating if s in moved},
            {moved[s] for s in saved.unproven if s in moved},
            saved.lapses,
            saved.since_lapse_s,
        )

    def _present(self) -> dict[int, Fault]:
        return {s: fault for s, fault in self.state.faults.items() if s not in self.state.well_s}

    def _fault_of_missing(self, slot: int, seconds: float, was_heard: bool) -> Fault | None:
        if seconds <= self._limit(slot):
            return None
        if not self._framer.window.live[slot]:
            return "stale"
        if slot in self.state.calibrating:
            return "calibrating" if seconds > CALIBRATION_S else None
        return "bad quality" if was_heard else self._present().get(slot)

    def _limit(self, slot: int) -> float:
        learnt = 0 if self._setting else STALE_FRAMES * self._framer.window.pace(slot)
        return max(self._stale_s, min(learnt, LEARNT_STALE_S))

    def _settle(self, faults: dict[int, Fault], inhibited: Collection[int], elapsed: float) -> bool:
        state, before = self.state, self._present()
        faults = {slot: fault for slot, fault in faults.items() if slot not in inhibited}
        faults |= {slot: fault for slot, fault in before.items() if slot in inhibited}
        if state.since_lapse_s > LISTED_S:
            state.lapses = 0
        if faults.keys() - before.keys():
            state.lapses, state.since_lapse_s = state.lapses + 1, 0.0
        mended = state.faults.keys() - faults.keys() if state.lapses >= LAPSES else ()
        state.well_s = {slot: state.well_s.get(slot, 0.0) + elapsed for slot in mended}
        faults |= {slot: state.faults[slot] for slot in mended}
        changed, state.faults = faults != state.faults, faults
        return changed
