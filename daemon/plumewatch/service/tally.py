"""The counts behind the status and the daily summary."""

from collections import Counter
from collections.abc import Iterable

from plumewatch.messages.alarms import Alarm
from plumewatch.messages.base import Publication
from plumewatch.messages.status import Summary
from plumewatch.readings import Now, utc


class AlarmTally:
    def __init__(self, latest: dict[str, Alarm]) -> None:
        self.active = {topic for topic, alarm in latest.items() if alarm.active}
        self._raised = Counter[str]()

    def count(self, publications: Iterable[Publication]) -> None:
        for topic, message in publications:
            if not isinstance(message, Alarm):
                continue
            if message.active and topic not in self.active:
                self.active.add(topic)
                self._raised[topic] += 1
            elif not message.active:
                self.active.discard(topic)

    def summarise(self, now: Now) -> Publication:
        raised, self._raised = dict(self._raised.most_common()), Counter()
        summary = Summary(time=utc(now.wall), raised=raised, standing=tuple(sorted(self.active)))
        return Publication(Summary.TOPIC, summary)
