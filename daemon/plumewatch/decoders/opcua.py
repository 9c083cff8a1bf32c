"""OPC UA PubSub in its JSON encoding (OPC 10000-14, versions 1.04 and 1.05)."""

import math
from typing import Any

from plumewatch import stamps
from plumewatch.decoders.base import Batch, Decoder, RejectedError, number, parse_json
from plumewatch.decoders.paths import namer
from plumewatch.quality import UA_BAD, UA_GOOD, ua_severity
from plumewatch.readings import Now, Reading
from plumewatch.site.inputs import Input

_NUMERIC, _STATUS_CODE = range(1, 12), 19  # types; a status stands in for a bad Variant
_NO_TIME = ("0001-01-01", "1601-01-01")
_DATA_SET_HEADER = {"Payload", "DataSetWriterId", "DataSetWriterName", "MessageType"}
# These might be fields too, but a keep-alive has nothing else.
_KEEP_ALIVE = {"SequenceNumber", "MetaDataVersion", "MinorVersion", "Timestamp", "Status"}


def decoder(settings: Input, template: str, topic_part: str) -> Decoder:
    name_parts = namer(template, topic_part)

    def stamp(time: Any, now: Now) -> float | None:
        if type(time) is str and time.startswith(_NO_TIME):
            return None
        return stamps.from_payload(time, settings.timezone, now.wall)

    def read(data_set: dict[str, Any], now: Now, batch: Batch) -> None:
        fields = data_set.get("Payload")
        if not fields or data_set.get("MessageType") == "ua-keepalive":
            return
        if type(fields) is not dict:
            batch.refuse("wrong shape", "its `Payload` is not an object")
            return
        before, after = name_parts(data_set)
        severity = ua_severity(data_set.get("Status"))
        known_time, known = None, None  # the fields of a data set mostly share one time
        sent = stamp(data_set.get("Timestamp"), now)
        for name, field in fields.items():
            value, time = _field(field, severity)
            try:
                if time != known_time:
                    known, known_time = stamp(time, now), time
                batch.add(before + name + after, value, sent if known is None else known)
            except ValueError as error:
                batch.refuse("bad time", error, lost=[before + name + after])

    def decode(payload: bytes, now: Now) -> list[Reading]:
        batch = Batch()
        for data_set in _data_sets(parse_json(payload)):
            try:
                read(data_set, now, batch)
            except ValueError as error:
                batch.refuse("bad time", error)
        return batch.done()

    return decode


def _data_sets(message: Any) -> list[dict[str, Any]]:
    """A publisher may leave out the network header, the data sets' headers, or both."""
    publisher = None
    if type(message) is dict and ("Messages" in message or "MessageId" in message):
        if message.get("MessageType", "ua-data") != "ua-data":
            return []  # metadata, status and the like
        publisher, message = message.get("PublisherId"), message.get("Messages") or []
    data_sets = message if type(message) is list else [message]
    if any(type(data_set) is not dict for data_set in data_sets):
        raise RejectedError("wrong shape", "it holds no DataSetMessage")
    return [
        {"PublisherId": publisher} | (one if _DATA_SET_HEADER & one.keys() else {"Payload": one})
        for one in data_sets
        if not one.keys() <= _KEEP_ALIVE
    ]


def _field(field: Any, severity: int) -> tuple[float, Any]:
    """The value and the time of a DataValue, a Variant or a raw value."""
    if type(field) is not dict:
        # An uncertain data set has put defaults in place of its bad raw values.
        return number(field) if severity == UA_GOOD else math.nan, None
    good, time = severity < UA_BAD, None
    while type(field) is dict:  # a DataValue holds a Variant, and a Variant may hold a DataValue
        status, kind = field.get("StatusCode", field.get("Status")), field.get("UaType")
        kind = kind or field.get("Type")
        if kind == _STATUS_CODE or (status is not None and ua_severity(status) != UA_GOOD):
            good = False
        time = time or field.get("SourceTimestamp") or field.get("ServerTimestamp")
        # The compact encoding leaves out a value of zero.
        field = field.get("Value", field.get("Body", 0 if kind in _NUMERIC else None))
    return number(field) if good else math.nan, time
