"""Under MQTT 3.1.1 a broker acknowledges even what its ACL drops. Only an echo shows it took it."""

from collections.abc import Iterable

from paho.mqtt.client import MQTTMessage, topic_matches_sub

PATIENCE_S = 5.0


class Echoes:
    """Expects back whatever is published on a topic that one of `filters` matches."""

    def __init__(self, filters: Iterable[str] = ()) -> None:
        self.filters = list(filters)
        self._awaited: dict[str, float] = {}  # since when, by topic; the oldest first

    def expect(self, topic: str, now: float) -> None:
        if any(topic_matches_sub(each, topic) for each in self.filters):
            self._awaited.setdefault(topic, now)

    def hear(self, messages: Iterable[MQTTMessage]) -> None:
        if self._awaited:
            for message in messages:
                if not message.retain:
                    self._awaited.pop(message.topic, None)

    def missing(self, now: float) -> str | None:
        """A topic. Ask only when nothing is arriving, since an echo may be behind a backlog."""
        topic, since = next(iter(self._awaited.items()), (None, now))
        return topic if now - since > PATIENCE_S else None
