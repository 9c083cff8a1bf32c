"""Feeds the outbox to the broker a window at a time, and strikes off what is acknowledged."""

import logging
from collections import Counter

from plumewatch.messages.base import DeliveryClass
from plumewatch.mqtt.link import Link
from plumewatch.store.outbox import Outbox, OutboxMessage

log = logging.getLogger(__name__)


class Publisher:
    def __init__(self, outbox: Outbox) -> None:
        self.refused = Counter[str]()
        self._outbox = outbox
        self._in_flight: dict[int, OutboxMessage] = {}
        # Alarms that the broker's ACL refused wait by topic, so that they hold up no others.
        self._parked: dict[str, list[OutboxMessage]] = {}
        self._barred: set[str] = set()  # their topics, until one is accepted

    def __len__(self) -> int:
        return len(self._in_flight) + sum(map(len, self._parked.values()))

    @property
    def problem(self) -> str | None:
        topic = min(self._barred, default=None)
        return topic and f"The broker refuses alarms on {topic}; allow them in its ACL"

    def take_receipts(self, link: Link) -> None:
        for number, accepted in link.take_receipts():
            if (message := self._in_flight.pop(number, None)) is None:
                continue
            if not accepted:
                log.warning("The broker refused a message on %s; check its ACL", message.topic)
            if message.delivery == DeliveryClass.ALARM and (
                not accepted or message.topic in self._parked
            ):
                self._parked.setdefault(message.topic, []).append(message)
                self._barred.add(message.topic)
            else:
                self._barred.discard(message.topic)
                self.refused["refused by the broker"] += not accepted
                self._outbox.finish(message)
        if not link.ready and self._in_flight:
            self.recall()

    def send(self, link: Link) -> None:
        messages = self._outbox.take(link.room)
        for sent, message in enumerate(messages):
            if message.topic in self._parked and not self._is_in_flight(message.topic):
                self._parked[message.topic].append(message)
                continue
            number = link.publish(message.topic, message.payload, retain=message.retain)
            if number is None:
                self._outbox.put_back(messages[sent:])
                break
            self._in_flight[number] = message

    def retry_refused(self) -> None:
        if not any(map(self._is_in_flight, self._parked)):
            self._outbox.put_back(message for held in self._parked.values() for message in held)
            self._parked.clear()

    def recall(self) -> None:
        """The connection is gone: everything unacknowledged goes again, in order."""
        self._outbox.put_back(self._in_flight.values())
        self._in_flight.clear()
        self.retry_refused()

    def _is_in_flight(self, topic: str) -> bool:
        return any(message.topic == topic for message in self._in_flight.values())
