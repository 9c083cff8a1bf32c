"""The watch over a surrogate: frames of inputs, and references, for its monitor."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial

from msgspec import Struct

from plumewatch.core.alarms import wording
from plumewatch.core.alarms.book import AlarmBook
from plumewatch.core.frames import SurrogateFrame
from plumewatch.core.framing.window import Cell
from plumewatch.core.instruments import signals
from plumewatch.core.surrogate.monitor import SurrogateMonitor
from plumewatch.core.watches.watch import Channel, SavedWatch, Watch
from plumewatch.messages.base import Publication
from plumewatch.messages.surrogate import AccuracyAlarm
from plumewatch.models.model import Model
from plumewatch.readings import Now
from plumewatch.site.surrogates import Surrogate


class SavedSurrogate(Struct, tag="surrogate"):
    watch: SavedWatch


class SurrogateWatch(Watch):
    def __init__(
        self,
        surrogate: Surrogate,
        model: Model,
        emit: Callable[[list[Publication]], None],
        book: AlarmBook,
        dropped: Counter[str],
        now: Now,
    ) -> None:
        tags, period = surrogate.measured_inputs, surrogate.period_s
        super().__init__(surrogate.name, tags, period, surrogate.stale_s, book, dropped, now)
        self.monitor = SurrogateMonitor(surrogate, model)
        self._outputs, self._emit = surrogate.output_tags, emit

    def channels(self) -> Iterator[tuple[str, Channel]]:
        for slot, tag in enumerate(self.tags):
            yield tag, partial(self._take_input, slot)
        for tag in self._outputs:
            yield tag, partial(self._take_reference, tag)

    def topics(self) -> list[str]:
        return [AccuracyAlarm.TOPIC.format(name=self.name), self._fault_topic]

    def tick(self, now: Now) -> None:
        super().tick(now)
        self.flush()

    def flush(self) -> None:
        self._emit(self.monitor.flush())

    def _take_input(self, slot: int, value: float, stamp: float, now: Now) -> None:
        if not math.isfinite(value):
            self._dropped["bad quality"] += 1
            value = math.nan
        self.framer.add(slot, value, stamp, now)

    def _take_reference(self, tag: str, value: float, stamp: float, _: Now) -> None:
        if math.isfinite(value):
            self._emit(self.monitor.reference(tag, value, stamp))
        else:
            self._dropped["bad quality"] += 1

    def _take_frame(self, start: float, skipped: int, cells: list[Cell]) -> None:
        values = signals.means(cells)
        self._assess(start, skipped, cells, values, {})
        self._emit(self.monitor.frame(SurrogateFrame(start, values)))

    def _report_health(self, stamp: float) -> None:
        self._book.report(self._fault_topic, wording.fault_alarm(self.name, self.faults, stamp))

    def save(self) -> SavedSurrogate:
        return SavedSurrogate(self._save_framing())

    def restore(self, saved: SavedSurrogate, now: Now) -> None:
        self._restore_framing(saved.watch, now)
