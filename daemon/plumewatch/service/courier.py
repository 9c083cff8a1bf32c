"""Feeds the outbox to the broker a window at a time, and strikes off what is acknowledged."""

import logging
from collections import Counter

from plumewatch.messages.base import Worth
from plumewatch.mqtt.link import Link
from plumewatch.store.outbox import Letter, Outbox

log = logging.getLogger(__name__)


class Courier:
    def __init__(self, outbox: Outbox) -> None:
        self.refused = Counter[str]()
        self._outbox = outbox
        self._in_flight: dict[int, Letter] = {}
        # Alarms that the broker's ACL refused wait by topic, so that they hold up no others.
        self._parked: dict[str, list[Letter]] = {}
        self._barred: set[str] = set()  # their topics, until one is accepted

    def __len__(self) -> int:
        return len(self._in_flight) + sum(map(len, self._parked.values()))

    @property
    def problem(self) -> str | None:
        topic = min(self._barred, default=None)
        return topic and f"The broker refuses alarms on {topic}; allow them in its ACL"

    def take_receipts(self, link: Link) -> None:
        for number, accepted in link.take_receipts():
            if (letter := self._in_flight.pop(number, None)) is None:
                continue
            if not accepted:
                log.warning("The broker refused a message on %s; check its ACL", letter.topic)
            if letter.worth == Worth.ALARM and (not accepted or letter.topic in self._parked):
                self._parked.setdefault(letter.topic, []).append(letter)
                self._barred.add(letter.topic)
            else:
                self._barred.discard(letter.topic)
                self.refused["refused by the broker"] += not accepted
                self._outbox.finish(letter)
        if not link.ready and self._in_flight:
            self.recall()

    def send(self, link: Link) -> None:
        letters = self._outbox.take(link.room)
        for sent, letter in enumerate(letters):
            if letter.topic in self._parked and not self._is_in_flight(letter.topic):
                self._parked[letter.topic].append(letter)
                continue
            number = link.publish(letter.topic, letter.payload, retain=letter.retain)
            if number is None:
                self._outbox.put_back(letters[sent:])
                break
            self._in_flight[number] = letter

    def retry_refused(self) -> None:
        if not any(map(self._is_in_flight, self._parked)):
            self._outbox.put_back(letter for held in self._parked.values() for letter in held)
            self._parked.clear()

    def recall(self) -> None:
        """The connection is gone: everything unacknowledged goes again, in order."""
        self._outbox.put_back(self._in_flight.values())
        self._in_flight.clear()
        self.retry_refused()

    def _is_in_flight(self, topic: str) -> bool:
        return any(letter.topic == topic for letter in self._in_flight.values())
