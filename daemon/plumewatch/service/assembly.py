"""Everything that is built from the site file, and so is built again on a reload."""

import logging
from collections import Counter
from collections.abc import Iterable

import msgspec
from paho.mqtt.client import MQTTMessage

from plumewatch.core.plant import Plant, Results
from plumewatch.decoders.intake import Intake
from plumewatch.errors import UserError
from plumewatch.messages.base import Publication
from plumewatch.messages.commands import Command
from plumewatch.models.files import load_models
from plumewatch.readings import Now
from plumewatch.service.control import MAX_REQUEST_BYTES
from plumewatch.service.updates import Updates
from plumewatch.site.schema import Site

log = logging.getLogger(__name__)


class Assembly:
    """Routes each MQTT message: readings to the core, and models and commands to their takers."""

    def __init__(self, site: Site, now: Now) -> None:
        models = load_models(site)
        self.site, self._root = site, site.topic_root
        self.intake = Intake(site)
        self.plant = Plant(site, models, now)
        self._updates = Updates(site, models, self.plant.swap)
        self._replies: list[Publication] = self._updates.report()
        self._refused = Counter[str]()

    @property
    def subscriptions(self) -> list[str]:
        own = [*self._updates.topics, *([Command.TOPIC] if self.site.alarms.mqtt_commands else [])]
        return [*self.intake.subscriptions, *(self._root + topic for topic in own)]

    @property
    def has_messages(self) -> bool:
        return bool(self._replies) or self.plant.has_messages

    def counts(self) -> Counter[str]:
        """`readings`, `rejected` and `frames`, and what went unused by reason."""
        plant, rejected = self.plant, self.intake.rejected + self._refused
        unmatched = sum(watch.monitor.unmatched for watch in plant.surrogates.values())
        totals = Counter(
            readings=plant.accepted,
            rejected=rejected.total() + plant.dropped["too fast"],
            frames=plant.frames,
        )
        return totals + rejected + plant.dropped + Counter({"unmatched reference": unmatched})

    def take_over_sources(self, old: "Assembly") -> None:
        """Held values and Sparkplug's aliases outlive a reload that does not touch them."""
        if _sources(old.site) == _sources(self.site):
            self.intake = old.intake
            self.intake.rejected.clear()

    def receive(self, messages: Iterable[MQTTMessage], now: Now) -> None:
        root, decode, ingest = self._root, self.intake.decode, self.plant.ingest
        for message in messages:
            topic, payload = message.topic, bytes(message.payload)
            if topic.startswith(root):
                self._receive_own(topic.removeprefix(root), payload, message.retain, now)
            else:
                ingest(decode(topic, payload, message.retain, now), now)

    def tick(self, now: Now) -> None:
        self.plant.ingest(self.intake.tick(now), now)
        self.plant.tick(now)

    def collect(self) -> Results:
        results = self.plant.collect()
        results.publications.extend(self._replies + self._updates.observe(results.publications))
        self._replies = []
        return results

    def retained(self) -> list[Publication]:
        """For each new connection: a broker that lost power may hold older messages, or none."""
        alarms = [Publication(*entry) for entry in self.plant.book.latest().items()]
        return alarms + self._updates.report()

    def _receive_own(self, topic: str, payload: bytes, retained: bool, now: Now) -> None:
        if topic.startswith("model/") and topic.endswith("/deploy"):
            self._replies += self._updates.receive(topic, payload)
        elif topic == Command.TOPIC and self.site.alarms.mqtt_commands and not retained:
            try:
                if len(payload) > MAX_REQUEST_BYTES:
                    raise UserError(f"it has over {MAX_REQUEST_BYTES:,} bytes")
                self.plant.command(msgspec.json.decode(payload, type=Command), now)
            except (UserError, msgspec.DecodeError, UnicodeError) as error:
                self._refused["bad command"] += 1
                log.warning("Refused a command from the broker: %s", error)


def _sources(site: Site) -> object:
    return site.inputs, site.tags, [watched.period_s for watched in site.areas + site.surrogates]
