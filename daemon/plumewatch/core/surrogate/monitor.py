"""One surrogate: frames and references in; predictions, samples and its alarm out."""

from collections.abc import Collection
from math import isfinite

import msgspec
import numpy as np
from msgspec import Struct

from plumewatch.core.frames import SurrogateFrame
from plumewatch.core.surrogate.accuracy import Accuracy
from plumewatch.core.surrogate.corrector import Corrector, OutputState
from plumewatch.core.surrogate.estimator import Estimator, EstimatorState
from plumewatch.core.surrogate.matching import MOST_FRAMES, Match, Matcher, MatcherState
from plumewatch.core.surrogate.predictor import Predictor
from plumewatch.core.surrogate.screen import Screen
from plumewatch.messages.base import Message, Publication, message_id
from plumewatch.messages.surrogate import Doubt, Estimate, Gap, Prediction, Sample
from plumewatch.models.model import Model
from plumewatch.readings import utc
from plumewatch.site.surrogates import Surrogate

_FORMAT = 1
_SNAPSHOT_VALUES = 256  # of past inputs, in a routine snapshot
_LARGEST_INPUT = 1e30  # the graph computes in float32


class _Snapshot(Struct):
    format: int
    layout: str  # the rest holds only for the same tags and period
    accuracy: Accuracy
    screens: list[Screen]
    matcher: MatcherState
    estimator: EstimatorState
    corrector: list[OutputState]


