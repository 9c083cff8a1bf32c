"""Producers: the same readings as each kind of source would publish them."""

import json
import math
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo

from plumewatch.decoders.intake import Intake
from plumewatch.decoders.sparkplug_wire import Payload
from plumewatch.readings import HOLD
from plumewatch.site.load import site_from

DOUBLE = 10  # Sparkplug's data type


class Producer(NamedTuple):
    input: dict
    # (values by tag, stamp) to [(topic, payload)]. NaN is a value of bad quality.
    publish: Callable
    greet: Callable = lambda values, stamp: []  # what it sends once, first


def document_for(inputs, tags=("GD1", "GD2"), period_s=60, **sections):
    detectors = [{"tag": t, "position": [n, 0, 2], "unit": "ppm"} for n, t in enumerate(tags)]
    area = {"name": "pad", "gas": "methane", "period_s": period_s, "detectors": detectors}
    area["sources"] = [{"name": "Tank", "position": [0, 10, 2]}]
    document = {"gateway": {"id": "gw"}, "broker": {"host": "127.0.0.1"}, "inputs": list(inputs)}
    return document | {"areas": [area]} | sections


def site_for(inputs, **options):
    return site_from(document_for(inputs, **options), Path("site.toml"))


def intake_for(*inputs, **options):
    return Intake(site_for(inputs, **options))


def encode(message):
    return json.dumps(message, separators=(",", ":")).encode()


def iso(stamp, digits=6):
    moment = datetime.fromtimestamp(stamp, UTC)
    return f"{moment:%Y-%m-%dT%H:%M:%S}.{moment.microsecond:06}{'0' * (digits - 6)}Z"


def _nulled(values):
    return {tag: None if math.isnan(value) else value for tag, value in values.items()}


def plain(values, stamp):
    time = iso(stamp)
    return [(f"plant/{t}", encode({"value": v, "time": time})) for t, v in _nulled(values).items()]


def kepware(values, stamp):
    t = round(stamp * 1000)
    entries = [
        {"id": k, "v": v or 0, "q": v is not None, "t": t} for k, v in _nulled(values).items()
    ]
    return [("iotgateway", encode({"timestamp": t + 100, "values": entries}))]


def opcua(values, stamp):
    fields = {
        tag: ({"StatusCode": {"Code": 0x808C0000}} if value is None else {"Value": value})
        | {"SourceTimestamp": iso(stamp, 7)}
        for tag, value in _nulled(values).items()
    }
    message = {"MessageId": "1", "MessageType": "ua-data", "Messages": [{"Payload": fields}]}
    return [("opcua/plc", encode(message))]


def telegraf(values, stamp):
    metrics = [
        {"name": "gas", "tags": {"id": t}, "fields": {"v": v}, "timestamp": round(stamp * 1e9)}
        for t, v in _nulled(values).items()
    ]
    return [("telegraf/gas", encode({"metrics": metrics}))]


def neuron(values, stamp):
    good = {tag: value for tag, value in values.items() if not math.isnan(value)}
    errors = {tag: 2014 for tag in values if tag not in good}
    return [("neuron", encode({"timestamp": round(stamp * 1e3), "values": good, "errors": errors}))]


def chirpstack(values, stamp):
    return [("application/up", encode({"time": iso(stamp, 9), "object": _nulled(values)}))]


def things_stack(values, stamp):
    uplink = {"decoded_payload": _nulled(values)}
    return [("v3/up", encode({"received_at": iso(stamp, 9), "uplink_message": uplink}))]


def thin_edge(values, stamp):
    return [("te/device/main///m/", encode({"time": stamp} | _nulled(values)))]


def tasmota(values, stamp):
    local = datetime.fromtimestamp(stamp, ZoneInfo("America/Denver")).replace(tzinfo=None)
    return [("tele/pad/SENSOR", encode({"Time": local.isoformat()} | _nulled(values)))]


def sparkplug_message(metrics=(), stamp=None, **fields):
    if stamp is not None:
        fields["timestamp"] = round(stamp * 1000)
    return Payload(metrics=metrics, **fields).SerializeToString()


def _alias(tag):
    return int.from_bytes(tag.encode()[-8:])


def _metric(tag, value):
    alias = {"alias": _alias(tag)}
    return alias | ({"is_null": True} if math.isnan(value) else {"double_value": value})


def sparkplug_birth(values, stamp):
    metrics = [
        {"name": tag.encode(), "datatype": DOUBLE} | _metric(tag, value)
        for tag, value in values.items()
    ]
    return [("spBv1.0/Plant/NBIRTH/Edge", sparkplug_message(metrics, stamp, seq=0))]


def sparkplug(values, stamp):
    metrics = [_metric(tag, value) for tag, value in values.items()]
    return [("spBv1.0/Plant/NDATA/Edge", sparkplug_message(metrics, stamp))]


def _json(topic, **paths):
    return {"topic": topic, "format": "json", **paths}


PRODUCERS = {
    "json": Producer(_json("plant/#"), plain),
    "kepware": Producer({"topic": "iotgateway", "format": "kepware"}, kepware),
    "opcua": Producer({"topic": "opcua/#", "format": "opcua"}, opcua),
    "sparkplug": Producer(
        {"topic": "spBv1.0/#", "format": "sparkplug"}, sparkplug, sparkplug_birth
    ),
    "telegraf": Producer(
        _json("telegraf/#", records="metrics", value="fields.v", time="timestamp", tag="{tags.id}"),
        telegraf,
    ),
    "neuron": Producer(_json("neuron", values="values", errors="errors", time="timestamp"), neuron),
    "chirpstack": Producer(_json("application/up", values="object"), chirpstack),
    "things-stack": Producer(
        _json("v3/up", values="uplink_message.decoded_payload", time="received_at"), things_stack
    ),
    "thin-edge": Producer(_json("te/device/main///m/", values="."), thin_edge),
    "tasmota": Producer(
        _json("tele/+/SENSOR", values=".", time="Time", timezone="America/Denver", tag="{field}"),
        tasmota,
    ),
}


def shown(readings):
    """NaN as "bad", so that readings compare equal."""
    return [(tag, "bad" if math.isnan(value) else value, stamp) for tag, value, stamp in readings]


def without_holds(readings):
    return [reading for reading in readings if not reading[0].startswith(HOLD)]


def hold(tag, seconds, timestamp=None):
    return HOLD + tag, seconds, timestamp
