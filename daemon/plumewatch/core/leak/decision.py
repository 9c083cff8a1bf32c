"""When an area's leak alarm raises, which sources it identifies, and when it clears.

It is the same for any model. The model can raise the alarm and identify sources, but it can neither
keep plain gas from raising it (plain_gas.py) nor clear it (all_clear.py).
"""

import math
from statistics import median_low

from msgspec import Struct, field, structs

from plumewatch.core.leak.all_clear import HOLD_S, STRONG, UNLISTED, AllClear, Clearance, Witness
from plumewatch.core.leak.evidence import FrameEvidence
from plumewatch.core.leak.plain_gas import PlainGas
from plumewatch.core.leak.rose import Rose
from plumewatch.messages.leak import Awaited
from plumewatch.site.areas import Area

RAISE = 0.97  # chance of a leak
NAME, UNNAME = 0.8, 0.5  # chances for a source
BELIEVED = 0.5  # under this chance of a leak, an alarm's names stay as they are
LIKELY = 0.65  # from this chance of a leak, a raised reading is its gas, and a name may be given
RAISE_FRAMES, RAISE_S = 2, 20.0  # the chance must hold for both
RAISE_SIGHTINGS = 3.7  # recent readings with gas, at most two from a frame: spikes raise no alarm
FADING = 0.05  # of their count, with each round of readings
# Under a fixed wind, steady gas downwind of a source stays hard to tell from an offset. It raises
# once a leak from one source has had this chance, with gas in every frame, for both these spans.
UNBROKEN, UNBROKEN_FRAMES, UNBROKEN_S = 0.9, 12, 240.0
BRIEF_S = 120.0  # gas on one detector for less may be a bump test, and identifies no source
TRACE = 0.05  # of the strongest reading: less is a fading response, and does not count toward that
LINGER_S = 300.0  # after the last gas, the model's sources and rates still rest on it
_LEAD = 0.05  # by which a second named source must be likelier to come first
_SIGHTING_S = 1800.0  # a sighting gives way to a weaker one, or to other detectors', after this


class Seen(Struct, array_like=True, gc=False):
    ppm: float
    east: float
    north: float
    at_s: float


class Estimate(Struct, array_like=True, gc=False):
    """The fields of FrameEvidence that say where the gas comes from, and how fast."""

    unlisted: float
    sources: list[float]
    log_rate: list[float]
    log_rate_spread: list[float]


class Decision(Struct, gc=False):
    """Stored as it is, so it knows sources and detectors by name."""

    active: bool = False
    named: list[str] = field(default_factory=list)
    unlisted: bool = False
    seen: dict[str, Seen] = field(default_factory=dict)  # by detector
    gas_at_s: float = 0.0  # when any gas was last seen
    gassed: list[str] = field(default_factory=list)  # detectors whose last reading was gas
    gas_s: float = 0.0  # for how long it has been seen, summed over detectors
    plain: PlainGas = field(default_factory=PlainGas)
    clearance: Clearance = field(default_factory=Clearance)
    awaited: tuple[Awaited, list[str]] | None = None  # while only the lack of evidence holds it
    rose: Rose = field(default_factory=Rose)
    streak: int = 0  # frames in a row in which the model would raise
    unbroken: int = 0  # frames in a row with gas from one likely source
    sightings: float = 0.0
    clock_s: float = 0.0  # counts frames while anything is afoot, whatever the time stamps do
    estimate: Estimate | None = None  # from the last gas: with none, the model's only wanders

    @property
    def has_recent_gas(self) -> bool:
        return self.clock_s <= self.gas_at_s + LINGER_S

    def as_estimated(self, now: FrameEvidence) -> FrameEvidence:
        return now._replace(**structs.asdict(self.estimate)) if self.estimate else now

    @property
    def at_rest(self) -> bool:
        """Frames with no gas in sight then change nothing, and may be passed over."""
        return not (self.active or self.clock_s)

    @property
    def is_brief(self) -> bool:
        return self.gas_s < BRIEF_S and not (self.named or self.unlisted)


