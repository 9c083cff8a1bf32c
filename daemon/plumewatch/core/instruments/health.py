"""Which instruments of an area or a surrogate are at fault."""

import math

from msgspec import Struct

from plumewatch.core.framing.framer import Framer
from plumewatch.core.framing.window import Cell
from plumewatch.messages.alarms import Fault

STALE_FRAMES = 3
STALE_S = 10.0  # the least default
LEARNT_STALE_S = 1800.0  # the most that a slow tag's own pace can stretch the default to
CALIBRATION_S = 1800.0
RELAPSES, STEADY_S = 3, 600.0  # a fault that keeps coming back must stay away this long


def stale_limit(period: float, setting: float | None) -> float:
    """Never so short that a tag could be stale while its last frame is still open."""
    return max(setting, 2 * period) if setting else max(STALE_FRAMES * period, STALE_S)


class SavedHealth(Struct, array_like=True):
    faults: dict[int, Fault]
    missing_s: dict[int, float]


class Health:
    """Counts in frames, so that a clock step changes nothing and a backlog gives what live does."""

    def __init__(self, framer: Framer, stale_s: float | None) -> None:
        self.faults: dict[int, Fault] = {}  # by slot
        self.calibrating: set[int] = set()  # until the next good value
        self.unproven: set[int] = set()  # back in service, and likewise
        self._framer, self._setting = framer, stale_s
        self._stale_s = stale_limit(framer.window.period, stale_s)
        self._missing_s: dict[int, float] = {}
        self._age_s = 0.0
        self._lapses: dict[
            int, tuple[int, float]
        ] = {}  # how many in a row, and the age at the last

    @property
    def lost(self) -> set[int]:
        """The slots that give nothing to go by."""
        return self.unproven.union(slot for slot, fault in self.faults.items() if fault != "clock")

    def assess(self, cells: list[Cell], values: list[float], skipped: int, stuck: set[int]) -> bool:
        """Takes a closed frame. Says whether anything changed."""
        framer = self._framer
        total, elapsed = sum(values), (skipped + 1) * framer.window.period
        self._age_s += elapsed
        if total == total and not (self._missing_s or self.faults or stuck or any(framer.offsets)):
            return False
        self._missing_s = {
            slot: self._missing_s.get(slot, 0.0) + elapsed
            for slot, value in enumerate(values)
            if math.isnan(value)
        }
        self.calibrating.intersection_update(self._missing_s)
        faults: dict[int, Fault] = {slot: "clock" for slot, o in enumerate(framer.offsets) if o}
        faults.update(dict.fromkeys(stuck, "stuck"))
        for slot, seconds in self._missing_s.items():
            if fault := self._fault_of_missing(slot, seconds, was_heard=bool(cells[slot])):
                faults[slot] = fault
        proven = self.unproven - self._missing_s.keys()
        self.unproven -= proven
        return self._settle(faults) or bool(proven)

    def assess_silence(self, seconds: float) -> bool:
        """No frames close while nothing arrives, so this goes by the monotonic clock."""
        if seconds <= self._stale_s:
            return False
        silent = [s for s in range(self._framer.window.size) if seconds > self._limit(s)]
        self._missing_s.update(dict.fromkeys(silent, math.inf))
        return self._settle(self.faults | dict.fromkeys(silent, "stale"))

    def forgive(self, slot: int) -> None:
        """Its readings were blanked on purpose, which is no fault."""
        self.unproven.add(slot)
        self._missing_s[slot] = 0.0
        self.faults.pop(slot, None)

    def _fault_of_missing(self, slot: int, seconds: float, was_heard: bool) -> Fault | None:
        if seconds <= self._limit(slot):
            return None
        if not self._framer.window.live[slot]:
            return "stale"
        if slot in self.calibrating:
            return "calibrating" if seconds > CALIBRATION_S else None
        return "bad quality" if was_heard else self.faults.get(slot)

    def _limit(self, slot: int) -> float:
        learnt = 0 if self._setting else STALE_FRAMES * self._framer.window.pace(slot)
        return max(self._stale_s, min(learnt, LEARNT_STALE_S))

    def _settle(self, faults: dict[int, Fault]) -> bool:
        for slot in faults.keys() | self.faults.keys():
            count, last = self._lapses.get(slot, (0, 0.0))
            if self._age_s - last > STEADY_S:
                count = 0
            if slot in faults:
                self._lapses[slot] = count + (slot not in self.faults), self._age_s
            elif count >= RELAPSES:
                faults[slot] = self.faults[slot]
        changed, self.faults = faults != self.faults, faults
        return changed

    def save(self) -> SavedHealth:
        return SavedHealth(self.faults, self._missing_s)

    def restore(self, saved: SavedHealth, moved: dict[int, int]) -> None:
        """`moved` gives the present slot of each saved one that is still in the site file."""
        self.faults = {moved[s]: fault for s, fault in saved.faults.items() if s in moved}
        self._missing_s = {moved[s]: time for s, time in saved.missing_s.items() if s in moved}
