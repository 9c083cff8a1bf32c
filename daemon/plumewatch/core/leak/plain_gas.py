"""Gas that is plain to see raises the leak alarm, whatever the model makes of it.

A reading is plain when it is over the detector's most background. One that is only far above the
learnt background might be an offset, so it counts if it has jumped, or is not the only sign.
A detector gives one reading a frame at most, the frame's mean. Frames in which it is silent do not
break its run, so that the rules hold at any mix of reporting rates.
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
# Where frames are long or reports slow, fewer in a row on one detector do, if they span this long.
LONG_READINGS, LONG_SPAN_S = 3, 300.0
# Puffs: separate minutes in which one detector is over its limit. A faulty one that spikes in
# three minutes of a hundred seldom has this many.
PUFF_MINUTES, PUFF_WINDOW_S = 10, 7200.0


class PlainGas(Struct, gc=False):
    times_s: list[float] = field(default_factory=list)  # of the latest plain readings
    runs: dict[str, int] = field(default_factory=dict)  # by detector: plain readings in a row
    last_ppm: dict[str, float] = field(default_factory=dict)  # its last far reading
    far_at_s: float | None = None  # None once the window has passed
    run_spans_s: dict[str, tuple[float, float]] = field(default_factory=dict)  # first and last
    puffs_s: dict[str, list[float]] = field(default_factory=dict)  # by detector; the latest

    @property
    def is_blank(self) -> bool:
        return self.far_at_s is None and not self.puffs_s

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
        self.run_spans_s = {t: span for t, span in self.run_spans_s.items() if t in self.runs}
        for tag in plain:
            self.run_spans_s[tag] = self.run_spans_s.get(tag, (at_s, at_s))[0], at_s
        self._note_puffs(over, at_s)
        since_s = at_s - max(WINDOW_FRAMES * period_s, WINDOW_S)
        # One frame counts twice at most, so that a glitch on every detector at once is not enough.
        self.times_s = [t for t in self.times_s if t > since_s] + [at_s] * min(len(plain), 2)
        del self.times_s[1:-SCATTERED_READINGS]
        if far:
            self.far_at_s = at_s
        elif self.far_at_s is not None and self.far_at_s <= since_s:
            self.far_at_s, self.last_ppm, self.runs, self.run_spans_s = None, {}, {}, {}
        return plain

    def is_leak(self, plain: set[str]) -> bool:
        """Takes what `note` gave for this frame."""
        return bool(plain) and (self._is_frequent() or any(map(self._is_lasting, plain)))

    def _note_puffs(self, over: set[str], at_s: float) -> None:
        for tag in over:
            times = self.puffs_s.setdefault(tag, [])
            if not times or at_s >= times[-1] + 60:
                times.append(at_s)
        self.puffs_s = {
            tag: recent[-PUFF_MINUTES:]
            for tag, times in self.puffs_s.items()
            if (recent := [t for t in times if t > at_s - PUFF_WINDOW_S])
        }

    def _is_lasting(self, tag: str) -> bool:
        first_s, last_s = self.run_spans_s[tag]
        is_long = self.runs[tag] >= LONG_READINGS and last_s - first_s >= LONG_SPAN_S
        return is_long or len(self.puffs_s.get(tag, ())) >= PUFF_MINUTES

    def _is_frequent(self) -> bool:
        runs, times = self.runs.values(), self.times_s
        is_unbroken = sum(runs) >= UNBROKEN_READINGS and max(runs) > 1
        is_enough = is_unbroken or len(times) >= SCATTERED_READINGS
        return is_enough and times[-1] - times[0] >= LEAST_SPAN_S
