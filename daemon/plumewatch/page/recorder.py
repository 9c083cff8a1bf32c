"""Keeps the recent past of every area and surrogate, within one budget of memory."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple, Protocol, TypeVar

import msgspec

from plumewatch.core.frames import AreaFrame
from plumewatch.core.plant import Results
from plumewatch.core.records import Kind, Result
from plumewatch.messages.alarms import Alarm
from plumewatch.messages.base import Message, Publication
from plumewatch.messages.leak import LeakAlarm
from plumewatch.messages.surrogate import Estimate, Gap, Prediction, Sample
from plumewatch.page.trend import Trend
from plumewatch.site.areas import Area
from plumewatch.site.schema import Site
from plumewatch.site.surrogates import Surrogate

_FEWEST_ROWS = 16
_STAGGER = 8  # trends fill up to an eighth apart, so that no frame has to thin them all


class Budget(NamedTuple):
    values: int  # of four bytes each, for the whole site
    trend_values: int  # the most for one trend, which bounds an answer to a browser
    rows: int  # and the most rows, which bounds the work of a chart
    keep_s: float  # trends reach back this far,
    keep_frames: float  # or this far if that is longer

    def reach_s(self, period_s: float) -> float:
        return max(self.keep_s, self.keep_frames * period_s)


LIVE = Budget(values=600_000, trend_values=150_000, rows=4096, keep_s=6 * 3600, keep_frames=1440)
REPORT = Budget(
    values=2_000_000, trend_values=2_000_000, rows=12_000, keep_s=math.inf, keep_frames=math.inf
)


class Stored(Protocol):
    """A record of the daemon's history."""

    @property
    def topic(self) -> str: ...
    @property
    def payload(self) -> msgspec.Raw: ...


