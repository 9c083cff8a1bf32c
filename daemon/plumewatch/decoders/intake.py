"""Every input of a site behind one face: a message in, readings out."""

import math
import re
from collections import Counter
from collections.abc import Hashable
from typing import TYPE_CHECKING, NamedTuple

from plumewatch.decoders.base import MAX_PAYLOAD_BYTES, Decoder, RejectedError
from plumewatch.decoders.births import FORMAT, Births, decode_births, encode_births
from plumewatch.decoders.formats import json_decoder, plain_tag
from plumewatch.decoders.holding import Holder
from plumewatch.readings import CLOCK_IS_SET, Now, Reading
from plumewatch.site import topics
from plumewatch.site.inputs import Input
from plumewatch.site.schema import Site

if TYPE_CHECKING:
    from plumewatch.decoders.sparkplug import Sparkplug

MAX_TOPIC = 1000  # characters
SPARE_ROUTES = 10_000  # remembered topics, beyond two for each tag
MAX_RETAINED_AGE_S = 300.0
_OUR_TOPICS = "plumewatch/"


class _Route(NamedTuple):
    decode: Decoder
    publisher: Hashable = None  # whose values are held
    alive_s: float = math.inf
    alive_word: re.Pattern[bytes] | None = None  # on a publisher's status topic
    is_sparkplug: bool = False


_IGNORE = _Route(lambda _payload, _now: [])


