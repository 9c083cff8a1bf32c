"""Watches every area for leaks. Areas of one size and model share each call to it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain

import numpy as np

from plumewatch.core.frames import AreaFrame
from plumewatch.core.leak import background, senses
from plumewatch.core.leak.background import Array
from plumewatch.core.leak.decision import BELIEVED
from plumewatch.core.leak.plain_gas import FAR_SHARE, FAR_SIGMAS
from plumewatch.core.leak.scorer import RecurrentScorer, Scorer
from plumewatch.core.leak.watch import LeakState, LeakView, Watch
from plumewatch.core.leak.windowed import WindowedScorer
from plumewatch.errors import UserError
from plumewatch.messages.leak import LeakAlarm
from plumewatch.models.leak_spec import LeakSpec
from plumewatch.models.model import Model
from plumewatch.models.windowed_spec import WindowedSpec
from plumewatch.site.areas import Area

__all__ = ["LeakMonitor", "LeakView", "scorer_for"]

_PAIRS_AT_ONCE = 12_000  # frames x detectors x sources in one call, which bounds its memory

_Work = tuple[Watch, list[AreaFrame]]


class LeakMonitor:
    def __init__(
        self,
        areas: Sequence[Area],
        models: Mapping[str, Model],
        states: Mapping[str, LeakState | None] = {},
    ) -> None:
        used = {id(models[area.name]): models[area.name] for area in areas}
        scorers = {key: scorer_for(model) for key, model in used.items()}
        self.watches = {
            a.name: Watch(a, models[a.name], scorers[id(models[a.name])], states.get(a.name))
            for a in areas
        }

    def evaluate(self, frames: Sequence[AreaFrame]) -> list[tuple[str, LeakAlarm]]:
        """The changes that these frames cause, by area name. Each area's must come in order."""
        changes = []
        for name, outcome in self.outcomes(frames):
            if isinstance(outcome, Exception):
                raise outcome
            changes.append((name, outcome))
        return changes

    def outcomes(self, frames: Sequence[AreaFrame]) -> Iterator[tuple[str, LeakAlarm | Exception]]:
        """The same, but an error in one area's step is given, and costs no other area its alarm."""
        by_area: dict[str, list[AreaFrame]] = defaultdict(list)
        for frame in frames:
            by_area[frame.area].append(frame)
        alike: dict[object, list[_Work]] = defaultdict(list)
        for name, own in by_area.items():
            alike[self.watches[name].kind].append((self.watches[name], own))
        for work in alike.values():
            for part in _parts(work):
                yield from _advance(part)

    def swap(self, area: str, model: Model) -> None:
        """The alarm and the backgrounds carry on. Raises UserError if the model does not fit."""
        sharing = (w.scorer for w in self.watches.values() if w.model is model)
        old = self.watches[area]
        self.watches[area] = Watch(
            old.area, model, next(sharing, None) or scorer_for(model), old.state
        )

    def copy_for(self, area: str, state: LeakState | None) -> "LeakMonitor":
        """A monitor of that area alone, from another state."""
        copy, watch = LeakMonitor((), {}), self.watches[area]
        copy.watches[area] = Watch(watch.area, watch.model, watch.scorer, state)
        return copy

    def view(self, area: str) -> LeakView:
        return self.watches[area].view()


def scorer_for(model: Model) -> Scorer:
    spec = model.manifest.spec
    if isinstance(spec, LeakSpec):
        return RecurrentScorer(model, spec)
    if isinstance(spec, WindowedSpec):
        return WindowedScorer(model, spec)
    raise UserError(
        "an area's `model` is not a leak model. Remove the key to use the built-in one, or "
        "make one with `plumewatch-export leak SITE`."
    )


def _parts(work: list[_Work]) -> Iterator[list[_Work]]:
    """Cuts the work into blocks of bounded size in which every area has as many frames."""
    area = work[0][0].area
    room = max(1, _PAIRS_AT_ONCE // ((len(area.detectors) + 4) * len(area.sources)))
    for first in range(0, len(work), room):
        part, done = work[first : first + room], 0
        while part:
            end = min(done + room // len(part), *(len(frames) for _, frames in part))
            yield [(watch, frames[done:end]) for watch, frames in part]
            part, done = [item for item in part if len(item[1]) > end], end


def _advance(part: list[_Work]) -> Iterator[tuple[str, LeakAlarm | Exception]]:
    try:
        table, stirring = _score(part)
    except Exception as error:  # noqa: BLE001
        if len(part) == 1:
            yield part[0][0].area.name, error
        for work in part if len(part) > 1 else ():
            yield from _advance([work])
        return
    for n, (watch, own) in enumerate(part):
        if stirring[n] or not watch.state.decision.at_rest:
            try:
                for alarm in watch.decide(own, table[:, n]):
                    yield watch.area.name, alarm
            except Exception as error:  # noqa: BLE001
                yield watch.area.name, error


def _score(part: list[_Work]) -> tuple[Array, list[bool]]:
    """The evidence [frame, area, field], and for each area whether it shows any sign of gas."""
    watches = [watch for watch, _ in part]
    frames = list(chain.from_iterable(zip(*(frames for _, frames in part), strict=True)))
    shape = (-1, len(watches))
    ppm = _floats([frame.ppm for frame in frames], shape)
    wind = _floats([(frame.wind_east, frame.wind_north) for frame in frames], shape)
    for watch, first in zip(watches, wind[0], strict=True):
        if not watch.state.senses.count:
            watch.senses.start_under(first)
    sensed = senses.sense([watch.senses for watch in watches], ppm, wind)
    before = np.array([watch.state.memory for watch in watches])
    evidence, states = watches[0].scorer.score(ppm, wind, sensed, before)

    gas, faintest, far = _gas(
        sensed, ppm, np.array([watch.senses.max_background for watch in watches])
    )
    table = np.concatenate(
        [evidence.leak[..., None], evidence.unlisted[..., None], *evidence[2:], gas, faintest, far],
        axis=-1,
    )
    latest = table[-1, :, : 2 + evidence.sources.shape[-1]].tolist()
    stirring = ((evidence.leak.max(axis=0) >= BELIEVED) | far.any(axis=(0, 2))).tolist()
    for n, watch in enumerate(watches):
        watch.state.memory[...], watch.state.chances = states[n], latest[n]
    return table, stirring


def _floats(rows: Sequence[Sequence[float]], shape: tuple[int, int]) -> Array:
    flat = np.fromiter(chain.from_iterable(rows), np.float64, len(rows) * len(rows[0]))
    return np.clip(flat, -1e30, 1e30).astype(np.float32).reshape(*shape, len(rows[0]))


def _gas(sensed: senses.Sensed, ppm: Array, max_background: Array) -> tuple[Array, ...]:
    """The detectors' fields of FrameEvidence. A reading over the limit needs no background."""
    excess, traits = sensed.readings[senses.EXCESS], sensed.readings[senses.TRAITS_FROM :]
    gas = excess * background.is_gas(excess, traits)
    gas[sensed.readings[senses.WORKING] == 0] = np.nan
    over = ppm > max_background
    np.fmax(gas, np.maximum(excess, ppm - max_background), out=gas, where=over)
    return (
        gas,
        background.faintest_gas(traits),
        over
        | (gas > np.maximum(FAR_SIGMAS * traits[background.NOISE], FAR_SHARE * max_background)),
    )
