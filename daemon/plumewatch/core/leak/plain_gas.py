"""Gas that is plain to see raises the leak alarm, whatever the model makes of it.

A reading is plain when it is over the detector's most background. One that is only far above the
learnt background might be an offset, so it counts if it has jumped, or is not the only sign.
Readings are counted, not frames, so that the rule holds at any mix of reporting rates.
"""

from msgspec import Struct, field

# A reading is far above its background when it passes both of these.
FAR_SIGMAS = 20.0
FAR_SHARE = 0.4  # of the detector's most background
JUMP = 0.25  # of the detector's last such reading
STEP_READINGS = 2  # a step to a new offset jumps this often at most
UNBROKEN_READINGS = 4  # in a row, summed over detectors. Stray spikes last one or two.
SCATTERED_READINGS = 8  # within the window; stray spikes come a few times a day
WINDOW_FRAMES, WINDOW_S = 20, 1200.0  # the longer counts
LEAST_SPAN_S = 20.0


class PlainGas(Struct, gc=False):
    times_s: list[float] = field(default_factory=list)  # of the latest plain readings
    runs: dict[str, int] = field(default_factory=dict)  # by detector: plain readings in a row
    last_ppm: dict[str, float] = field(default_factory=dict)  # its last far reading
    far_at_s: float | None = None  # None once the window has passed

    def note(
        self, far: dict[str, float], over: set[str], clean: set[str], at_s: float, period_s: float
    ) -> set[str]:
        """Takes a frame's far readings, with those over the limit. Gives the plain ones."""
        is_no_offset = len(far) > 1 or len(self.times_s) > STEP_READINGS
        plain = {
            tag
            for tag, ppm in far.items()
            if tag in over or is_no_offset or abs(ppm - self.last_ppm.get(tag, 0.0)) > JUMP * ppm
        }
        self.last_ppm |= far
        self.runs = {t: n for t, n in self.runs.items() if t not in clean and t not in far} | {
            tag: self.runs.get(tag, 0) + 1 for tag in plain
        }
        since_s = at_s - max(WINDOW_FRAMES * period_s, WINDOW_S)
        # One frame counts twice at most, so that a glitch on every detector at once is not enough.
        self.times_s = [t for t in self.times_s if t > since_s] + [at_s] * min(len(plain), 2)
        del self.times_s[1:-SCATTERED_READINGS]
        if far:
            self.far_at_s = at_s
        elif self.far_at_s is not None and self.far_at_s <= since_s:
            self.far_at_s, self.last_ppm, self.runs = None, {}, {}
        return plain

    def is_leak(self) -> bool:
        runs, times = self.runs.values(), self.times_s
        is_unbroken = sum(runs) >= UNBROKEN_READINGS and max(runs) > 1
        is_enough = is_unbroken or len(times) >= SCATTERED_READINGS
        return is_enough and times[-1] - times[0] >= LEAST_SPAN_S
