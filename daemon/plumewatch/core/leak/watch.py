"""All that is remembered of one area, and how it is stored."""

import math
from collections.abc import Collection, Iterator, Sequence

import msgspec
import numpy as np
from msgspec import Struct

from plumewatch.core.frames import AreaFrame
from plumewatch.core.leak.background import LEVEL, Array
from plumewatch.core.leak.decision import BELIEVED, AlarmLogic, Decision
from plumewatch.core.leak.evidence import FrameEvidence
from plumewatch.core.leak.report import LastPublished, is_news, tell
from plumewatch.core.leak.rose import Review
from plumewatch.core.leak.scorer import Scorer
from plumewatch.core.leak.senses import Senses
from plumewatch.errors import UserError
from plumewatch.messages.base import message_id
from plumewatch.messages.leak import LeakAlarm
from plumewatch.models.model import Model
from plumewatch.site.areas import Area

FORMAT = 1
_FOUND = 0.86  # the chance given to what the rose finds


class LeakView(Struct, frozen=True):
    """As of the last frame. The chances of sources are joint: near 0 when nothing leaks."""

    leak: float
    sources: dict[str, float]
    unlisted: float
    backgrounds: dict[str, float | None]  # ppm by detector; None until it has reported


class _Format(Struct):
    format: int


class _Snapshot(Struct):
    format: int
    model: str  # a digest of the model and the layout, which give `state` its meaning
    state: bytes
    count: int
    detectors: list[str]
    learnt: bytes
    winds: bytes
    decision: Decision
    told: LastPublished
    chances: list[float]


class Watch:
    def __init__(self, area: Area, model: Model, scorer: Scorer) -> None:
        self.area = area
        self.senses, self.logic = Senses(area), AlarmLogic(area)
        self.decision, self._told = Decision(), LastPublished()
        self.chances = [0.0] * (2 + len(area.sources))  # leak, unlisted, then each source
        self.use(model, scorer)

    def use(self, model: Model, scorer: Scorer) -> None:
        self.state = scorer.fresh_state(self.area)
        self.model, self.scorer = model, scorer
        self.kind = (scorer, len(self.area.detectors), len(self.area.sources), self.area.period_s)
        layout = (self.senses.offsets.tobytes(), list(self.logic.sources), self.area.period_s)
        self._meaning = message_id(model.manifest, *layout)
        self.decision = self.logic.adopt(self.decision)

    def decide(self, frames: Sequence[AreaFrame], table: Array) -> Iterator[LeakAlarm]:
        """`table` has a row for each frame: the fields of a FrameEvidence, side by side."""
        logic, period_s, s = self.logic, self.area.period_s, len(self.area.sources)
        a, b, c, d = 2 + s, 2 + 2 * s, 2 + 3 * s, 2 + 3 * s + len(logic.detectors)
        e = d + len(logic.detectors)
        for frame, row in zip(frames, table.tolist(), strict=True):
            if row[0] < BELIEVED and self.decision.at_rest and not any(row[e:]):
                continue
            now = FrameEvidence(
                row[0], row[1], row[2:a], row[a:b], row[b:c], row[c:d], row[d:e], row[e:], frame
            )
            if self.decision.active:
                now = self._reviewed(now)
                if frame is frames[-1]:
                    self.chances = [now.leak, now.unlisted, *now.sources]
            self.decision = logic.step(self.decision, now)
            if is_news(self._told, self.decision, now, logic, period_s):
                alarm, self._told = tell(self.decision, now, logic, frame.start)
                yield alarm

    def _reviewed(self, now: FrameEvidence) -> FrameEvidence:
        """Where the rose has found otherwise, the network's chances only order the sources."""
        rose, clock_s = self.decision.rose, self.decision.clock_s
        if rose.note(now.gas, [*now.wind], clock_s, self.area.period_s):
            Review(rose, self.senses.offsets).conclude(now.sources.index(max(now.sources)), clock_s)
        for n in rose.leaking:
            now.sources[n] = _FOUND + (1 - _FOUND) * now.sources[n]
        if rose.unlisted:
            sources = [(1 - _FOUND) * chance for chance in now.sources]
            return now._replace(sources=sources, unlisted=max(now.unlisted, _FOUND))
        return now

    def close(self, working: Collection[int]) -> None:
        decision = self.decision
        if gassed := [tag for tag in decision.gassed if self.logic.detectors.get(tag) in working]:
            raise UserError(
                f"{gassed[0]} still reads gas. If it is broken, inhibit it and close the alarm."
            )
        self.decision, self._told = Decision(), LastPublished()
        self.state[...] = self.scorer.fresh_state(self.area)

    def view(self) -> LeakView:
        leak, unlisted, *sources = self.chances
        levels = self.senses.detectors[LEVEL].tolist()
        return LeakView(
            round(leak, 3),
            {name: round(leak * p, 3) for name, p in zip(self.logic.sources, sources, strict=True)},
            round(leak * unlisted, 3),
            {
                tag: None if math.isnan(level) else round(level, 3)
                for tag, level in zip(self.logic.detectors, levels, strict=True)
            },
        )

    def snapshot(self) -> bytes:
        return msgspec.msgpack.encode(
            _Snapshot(
                FORMAT,
                self._meaning,
                self.state.tobytes(),
                self.senses.count,
                list(self.logic.detectors),
                self.senses.learnt.tobytes(),
                self.senses.winds.tobytes(),
                self.decision,
                self._told,
                self.chances,
            )
        )

    def restore(self, stored: bytes) -> None:
        """Keeps what still applies after a change of layout or model."""
        try:
            if (found := msgspec.msgpack.decode(stored, type=_Format).format) != FORMAT:
                raise ValueError(f"it has format {found}, not {FORMAT}")
            past = msgspec.msgpack.decode(stored, type=_Snapshot)
            learnt = _floats(past.learnt).reshape(len(self.senses.learnt), len(past.detectors))
            winds = _floats(past.winds).reshape(-1, 2)[-len(self.senses.winds) :]
            same = past.model == self._meaning
            state = _floats(past.state).reshape(self.state.shape) if same else self.state
        except ValueError as error:
            raise UserError(f"the stored state of area {self.area.name!r}: {error}") from error
        for n, tag in enumerate(past.detectors):
            if tag in self.logic.detectors:
                self.senses.learnt[:, self.logic.detectors[tag]] = learnt[:, n]
        self.senses.winds[len(self.senses.winds) - len(winds) :] = winds
        self.senses.count, self.state[...], self._told = past.count, state, past.told
        is_whole = past.decision.clearance.witnesses or not past.decision.active
        if same and is_whole and past.detectors == list(self.logic.detectors):
            self.decision, self.chances = past.decision, past.chances
        else:
            self.decision = self.logic.adopt(past.decision)


def _floats(stored: bytes) -> Array:
    return np.frombuffer(stored, np.float32)