class Intake:
    """With `survey`, Sparkplug metrics that the site does not list are passed on too."""

    def __init__(self, site: Site, *, survey: bool = False) -> None:
        self.requests: list[tuple[str, bytes]] = []  # to publish at QoS 0, and clear
        self.rejected = Counter[str]()  # messages, by reason
        self.problem: str | None = None  # the latest refusal, as a sentence
        self._root = site.topic_root
        self._tags = frozenset(site.tags)
        self._inputs = topics.Index(site.inputs, lambda each: each.topic)
        self._statuses = topics.Index(site.inputs, lambda each: each.alive_topic)
        filters = [f for each in site.inputs for f in (each.topic, each.alive_topic) if f]
        self.subscriptions = topics.without_overlap(filters)
        self._routes: dict[str, _Route] = {}
        sparkplugs = [each for each in site.inputs if each.format == "sparkplug"]
        holds = sparkplugs or any(each.on_change for each in site.inputs)
        self._holder = Holder(site) if holds else None
        self._sparkplug: Sparkplug | None = None
        if self._holder and sparkplugs:
            from plumewatch.decoders import sparkplug

            self._sparkplug = sparkplug.Sparkplug(self._tags, self._holder, survey)
            for each in sparkplugs:
                self._sparkplug.expect(each)

    def decode(self, topic: str, payload: bytes, retained: bool, now: Now) -> list[Reading]:
        """Never raises. Bad quality is NaN. Holds follow the ordinary readings.

        Tags that the site does not read may be among them.
        """
        route = _IGNORE
        try:
            route = self._routes.get(topic) or self._add_route(topic)
            if len(payload) > MAX_PAYLOAD_BYTES and route is not _IGNORE:
                raise RejectedError("too large", f"it has over {MAX_PAYLOAD_BYTES:,} bytes")
            if retained and route.is_sparkplug:
                raise RejectedError("retained", "Sparkplug messages may not be retained", lost=())
            readings = route.decode(payload, now)
        except RejectedError as error:
            return self._refused(topic, route, error, retained, now)
        if self._holder and route.alive_word:
            return _status(self._holder, route, payload, retained, now)
        return self._with_holds(topic, route, readings, retained, now)

    def tick(self, now: Now) -> list[Reading]:
        """About once a second, connected or not. Gives the ends of holds that are due."""
        if self._sparkplug:
            self._sparkplug.suspend_silent(now)
            self.requests += self._sparkplug.requests(now)
            for tag in self._sparkplug.take_ambiguous():
                self.rejected["ambiguous"] += 1
                self.problem = (
                    f"several Sparkplug devices have a metric {tag!r}, so none is read. "
                    "Write the tag as GROUP/NODE/DEVICE/METRIC."
                )
        return self._holder.take_ends() if self._holder else []

    def reset(self) -> None:
        """The connection was lost, and with it the knowledge of who is alive."""
        if self._holder:
            self._holder.suspend_all()
        if self._sparkplug:
            self._sparkplug.reset()

    @property
    def births(self) -> int:
        """Rises whenever `state` changes."""
        return self._sparkplug.changes if self._sparkplug else 0

    def state(self) -> bytes:
        """What Sparkplug births have declared, for `restore` after a restart or a reload."""
        return encode_births(self._sparkplug.births if self._sparkplug else Births(FORMAT, {}))

    def restore(self, stored: bytes) -> None:
        """Call before the first message. Raises ValueError, and changes nothing, if unreadable."""
        for device_id, birth in decode_births(stored).devices.items():
            group, node, _ = device_id
            matching = self._inputs.matching(f"spBv1.0/{group}/NBIRTH/{node}")
            if self._sparkplug and matching and matching[0].format == "sparkplug":
                self._sparkplug.restore(device_id, birth, matching[0])

    def _reject(self, topic: str, reason: str, detail: str) -> None:
        self.rejected[reason] += 1
        self.problem = f"on {topic[:100]!r}, {detail}."

    def _refused(
        self, topic: str, route: _Route, error: RejectedError, retained: bool, now: Now
    ) -> list[Reading]:
        """What could be read, and bad quality for each held value that it may have replaced."""
        self._reject(topic, error.reason, str(error))
        holder, rest = self._holder, error.rest
        if self._sparkplug and route.is_sparkplug:
            unread = error.lost is None or bool(error.lost)
            return rest + (self._sparkplug.unreadable(topic) if unread else [])
        bad: list[Reading] = []
        if holder and route.publisher is not None:
            lost = holder.tags_of(route.publisher, topic) if error.lost is None else error.lost
            bad = holder.mark_bad(sorted(set(lost) - {tag for tag, _, _ in rest}))
        return bad + (self._with_holds(topic, route, rest, retained, now) if rest else [])

    def _with_holds(
        self, topic: str, route: _Route, readings: list[Reading], retained: bool, now: Now
    ) -> list[Reading]:
        holder, publisher = self._holder, route.publisher
        if holder is None or publisher is None:
            return self._recent(topic, readings, now) if retained else readings
        if not retained:
            return holder.hear(readings, publisher, route.alive_s, now, topic)
        recent = self._recent(topic, readings, now, counted=False)
        return recent + holder.remember(readings, publisher, route.alive_s, now, topic)

    def _recent(
        self, topic: str, retained: list[Reading], now: Now, counted: bool = True
    ) -> list[Reading]:
        """The broker's copy may be a dead sensor's last value. Only a timestamp tells its age."""
        recent: list[Reading] = [
            (tag, value, stamp)
            for tag, value, stamp in retained
            if stamp and now.wall >= CLOCK_IS_SET and abs(now.wall - stamp) <= MAX_RETAINED_AGE_S
        ]
        if counted and len(recent) < len(retained):
            detail = "it was retained and has no recent timestamp, so it may be old"
            self._reject(topic, "retained", detail)
        return recent

    def _add_route(self, topic: str) -> _Route:
        if len(topic) > MAX_TOPIC:
            raise RejectedError("too large", f"its topic has over {MAX_TOPIC:,} characters")
        if len(self._routes) >= SPARE_ROUTES + 2 * len(self._tags):
            self._routes.clear()
        route = self._routes[topic] = self._route(topic)
        return route

    def _route(self, topic: str) -> _Route:
        if topic.startswith(self._root):
            return _IGNORE
        if each := next(iter(self._statuses.matching(topic)), None):
            return _status_route(each, topics.captures(each.alive_topic or "", topic) or [])
        matching = self._inputs.matching(topic)
        if topic.startswith(_OUR_TOPICS):
            matching = [each for each in matching if each.topic.startswith(_OUR_TOPICS)]
        if not matching:
            return _IGNORE
        # The narrowest input reads it, unless a wider one makes a tag that the site lists.
        chosen = matching[0]
        if plain_tag(chosen, topic) is not None:
            chosen = next((i for i in matching if plain_tag(i, topic) in self._tags), chosen)
        if self._sparkplug and chosen.format == "sparkplug":
            decode = self._sparkplug.decoder(chosen, topic)
            return _Route(decode, is_sparkplug=True) if decode else _IGNORE
        publisher = _publisher(chosen, topics.captures(chosen.topic, topic) or [])
        return _Route(json_decoder(chosen, topic), publisher, chosen.alive_s or math.inf)


def _status_route(settings: Input, captured: list[str]) -> _Route:
    word = re.escape((settings.alive_payload or "").encode())
    pattern = re.compile(rb"(?<!\w)" + word + rb"(?!\w)" if word else b"", re.IGNORECASE)
    return _Route(
        _IGNORE.decode, _publisher(settings, captured), settings.alive_s or math.inf, pattern
    )


def _status(
    holder: Holder, route: _Route, payload: bytes, retained: bool, now: Now
) -> list[Reading]:
    if not (route.alive_word and route.alive_word.search(payload)):
        return holder.end(route.publisher)
    if not retained or route.alive_s == math.inf:  # a retained heartbeat proves nothing
        return holder.hear([], route.publisher, route.alive_s, now)
    return []


def _publisher(settings: Input, captured: list[str]) -> Hashable:
    """The wildcards of `alive_topic` tell the publishers of one input apart."""
    if not settings.on_change:
        return None
    return settings.topic, tuple(captured[: topics.wildcards(settings.alive_topic or "")])
