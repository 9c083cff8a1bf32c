"""All that is remembered of one area's leak, and what becomes of it when the settings change."""

import math
from collections.abc import Collection, Iterator, Sequence

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from plumewatch.core.frames import AreaFrame
from plumewatch.core.leak.all_clear import Witness
from plumewatch.core.leak.background import LEVEL, Array
from plumewatch.core.leak.decision import BELIEVED, AlarmLogic, Decision, Seen
from plumewatch.core.leak.evidence import FrameEvidence
from plumewatch.core.leak.report import LastPublished, is_news, tell
from plumewatch.core.leak.rose import Review
from plumewatch.core.leak.scorer import Scorer
from plumewatch.core.leak.senses import Senses, SensesState
from plumewatch.errors import UserError
from plumewatch.messages.base import message_id
from plumewatch.messages.leak import LeakAlarm
from plumewatch.models.model import Model
from plumewatch.site.areas import Area

_FOUND = 0.86  # the chance given to what the rose finds


class LeakView(Struct, frozen=True):
    """As of the last frame. The chances of sources are joint: near 0 when nothing leaks."""

    leak: float
    sources: dict[str, float]
    unlisted: float
    backgrounds: dict[str, float | None]  # ppm by detector; None until it has reported


class LeakState(Struct):
    meaning: str  # a digest of the model and the layout, which give `memory` its meaning
    tags: list[str]  # of the detectors
    senses: SensesState
    memory: np.ndarray  # the model's own
    chances: list[float]  # leak, unlisted, then each source
    decision: Decision = field(default_factory=Decision)
    published: LastPublished = field(default_factory=LastPublished)
    last_alarm: LeakAlarm | None = None
    # Why an active alarm may not follow from the journal under the present settings.
    is_carried: bool = False  # it must clear on evidence all the same
    is_rescaled: bool = False  # it rests on readings in a unit that has since been corrected


