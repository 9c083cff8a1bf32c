"""Finds the inputs and tags on a broker about which nothing is known."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator

from msgspec.structs import replace

from plumewatch.commissioning.listening import Heard, listen
from plumewatch.commissioning.plan import plan_areas
from plumewatch.commissioning.positions import Place
from plumewatch.commissioning.sniffing import inputs_for, recognise
from plumewatch.commissioning.survey import Survey, TagLog
from plumewatch.decoders.base import MAX_PAYLOAD_BYTES
from plumewatch.decoders.intake import MAX_TOPIC, Intake
from plumewatch.errors import UserError
from plumewatch.site import topics
from plumewatch.site.inputs import Input
from plumewatch.site.schema import Site
from plumewatch.tables.sheet import listed

LONGEST_S = 130.0  # two readings, at one a minute
SHORTEST_S = (15.0, 1.0)  # while more tags may turn up, and once all have been found
MAX_TOPICS = 20_000
MAX_KEPT_BYTES = 50_000_000
_KEPT_PER_TOPIC = 2000  # one topic may carry many tags in turn


class Discovery:
    """Keeps the messages, since a new topic can change the filter that names all the tags."""

    def __init__(self, blank: Site, ask_rebirth: bool) -> None:
        self._topics = Counter[str]()
        self._inputs: list[Input] = []
        sparkplug = Input(topic="spBv1.0/#", format="sparkplug", rebirth=ask_rebirth)
        self._rebirths = Intake(replace(blank, inputs=(sparkplug,)))
        self._blank, self._ask_rebirth = blank, ask_rebirth
        self._recognised: dict[str, Input] = {}
        self._kept: list[Heard] = []
        self._kept_bytes = self._surveyed = 0
        self._survey = Survey(blank)

    def listen(self, topic_filter: str, places: list[Place], seconds: float | None) -> Survey:
        """With no time given, until the rate of every tag that matters is known."""

        def is_enough(spent: float) -> bool:
            if seconds or spent >= LONGEST_S:
                return spent >= (seconds or LONGEST_S)
            survey = self._surveyed_so_far()
            areas = plan_areas(places, survey)
            complete = places and all(area.wind and area.detectors for area in areas)
            tags = [tag for area in areas for tag in area.tags] if complete else list(survey.tags)
            return spent >= SHORTEST_S[bool(complete)] and bool(tags) and survey.has_heard(tags, 2)

        listen(self._blank.broker, [topic_filter], self._rebirths, self._take, is_enough)
        survey = self._surveyed_so_far()
        if not survey.tags:
            heard = f"none of {listed(list(self._topics))}" if self._topics else "no topic"
            raise UserError(
                f"{heard} carried a reading. Check --topic and the broker's ACL, "
                "or listen for longer with --seconds."
            )
        return survey

    def summary(self) -> Iterator[str]:
        counts = Counter(self._inputs_of(self._survey.tags.values()))
        for each, count in counts.most_common(20):
            yield f"{each.topic}: {count:,} tags in the format {each.format}."
        if unread := [topic for topic in self._topics if topic not in self._recognised]:
            yield f"No readings were found in {listed(unread, most=5)}."

    def inputs_for(self, tags: Collection[str]) -> tuple[Input, ...]:
        """Those that carry these tags, or all of them while some tag's topic is unknown."""
        logs = self._survey.tags
        used = set(self._inputs_of(logs[tag] for tag in tags if tag in logs))
        complete = all(tag in logs for tag in tags)
        return tuple(each for each in self._inputs if each in used or not complete)

    def _inputs_of(self, logs: Iterable[TagLog]) -> list[Input]:
        index = topics.Index(self._inputs, lambda each: each.topic)
        return [index.matching(log.topic)[0] for log in logs]

    def _take(self, heard: Heard) -> None:
        topic, payload = heard.topic, heard.payload
        if topic.startswith("plumewatch/") or len(topic) > MAX_TOPIC:
            return
        if len(payload) > MAX_PAYLOAD_BYTES or self._kept_bytes > MAX_KEPT_BYTES:
            return
        if topic not in self._topics and len(self._topics) >= MAX_TOPICS:
            return
        self._topics[topic] += 1
        self._rebirths.decode(*heard)
        if topic not in self._recognised and (settings := recognise(topic, payload)):
            self._recognised[topic] = replace(
                settings, rebirth=self._ask_rebirth or settings.format != "sparkplug"
            )
        if topic in self._recognised and self._topics[topic] <= _KEPT_PER_TOPIC:
            self._kept.append(heard)
            self._kept_bytes += len(payload) + 300

    def _surveyed_so_far(self) -> Survey:
        if (inputs := inputs_for(self._recognised)) != self._inputs:
            self._inputs, self._surveyed = inputs, 0
            self._survey = Survey(replace(self._blank, inputs=tuple(inputs)))
        for heard in self._kept[self._surveyed :]:
            self._survey.take(heard)
        self._surveyed = len(self._kept)
        return self._survey
