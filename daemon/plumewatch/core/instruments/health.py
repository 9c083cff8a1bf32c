"""Which instruments of an area or a surrogate are at fault. It goes by the frames alone."""

import math
from collections.abc import Callable, Collection, Sequence

from msgspec import Struct, field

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


class Gap(Struct, array_like=True, gc=False):
    """A tag that has no good value."""

    missing_s: float = 0.0
    silent_s: float = 0.0  # since any reading, good or bad
    is_calibrating: bool = False
    is_unproven: bool = False  # it was inhibited


class Health(Struct, array_like=True):
    """By slot."""

    faults: dict[int, Fault] = field(default_factory=dict)  # as the fault alarm lists them
    gaps: dict[int, Gap] = field(default_factory=dict)
    paces_s: dict[int, tuple[float, float]] = field(default_factory=dict)  # the last two silences
    well_s: dict[int, float] = field(default_factory=dict)  # since a listed fault went away
    lapses: int = 0
    since_lapse_s: float = 0.0

    @property
    def lost(self) -> set[int]:
        """The slots that give nothing to go by."""
        return {slot for slot, gap in self.gaps.items() if gap.is_unproven}.union(
            slot
            for slot, fault in self.faults.items()
            if fault not in _STILL_READ and self.well_s.get(slot, 0.0) < LOST_S
        )

    def await_proof(self, slot: int) -> None:
        """An inhibit has ended. The detector counts as working from its next good value."""
        self.gaps.setdefault(slot, Gap()).is_unproven = True

    def pace_s(self, slot: int) -> float:
        """How often a slow tag reports. One long silence is an outage, and not yet a pace."""
        return min(self.paces_s.get(slot, (0.0,)))

    def assess(
        self,
        elapsed_s: float,
        values: list[float],
        heard: Sequence[object],
        found: dict[int, Fault],
        inhibited: Collection[int],
        limit_s: Callable[[int], float],
    ) -> bool:
        """Takes a frame's values, and the faults found in them. Says whether anything changed."""
        self.since_lapse_s += elapsed_s
        if not (self.gaps or self.faults or self.paces_s or found or math.isnan(sum(values))):
            return False
        lost = self.lost
        faults: dict[int, Fault] = {s: f for s, f in found.items() if f != "calibrating"}
        for slot, value in enumerate(values):
            gap = self.gaps.pop(slot, None)
            if heard[slot] and gap and gap.silent_s:
                self.paces_s[slot] = gap.silent_s + elapsed_s, self.paces_s.get(slot, (0.0,))[0]
            elif heard[slot]:
                self.paces_s.pop(slot, None)
            if value != value:
                self.gaps[slot] = gap = gap or Gap()
                gap.missing_s += elapsed_s
                gap.silent_s = 0.0 if heard[slot] else gap.silent_s + elapsed_s
                gap.is_calibrating |= found.get(slot) == "calibrating"
                if slot in inhibited:  # that is no fault, and it mends none
                    gap.is_unproven, gap.missing_s = True, gap.missing_s * (slot in self._present)
                elif fault := self._fault_of(slot, gap, limit_s(slot)):
                    faults[slot] = fault
        faults = {slot: fault for slot, fault in faults.items() if slot not in inhibited}
        faults |= {slot: fault for slot, fault in self._present.items() if slot in inhibited}
        return self._settle(faults, elapsed_s) or lost != self.lost

    @property
    def _present(self) -> dict[int, Fault]:
        return {slot: fault for slot, fault in self.faults.items() if slot not in self.well_s}

    def _fault_of(self, slot: int, gap: Gap, limit_s: float) -> Fault | None:
        if gap.missing_s <= limit_s:
            return self._present.get(slot)  # only a good value mends one
        if gap.silent_s > limit_s:
            return "stale"
        if gap.is_calibrating:
            return "calibrating" if gap.missing_s > CALIBRATION_S else None
        return self._present.get(slot) if gap.silent_s else "bad quality"

    def _settle(self, faults: dict[int, Fault], elapsed_s: float) -> bool:
        if self.since_lapse_s > LISTED_S:
            self.lapses = 0
        if faults.keys() - self._present.keys():
            self.lapses, self.since_lapse_s = self.lapses + 1, 0.0
        mended = self.faults.keys() - faults.keys() if self.lapses >= LAPSES else ()
        self.well_s = {slot: self.well_s.get(slot, 0.0) + elapsed_s for slot in mended}
        faults |= {slot: self.faults[slot] for slot in mended}
        changed, self.faults = faults != self.faults, faults
        return changed