class AreaPast:
    def __init__(self, area: Area, budget: Budget) -> None:
        self.shape = (area.period_s, area.tags)
        detectors, reach_s = len(area.detectors), budget.reach_s(area.period_s)
        # ppm by detector, then the wind's east and north
        self.readings = Trend(detectors + 2, detectors, area.period_s, reach_s, budget.rows)
        self.trends = [self.readings]
        self.leaks: list[tuple[float, bool, str | None]] = []  # time, active, source

    def take(self, alarm: LeakAlarm) -> None:
        if not self.leaks or self.leaks[-1][1:] != (alarm.active, alarm.source):
            self.leaks.append((alarm.time.timestamp(), alarm.active, alarm.source))
            self.leaks.sort(key=lambda change: change[0])  # one may be found in late readings
            del self.leaks[: -self.readings.room // 8]


class Redrawn:
    """An area's readings as the journal has them, to replace those that were drawn live."""

    def __init__(self, trend: Trend) -> None:
        self._drawn, self._new = trend, trend.blank()

    def add(self, frames: list[AreaFrame]) -> None:
        for frame in frames:
            self._new.append(frame.start, _row(frame))

    def finish(self) -> None:
        self._drawn.replace_with(self._new)


def _row(frame: AreaFrame) -> list[float]:
    return [*frame.ppm, frame.wind_east, frame.wind_north]


class SurrogatePast:
    def __init__(self, surrogate: Surrogate, budget: Budget) -> None:
        self.shape = (surrogate.period_s, surrogate.outputs)
        self._outputs, period_s = surrogate.outputs, surrogate.period_s
        count, reach_s = len(surrogate.outputs), budget.reach_s(period_s)
        # the corrected prediction of each output
        self.predictions = Trend(count, 0, period_s, reach_s, budget.rows)
        # the worst error in tolerances, then each output's reference, raw value and tolerance
        self.samples = Trend(1 + 3 * count, 1, period_s, reach_s, budget.rows)
        self.trends = [self.predictions, self.samples]
        self.models: list[tuple[float, int]] = []  # when each version took over
        self.latest: Prediction | Gap | None = None
        self.estimate: Estimate | None = None
        self.references, self.breaches = Counter[str](), Counter[str]()  # by output

    def take(self, message: Message) -> None:
        if isinstance(message, Prediction | Gap):
            self._take_frame(message)
        elif isinstance(message, Sample):
            self._take_sample(message)
        elif isinstance(message, Estimate):
            self.estimate = message

    def _take_frame(self, frame: Prediction | Gap) -> None:
        time = frame.time.timestamp()
        values = frame.values if isinstance(frame, Prediction) else {}
        self.predictions.append(time, [values.get(each.tag, math.nan) for each in self._outputs])
        if self.latest and frame.time < self.latest.time:
            self.samples.forget_from(time)
        if not self.latest or frame.model != self.latest.model:
            self.models.append((time, frame.model))
            del self.models[: -self.predictions.room // 8]
        self.latest = frame

    def restore(self, results: list[Result]) -> None:
        """Puts what the journal has before what was drawn live."""
        found = defaultdict[int, dict[float, dict[str, float]]](dict)
        for time, kind, output, value in results:
            found[kind].setdefault(time, {})[self._outputs[output].tag] = value
        predictions, samples = self.predictions.blank(), self.samples.blank()
        for time, values in found[Kind.PREDICTED].items():
            predictions.append(time, [values.get(each.tag, math.nan) for each in self._outputs])
        for time, measured in found[Kind.MEASURED].items():
            samples.insert(time, self._sample_row(measured, found[Kind.RAW].get(time, {})))
        for live, earlier in zip(self.trends, (predictions, samples), strict=True):
            earlier.replace_with(live)
            live.replace_with(earlier)

    def _take_sample(self, sample: Sample) -> None:
        self.samples.insert(sample.time.timestamp(), self._sample_row(sample.measured, sample.raw))
        for output in self._outputs:
            if (measured := sample.measured.get(output.tag)) is not None:
                error = abs(measured - sample.raw[output.tag])
                self.references[output.tag] += 1
                self.breaches[output.tag] += error > output.allowed_error(measured)

    def _sample_row(self, references: dict[str, float], raws: dict[str, float]) -> list[float]:
        row = [0.0]
        for output in self._outputs:
            measured, raw = references.get(output.tag), raws.get(output.tag, math.nan)
            if measured is None:
                row += [math.nan] * 3
                continue
            error, allowed = abs(measured - raw), output.allowed_error(measured)
            row[0] = max(row[0], error / allowed if allowed else math.inf)
            row += [measured, raw, allowed]
        return row


Past = TypeVar("Past", AreaPast, SurrogatePast)


class Recorder:
    def __init__(self, site: Site, budget: Budget) -> None:
        self._budget = budget
        self.areas: dict[str, AreaPast] = {}
        self.surrogates: dict[str, SurrogatePast] = {}
        self.raised: dict[str, datetime] = {}  # by topic: an alarm's own time is its last change
        self.adopt(site)

    def adopt(self, site: Site) -> None:
        """A past outlives a reload that leaves its columns as they were."""
        self.site, budget = site, self._budget
        areas = {area.name: AreaPast(area, budget) for area in site.areas}
        surrogates = {each.name: SurrogatePast(each, budget) for each in site.surrogates}
        self.areas = _carried_over(self.areas, areas)
        self.surrogates = _carried_over(self.surrogates, surrogates)
        pasts: list[AreaPast | SurrogatePast] = [*self.areas.values(), *self.surrogates.values()]
        trends = [trend for past in pasts for trend in past.trends]
        values_a_row = sum(trend.columns + 2 for trend in trends)  # a time takes two
        for n, trend in enumerate(trends):
            shares = (budget.values // values_a_row, budget.trend_values // trend.columns)
            rows = max(min(*shares, budget.rows), _FEWEST_ROWS)
            trend.room = rows - n % (rows // _STAGGER)

    def redraw(self, name: str) -> Redrawn:
        return Redrawn(self.areas[name].readings)

    def recall(self, latest: list[Publication], history: Sequence[Stored]) -> None:
        """Takes up the alarms that outlived a restart. `history` is newest first."""
        by_topic = {LeakAlarm.TOPIC.format(area=name): past for name, past in self.areas.items()}
        for record in reversed(history):
            if past := by_topic.get(record.topic):
                past.take(msgspec.json.decode(record.payload, type=LeakAlarm))
        self.record(Results(latest, []))
        unbroken = set(self.raised)
        for record in history:
            if record.topic in unbroken:
                earlier = msgspec.json.decode(record.payload, type=Alarm)
                if earlier.active:
                    self.raised[record.topic] = earlier.time
                else:
                    unbroken.remove(record.topic)

    def record(self, results: Results) -> None:
        areas = self.areas
        for frame in results.frames:
            areas[frame.area].readings.append(frame.start, _row(frame))
        for topic, message, owner in results.publications:
            if isinstance(message, Alarm):
                self._take_alarm(topic, message, owner)
            elif owner in self.surrogates:
                self.surrogates[owner].take(message)

    def _take_alarm(self, topic: str, alarm: Alarm, owner: str) -> None:
        if alarm.active:
            self.raised.setdefault(topic, alarm.time)
        else:
            self.raised.pop(topic, None)
        if isinstance(alarm, LeakAlarm) and (area := self.areas.get(owner)):
            area.take(alarm)


def _carried_over(old: dict[str, Past], new: dict[str, Past]) -> dict[str, Past]:
    return {
        name: old[name] if name in old and old[name].shape == past.shape else past
        for name, past in new.items()
    }
