"""Under MQTT 3.1.1 a broker acknowledges even what its ACL drops. Only an echo shows it took it."""

from collections.abc import Iterable

from paho.mqtt.client import MQTTMessage, topic_matches_sub

PATIENCE_S = 5.0


class Echoes:
    """Expects back whatever is published at QoS 1 on a topic that one of `filters` matches.

    The wait starts with the broker's receipt, so that a stalled link is not taken for a refusal.
    """

    def __init__(self, filters: Iterable[str] = ()) -> None:
        self.filters = list(filters)
        self._is_untried = True
        self._unheard: set[str] = set()
        self._topics: dict[int, str] = {}  # by the number of the receipt to come
        self._since: dict[str, float] = {}  # of the unheard, the oldest first

    def wants_first(self, topic: str) -> bool:
        return self._is_untried and self._covers(topic)

    def expect(self, number: int, topic: str) -> None:
        if self._covers(topic):
            self._is_untried, self._topics[number] = False, topic
            self._unheard.add(topic)

    def take_receipt(self, number: int, now: float) -> None:
        if (topic := self._topics.pop(number, "")) in self._unheard:
            self._since.setdefault(topic, now)

    def hear(self, messages: Iterable[MQTTMessage]) -> None:
        if self._unheard:
            for topic in self._unheard.intersection(m.topic for m in messages if not m.retain):
                self._unheard.remove(topic)
                self._since.pop(topic, None)

    def missing(self, now: float) -> str | None:
        """A topic. Ask only when nothing is arriving, since an echo may be behind a backlog."""
        topic, since = next(iter(self._since.items()), (None, now))
        return topic if now - since > PATIENCE_S else None

    def _covers(self, topic: str) -> bool:
        return any(topic_matches_sub(each, topic) for each in self.filters)
