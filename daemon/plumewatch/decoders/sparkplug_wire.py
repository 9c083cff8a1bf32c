"""Sparkplug B payloads: the part of the protobuf schema that carries numbers."""

import math
import zlib
from collections.abc import Iterator
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from plumewatch.decoders.base import (
    MAX_NAME,
    MAX_NESTING,
    MAX_PAYLOAD_BYTES,
    MAX_READINGS,
    RejectedError,
    number,
)
from plumewatch.quality import Quality, flag_reader, flagged

# Field numbers by message. Protobuf skips those that are not listed.
_SCHEMA = {
    "Payload": {1: "uint64 timestamp", 2: "repeated Metric metrics", 3: "uint64 seq"}
    | {4: "bytes uuid", 5: "bytes body"},
    "Metric": {1: "bytes name", 2: "uint64 alias", 3: "uint64 timestamp", 4: "uint32 datatype"}
    | {5: "bool is_historical", 7: "bool is_null", 9: "PropertySet properties"}
    | {10: "oneof uint32 int_value", 11: "oneof uint64 long_value", 12: "oneof float float_value"}
    | {13: "oneof double double_value", 14: "oneof bool boolean_value"}
    | {15: "oneof bytes string_value", 18: "oneof Template template_value"},
    "Template": {2: "repeated Metric metrics", 5: "bool is_definition"},
    "PropertySet": {1: "repeated bytes keys", 2: "repeated PropertyValue values"},
    "PropertyValue": {3: "uint32 int_value", 4: "uint64 long_value"}
    | {7: "bool boolean_value", 8: "bytes string_value"},
}
_SIGNED_BITS = {1: 8, 2: 16, 3: 32, 4: 64}  # by data type
_BOOLEAN = 11
_COMPRESSED = b"SPBV1.0_COMPRESSED"
_read_flag = flag_reader()


def _payload_class() -> Any:
    file = descriptor_pb2.FileDescriptorProto(name="sparkplug.proto", syntax="proto2")
    kinds = descriptor_pb2.FieldDescriptorProto
    for title, fields in _SCHEMA.items():
        message = file.message_type.add(name=title)
        if title == "Metric":
            message.oneof_decl.add(name="value")
        for position, declaration in fields.items():
            *marks, kind, name = declaration.split()
            label = kinds.LABEL_REPEATED if "repeated" in marks else kinds.LABEL_OPTIONAL
            field = message.field.add(name=name, number=position, label=label)
            if kind in _SCHEMA:
                field.type, field.type_name = kinds.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = getattr(kinds, f"TYPE_{kind.upper()}")
            if "oneof" in marks:
                field.oneof_index = 0
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(file.SerializeToString())
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Payload"))


Payload = _payload_class()


def parse(payload: bytes) -> Any:
    try:
        message = Payload.FromString(payload)
        if message.uuid == _COMPRESSED:
            inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)  # DEFLATE or GZIP
            payload = inflater.decompress(message.body, MAX_PAYLOAD_BYTES)
            if not inflater.eof:
                raise RejectedError("too large", "it is cut short, or unpacks past the size limit")
            message = Payload.FromString(payload)
    except (DecodeError, zlib.error):
        raise RejectedError("malformed", "it is not a Sparkplug B payload") from None
    if len(payload) > MAX_READINGS and _too_many(message.metrics):
        raise RejectedError("too large", f"it holds over {MAX_READINGS:,} metrics")
    return message


def _too_many(metrics: Any) -> bool:
    """The members of templates count too."""
    lists, count = [metrics], 0
    while lists and (count := count + len(lists[-1])) <= MAX_READINGS:
        lists += [m.template_value.metrics for m in lists.pop() if m.HasField("template_value")]
    return count > MAX_READINGS


def members(name: bytes, metric: Any, depth: int = 1) -> Iterator[tuple[bytes, Any]]:
    """The metric itself, or those inside it when it is an instance of a template."""
    if not metric.HasField("template_value"):
        yield name, metric
    elif depth > MAX_NESTING:
        raise RejectedError("too deep", f"its templates are nested over {MAX_NESTING} deep")
    elif not metric.template_value.is_definition and len(name) <= MAX_NAME:
        for member in metric.template_value.metrics:
            yield from members(name + b"/" + member.name, member, depth + 1)


def value_of(metric: Any, datatype: int) -> float:
    if metric.HasField("properties") and (quality := _quality(metric)) is not Quality.GOOD:
        return flagged(math.nan, quality)
    kind = metric.WhichOneof("value")
    if kind is None or metric.is_null:
        return math.nan
    value = getattr(metric, kind)
    if type(value) is int:
        if not datatype:
            return math.nan  # its sign is unknown until a birth gives its type
        if bits := _SIGNED_BITS.get(datatype):
            bits = min(bits, 32) if kind == "int_value" else bits
            value &= (1 << bits) - 1  # encoders differ on whether they extend the sign
            value -= (value >> (bits - 1)) << bits
    return number(value.decode(errors="replace") if type(value) is bytes else value)


def _quality(metric: Any) -> Quality:
    for key, value in zip(metric.properties.keys, metric.properties.values, strict=False):
        if key.lower() == b"quality":
            text = value.string_value.decode(errors="replace")
            return _read_flag(text or value.boolean_value or value.int_value or value.long_value)
    return Quality.GOOD


def rebirth_request(wall: float) -> bytes:
    request = Payload(timestamp=max(0, round(wall * 1000)))
    request.metrics.add(
        name=b"Node Control/Rebirth",
        timestamp=request.timestamp,
        datatype=_BOOLEAN,
        boolean_value=True,
    )
    encoded: bytes = request.SerializeToString()
    return encoded
