"""Works out `[[inputs]]` from the messages that were heard."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from contextlib import suppress
from itertools import takewhile
from typing import Any

from msgspec.structs import replace

from plumewatch.decoders.base import RejectedError, number, parse_json
from plumewatch.decoders.paths import leaves
from plumewatch.site import topics
from plumewatch.site.inputs import Input

_TIME_KEYS = ("time", "Time", "timestamp", "Timestamp", "ts")
_NAME_KEYS = ("tag", "tagname", "tagName", "name", "id")


def recognise(topic: str, payload: bytes) -> Input | None:
    """The settings that read this message, for any topic, or None if it holds no readings."""
    if topic.startswith("spBv1.0/"):
        group = topic.split("/")[1]
        return None if group == "STATE" else Input(topic=f"spBv1.0/{group}/#", format="sparkplug")
    with suppress(RejectedError, ValueError):
        message = parse_json(payload)
        if settings := _from_object(message) if type(message) is dict else _from_other(message):
            return replace(Input(topic="#", format="json"), **settings)
    return None


def _from_other(message: Any) -> dict[str, Any] | None:
    if type(message) is list:
        first = message[0] if message else None
        return _from_list(message, {}) or (_from_object(first) if type(first) is dict else None)
    return {"format": "json"} if type(message) is not bool and _has_number([message]) else None


def _from_object(message: dict[str, Any]) -> dict[str, Any] | None:
    time = next((key for key in _TIME_KEYS if key in message), None)
    values, metrics = message.get("values"), message.get("metrics")
    if type(values) is list and all(type(each) is dict and "id" in each for each in values):
        return {"format": "kepware"}
    if message.keys() & {"Messages", "Payload", "DataSetWriterId"}:
        return {"format": "opcua"}
    if type(metrics) is list and metrics and type(metrics[0]) is dict:
        return _telegraf(metrics[0])
    if "fields" in message and "name" in message:
        return _telegraf(message)
    if "uplink_message" in message:
        tag = "{end_device_ids.device_id}/{field}"
        return {"values": "uplink_message.decoded_payload", "time": "received_at", "tag": tag}
    if "object" in message and "deviceInfo" in message:
        return {"values": "object", "tag": "{deviceInfo.deviceName}/{field}"}
    if type(values) is dict:
        return {"values": "values", "time": time, "errors": "errors"}
    return _from_unknown(message, time)


def _from_unknown(message: dict[str, Any], time: str | None) -> dict[str, Any] | None:
    if "value" in message:
        return {"time": None if time == "time" else time}
    for key, child in message.items():
        if type(child) is list and key.isidentifier() and (settings := _from_list(child, message)):
            return settings | {"records": key}
    readings = {key: value for key, value in message.items() if key != time}
    return {"values": ".", "time": time} if _has_number(readings) else None


def _from_list(records: list[Any], envelope: dict[str, Any]) -> dict[str, Any] | None:
    """Records that each name one reading."""
    record = next((each for each in records if type(each) is dict and "value" in each), {})
    name = next((key for key in _NAME_KEYS if key in record), None)
    time = next((key for part in (record, envelope) for key in _TIME_KEYS if key in part), None)
    return {"value": "value", "time": time, "tag": f"{{{name}}}"} if name else None


def _telegraf(metric: dict[str, Any]) -> dict[str, Any]:
    labels = metric["tags"] if type(metric.get("tags")) is dict else {}
    # Telegraf adds some labels of its own, which say nothing of the instrument.
    keys = [key for key in labels if key not in ("host", "type", "topic") and key.isidentifier()]
    tag = "/".join(["{name}", *(f"{{tags.{key}}}" for key in sorted(keys)[:5]), "{field}"])
    return {"records": "metrics", "values": "fields", "time": "timestamp", "tag": tag}


def _has_number(node: Any) -> bool:
    return any(not math.isnan(number(value)) for _, value in leaves(node))


def inputs_for(recognised: Mapping[str, Input]) -> list[Input]:
    """One input for the topics of one kind under one root, where a filter can tell them apart."""
    groups = defaultdict(list)
    for topic, settings in recognised.items():
        if topic.isprintable() and topic == topic.strip():
            groups[settings, topic.split("/")[0]].append(topic)
    roots = Counter(settings for settings, _ in groups)
    inputs: dict[str, Input] = {}
    by_root: dict[str, list[str]] = defaultdict(list)  # the topics of larger groups
    for (settings, root), members in sorted(groups.items(), key=lambda group: -len(group[1])):
        claimed = by_root[root]
        wide = settings.topic if settings.format == "sparkplug" else _filter_over(members)
        if wide not in inputs and all(topics.captures(wide, t) is None for t in claimed):
            if roots[settings] > 1 and root not in members:
                settings = _named_in_full(settings, wide.removesuffix("#"))
            inputs[wide] = replace(settings, topic=wide)
        else:
            if settings.values and not settings.tag:
                settings = replace(settings, tag="{topic}/{field}")
            inputs |= {topic: replace(settings, topic=topic) for topic in members}
        claimed += members
    return list(inputs.values())


def _named_in_full(settings: Input, prefix: str) -> Input:
    """Keeps `gd1/lel` and `gd2/lel` apart, though the wildcards of both match `lel`."""
    if settings.format != "json" or settings.tag or set(prefix) & set("{}") or len(prefix) > 200:
        return settings
    return replace(settings, tag=prefix + ("{topic}/{field}" if settings.values else "{topic}"))


def _filter_over(members: list[str]) -> str:
    """It stops short of the last level, so that a tag that was silent today still fits."""
    levels = zip(*(topic.split("/")[:-1] or [topic] for topic in members), strict=False)
    shared = takewhile(lambda names: len(set(names)) == 1, levels)
    return "/".join([*(names[0] for names in shared), "#"])
