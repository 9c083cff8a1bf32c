"""The instruments of an area or a surrogate: raw frames in, believed values and faults out.

Its state is a function of the frames that it has been given, so the journal can make it again.
"""

import math
from collections.abc import Callable, Collection, Iterator
from operator import mul
from typing import NamedTuple

from msgspec import Struct, field

from plumewatch.core.frames import AreaFrame
from plumewatch.core.framing.cells import Frame
from plumewatch.core.framing.holds import Holds
from plumewatch.core.instruments import signals
from plumewatch.core.instruments.checks import Checks
from plumewatch.core.instruments.health import LEARNT_STALE_S, STALE_FRAMES, Health, stale_limit
from plumewatch.core.instruments.samples import Samples
from plumewatch.core.instruments.signals import Scale, Signal
from plumewatch.messages.alarms import Fault
from plumewatch.site.areas import Area

WIND_PAIR_S = 60.0  # a speed and a direction that come this far apart still make one wind


class PanelState(Struct):
    index: int | None = None  # of the last frame
    health: Health = field(default_factory=Health)
    holds: Holds | None = None  # from the first hold
    samples: Samples | None = None  # an area's
    wind: dict[int, tuple[float, float]] = field(default_factory=dict)  # last mean and its start


class Checked(NamedTuple):
    """One frame; or, with no values, the moment when a run of empty frames became too long."""

    start: float
    values: list[float]  # by slot, in each tag's own unit; NaN is missing
    has_new_faults: bool
    area_frame: AreaFrame | None = None


class Panel:
    """`interval_s` gives the time between a tag's uploads, for which its readings may be owed."""

    def __init__(
        self,
        state: PanelState,
        tag_signals: list[Signal],
        period_s: float,
        stale_s: float | None,
        interval_s: Callable[[int], float],
    ) -> None:
        self.state, self.signals, self._period_s = state, tag_signals, period_s
        self._setting, self._interval_s = stale_s, interval_s
        self.stale_s = stale_limit(period_s, stale_s)

    def limit_s(self, slot: int) -> float:
        """A tag that is missing for longer is at fault."""
        if self._setting:
            return self.stale_s
        learnt_s = min(STALE_FRAMES * self.state.health.pace_s(slot), LEARNT_STALE_S)
        return max(self.stale_s + 1.5 * self._interval_s(slot), learnt_s)

    def take(self, frame: Frame, inhibited: Collection[int] = ()) -> Iterator[Checked]:
        """Held values may fill frames before this one. The state is as of each that it gives."""
        state, period_s = self.state, self._period_s
        if frame.holds and state.holds is None:
            state.holds = Holds()
        for each in state.holds.fill(frame, state.index, period_s) if state.holds else (frame,):
            if not any(each.cells):
                continue
            skipped = 0 if state.index is None else max(each.index - state.index - 1, 0)
            if skipped:
                yield self._skip(each.index - skipped, skipped, inhibited)
            state.index = each.index
            values = signals.means(self.signals, each.cells)
            for slot in inhibited:
                values[slot] = math.nan
            yield self._check(each, skipped, values, inhibited)

    def _skip(self, first: int, count: int, inhibited: Collection[int]) -> Checked:
        size, period_s = len(self.signals), self._period_s
        changed = self.state.health.assess(
            count * period_s, [math.nan] * size, [False] * size, {}, inhibited, self.limit_s
        )
        return Checked(first * period_s + min(self.stale_s, count * period_s), [], changed)

    def _check(
        self, frame: Frame, skipped: int, values: list[float], inhibited: Collection[int]
    ) -> Checked:
        changed = self.state.health.assess(
            self._period_s, values, frame.cells, {}, inhibited, self.limit_s
        )
        return Checked(frame.index * self._period_s, values, changed)


class AreaPanel(Panel):
    def __init__(self, state: PanelState, area: Area, interval_s: Callable[[int], float]) -> None:
        tag_signals = [Signal.of_detector(area, detector) for detector in area.detectors]
        tag_signals += Signal.of_wind(area.wind) if area.wind else []
        super().__init__(state, tag_signals, area.period_s, area.stale_s, interval_s)
        self._area = area
        self._to_ppm = [area.ppm_per_unit(detector) for detector in area.detectors]
        self._loops = [(slot, d.loop) for slot, d in enumerate(area.detectors) if d.loop]
        scales = [Scale.of(area, detector) for detector in area.detectors]
        self._checks = Checks(scales, len(tag_signals) - len(scales), area.period_s)
        self._checks.samples = state.samples = state.samples or self._checks.samples

    def _check(
        self, frame: Frame, skipped: int, values: list[float], inhibited: Collection[int]
    ) -> Checked:
        start, first, checks = frame.index * self._period_s, len(self._to_ppm), self._checks
        wind = self._wind(frame, start, values)
        ppm = list(map(mul, values, self._to_ppm))
        checks.update(ppm + values[first:], wind)
        found = checks.faults() | self._loop_faults(frame)
        changed = self.state.health.assess(
            self._period_s, values, frame.cells, found, inhibited, self.limit_s
        )
        for slot in checks.masked():
            if slot < first:
                values[slot] = ppm[slot] = math.nan
            else:
                wind = signals.NO_WIND
        frozen = tuple(slot for slot in sorted(checks.samples.frozen) if slot < first)
        is_wind_frozen = len(frozen) < len(checks.samples.frozen)
        area_frame = AreaFrame(self._area.name, start, skipped, ppm, *wind, frozen, is_wind_frozen)
        return Checked(start, values, changed, area_frame)

    def _loop_faults(self, frame: Frame) -> dict[int, Fault]:
        return {
            slot: fault
            for slot, loop in self._loops
            for milliamps in frame.cells[slot].values()
            if (fault := signals.loop_fault(loop, milliamps))
        }

    def _wind(self, frame: Frame, start: float, values: list[float]) -> tuple[float, float]:
        if not (wind := self._area.wind):
            return signals.NO_WIND
        cells, pair, last = frame.cells[-2:], values[-2:], self.state.wind
        if all(cells):
            last.clear()
        elif any(cells):  # the two tags are sent at different times
            heard, silent = (0, 1) if cells[0] else (1, 0)
            value, since = last.get(silent, (math.nan, start))
            last[heard] = pair[heard], start
            pair[silent] = value if start - since <= WIND_PAIR_S else math.nan
        if len(cells[1]) > 1:
            cells = [signal.good(c) for signal, c in zip(self.signals[-2:], cells, strict=True)]
        return signals.wind_vector(wind, cells, pair)
