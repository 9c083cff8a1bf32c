"""An all-clear needs evidence: working detectors that read background under a measured wind which
would have shown the gas. No model can give one.

While there is gas, the alarm learns its *visibility*: the share of time for which each detector has
shown it clearly, under each direction of the wind. For a direction not yet met, that is guessed
from where the suspected sources lie. Clean air then counts in proportion to the visibility, so a
leak that showed seldom or faintly takes long to rule out. Readings that are missing, frozen or far
under their background, a calm, and wind that is missing or frozen, count for nothing.
"""

import cmath
import math
from statistics import median_low

from msgspec import Struct, field

from plumewatch.core.leak.evidence import FrameEvidence
from plumewatch.messages.leak import Awaited
from plumewatch.site.areas import Area
from plumewatch.site.geometry import detector_positions, source_positions

HOLD_S = 1200.0  # with no gas
EVIDENCE_S = 150.0  # of clean air at full visibility, for each suspected source
DOUBTED_EVIDENCE_S = 600.0  # while the model still thinks a leak likelier than not
SUSPECT = 0.1  # the probability from which a source must be ruled out
UNLISTED = ""  # a suspect that no source can be named

SECTORS = 72
CLEAR_GAS = 5.0  # times the faintest gas; less counts in proportion
PLUME_EDGE = 0.2  # of a detector's strongest reading; likewise
SUDDEN_TURN = math.radians(25)  # just after one, the gas may belong to the wind before
BLANKED = 0.2  # of its most background: a detector that rests at zero may hide so much
LEAST_WIND_M_S = 0.8  # in less, gas does not follow the vane
GUESS = 0.5  # of the best visibility learnt
GUESS_FRAMES = 1.5  # of experience, which a guess is worth; a frame counts a minute at most
PLUME_WIDTH, WAKE_M = math.radians(5), 1.5  # standard deviations: far off, and at the source
SAME_SIDE = math.radians(45)  # of two leaks, only one this nearly upwind can have sent the gas
REACH = 1.2  # gas still shows this many times further off, or in this many times the wind
STRONG = 0.3  # of the strongest reading
ABSORBED = 0.1  # of a detector's most background: a rise in it that may be gas
SUNK = 0.25  # of its background: clean air never falls so far, and a dead sensor does
READING_S = 60.0  # a reading speaks for this long at most, or for its frame


class Witness(Struct, array_like=True, gc=False):
    """A detector that has read gas."""

    background: float  # ppm, before that
    peak_ppm: float
    shown_s: dict[int, float] = field(default_factory=dict)  # by sector
    absorbed_under: float | None = None  # the heading since which it has read high, yet no gas
    clean_ppm: float = 0.0  # the background, less any offset or gas that it may yet lose


class Clearance(Struct, gc=False):
    """One alarm's evidence. Its times are those of `Decision.clock_s`."""

    witnesses: dict[str, Witness] = field(default_factory=dict)  # by detector
    evidence_s: dict[str, float] = field(default_factory=dict)  # by suspect, since the last gas
    blew_s: dict[int, float] = field(default_factory=dict)  # by sector, until the last gas
    blew_since_s: dict[int, float] = field(default_factory=dict)  # and since
    shown: tuple[float, float] = (0.0, 0.0)  # seconds of clear gas, and metres of wind in them
    read_at_s: dict[str, float] = field(default_factory=dict)  # by detector
    wind: tuple[float, float, float] | None = None  # speed, heading, and when it was measured
    has_turned: bool = False
    origin: float | None = None  # the heading of sector 0, so that a turned site gives the same
    wind_at_s: float = 0.0  # when the wind was last sound
    best_visibility: float | None = None  # worked out once after each gas, since it is slow

    def sector(self) -> int | None:
        """None while the wind is unknown or too light."""
        if not self.wind or self.wind[0] < LEAST_WIND_M_S or self.origin is None:
            return None
        return round((self.wind[1] - self.origin) / math.tau * SECTORS) % SECTORS

    def visibility(self, tag: str, sector: int, guess: float, worth_s: float) -> float:
        shown_s = _around(self.witnesses[tag].shown_s, sector) if tag in self.witnesses else 0.0
        return (shown_s + guess * worth_s) / (_around(self.blew_s, sector) + worth_s)

    def strong_witnesses(self) -> list[str]:
        most = max((witness.peak_ppm for witness in self.witnesses.values()), default=0.0)
        return [tag for tag, w in self.witnesses.items() if w.peak_ppm >= STRONG * most]


