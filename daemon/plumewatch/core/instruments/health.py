"""Which instruments of an area or a surrogate are at fault."""

import math

from msgspec import Struct

from plumewatch.core.framing.framer import Framer
from plumewatch.messages.alarms import Fault

STALE_FRAMES = 3
STALE_S = 10.0  # the least default
LEARNT_STALE_S = 1800.0  # the most that a slow tag's own pace can stretch the default to
CALIBRATION_S = 1800.0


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
        self._framer, self._setting = framer, stale_s
        self._stale_s = stale_limit(framer.window.period, stale_s)
        self._missing_s: dict[int, float] = {}

    def assess(self, values: list[float], skipped: int, stuck: set[int]) -> bool:
        """Takes a closed frame. Says whether the faults changed."""
        framer = self._framer
        total = sum(values)
        if total == total and not (self._missing_s or self.faults or stuck or any(framer.offsets)):
            return False
        elapsed = (skipped + 1) * framer.window.period
        self._missing_s = {
            slot: self._missing_s.get(slot, 0.0) + elapsed
            for slot, value in enumerate(values)
            if math.isnan(value)
        }
        self.calibrating.intersection_update(self._missing_s)
        faults: dict[int, Fault] = {slot: "clock" for slot, o in enumerate(framer.offsets) if o}
        faults.update(dict.fromkeys(stuck, "stuck"))
        for slot, seconds in self._missing_s.items():
            if fault := self._fault_of_missing(slot, seconds):
                faults[slot] = fault
        return self._settle(faults)

    def assess_silence(self, seconds: float) -> bool:
        """No frames close while nothing arrives, so this goes by the monotonic clock."""
        if seconds <= self._stale_s:
            return False
        silent = [s for s in range(self._framer.window.size) if seconds > self._limit(s)]
        self._missing_s.update(dict.fromkeys(silent, math.inf))
        return self._settle(self.faults | dict.fromkeys(silent, "stale"))

    def forgive(self, slot: int) -> None:
        """Its readings were blanked on purpose. If it is silent, that still counts."""
        if self._framer.window.live[slot]:
            self._missing_s.pop(slot, None)
            self.faults.pop(slot, None)

    def _fault_of_missing(self, slot: int, seconds: float) -> Fault | None:
        if seconds <= self._limit(slot):
            return None
        if not self._framer.window.live[slot]:
            return "stale"
        if slot in self.calibrating:
            return "calibrating" if seconds > CALIBRATION_S else None
        return self.faults.get(slot) if seconds == math.inf else "bad quality"

    def _limit(self, slot: int) -> float:
        gap = self._framer.window.gap[slot]
        if self._setting or gap == math.inf:
            return self._stale_s
        return max(self._stale_s, min(STALE_FRAMES * gap, LEARNT_STALE_S))

    def _settle(self, faults: dict[int, Fault]) -> bool:
        changed, self.faults = faults != self.faults, faults
        return changed

    def save(self) -> SavedHealth:
        return SavedHealth(self.faults, self._missing_s)

    def restore(self, saved: SavedHealth) -> None:
        self.faults, self._missing_s = saved.faults, saved.missing_s