class AlarmLogic:
    """Moves an area's decision on, a frame at a time."""

    def __init__(self, area: Area) -> None:
        self.area, self._period_s = area, area.period_s
        self._raise_frames = max(RAISE_FRAMES, math.ceil(RAISE_S / area.period_s))
        self._unbroken_frames = max(UNBROKEN_FRAMES, math.ceil(UNBROKEN_S / area.period_s))
        self._all_clear = AllClear(area)
        self.sources = {source.name: n for n, source in enumerate(area.sources)}
        self.detectors = {detector.tag: n for n, detector in enumerate(area.detectors)}
        self.limits = {d.tag: area.max_background_ppm(d) for d in area.detectors}
        self._names, self._tags = list(self.sources), list(self.detectors)
        self._kinds = [  # the slots of the detectors that share each limit
            [self.detectors[tag] for tag in self._tags if self.limits[tag] == limit]
            for limit in set(self.limits.values())
        ]

    def step(self, was: Decision, now: FrameEvidence) -> Decision:
        """The next decision, which is often `was` itself, changed."""
        believed, has_readings = now.leak >= BELIEVED, not all(map(math.isnan, now.gas))
        if not (was.active or has_readings):
            return was
        was.clock_s += self._period_s
        if was.active:
            now = self._without_noise(was, now)
        plain = self._note_plain_gas(was, now)
        is_plain = was.plain.is_leak(plain)
        was.gassed = [tag for tag in was.gassed if now.gas[self.detectors[tag]] != 0]
        if not (believed or was.active):
            if was.plain.far_at_s is None:  # only puffs are still worth remembering
                has_puffs = bool(was.plain.puffs_s)
                return Decision(plain=was.plain, clock_s=was.clock_s) if has_puffs else Decision()
            was.sightings = 0.0
        spans = self._all_clear.note_frame(was.clearance, now, was.clock_s)
        counts = (
            now.leak >= LIKELY
            or is_plain
            or (self._is_as_before(was, now, plain) if was.active else believed or bool(plain))
        )
        if counts and self._note_gas(was, now):
            self._all_clear.note_gas(was.clearance, now, spans, was.named)
        elif was.active:
            self._all_clear.note_clean_air(was.clearance, now, spans, was.named)
        if not was.active:
            was.active = self._has_begun(was, now) or is_plain
        elif was.clock_s < was.gas_at_s + HOLD_S:
            was.awaited = None
        else:
            was.awaited = self._all_clear.awaited(was.clearance, now, was.clock_s)
            if not (was.awaited or was.plain.runs):
                return Decision()
        if was.active and was.has_recent_gas:
            was.estimate = Estimate(now.unlisted, now.sources, now.log_rate, now.log_rate_spread)
            if believed and has_readings and not was.is_brief:
                self._name(was, now)
        return was

    def adopt(self, decision: Decision) -> Decision:
        """Makes a decision from another layout or model this area's. An active alarm stays so."""
        decision.named = [name for name in decision.named if name in self.sources]
        decision.seen = {tag: s for tag, s in decision.seen.items() if tag in self.detectors}
        decision.gassed = [tag for tag in decision.gassed if tag in self.detectors]
        clearance = decision.clearance
        known = {tag: Witness(math.inf, seen.ppm) for tag, seen in decision.seen.items()}
        known |= clearance.witnesses
        clearance.witnesses = {tag: each for tag, each in known.items() if tag in self.detectors}
        suspects = decision.named or ([UNLISTED] if decision.unlisted else self._names)
        clearance.evidence_s = dict.fromkeys(suspects, 0.0)
        decision.streak, decision.rose, decision.estimate = 0, Rose(), None
        return decision

    def _without_noise(self, decision: Decision, now: FrameEvidence) -> FrameEvidence:
        """Drops what is weak for this leak, and would be noise on most detectors of its kind.

        A detector may have learnt too little noise from its first frames, and is slow to mend that.
        """
        if not any(ppm > 0 for ppm in now.gas):
            return now
        weak = STRONG * max((w.peak_ppm for w in decision.clearance.witnesses.values()), default=0)
        gas = list(now.gas)
        for slots in self._kinds:
            noise = min(median_low(now.faintest[slot] for slot in slots), weak)
            for slot in slots:
                if gas[slot] < noise and not now.far[slot]:
                    gas[slot] = 0.0
        return now._replace(gas=gas)

    def _note_plain_gas(self, decision: Decision, now: FrameEvidence) -> set[str]:
        if decision.plain.is_blank and not any(now.far):
            return set()
        readings = list(zip(self._tags, now.gas, now.far, now.frame.ppm, strict=True))
        far = {tag: gas for tag, gas, is_far, _ in readings if is_far}
        over = {tag for tag, _, _, ppm in readings if ppm > self.limits[tag]}
        clean = {tag for tag, gas, is_far, _ in readings if gas == gas and not is_far}
        return decision.plain.note(far, over, clean, decision.clock_s, self._period_s)

    def _is_as_before(self, decision: Decision, now: FrameEvidence, plain: set[str]) -> bool:
        """A detector that read this gas does so again. On another, it may be a stray spike."""
        return any(
            tag in plain or now.gas[n] > STRONG * witness.peak_ppm + now.faintest[n]
            for tag, witness in decision.clearance.witnesses.items()
            if witness.peak_ppm > 2 * now.faintest[n := self.detectors[tag]]
        )

    def _has_begun(self, decision: Decision, now: FrameEvidence) -> bool:
        decision.streak = decision.streak + 1 if now.leak >= RAISE else 0
        fresh = decision.gas_at_s == decision.clock_s
        likely = fresh and now.leak >= UNBROKEN and max(now.sources) >= NAME
        decision.unbroken = decision.unbroken + 1 if likely else 0
        sure = decision.streak >= self._raise_frames and decision.sightings >= RAISE_SIGHTINGS
        decision.sightings *= 1 - FADING * sum(ppm == ppm for ppm in now.gas) / len(now.gas)
        return (sure and fresh) or decision.unbroken >= self._unbroken_frames

    def _note_gas(self, decision: Decision, now: FrameEvidence) -> bool:
        found = {tag: ppm for tag, ppm in zip(self._tags, now.gas, strict=True) if ppm > 0}
        if not found:
            return False
        at_s = decision.clock_s
        for tag, ppm in found.items():
            before = decision.seen.get(tag)
            if not before or ppm > 1.01 * before.ppm or at_s > before.at_s + _SIGHTING_S:
                decision.seen[tag] = Seen(ppm, *now.wind, at_s)
        trace = TRACE * max(seen.ppm for seen in decision.seen.values())
        strong = sum(ppm > trace for ppm in found.values())
        decision.gas_s += BRIEF_S if strong > 1 else strong * self._period_s
        decision.gas_at_s, decision.gassed = at_s, sorted({*decision.gassed, *found})
        decision.sightings += min(len(found), 2)
        return True

    def _name(self, decision: Decision, now: FrameEvidence) -> None:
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