class AllClear:
    """Call `note_frame`, and then `note_gas` or `note_clean_air` with what it gives."""

    def __init__(self, area: Area) -> None:
        self._guess_s = GUESS_FRAMES * min(area.period_s, READING_S)
        self._area, self._reading_s = area, max(READING_S, area.period_s)
        self._slots = {detector.tag: n for n, detector in enumerate(area.detectors)}
        self._sources = {source.name: n for n, source in enumerate(area.sources)}
        self._limits = [area.max_background_ppm(detector) for detector in area.detectors]
        # East + i north, from each source to each detector.
        self._offsets = (detector_positions(area) - source_positions(area)[:, None]) @ [1, 1j, 0]

    def note_frame(self, state: Clearance, now: FrameEvidence, at_s: float) -> dict[str, float]:
        """Gives the seconds for which each sound reading speaks."""
        speed, heading = cmath.polar(complex(*now.wind))
        if now.frame.is_wind_frozen or (state.wind and at_s > state.wind[2] + self._reading_s):
            state.wind = None
        if speed == speed and not now.frame.is_wind_frozen:
            state.has_turned = bool(state.wind and _apart(heading, state.wind[1]) > SUDDEN_TURN)
            state.wind, state.wind_at_s = (speed, heading, at_s), at_s
            state.origin = heading if state.origin is None else state.origin
        period_s = self._area.period_s
        absorbed = (
            slot
            for tag in state.witnesses
            if now.gas[slot := self._slots[tag]] == 0 and self._reads_high(state, tag, now)
        )
        unsound = {*now.frame.frozen, *self._sunk(state, now), *absorbed}
        spans = {
            tag: min(max(at_s - state.read_at_s.get(tag, at_s), period_s), self._reading_s)
            for tag, slot in self._slots.items()
            if not math.isnan(now.gas[slot]) and slot not in unsound
        }
        state.read_at_s |= dict.fromkeys(spans, at_s)
        is_hiding = any(now.gas[slot] > 0 for slot in now.frame.frozen)
        if (sector := state.sector()) is not None and not is_hiding:
            state.blew_since_s[sector] = state.blew_since_s.get(sector, 0.0) + period_s
        return spans

    def note_gas(
        self, state: Clearance, now: FrameEvidence, spans: dict[str, float], named: list[str]
    ) -> None:
        sector, state.best_visibility = state.sector(), None
        for (tag, slot), gas in zip(self._slots.items(), now.gas, strict=True):
            if not gas > 0:
                continue
            if tag not in state.witnesses:
                state.witnesses[tag] = self._new_witness(slot, now)
            witness = state.witnesses[tag]
            witness.peak_ppm = max(witness.peak_ppm, gas)
            if sector is not None and state.wind and not state.has_turned:
                seconds = spans.get(tag, 0.0) * min(gas / self._clear_ppm(witness, slot, now), 1)
                witness.shown_s[sector] = witness.shown_s.get(sector, 0.0) + seconds
                state.shown = state.shown[0] + seconds, state.shown[1] + seconds * state.wind[0]
        for past, seconds in state.blew_since_s.items():
            state.blew_s[past] = state.blew_s.get(past, 0.0) + seconds
        probabilities = zip([*self._sources, UNLISTED], [*now.sources, now.unlisted], strict=True)
        suspects = [name for name, p in probabilities if p >= SUSPECT or name in named] or [
            UNLISTED
        ]
        state.blew_since_s, state.evidence_s = {}, dict.fromkeys(suspects, 0.0)

    def note_clean_air(
        self, state: Clearance, now: FrameEvidence, spans: dict[str, float], named: list[str]
    ) -> None:
        clean = {tag: seconds for tag, seconds in spans.items() if now.gas[self._slots[tag]] == 0}
        for tag in state.witnesses:
            if now.gas[slot := self._slots[tag]] == 0 and slot not in now.frame.frozen:
                self._test_for_offset(state, tag, now)
        for suspect in [s for s, had_s in state.evidence_s.items() if had_s < DOUBTED_EVIDENCE_S]:
            visible = self._visibilities(state, suspect, is_one_of_several=len(named) > 1)
            seconds = (clean.get(tag, 0.0) * share for tag, share in visible.items())
            state.evidence_s[suspect] += max(seconds, default=0.0)

    def awaited(
        self, state: Clearance, now: FrameEvidence, at_s: float
    ) -> tuple[Awaited, list[str]] | None:
        """What an all-clear still lacks, and the detectors that this concerns."""
        needed_s = DOUBTED_EVIDENCE_S if now.leak >= 0.5 else EVIDENCE_S
        doubtful = [tag for tag in state.witnesses if self._is_doubtful(state, tag, now)]
        if min(state.evidence_s.values(), default=0.0) >= needed_s:
            return ("detectors", doubtful) if doubtful else None
        # A working instrument repeats itself now and then, so only a lasting loss is blamed.
        since_s = at_s - HOLD_S / 2
        lost = [tag for tag in state.strong_witnesses() if state.read_at_s.get(tag, 0) < since_s]
        if lost or not self._area.wind:
            return "detectors", lost or doubtful
        return ("wind" if state.wind or state.wind_at_s >= since_s else "anemometer"), []

    def _new_witness(self, slot: int, now: FrameEvidence) -> Witness:
        limit, background = self._limits[slot], now.frame.ppm[slot] - now.gas[slot]
        readings = zip(now.frame.ppm, self._limits, strict=True)
        peers = [ppm for ppm, other in readings if other == limit and ppm < limit]
        clean_ppm = min(background, median_low(peers or [0.0]))
        return Witness(background, now.gas[slot], clean_ppm=clean_ppm)

    def _clear_ppm(self, witness: Witness, slot: int, now: FrameEvidence) -> float:
        """Gas that shows less than this could easily fail to show."""
        faintest = now.faintest[slot]
        if abs(witness.background) < faintest:
            faintest = max(faintest, BLANKED * self._limits[slot])
        return max(CLEAR_GAS * faintest, PLUME_EDGE * witness.peak_ppm)

    def _is_doubtful(self, state: Clearance, tag: str, now: FrameEvidence) -> bool:
        """The witness has frozen or died, or its gas may have been taken into its background."""
        slot = self._slots[tag]
        return (
            slot in now.frame.frozen
            or self._reads_low(slot, state.witnesses[tag].clean_ppm, now)
            or self._reads_high(state, tag, now)
        )

    def _sunk(self, state: Clearance, now: FrameEvidence) -> list[int]:
        """The slots that read far under their background, or that of strong witnesses like them.

        The learnt background is no guide, because it follows a dead sensor down within minutes.
        """
        by_limit: dict[float, float] = {}
        for tag in state.strong_witnesses():
            limit, background = self._limits[self._slots[tag]], state.witnesses[tag].clean_ppm
            by_limit[limit] = min(by_limit.get(limit, math.inf), background)
        backgrounds = [by_limit.get(limit, 0.0) for limit in self._limits]
        for tag, witness in state.witnesses.items():
            backgrounds[self._slots[tag]] = max(backgrounds[self._slots[tag]], witness.clean_ppm)
        return [slot for slot, ppm in enumerate(backgrounds) if self._reads_low(slot, ppm, now)]

    def _reads_low(self, slot: int, background: float, now: FrameEvidence) -> bool:
        least = min(SUNK * background, background - ABSORBED * self._limits[slot])
        return now.frame.ppm[slot] < least

    def _reads_high(self, state: Clearance, tag: str, now: FrameEvidence) -> bool:
        slot, witness = self._slots[tag], state.witnesses[tag]
        least = max(STRONG * witness.peak_ppm, ABSORBED * self._limits[slot])
        return now.frame.ppm[slot] - witness.background > least

    def _test_for_offset(self, state: Clearance, tag: str, now: FrameEvidence) -> None:
        """Gas answers to the wind. A reading that stays high while the wind turns is an offset."""
        witness = state.witnesses[tag]
        if not self._reads_high(state, tag, now):
            witness.absorbed_under = None
        elif state.wind and state.sector() is not None:
            if witness.absorbed_under is None:
                witness.absorbed_under = state.wind[1]
            elif _apart(state.wind[1], witness.absorbed_under) > SAME_SIDE:
                witness.background = now.frame.ppm[self._slots[tag]]

    def _visibilities(
        self, state: Clearance, suspect: str, is_one_of_several: bool
    ) -> dict[str, float]:
        """By detector, under the present wind."""
        if not self._area.wind:
            return dict.fromkeys(state.strong_witnesses(), 1.0)
        if (sector := state.sector()) is None or not (state.wind and state.witnesses):
            return {}
        (speed, heading, _), (shown_s, shown_m) = state.wind, state.shown
        dilution = min(REACH * shown_m / shown_s / speed, 1) ** 3 if shown_s else 1.0
        guesses = self._guesses(state, suspect, heading) if suspect != UNLISTED else {}
        if suspect == UNLISTED or not is_one_of_several:
            guesses = dict.fromkeys(state.witnesses, 0.0) | guesses
        return {
            tag: dilution * state.visibility(tag, sector, g, self._guess_s)
            for tag, g in guesses.items()
        }

    def _guesses(self, state: Clearance, source: str, heading: float) -> dict[str, float]:
        """The visibility of a Gaussian plume, on the detectors that lie downwind of the source."""
        offsets = dict(zip(self._slots, self._offsets[self._sources[source]].tolist(), strict=True))
        if state.best_visibility is None:
            learnt = ((tag, s) for tag, w in state.witnesses.items() for s in w.shown_s)
            shares = (state.visibility(tag, s, 0, self._guess_s) for tag, s in learnt)
            state.best_visibility = max(shares, default=1.0)
        on_axis = GUESS * state.best_visibility
        reach = REACH * max(abs(offsets[tag]) for tag in state.strong_witnesses()) + 1
        guesses = {}
        for tag, offset in offsets.items():
            if (miss := _apart(heading, cmath.phase(offset))) < SAME_SIDE:
                width = math.hypot(PLUME_WIDTH, math.atan2(WAKE_M, abs(offset)))
                across = math.exp(-0.5 * (miss / width) ** 2)
                guesses[tag] = on_axis * across * (reach / max(abs(offset), reach)) ** 2
        return guesses


def _around(by_sector: dict[int, float], sector: int) -> float:
    """The sectors on either side count half."""
    sides = by_sector.get((sector - 1) % SECTORS, 0.0) + by_sector.get((sector + 1) % SECTORS, 0.0)
    return by_sector.get(sector, 0.0) + sides / 2


def _apart(heading: float, other: float) -> float:
    return abs(math.remainder(heading - other, math.tau))
