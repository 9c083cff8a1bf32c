"""Follows the alarms, for the log, the status and the daily summary."""

import logging
from collections import Counter
from collections.abc import Iterable

from plumewatch.messages.alarms import Alarm
from plumewatch.messages.base import GATEWAY, Publication
from plumewatch.messages.status import Summary
from plumewatch.readings import Now, utc

log = logging.getLogger(__name__)


class AlarmTally:
    def __init__(self, latest: dict[str, Alarm]) -> None:
        self.active = {topic: alarm.subjects() for topic, alarm in latest.items() if alarm.active}
        self._raised = Counter[str]()

    def count(self, publications: Iterable[Publication]) -> None:
        for topic, message, _ in publications:
            if not isinstance(message, Alarm):
                continue
            before = self.active.pop(topic, None)
            if message.active:
                self.active[topic] = message.subjects()
                if before is None:
                    self._raised[topic] += 1
            if self.active.get(topic) != before:
                log.info(
                    "%s %s: %s", topic, "ACTIVE" if message.active else "clear", message.message
                )

    def summarise(self, now: Now) -> Publication:
        raised, self._raised = dict(self._raised.most_common()), Counter()
        summary = Summary(time=utc(now.wall), raised=raised, standing=tuple(sorted(self.active)))
        return Publication(Summary.TOPIC, summary, GATEWAY)
