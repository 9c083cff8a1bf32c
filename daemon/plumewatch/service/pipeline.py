"""Everything that is built from the site file, and so is built again on a reload."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress

import msgspec
from msgspec.structs import replace
from paho.mqtt.client import MQTTMessage

from plumewatch.core.checkpoint import Checkpoint
from plumewatch.core.plant import Plant, Results
from plumewatch.decoders.intake import Intake
from plumewatch.errors import UserError
from plumewatch.messages.base import GATEWAY, Publication
from plumewatch.messages.commands import Command
from plumewatch.messages.kinds import ALARM_TYPES
from plumewatch.models.files import load_models
from plumewatch.models.model import Model
from plumewatch.readings import Now
from plumewatch.service.control import MAX_REQUEST_BYTES
from plumewatch.service.updates import Updates
from plumewatch.site.schema import Site

log = logging.getLogger(__name__)


class Pipeline:
    """Routes each MQTT message: readings to the core, and models and commands to their takers."""

    def __init__(self, site: Site, now: Now, checkpoints: Mapping[str, Checkpoint]) -> None:
        self.site, self._root = site, site.topic_root
        self.intake = Intake(site)
        self._models = load_models(site)
        self._is_built = False
        self._updates = Updates(site, dict(self._models), self._swap)
        self.plant = Plant(site, self._models, now, checkpoints)
        self.plant.errors, self._is_built = [], True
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
        plant, rejected, dropped = (
            self.plant,
            self.intake.rejected + self._refused,
            self.plant.dropped,
        )
        unmatched = sum(watch.monitor.unmatched for watch in plant.surrogates.values())
        totals = Counter(
            readings=plant.accepted,
            rejected=rejected.total() + dropped["too fast"],
            frames=plant.frames,
        )
        return totals + rejected + dropped + Counter({"unmatched reference": unmatched})

    def take_over_publishers(self, old: "Pipeline", now: Now) -> None:
        """What is known of who is alive outlives a reload that leaves the inputs as they were."""
        if (old.site.inputs, old.site.tags) == (self.site.inputs, self.site.tags):
            self.intake = old.intake
            self.intake.rejected.clear()
        else:
            self.meet_publishers(old.intake.state(), now)

    def meet_publishers(self, births: bytes, now: Now) -> None:
        """A new intake would not know to end the holds that were given before it."""
        with suppress(ValueError):
            self.intake.restore(births)
        self.plant.end_lasting_holds(now)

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
        return self.plant.retained() + self._updates.report()

    def _swap(self, name: str, model: Model) -> None:
        """A model that was deployed earlier is tried by itself, before the plant is built on it."""
        if self._is_built:
            self.plant.swap(name, model)
            return
        areas = tuple(each for each in self.site.areas if each.name == name)
        surrogates = tuple(each for each in self.site.surrogates if each.name == name)
        Plant(replace(self.site, areas=areas, surrogates=surrogates), {name: model})
        self._models[name] = model

    def _receive_own(self, topic: str, payload: bytes, retained: bool, now: Now) -> None:
        if topic.startswith("model/") and topic.endswith("/deploy"):
            self._replies += self._updates.receive(topic, payload)
        elif topic.startswith("alarm/") and retained:
            self._recall(topic, payload)
        elif topic == Command.TOPIC and self.site.alarms.mqtt_commands and not retained:
            try:
                if len(payload) > MAX_REQUEST_BYTES:
                    raise UserError(f"it has over {MAX_REQUEST_BYTES:,} bytes")
                self.plant.command(msgspec.json.decode(payload, type=Command), now)
            except (UserError, msgspec.DecodeError, UnicodeError) as error:
                self._refused["bad command"] += 1
                log.warning("Refused a command from the broker: %s", error)

    def _recall(self, topic: str, payload: bytes) -> None:
        _, owner, kind, *_ = [*topic.split("/"), ""]
        types = {str(name): each for name, each in ALARM_TYPES.items()}
        if alarm_type := types.get(GATEWAY if owner == GATEWAY else kind):
            with suppress(msgspec.DecodeError, UnicodeError):  # then it is not one of ours
                self.plant.recall(owner, topic, msgspec.json.decode(payload, type=alarm_type))
