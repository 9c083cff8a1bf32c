"""One leak at a time, from clean air, on sound detectors: the unit of surveys and drills."""

from dataclasses import dataclass

import numpy as np

from plumewatch.units import GASES, ppm_per
from plumewatch_export.simulation.chance import Floats
from plumewatch_export.simulation.dispersion import Physics, turbulent
from plumewatch_export.simulation.instruments import Instruments
from plumewatch_export.simulation.layout import Layout
from plumewatch_export.simulation.releases import Release, faintest_rate
from plumewatch_export.simulation.scenario import Scenario, simulate
from plumewatch_export.trials.winds import Climate

LEAD = 24  # frames of clean air, from which backgrounds are learnt
_MONITOR_PPM = {"methane": (0.05, 2.0), "hydrogen": (0.5, 0.0)}  # noise, and open air's own gas
_PLAIN_TO_SEE = 15  # times the faintest leak


@dataclass(frozen=True)
class Trial:
    seed: tuple[int, ...]
    source: int | None  # None for no leak
    rate_kg_h: float
    wind: Floats  # the mean by frame, from the start of the lead

    def play(
        self,
        layout: Layout,
        physics: Physics = turbulent,
        end: int | None = None,
        instruments: Instruments | None = None,
    ) -> Scenario:
        """Any layout with the same sources meets the same weather."""
        frames = len(self.wind)
        leak = Release(self.source, LEAD, end or frames, self.rate_kg_h)
        return simulate(
            self.seed,
            layout,
            frames,
            releases=[] if self.source is None else [leak],
            wind=self.wind,
            instruments=instruments or usual_instruments(layout),
            physics=physics,
            faults=False,
        )


def plan(
    layout: Layout,
    climate: Climate,
    rate_kg_h: float,
    frames: int,
    each: int,
    seed: tuple[int, ...],
) -> list[Trial]:
    """Every source leaks for `frames`, under the same `each` winds. Winds vary slowest."""
    winds = climate.stretches(np.random.default_rng(seed), each, LEAD + frames, layout.period_s)
    return [
        Trial((*seed, n + 1, source + 1), source, rate_kg_h, wind)
        for n, wind in enumerate(winds)
        for source in range(len(layout.sources))
    ]


def usual_frames(layout: Layout) -> int:
    """An hour of one-minute frames; ten minutes of quick ones."""
    return int(np.clip(600 // layout.period_s, 60, 240))


def usual_instruments(layout: Layout) -> Instruments:
    """Limits that the site declares are kept. Else a %LEL detector reads from 1 to 100 %LEL."""
    count = len(layout.detectors)
    percent_lel = ppm_per("%LEL", GASES[layout.gas].lel_percent_vol)
    zero_below = np.zeros(count) if layout.zero_below is None else layout.zero_below
    full_scale = np.full(count, np.inf) if layout.full_scale is None else layout.full_scale
    noise, ambient = _MONITOR_PPM[layout.gas]
    if layout.coarse:
        zero_below = np.where(zero_below > 0, zero_below, percent_lel)
        full_scale = np.where(np.isfinite(full_scale), full_scale, 100 * percent_lel)
    return Instruments(
        noise=np.maximum(noise, 0.1 * zero_below),
        offset=np.zeros(count),
        zero_below=zero_below,
        full_scale=full_scale,
        ambient=ambient,
        drift=noise,
        lag_s=10.0,
    )


def usual_rate(layout: Layout) -> float:
    """A round number of kg/h that these detectors see plainly in a fair wind."""
    faintest_ppm = float(np.median(usual_instruments(layout).faintest))
    rates = [faintest_rate(layout, source, faintest_ppm) for source in layout.sources]
    return float(f"{_PLAIN_TO_SEE * np.median(rates):.1g}")
