"""`[[inputs]]`: which topics to read, and in what format."""

import re
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from msgspec import Meta

from plumewatch.site import topics
from plumewatch.site.section import Positive, Section, Tag

Format = Literal["json", "kepware", "opcua", "sparkplug"]
Filter = Annotated[str, Meta(max_length=1000)]
JsonPath = Annotated[str, Meta(min_length=1, max_length=250)]

PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
MIN_SPARKPLUG_ALIVE_S = 60  # twice the time between two rebirth requests
_JSON = ("json", "kepware", "opcua")
_FORMATS_OF_KEY = {
    **dict.fromkeys(("records", "values", "value", "time", "quality", "errors"), ("json",)),
    "good_quality": ("json",),
    **dict.fromkeys(("tag", "timezone", "on_change", "alive_topic", "alive_payload"), _JSON),
}


class Input(Section, frozen=True, kw_only=True):
    """Topics that carry readings. Paths into a JSON payload are keys joined by dots."""

    topic: Filter  # an MQTT topic filter, such as "plant/#"
    format: Format  # of the payloads
    tag: Tag | None = None  # builds each tag from {topic}, {field} and {a.path}
    records: JsonPath | None = None  # the path to a list of records, each read as a message
    values: JsonPath | None = None  # the path to an object of readings; "." is the whole record
    value: JsonPath | None = None  # the path to the record's one reading; "value" by default
    time: JsonPath | None = None  # the path to the time stamp; "time" by default
    quality: JsonPath | None = None  # the path to the quality flag; any `quality` key by default
    good_quality: tuple[bool | int | str, ...] = ()  # more flags that mean good, such as 0
    errors: JsonPath | None = None  # the path to an object whose keys are fields of bad quality
    timezone: ZoneInfo | None = None  # of stamps that have no offset; UTC when absent
    on_change: bool = False  # the source sends only changes, so hold values while it is alive
    alive_s: Positive | None = None  # the source is alive for this long after any message
    alive_topic: Filter | None = None  # carries the source's heartbeat, or its status and will
    alive_payload: Tag | None = None  # the word on `alive_topic` that means alive: "online"
    rebirth: bool = (
        True  # ask a Sparkplug node for its births when it is silent or they were missed
    )

    @property
    def holds(self) -> bool:
        """Whether its publishers send only changes."""
        return self.on_change or self.format == "sparkplug"

    @property
    def has_paths(self) -> bool:
        return any((self.records, self.values, self.value, self.time, self.quality, self.errors))

    def __post_init__(self) -> None:
        topics.check(self.topic)
        for key, formats in _FORMATS_OF_KEY.items():
            if getattr(self, key) and self.format not in formats:
                raise ValueError(f'`{key}` does not apply to format = "{self.format}"; remove it')
        if self.format == "sparkplug":
            self._check_sparkplug()
        else:
            self._check_tag()
            self._check_holding()

    def _check_sparkplug(self) -> None:
        if not re.fullmatch(r"spBv1\.0/([^/]+/(\+/([^/]+/)?)?)?#", self.topic):
            raise ValueError(
                "a Sparkplug topic must take in every message of its nodes: "
                'use "spBv1.0/#", "spBv1.0/GROUP/#" or "spBv1.0/GROUP/+/NODE/#"'
            )
        if self.rebirth and self.alive_s and self.alive_s < MIN_SPARKPLUG_ALIVE_S:
            raise ValueError(
                f"`alive_s` must be at least {MIN_SPARKPLUG_ALIVE_S}, "
                "so that a steady node can be asked for a rebirth in time"
            )

    def _check_tag(self) -> None:
        if self.value and self.values:
            raise ValueError("give `value` for one reading, or `values` for several, not both")
        if self.errors and not self.values:
            raise ValueError("`errors` needs `values`")
        if self.tag is None:
            return
        names = set(PLACEHOLDER.findall(self.tag))
        if set(PLACEHOLDER.sub("", self.tag)) & {"{", "}"}:
            raise ValueError('`tag` has an unmatched brace; write it as in "{topic}/{field}"')
        if ("field" in names) != bool(self.values or self.format != "json"):
            raise ValueError("`tag` must hold {field} when, and only when, messages have many")
        if self.format == "kepware" and names - {"topic", "field"}:
            raise ValueError("a Kepware `tag` may use only {topic} and {field}")

    def _check_holding(self) -> None:
        if not self.on_change and (self.alive_s or self.alive_topic or self.alive_payload):
            raise ValueError("`alive_s`, `alive_topic` and `alive_payload` need on_change = true")
        if self.on_change and not (self.alive_s or self.alive_payload):
            raise ValueError(
                "`on_change` needs a sign that the source is alive: "
                "`alive_s`, or `alive_topic` with `alive_payload`"
            )
        if self.alive_payload and not self.alive_topic:
            raise ValueError("`alive_payload` needs an `alive_topic`")
        if self.alive_topic is not None:
            topics.check(self.alive_topic)
            if topics.wildcards(self.alive_topic) > topics.wildcards(self.topic):
                raise ValueError("`alive_topic` may not have more wildcards than `topic`")
