"""Simulated leaks on a ring of detectors, through the whole core, while instruments fail."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from plumewatch.messages.leak import LeakAlarm
from plumewatch_export.simulation.dispersion import Surroundings, puffs, turbulent
from plumewatch_export.simulation.layout import Layout
from plumewatch_export.simulation.releases import Release, faintest_rate
from plumewatch_export.simulation.scenario import simulate
from plumewatch_export.simulation.weather import wind_from
from plumewatch_export.trials.leaks import usual_instruments
from tests.support.ring import DETECTORS, SOURCES, SPEED, VANE, play, ring_site, table_of

LEAK_STARTS_MIN, MINUTES = 45, 200
PLAIN_READINGS = 5  # in a row on one detector, over its limit
LIMITS = {"ppm": 10, "%LEL": 5}  # the most background
VANE_ERROR = 8  # degrees; a standard deviation
WIND = [SPEED, VANE]


@dataclass
class Case:
    """`table` has a row a frame: each detector in its own unit, the speed and the direction."""

    table: np.ndarray
    period_s: float
    unit: str
    leaking: range  # frames
    has_wind: bool = True
    faults: list = field(default_factory=list)
    restarts: list = field(default_factory=list)  # frames

    def play(self):
        site = ring_site(self.unit, self.period_s, self.has_wind)
        return play(site, self.table, restarts=self.restarts)


class EvenPlume:
    """It neither rises nor breaks up into wisps, and the mast stands in the wind that moves it."""

    def __call__(self, rng, weather, emission, detectors):
        wind = weather.by_frame(weather.wind) * np.exp(1j * np.radians(rng.normal(0, VANE_ERROR)))
        self.measured = np.column_stack([wind.real, wind.imag])
        return puffs(weather, emission, detectors, Surroundings(wake_m=1.5, eddy_life_s=120))


def ring_layout(period_s, coarse):
    return Layout("methane", period_s, DETECTORS, np.array(list(SOURCES.values())), coarse)


def leak(seed, ends_min=MINUTES, steady=False, patchy=False):
    """Working instruments. The weather is random, or gusts about one `steady` wind.

    A `patchy` plume is as in training: it may rise and come in wisps, and the mast's wind strays.
    """
    rng = np.random.default_rng((2**42, seed))
    period_s, coarse = rng.choice([60.0, 60.0, 60.0, 10.0]), rng.random() < 0.25
    layout = ring_layout(period_s, coarse)
    start, end, frames = (round(m * 60 / period_s) for m in (LEAK_STARTS_MIN, ends_min, MINUTES))
    instruments, source = usual_instruments(layout), int(rng.integers(len(SOURCES)))
    least = faintest_rate(layout, layout.sources[source], np.median(instruments.faintest))
    release = Release(source, start, end, least * 10 ** rng.uniform(1, 2.5))
    if not coarse and rng.random() < 0.3:
        instruments = replace(instruments, resolution=0.01)
    wind = wind_from(rng.uniform(0, 360), rng.uniform(2, 6), frames) if steady else None
    physics = turbulent if patchy else EvenPlume()
    scenario = simulate(
        (2**42, seed),
        layout,
        frames,
        releases=[release],
        wind=wind,
        instruments=instruments,
        physics=physics,
        faults=False,
    )
    table = table_of(
        scenario.ppm / (500 if coarse else 1), scenario.wind if patchy else physics.measured
    )
    return Case(table, float(period_s), "%LEL" if coarse else "ppm", range(start, end))


def _some(rng):
    return rng.permutation(len(DETECTORS))[: rng.choice([1, 2, 3, 8])]


def _freeze(columns):
    def freeze(case, rng, when):
        chosen = columns(rng)
        case.table[when, chosen] = case.table[when.start, chosen]

    return freeze


def _set(columns, *values):
    def spoil(case, rng, when):
        case.table[when, columns(rng)] = rng.choice(values)

    return spoil


def _freeze_detectors(case, rng, when):
    """A detector that rests at zero, and freezes there, cannot be told from clean air."""
    for column in _some(rng):
        if value := case.table[when.start, column]:
            case.table[when, column] = value


def _go_over_range(case, _, when):
    levels = case.table[when, : len(DETECTORS)]
    levels[levels > 20] = math.inf


def _drop_to_zero(case, rng, when):
    if case.unit == "ppm":
        case.table[when, _some(rng)] = 0


def _die(case, rng, when):
    """A dead sensor still gives a little noise: far below zero, or at zero on a monitor."""
    level = -0.5 * LIMITS[case.unit] if case.unit != "ppm" or rng.random() < 0.5 else 0.005
    for column in _some(rng):
        readings = case.table[when, column]
        readings[:] = rng.normal(level, 0.01, len(readings)).round(2)


def _seize_vane(case, rng, when):
    directions = case.table[when, VANE]
    directions[:] = rng.normal(directions[0], 0.2, len(directions)).round(1)


def _report_slowly(case, rng, _):
    every = round(rng.choice([60, 120]) / case.period_s)
    columns = [*_some(rng), *WIND[: rng.choice([0, 2])]]
    skipped = np.arange(len(case.table)) % every != rng.integers(every)
    case.table[np.ix_(skipped, columns)] = np.nan


def _ramp(case, rng, when):
    column = case.table[when.start :, rng.integers(len(DETECTORS))]
    column += np.linspace(0, 5000 if case.unit == "ppm" else 40, len(column))


def _remove_anemometer(case, *_):
    case.has_wind = False


FAULTS = {
    "silent detectors": _set(_some, math.nan),
    "impossible values": _set(_some, -9999, -999, 1e9),
    "over-range": _go_over_range,
    "frozen detectors": _freeze_detectors,
    "detectors at zero": _drop_to_zero,
    "slow reporting": _report_slowly,
    "a ramp": _ramp,
    "a silent anemometer": _set(lambda _: WIND, math.nan),
    "iced cups": _set(lambda _: SPEED, 0),
    "a frozen vane": _freeze(lambda _: VANE),
    "frozen wind": _freeze(lambda _: WIND),
    "all frozen": _freeze(lambda _: slice(None)),
    "an outage": _set(lambda _: slice(None), math.nan),
    "no anemometer": _remove_anemometer,
    "a restart": lambda case, _, when: case.restarts.append(when.start),
    "dead sensors": _die,
    "a seized, noisy vane": _seize_vane,
}


def faulty_leak(seed, patchy=False):
    """It lasts to the end. One to three faults each begin and end at a random moment."""
    case, rng = leak(seed, patchy=patchy), np.random.default_rng((2**43, seed))
    frames = len(case.table)
    for name in rng.choice(list(FAULTS), rng.integers(1, 4), replace=False):
        start = int(rng.integers(case.leaking.start // 2, frames))
        length = rng.choice([frames, round(frames * rng.random() ** 2) + 1])
        FAULTS[name](case, rng, slice(start, start + length))
        case.faults.append((str(name), start, min(start + length, frames)))
    return case


def wrongs(case):
    """What was published that should not have been, and whether the alarm was ever raised."""
    run = case.play()
    active = run.active("leak")
    found = [
        f"all-clear at frame {run.frame_of(alarm)}"
        for alarm in run.on("leak")
        if isinstance(alarm, LeakAlarm) and alarm.message.startswith("No leak")
    ]
    if not case.has_wind and any("wind" in a.message for a in run.on("leak") if not a.active):
        found.append("it speaks of wind")
    limit, runs = LIMITS[case.unit], np.zeros(len(DETECTORS))
    for frame, row in enumerate(case.table[:, : len(DETECTORS)]):
        is_reading = (row >= 0) & (row != 1e9)
        runs = np.where(is_reading, (runs + 1) * (row > limit), runs)
        if (runs * is_reading).max() >= PLAIN_READINGS and not active[frame]:
            found.append(f"no alarm for plain gas at frame {frame}")
            break
    return found, bool(active.any())


def minutes_to_clear(case):
    """After the gas ends. None if no alarm was active then, and infinite if it never cleared."""
    active = case.play().active("leak")[case.leaking.stop - 1 :]
    if not active[0]:
        return None
    return math.inf if active[-1] else (np.flatnonzero(active)[-1] + 1) * case.period_s / 60
