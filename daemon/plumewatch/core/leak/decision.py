"""When an area's leak alarm raises, whom it names, and when it clears. The same for any model."""

import math
from typing import NamedTuple

from msgspec import Struct, field

from plumewatch.core.leak.rose import Rose
from plumewatch.core.leak.senses import CALM_M_S
from plumewatch.site.areas import Area

RAISE = 0.97  # chance of a leak
NAME, UNNAME = 0.8, 0.5  # chances for a source
BELIEVED = 0.5  # under this chance of a leak, an alarm may clear, and its names stay as they are
LIKELY = 0.65  # from this chance of a leak, a raised reading is its gas, and a name may be given
RAISE_FRAMES, RAISE_S = 2, 20.0  # the chance must hold for both
RAISE_SIGHTINGS = 3.7  # recent readings with gas, at most two from a frame: spikes raise no alarm
FADING = 0.05  # of their count, with each round of readings
# Under a fixed wind, steady gas downwind of a source stays hard to tell from an offset. It raises
# once a leak from one source has had this chance, with gas in every frame, for both these spans.
UNBROKEN, UNBROKEN_FRAMES, UNBROKEN_S = 0.9, 12, 240.0
CLEAR_FRAMES = 3
HOLD_FRAMES, HOLD_S = 20, 1200.0  # after the last gas, the alarm stands for the shorter
LOOK_S = 90.0  # for so long the wind must have been one that would show the gas
LONG_LOOK_S = 1200.0  # after so long, the model's doubts no longer keep the alarm up
_LEAD = 0.05  # by which a second named source must be likelier to come first
_FAINT = 0.3  # a sighting this much weaker than the last says less of which wind shows the gas
_SQUARELY = 0.25  # less exposure than this is no look at all
_BLIND_LOOK = 0.1  # what a second is worth when the wind has no direction
_SAME_WIND, _OTHER_WIND = math.cos(math.radians(12)), math.cos(math.radians(30))
_SIGHTING_S = 1800.0  # a sighting gives way to a weaker one, or to other detectors', after this


class Moment(NamedTuple):
    """One frame of one area: the model's evidence, and what the instruments read."""

    leak: float
    unlisted: float
    sources: list[float]
    log_rate: list[float]
    log_rate_spread: list[float]
    exposure: list[float]
    gas: list[float]  # by detector: ppm over background; 0 for none, NaN for no reading
    wind: list[float]  # east and north


class Seen(Struct, array_like=True, gc=False):
    ppm: float
    east: float
    north: float
    at_s: float


class Decision(Struct, gc=False):
    """Stored as it is, so it knows sources and detectors by name."""

    active: bool = False
    named: list[str] = field(default_factory=list)
    unlisted: bool = False
    suspect: str | None = None  # the likeliest listed source when gas was last seen
    seen: dict[str, Seen] = field(default_factory=dict)  # by detector
    witness: tuple[str, Seen] | None = None  # the last clear sighting, and its detector
    gas_at_s: float = 0.0  # when any gas was last seen
    rose: Rose = field(default_factory=Rose)
    streak: int = 0  # frames in a row that argue for changing `active`
    unbroken: int = 0  # frames in a row with gas from one likely source
    sightings: float = 0.0
    looked_s: float = 0.0  # since gas was last seen
    clock_s: float = 0.0  # counts frames while anything is afoot, whatever the time stamps do

    @property
    def at_rest(self) -> bool:
        """Frames with a chance under BELIEVED then change nothing, and may be passed over."""
        return not (self.active or self.clock_s)


def _is_plain_gas(decision: Decision, now: Moment) -> bool:
    """Two detectors read about as much as before, which no doubt of the model's may overrule."""
    least = _FAINT * decision.witness[1].ppm if decision.witness else math.inf
    return sum(ppm > least for ppm in now.gas) >= 2


