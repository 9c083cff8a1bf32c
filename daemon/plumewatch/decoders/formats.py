"""Chooses the decoder for one topic of a JSON input."""

from plumewatch.decoders import kepware, nested, opcua, plain
from plumewatch.decoders.base import MAX_NAME, Decoder, RejectedError
from plumewatch.decoders.paths import namer
from plumewatch.site import topics
from plumewatch.site.inputs import PLACEHOLDER, Input


def topic_part(settings: Input, topic: str) -> str:
    """What the wildcards matched, or the whole topic when there are none."""
    return "/".join(filter(None, topics.captures(settings.topic, topic) or ())) or topic


def plain_tag(settings: Input, topic: str) -> str | None:
    """The tag, where the topic alone gives it."""
    template = settings.tag or "{topic}"
    if settings.format != "json" or settings.has_paths:
        return None
    if set(PLACEHOLDER.findall(template)) - {"topic"}:
        return None
    return template.replace("{topic}", topic_part(settings, topic))


def json_decoder(settings: Input, topic: str) -> Decoder:
    if (tag := plain_tag(settings, topic)) is not None:
        if len(tag) > MAX_NAME:
            raise RejectedError("too large", f"its tag has over {MAX_NAME} characters")
        return plain.decoder(settings, tag)
    part = topic_part(settings, topic)
    if settings.format == "kepware":
        return kepware.decoder(settings, *namer(settings.tag or "{field}", part)(None))
    if settings.format == "opcua":
        return opcua.decoder(settings, settings.tag or "{field}", part)
    template = "{topic}"
    if settings.values:
        template = "{topic}/{field}" if topics.wildcards(settings.topic) else "{field}"
    return nested.decoder(settings, settings.tag or template, part)
