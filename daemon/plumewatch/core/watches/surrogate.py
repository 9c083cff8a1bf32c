"""The watch over a surrogate: frames of inputs, and references, for its monitor."""

import math

from plumewatch.core.alarms import wording
from plumewatch.core.alarms.book import AlarmBook
from plumewatch.core.frames import SurrogateFrame
from plumewatch.core.framing.holds import Holds
from plumewatch.core.framing.state import FramerState
from plumewatch.core.instruments.panel import Checked, Panel
from plumewatch.core.instruments.signals import Signal
from plumewatch.core.surrogate.monitor import SurrogateMonitor
from plumewatch.core.watches.watch import Watch, WatchState
from plumewatch.messages.alarms import Alarm
from plumewatch.messages.base import Publication
from plumewatch.messages.surrogate import AccuracyAlarm
from plumewatch.models.model import Model
from plumewatch.readings import Now
from plumewatch.site.schema import Site
from plumewatch.site.surrogates import Surrogate


class SurrogateState(WatchState, tag="surrogate"):
    pass


class SurrogateWatch(Watch):
    """A prediction is not made again, so a late input is refused. A late reference is used."""

    def __init__(
        self,
        site: Site,
        surrogate: Surrogate,
        model: Model,
        book: AlarmBook,
        state: SurrogateState | None,
        now: Now,
    ) -> None:
        tags, period_s = surrogate.measured_inputs, surrogate.period_s
        self.state = state = state or SurrogateState(
            tags, period_s, FramerState.fresh(len(tags), now)
        )
        state.fit(tags, period_s, now)
        super().__init__(book, state, surrogate.stale_s, keep_s=0.0)
        self.channels = tags + surrogate.output_tags
        if site.has_holds:
            state.panel.holds = state.panel.holds or Holds()
        inputs = [Signal()] * len(tags)
        self.panel = Panel(state.panel, inputs, period_s, surrogate.stale_s, self.interval_s)
        self.monitor = SurrogateMonitor(surrogate, model)

    def topics(self) -> list[str]:
        return [AccuracyAlarm.TOPIC.format(name=self.name), self._fault_topic]

    def take(self, slot: int, value: float, timestamp: float, now: Now) -> None:
        if not (is_good := math.isfinite(value)):
            self.dropped["bad quality"] += 1
        if slot < len(self.tags):
            self._add(slot, value, timestamp, now)
        elif is_good:
            self.records.append((self.first_channel + slot, value, timestamp))
            self._emit(self.monitor.reference(self.channels[slot], value, timestamp))

    def tick(self, now: Now) -> None:
        super().tick(now)
        self._emit(self.monitor.flush())

    def finish(self, now: Now) -> None:
        super().finish(now)
        self._emit(self.monitor.flush())

    def assume(self, topic: str, alarm: Alarm, now: Now) -> None:
        super().assume(topic, alarm, now)
        if isinstance(alarm, AccuracyAlarm):
            self.monitor.assume_failing(alarm.outputs)

    def report_health(self, time: float) -> None:
        self.book.report(self._fault_topic, wording.fault_alarm(self.name, self.faults, time))

    def _use_checked(self, checked: Checked) -> None:
        self._emit(self.monitor.frame(SurrogateFrame(checked.start, checked.values)))

    def _emit(self, publications: list[Publication]) -> None:
        for publication in publications:
            if isinstance(publication.message, Alarm):
                self.book.report(publication.topic, publication.message)
            else:
                self.book.publications.append(publication)