class Watch:
    def __init__(self, area: Area, model: Model, scorer: Scorer, past: LeakState | None) -> None:
        """Raises UserError if the model does not fit. It takes from `past` what still applies."""
        self.area, self.model, self.scorer = area, model, scorer
        self.senses, self.logic = Senses(area), AlarmLogic(area)
        self.kind = (scorer, len(area.detectors), len(area.sources), area.period_s)
        names = [*self.logic.detectors], [*self.logic.sources]
        meaning = message_id(model.manifest, self.senses.offsets.tobytes(), names[1], area.period_s)
        self._fresh_memory = scorer.fresh_state(area)
        chances = [0.0] * (2 + len(area.sources))
        self.state = LeakState(
            meaning, names[0], self.senses.state, self._fresh_memory.copy(), chances
        )
        if (
            past
            and (past.meaning, past.tags) == (meaning, names[0])
            and self.senses.has_limits_of(past.senses)
        ):
            self.state, self.senses.state = past, past.senses
        elif past:
            self._inherit(past)

    def decide(self, frames: Sequence[AreaFrame], table: Array) -> Iterator[LeakAlarm]:
        """`table` has a row for each frame: the fields of a FrameEvidence, side by side."""
        state, logic, period_s, s = (
            self.state,
            self.logic,
            self.area.period_s,
            len(self.area.sources),
        )
        a, b, c, d = 2 + s, 2 + 2 * s, 2 + 3 * s, 2 + 3 * s + len(logic.detectors)
        e = d + len(logic.detectors)
        for frame, row in zip(frames, table.tolist(), strict=True):
            if row[0] < BELIEVED and state.decision.at_rest and not any(row[e:]):
                continue
            now = FrameEvidence(
                row[0], row[1], row[2:a], row[a:b], row[b:c], row[c:d], row[d:e], row[e:], frame
            )
            if state.decision.active:
                now = self._reviewed(now)
                if frame is frames[-1]:
                    state.chances = [now.leak, now.unlisted, *now.sources]
            state.decision = logic.step(state.decision, now)
            if is_news(state.published, state.decision, now, logic, period_s):
                state.last_alarm, state.published = tell(state.decision, now, logic, frame.start)
                if not state.decision.active:
                    state.is_carried = state.is_rescaled = False
                yield state.last_alarm

    def close(self, working: Collection[int]) -> None:
        state, slots = self.state, self.logic.detectors
        if gassed := [tag for tag in state.decision.gassed if slots.get(tag) in working]:
            raise UserError(
                f"{gassed[0]} still reads gas. If it is broken, inhibit it and close the alarm."
            )
        state.decision, state.published, state.last_alarm = Decision(), LastPublished(), None
        state.memory, state.is_carried, state.is_rescaled = self._fresh_memory.copy(), False, False

    def carry(self, past: LeakState) -> None:
        """Keeps an alarm active that this state would not have raised."""
        state = self.state
        state.decision, state.published = self.logic.adopt(past.decision), past.published
        state.last_alarm, state.is_carried = past.last_alarm, True

    def heed(self, other: Decision) -> None:
        """An active alarm must also rule out what another evaluation suspects."""
        ours, theirs = self.state.decision.clearance, other.clearance
        for tag, witness in theirs.witnesses.items():
            ours.witnesses.setdefault(tag, replace(witness, shown_s={}))  # its sectors are others
        for suspect, seconds in theirs.evidence_s.items():
            ours.evidence_s[suspect] = min(ours.evidence_s.get(suspect, math.inf), seconds)

    def assume(self, alarm: LeakAlarm) -> None:
        """Takes up an alarm that is known only from its message."""
        state, named = self.state, [leak.source for leak in alarm.leaks]
        decision = Decision(active=True, named=named, unlisted=alarm.unlisted)
        decision.gas_s = 0.0 if alarm.sightings and not (named or alarm.unlisted) else math.inf
        for each in alarm.sightings:
            blows_from = math.radians(
                math.nan if each.wind_from_deg is None else each.wind_from_deg
            )
            east, north = (-(each.wind_m_s or 0) * f(blows_from) for f in (math.sin, math.cos))
            decision.seen[each.detector] = Seen(each.excess_ppm, east, north, 0.0)
        if not decision.seen.keys() & self.logic.detectors.keys():
            decision.clearance.witnesses = {tag: Witness(math.inf, 0.0) for tag in state.tags}
        state.decision, state.last_alarm, state.is_carried = self.logic.adopt(decision), alarm, True
        gist = tuple(state.decision.named), alarm.unlisted
        rates = (None,) * len(gist[0])
        state.published = LastPublished(True, *gist, log_rates=rates, is_brief=decision.is_brief)

    def view(self) -> LeakView:
        leak, unlisted, *sources = self.state.chances
        levels = self.state.senses.detectors[LEVEL].tolist()
        return LeakView(
            round(leak, 3),
            {name: round(leak * p, 3) for name, p in zip(self.logic.sources, sources, strict=True)},
            round(leak * unlisted, 3),
            {
                tag: None if math.isnan(level) else round(level, 3)
                for tag, level in zip(self.logic.detectors, levels, strict=True)
            },
        )

    def _inherit(self, past: LeakState) -> None:
        """A detector whose scale has changed starts afresh, since its background is another."""
        state, slots = self.state, self.logic.detectors
        kept = self.senses.inherit(
            past.senses, {n: slots[tag] for n, tag in enumerate(past.tags) if tag in slots}
        )
        rescaled = {tag for n, tag in enumerate(past.tags) if tag in slots and n not in kept}
        state.decision, state.published = self.logic.adopt(past.decision), past.published
        state.last_alarm, state.is_carried = past.last_alarm, past.is_carried
        if (past.meaning, past.tags) == (state.meaning, state.tags) and not rescaled:
            state.memory, state.chances = past.memory.reshape(state.memory.shape), past.chances
        clearance = state.decision.clearance
        state.is_rescaled = past.is_rescaled or bool(rescaled & {*clearance.strong_witnesses()})
        for tag in rescaled & clearance.witnesses.keys():
            clearance.witnesses[tag].background = math.inf

    def _reviewed(self, now: FrameEvidence) -> FrameEvidence:
        """Where the rose has found otherwise, the network's chances only order the sources."""
        rose, clock_s = self.state.decision.rose, self.state.decision.clock_s
        if rose.note(now.gas, [*now.wind], clock_s, self.area.period_s):
            Review(rose, self.senses.offsets).conclude(now.sources.index(max(now.sources)), clock_s)
        for n in rose.leaking:
            now.sources[n] = _FOUND + (1 - _FOUND) * now.sources[n]
        if rose.unlisted:
            sources = [(1 - _FOUND) * chance for chance in now.sources]
            return now._replace(sources=sources, unlisted=max(now.unlisted, _FOUND))
        return now
