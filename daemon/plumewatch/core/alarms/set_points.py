"""High and high-high alarms, which need no model and no wait for a frame."""

from msgspec import Struct, field

from plumewatch.core.alarms.book import AlarmBook
from plumewatch.messages.alarms import HighAlarm, HighHighAlarm
from plumewatch.readings import utc
from plumewatch.site.areas import Area, Detector
from plumewatch.text import topic_level

DEADBAND = 0.9  # of the set point
CLEAR_FRAMES = 4  # enough to be past any frame that was open, whatever the detector's clock says
REMEMBERED = 100


class Excess(Struct, array_like=True):
    recent: list[tuple[float, float]] = field(default_factory=list)  # (stamp, value)
    calm_frames: int = 0


class SetPoint:
    def __init__(
        self, book: AlarmBook, area: Area, detector: Detector, kind: type[HighAlarm], level: float
    ) -> None:
        self.topic = kind.TOPIC.format(area=area.name, tag=topic_level(detector.tag))
        self.level = level
        self.excess = Excess()
        self._book, self._area, self._detector, self._kind = book, area, detector, kind

    def exceeded(self, value: float, stamp: float) -> None:
        """Any reading counts, however late, except one that is delivered again."""
        excess = self.excess
        if (stamp, value) in excess.recent:
            return
        excess.recent = [*excess.recent[1 - REMEMBERED :], (stamp, value)]
        excess.calm_frames = 0
        if not self._book.is_raised(self.topic):
            self._report(True, value, stamp, "Keep people clear and follow the gas procedure.")

    def assess(self, value: float, start: float) -> None:
        """Only a whole later frame, well under the set point, clears it. NaN does not."""
        excess = self.excess
        if value < self.level * DEADBAND:
            excess.calm_frames += 1
            is_later = not excess.recent or start > excess.recent[-1][0]
            if is_later or excess.calm_frames >= CLEAR_FRAMES:
                self._report(False, value, start, "")

    def _report(self, active: bool, value: float, stamp: float, advice: str) -> None:
        tag, unit = self._detector.tag, self._detector.gas_unit
        text = (
            f"Detector {tag} in {self._area.name} reads {value:.4g} {unit} of {self._area.gas}, "
            f"{'at or over' if active else 'back under'} its {self._kind.KIND} set point of "
            f"{self.level:g}. {advice}"
        )
        alarm = self._kind(
            time=utc(stamp),
            active=active,
            message=text.strip(),
            tag=tag,
            value=value,
            set_point=self.level,
            unit=unit,
        )
        self._book.report(self.topic, alarm)


def set_points_of(book: AlarmBook, area: Area, detector: Detector) -> list[SetPoint]:
    """The lower first."""
    levels = ((HighAlarm, detector.high), (HighHighAlarm, detector.high_high))
    return [SetPoint(book, area, detector, kind, level) for kind, level in levels if level]