class SurrogateMonitor:
    def __init__(self, surrogate: Surrogate, model: Model) -> None:
        self._surrogate = surrogate
        self._tags = surrogate.output_tags
        self._measured_tags = surrogate.measured_inputs
        self._layout = message_id(
            surrogate.inputs, self._measured_tags, self._tags, surrogate.period_s
        )
        self._predictor = Predictor(surrogate, model)
        self._estimator = Estimator(surrogate, self._predictor)
        self._corrector = Corrector(self._predictor)
        self._matcher = Matcher(surrogate)
        self._screens = [Screen() for _ in self._tags]
        self._accuracy = Accuracy()

    @property
    def unmatched(self) -> int:
        """References that found no inputs at their time."""
        return self._matcher.unmatched

    def frame(self, frame: SurrogateFrame) -> list[Publication]:
        """The frame's own references are learned after its prediction, never before."""
        self._accuracy.latest_frame = frame.start
        publications = self.flush()
        inputs = self._with_estimates(frame.inputs)
        raw = self._predict(inputs)
        if raw is None:
            return [*publications, self._publication(self._gap(frame.start, inputs))]
        publications.append(self._publication(self._prediction(frame.start, inputs, raw)))
        if match := self._matcher.frame(frame.start, inputs):
            publications += self._learn(match, raw)
        return publications

    def reference(self, tag: str, value: float, stamp: float) -> list[Publication]:
        """Held until the next frame or flush, so that references of one time share a sample."""
        self._matcher.reference(self._tags.index(tag), value, stamp)
        return []

    def flush(self) -> list[Publication]:
        alarm = self._accuracy.drop_unlisted(self._surrogate)
        publications = [self._publication(alarm)] if alarm else []
        for match in self._matcher.late():
            if raw := self._predict(match.inputs):
                publications += self._learn(match, raw)
        return publications

    def assume_failing(self, outputs: Collection[str]) -> None:
        """Takes up an active alarm whose state was lost, so that good references can clear it.

        An alarm that lists no outputs is taken to be about all of them.
        """
        self._accuracy.assume_failing(outputs or self._tags)

    def swap(self, model: Model) -> None:
        """Changes nothing if the model does not fit."""
        predictor = Predictor(self._surrogate, model)
        if len(recent := self._matcher.recent_inputs(256)):
            predictor.prove(recent)
        estimator = Estimator(self._surrogate, predictor)
        estimator.restore(self._estimator.state())
        corrector = Corrector(predictor, self._corrector.state())
        self._predictor, self._estimator, self._corrector = predictor, estimator, corrector

    def snapshot(self, whole: bool = False) -> bytes:
        """A few KB, with the latest frames and references; `whole`, as at shutdown, has all."""
        rows = MOST_FRAMES if whole else max(4, _SNAPSHOT_VALUES // len(self._surrogate.inputs))
        return msgspec.msgpack.encode(
            _Snapshot(
                _FORMAT,
                self._layout,
                self._accuracy,
                self._screens,
                self._matcher.state(rows),
                self._estimator.state(),
                self._corrector.state(rows),
            )
        )

    def restore(self, snapshot: bytes) -> None:
        """Starts afresh where the snapshot does not fit."""
        try:
            saved = msgspec.msgpack.decode(snapshot, type=_Snapshot)
        except msgspec.DecodeError:
            return
        if saved.format != _FORMAT:
            return
        self._accuracy = saved.accuracy
        if saved.layout == self._layout:
            self._screens = saved.screens
            self._matcher.restore(saved.matcher)
            self._estimator.restore(saved.estimator)
            self._corrector = Corrector(self._predictor, saved.corrector)

    def _with_estimates(self, measured: list[float]) -> list[float]:
        if not self._estimator.columns:
            return measured
        values = dict(zip(self._measured_tags, measured, strict=True))
        values.update(
            (each.tag, value)
            for each, value in zip(self._surrogate.estimated, self._estimator.values, strict=True)
        )
        return [values[tag] for tag in self._surrogate.inputs]

    def _predict(self, inputs: list[float]) -> list[float] | None:
        if not sum(map(abs, inputs)) < _LARGEST_INPUT:  # NaN fails too
            return None
        raw: list[float] = self._predictor([inputs])[0].tolist()
        return raw if isfinite(sum(raw)) else None

    def _prediction(self, start: float, inputs: list[float], raw: list[float]) -> Prediction:
        values = self._corrector.correct(inputs, raw)
        return Prediction(
            time=utc(start),
            model=self._predictor.version,
            raw=dict(zip(self._tags, raw, strict=True)),
            values={
                output.tag: min(max(value, output.min), output.max)
                for output, value in zip(self._surrogate.outputs, values, strict=True)
            },
            outside=tuple(
                trained.tag
                for trained, value in zip(self._predictor.inputs, inputs, strict=True)
                if not trained.low <= value <= trained.high
            ),
        )

    def _gap(self, start: float, inputs: list[float]) -> Gap:
        by_tag = dict(zip(self._surrogate.inputs, inputs, strict=True))
        known = {tag: value for tag, value in by_tag.items() if abs(value) < _LARGEST_INPUT}
        missing = tuple(tag for tag in by_tag if tag not in known)
        return Gap(time=utc(start), model=self._predictor.version, inputs=known, missing=missing)

    def _learn(self, match: Match, raw: list[float]) -> list[Publication]:
        breaches, doubts, sound = {}, {}, {}
        for n, value in match.measured.items():
            output = self._surrogate.outputs[n]
            breaches[output.tag] = abs(value - raw[n]) > output.allowed_error(value)
            if doubt := self._doubt(n, value, raw[n]):
                doubts[output.tag] = doubt
            else:
                sound[n] = value
        inputs = dict(zip(self._surrogate.inputs, match.inputs, strict=True))
        estimated = {each.tag: inputs.pop(each.tag) for each in self._surrogate.estimated}
        measured = {self._tags[n]: value for n, value in match.measured.items()}
        sample = Sample(
            id=message_id(self._surrogate.name, match.start, measured),
            time=utc(match.start),
            model=self._predictor.version,
            inputs=inputs,
            estimated=estimated,
            raw=dict(zip(self._tags, raw, strict=True)),
            measured=measured,
            breach=any(breaches.values()),
            doubts=doubts,
        )
        messages: list[Message] = [sample]
        if sound and estimated:
            messages.append(self._estimate(match, sound))
        elif sound:
            self._corrector.learn(match.inputs, raw, sound)
        if alarm := self._accuracy.judge(self._surrogate, breaches, sample.time):
            messages.append(alarm)
        return [self._publication(message) for message in messages]

    def _doubt(self, n: int, value: float, raw: float) -> Doubt | None:
        output, screen = self._surrogate.outputs[n], self._screens[n]
        if not screen.repeats(output, value):
            self._corrector.confirm(n)
        doubt = screen.doubt(output, self._predictor.outputs[n], value, raw)
        if doubt == "stuck":
            self._corrector.retract(n)
        return doubt

    def _estimate(self, match: Match, measured: dict[int, float]) -> Estimate:
        """The corrector gets only the residual that the estimates leave."""
        self._estimator.learn(self._predictor, match.inputs, measured)
        fitted = np.array(match.inputs)
        fitted[self._estimator.columns] = self._estimator.values
        if raw := self._predict(fitted.tolist()):
            self._corrector.learn(fitted.tolist(), raw, measured)
        return Estimate(
            time=utc(match.start), model=self._predictor.version, inputs=self._estimator.report()
        )

    def _publication(self, message: Message) -> Publication:
        name = self._surrogate.name
        return Publication(message.TOPIC.format(name=name), message, name)
