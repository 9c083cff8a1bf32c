"""High and high-high alarms, which need no model and no wait for a frame."""

import math

from msgspec import Struct, field

from plumewatch.core.alarms.book import AlarmBook
from plumewatch.messages.alarms import HighAlarm, HighHighAlarm
from plumewatch.readings import utc
from plumewatch.site.areas import Area, Detector
from plumewatch.text import topic_level

DEADBAND = 0.9  # of the set point


class Excess(Struct, array_like=True):
    """A set point that is exceeded."""

    at: float  # the newest reading at or over it
    was_only_late: bool = False
    index: int = 0  # a later frame,
    values: list[float] = field(default_factory=list)  # and its readings so far


class SetPoint:
    """`excesses` is the area's, by topic."""

    def __init__(
        self,
        book: AlarmBook,
        area: Area,
        detector: Detector,
        kind: type[HighAlarm],
        level: float,
        excesses: dict[str, Excess],
    ) -> None:
        self.topic = kind.TOPIC.format(area=area.name, tag=topic_level(detector.tag))
        self.level, self._excesses = level, excesses
        self._book, self._area, self._detector, self._kind = book, area, detector, kind

    def take(self, value: float, at: float, newest: float, is_late: bool) -> None:
        """Takes a good reading. `newest` is the time of the tag's newest one before it."""
        index = int(at // self._area.period_s)
        if (excess := self._excesses.get(self.topic)) and excess.values and index > excess.index:
            self.assess(math.fsum(excess.values) / len(excess.values), excess.index, newest)
        excess = self._excesses.get(self.topic)
        if value >= self.level and excess:
            if at > excess.at:
                excess.at, excess.values = at, []
            excess.was_only_late &= is_late
        elif value >= self.level:
            self._raise(value, at, newest, is_late)
        elif excess and at > newest:
            excess.values = excess.values if index == excess.index else []
            excess.index = index
            excess.values.append(value)

    def assess(self, mean: float, index: int, newest: float) -> None:
        """Only a whole later frame, well under the set point, clears it. NaN does not."""
        excess, start = self._excesses.get(self.topic), index * self._area.period_s
        # The excess lies beyond the tag's newest reading once its clock has been corrected.
        if excess and mean < self.level * DEADBAND and (start > excess.at or newest < excess.at):
            del self._excesses[self.topic]
            self._book.report(
                self.topic, self._alarm(False, mean, start), latch=excess.was_only_late
            )

    def _raise(self, value: float, at: float, newest: float, is_late: bool) -> None:
        """Any reading counts, however late, unless the alarm was active at its time."""
        period_s = self._area.period_s
        if at <= newest and self._book.was_active(self.topic, at, at):
            return
        alarm = self._alarm(True, value, at, is_late)
        if is_late and at // period_s < newest // period_s:  # later frames are under it
            self._book.report_past(self.topic, alarm, self._alarm(False, value, at + 1e-3))
        else:
            self._excesses[self.topic] = Excess(at, is_late)
            self._book.report(self.topic, alarm)

    def _alarm(self, active: bool, value: float, at: float, is_late: bool = False) -> HighAlarm:
        tag, unit, time = self._detector.tag, self._detector.gas_unit, utc(max(at, 0.0))
        text = (
            f"Detector {tag} in {self._area.name} reads {value:.4g} {unit} of {self._area.gas}, "
            f"{'at or over' if active else 'back under'} its {self._kind.KIND} set point of "
            f"{self.level:g}."
        )
        if is_late:
            text += f" That was at {time:%Y-%m-%d %H:%M:%S} UTC, and the reading came late."
        if active:
            text += " Keep people clear and follow the gas procedure."
        elif value >= self.level:
            text = f"Detector {tag} in {self._area.name} has since been back under its set point."
        return self._kind(
            time=time,
            active=active,
            message=text,
            tag=tag,
            value=value,
            set_point=self.level,
            unit=unit,
        )


def set_points_of(
    book: AlarmBook, area: Area, detector: Detector, excesses: dict[str, Excess]
) -> list[SetPoint]:
    """The lower first."""
    levels = ((HighAlarm, detector.high), (HighHighAlarm, detector.high_high))
    return [SetPoint(book, area, detector, kind, at, excesses) for kind, at in levels if at]
