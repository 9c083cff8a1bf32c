"""JSON Schemas and the AsyncAPI document, generated from the types that the daemon uses."""

import inspect
import pkgutil
import re
from collections.abc import Iterator
from importlib import import_module
from importlib.metadata import version
from typing import Any

import msgspec
from msgspec import Struct

from plumewatch import messages
from plumewatch.messages.base import Message
from plumewatch.messages.commands import Command
from plumewatch.messages.models import DEPLOY_TOPIC
from plumewatch.site.schema import Site

Document = dict[str, Any]

_DIALECT = "https://json-schema.org/draft/2020-12/schema"
_COMMENTED_FIELD = re.compile(r"^    (\w+): (?:.*\n(?:     .*\n)*?    [)\]])?.*?  # (.+)$", re.M)
_PARAMETERS = {
    "gateway": "The `id` under [gateway] in the site file.",
    "area": "An area's name.",
    "name": "An area's or a surrogate's name.",
    "tag": "A detector's tag, percent-encoded so that it is one topic level.",
    "part": "The part of the gateway that needs attention.",
}


def message_types() -> dict[str, type[Message]]:
    """By names such as `leak-alarm`."""
    for module in pkgutil.iter_modules(messages.__path__):
        import_module(f"{messages.__name__}.{module.name}")
    kinds = [kind for kind in _descendants(Message) if "TOPIC" in vars(kind)]
    named = {re.sub(r"(?<=.)(?=[A-Z])", "-", kind.__name__).lower(): kind for kind in kinds}
    return dict(sorted(named.items()))


def message_schema(kind: type[Message]) -> Document:
    schema = _schema(kind)
    if kind is not Command:  # the gateway always sends every field
        for part in (schema, *schema.get("$defs", {}).values()):
            part["required"] = list(part["properties"])
            for field in part["properties"].values():
                field.pop("default", None)
    return schema


def site_schema() -> Document:
    return _schema(Site)


def asyncapi() -> Document:
    channels, operations = {}, {}
    for name, kind in message_types().items():
        payload = _inlined(schema := message_schema(kind), schema.pop("$defs", {}))
        del payload["$schema"]
        channels[name] = _channel(name, kind.TOPIC, {"title": kind.__name__, "payload": payload})
        operations[name] = _operation(name, "receive" if kind is Command else "send", kind.RETAINED)
    bundle = {"contentType": "application/octet-stream", "summary": "A signed model bundle."}
    channels["deploy"] = _channel("deploy", DEPLOY_TOPIC, bundle)
    operations["deploy"] = _operation("deploy", "receive", retained=None)
    return {
        "asyncapi": "3.0.0",
        "info": {
            "title": "Plumewatch gateway",
            "version": version("plumewatch"),
            "description": "Times are ISO 8601 in UTC. Later versions may add fields and topics.",
        },
        "defaultContentType": "application/json",
        "channels": channels,
        "operations": operations,
    }


def _channel(name: str, topic: str, message: Document) -> Document:
    address = "plumewatch/{gateway}/" + topic
    parameters = re.findall(r"\{(\w+)\}", address)
    return {
        "address": address,
        "parameters": {each: {"description": _PARAMETERS[each]} for each in parameters},
        "messages": {name: message},
    }


def _operation(name: str, action: str, retained: bool | None) -> Document:
    bindings = {} if retained is None else {"bindings": {"mqtt": {"retain": retained}}}
    return {"action": action, "channel": {"$ref": f"#/channels/{name}"}} | bindings


def _schema(kind: type[Struct]) -> Document:
    # The only types that msgspec does not know are paths and time zones.
    _, parts = msgspec.json.schema_components([kind], schema_hook=lambda _: {"type": "string"})
    for struct in _descendants(Struct):
        if struct.__name__ in parts and struct.__module__.startswith(_family(kind)):
            properties = parts[struct.__name__]["properties"]
            for field, comment in _comments(struct).items():
                if field in properties:
                    properties[field]["description"] = comment
    root = parts.pop(kind.__name__)
    portable: Document = _portable(
        {"$schema": _DIALECT} | root | ({"$defs": parts} if parts else {})
    )
    return portable


def _family(kind: type) -> str:
    return kind.__module__.rpartition(".")[0]


def _descendants(kind: Any) -> Iterator[Any]:
    for child in kind.__subclasses__():
        yield child
        yield from _descendants(child)


def _comments(struct: type) -> dict[str, str]:
    """The comment at the end of each field's line, which inherits as the field does."""
    ours = [base for base in reversed(struct.__mro__) if base.__module__.startswith("plumewatch.")]
    return dict(pair for base in ours for pair in _COMMENTED_FIELD.findall(inspect.getsource(base)))


def _portable(node: Any) -> Any:
    """Rewrites what only Python understands, and leaves out defaults that mean no value."""
    if isinstance(node, list):
        return [_portable(item) for item in node]
    if not isinstance(node, dict):
        return node
    result = {key: _portable(value) for key, value in node.items()}
    if isinstance(result.get("pattern"), str):
        result["pattern"] = result["pattern"].replace(r"\Z", "$")
    default = result.get("default", 0)
    if default is None or "$ref" in result or default in (float("inf"), float("-inf")):
        result.pop("default", None)
    return result


def _inlined(node: Any, parts: Document) -> Any:
    if isinstance(node, list):
        return [_inlined(item, parts) for item in node]
    if not isinstance(node, dict):
        return node
    if "$ref" in node:
        node = parts[node["$ref"].rpartition("/")[2]] | node
    result = {key: _inlined(value, parts) for key, value in node.items() if key != "$ref"}
    if "prefixItems" in result:  # AsyncAPI's schemas are those of draft 7
        result["items"] = result.pop("prefixItems")
    return result