class Judge:
    """Moves an area's decision on, a frame at a time."""

    def __init__(self, area: Area) -> None:
        self._period_s = area.period_s
        self._raise_frames = max(RAISE_FRAMES, math.ceil(RAISE_S / area.period_s))
        self._unbroken_frames = max(UNBROKEN_FRAMES, math.ceil(UNBROKEN_S / area.period_s))
        self._hold_s = min(HOLD_FRAMES * area.period_s, HOLD_S)
        self.sources = {source.name: n for n, source in enumerate(area.sources)}
        self.detectors = {detector.tag: n for n, detector in enumerate(area.detectors)}
        self._names, self._tags = list(self.sources), list(self.detectors)

    def step(self, was: Decision, now: Moment) -> Decision:
        """The next decision, which is often `was` itself, changed."""
        if all(map(math.isnan, now.gas)):
            return was
        believed = now.leak >= BELIEVED
        if not (believed or was.active):
            return was if was.at_rest else Decision()
        was.clock_s += self._period_s
        counts = now.leak >= LIKELY or not was.active or _is_plain_gas(was, now)
        if not (counts and self._note_gas(was, now)):
            was.looked_s += self._period_s * self._look(was, now)
        if was.active:
            was.streak = 0 if believed else was.streak + 1
            if self._has_ended(was):
                return Decision()
        elif self._has_begun(was, now):
            was.active, was.streak = True, 0
        if was.active and believed:
            self._name(was, now)
        return was

    def adopt(self, decision: Decision) -> Decision:
        """Makes a decision from another layout or model this area's. An active alarm stays so."""
        decision.named = [name for name in decision.named if name in self.sources]
        decision.seen = {tag: s for tag, s in decision.seen.items() if tag in self.detectors}
        if decision.suspect not in self.sources:
            decision.suspect = None
        if decision.witness and decision.witness[0] not in self.detectors:
            decision.witness = None
        decision.looked_s, decision.streak, decision.rose = 0.0, 0, Rose()
        return decision

    def _has_begun(self, decision: Decision, now: Moment) -> bool:
        decision.streak = decision.streak + 1 if now.leak >= RAISE else 0
        fresh = decision.gas_at_s == decision.clock_s
        likely = fresh and now.leak >= UNBROKEN and max(now.sources) >= NAME
        decision.unbroken = decision.unbroken + 1 if likely else 0
        sure = decision.streak >= self._raise_frames and decision.sightings >= RAISE_SIGHTINGS
        decision.sightings *= 1 - FADING * sum(ppm == ppm for ppm in now.gas) / len(now.gas)
        return (sure and fresh) or decision.unbroken >= self._unbroken_frames

    def _has_ended(self, decision: Decision) -> bool:
        if decision.clock_s < decision.gas_at_s + self._hold_s:
            return False
        return decision.looked_s >= (LOOK_S if decision.streak >= CLEAR_FRAMES else LONG_LOOK_S)

    def _note_gas(self, decision: Decision, now: Moment) -> bool:
        most, strongest, witnesses = 0.0, None, 0
        east, north = now.wind
        for tag, ppm in zip(self._tags, now.gas, strict=False):
            if ppm > 0:
                witnesses += 1
                seen, before = Seen(ppm, east, north, decision.clock_s), decision.seen.get(tag)
                if not before or ppm > 1.01 * before.ppm or seen.at_s > before.at_s + _SIGHTING_S:
                    decision.seen[tag] = seen
                if ppm > most:
                    most, strongest = ppm, (tag, seen)
        if strongest is None:
            return False
        likeliest = max(now.sources)
        listed = likeliest > now.unlisted
        decision.suspect = self._names[now.sources.index(likeliest)] if listed else None
        before = decision.witness[1] if decision.witness else None
        if not before or most > _FAINT * before.ppm or decision.clock_s > before.at_s + _SIGHTING_S:
            decision.witness = strongest
        decision.gas_at_s, decision.looked_s = decision.clock_s, 0.0
        decision.sightings += min(witnesses, 2)
        return True

    def _look(self, decision: Decision, now: Moment) -> float:
        """From 0 to 1: how well this frame would have shown the gas, were it still escaping."""
        exposure = now.exposure[self.sources[decision.suspect]] if decision.suspect else 0.0
        exposure = exposure if exposure >= _SQUARELY else 0.0
        if decision.witness is None:
            return max(exposure, _BLIND_LOOK)
        tag, seen = decision.witness
        witness_works = not math.isnan(now.gas[self.detectors[tag]])
        east, north = now.wind
        speed, speed_then = math.hypot(east, north), math.hypot(seen.east, seen.north)
        if not (speed > CALM_M_S and speed_then > CALM_M_S):
            return max(exposure, _BLIND_LOOK * witness_works)
        likeness = (east * seen.east + north * seen.north) / (speed * speed_then)
        if likeness > _OTHER_WIND and not witness_works:
            return 0.0  # the detectors that remain missed the gas under this wind before
        if likeness > _SAME_WIND:
            return 1.0
        return exposure if decision.suspect else _BLIND_LOOK / 2 * witness_works

    def _name(self, decision: Decision, now: Moment) -> None:
        named = [name for name in decision.named if now.sources[self.sources[name]] >= UNNAME]
        if now.leak >= LIKELY and (best := max(now.sources)) >= NAME:
            chances = dict(zip(self._names, now.sources, strict=True))
            named += [name for name in chances if chances[name] >= NAME and name not in named]
            if len(named) > 1 and (
                named[0] not in decision.named or chances[named[0]] < best - _LEAD
            ):
                named.sort(key=chances.__getitem__, reverse=True)
        decision.named = named
        decision.unlisted = now.unlisted >= (UNNAME if decision.unlisted else NAME)

    def recent(self, decision: Decision) -> dict[str, Seen]:
        """Sightings from about when gas was last seen."""
        since = decision.gas_at_s - 2 * _SIGHTING_S
        return {tag: seen for tag, seen in decision.seen.items() if seen.at_s >= since}
