"""Sparkplug B sessions: births name the metrics, data refer to them, and deaths end them.

A node that disconnects cleanly may send no death, and a steady one sends no data. Only a rebirth
request tells them apart, since the specification obliges a node to answer it.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from plumewatch.decoders import sparkplug_wire as wire
from plumewatch.decoders.base import Batch, Decoder, RejectedError
from plumewatch.decoders.holding import Holder
from plumewatch.readings import LAST_STAMP, Now, Reading
from plumewatch.site.inputs import Input

MAX_DEVICES = 20_000  # nodes count too
REBIRTH_INTERVAL_S = 30.0  # for each node
REBIRTHS_PER_TICK = 20
DEFAULT_ALIVE_S = 180.0  # a silent node is asked from half of this on, so three times
_LEVELS = dict.fromkeys(("NBIRTH", "NDATA", "NDEATH"), 4) | dict.fromkeys(
    ("DBIRTH", "DDATA", "DDEATH"), 5
)
_HOUSEKEEPING = (b"bdSeq", b"Node Control/", b"Device Control/")

NodeId = tuple[str, str]  # group, node
DeviceId = tuple[str, str, str]  # the node itself is the device ""


@dataclass(slots=True)
class _Device:
    """What a birth said of the metrics that the site reads."""

    names: dict[int, bytes] = field(default_factory=dict)  # by alias
    metrics: dict[bytes, tuple[str, int]] = field(default_factory=dict)  # tag and data type


@dataclass(slots=True)
class _Node:
    may_ask: bool
    alive_s: float
    devices: dict[str, _Device] = field(default_factory=dict)
    session: int | None = None  # bdSeq
    sequence: int | None = None
    asked_at: float = -REBIRTH_INTERVAL_S
    heard_at: float = math.inf  # monotonic
    is_suspended: bool = False  # silent for `alive_s`, so that its values are not held

    @property
    def is_read(self) -> bool:
        return any(device.metrics for device in self.devices.values())


class Sparkplug:
    """With `survey`, metrics that the site does not list are passed on too."""

    def __init__(self, tags: Collection[str], holder: Holder, survey: bool) -> None:
        self._tags, self._holder, self._survey = tags, holder, survey
        self._nodes: dict[NodeId, _Node] = {}
        self._devices = 0
        self._unborn: set[NodeId] = set()  # whose births are wanted
        self._owners: dict[str, str | None] = {}  # the full name behind each shortened tag
        self._ambiguous: set[str] = set()

    def expect(self, settings: Input) -> None:
        """A node whose values are steady sends nothing, so ask those that the site names."""
        _, group, _, node, *_ = [*settings.topic.split("/"), "#", "#", "#"]
        named = {tuple(tag.split("/")[:2]) for tag in self._tags if tag.count("/") >= 2}
        for one_group, one_node in sorted({(group, node), *named}):
            exact = not {"+", "#"} & set(one_group + one_node)
            if exact and one_group == group and node in ("+", "#", one_node):
                self._node((one_group, one_node), settings)
                self._unborn.add((one_group, one_node))

    def decoder(self, settings: Input, topic: str) -> Decoder | None:
        """None for commands and host states."""
        levels = topic.split("/")
        if len(levels) < 4 or _LEVELS.get(levels[2]) != len(levels) or "" in levels:
            return None
        _, group, kind, node_name, device = [*levels, ""][:5]
        handle = {"BIRTH": self._birth, "DATA": self._data, "DEATH": self._death}[kind[1:]]

        def decode(payload: bytes, now: Now) -> list[Reading]:
            message = wire.parse(payload)
            node = self._node((group, node_name), settings)
            in_sequence = True
            if kind == "NBIRTH":
                node.sequence = message.seq
            elif kind != "NDEATH" and message.HasField("seq"):
                if node.sequence is None or (message.seq - node.sequence) % 256 > 1:
                    self._unborn.add((group, node_name))  # a change may have been lost
                    in_sequence = False
                node.sequence = message.seq
            if kind != "NDEATH":  # the broker sends that
                node.heard_at = now.monotonic
                if node.is_suspended:
                    self._resume((group, node_name), node, in_sequence and kind != "NBIRTH")
            return handle((group, node_name, device), node, message, now)

        return decode

    def unreadable(self, topic: str) -> list[Reading]:
        """It may have changed any value of its device, or of its node. A rebirth restores them."""
        _, group, _, node_name, *named = topic.split("/")
        if (node := self._nodes.get((group, node_name))) is None:
            return []
        devices = [d for name, d in node.devices.items() if not named or name in named]
        tags = [tag for device in devices for tag, _ in device.metrics.values()]
        if tags:
            self._unborn.add((group, node_name))
        return self._holder.mark_bad(tags)

    def suspend_silent(self, now: Now) -> None:
        for key, node in self._nodes.items():
            if not node.is_suspended and now.monotonic - node.heard_at >= node.alive_s:
                node.is_suspended = True
                self._holder.suspend(key)

    def requests(self, now: Now) -> list[tuple[str, bytes]]:
        wanted = [
            key
            for key, node in self._nodes.items()
            if node.may_ask
            and now.monotonic - node.asked_at >= REBIRTH_INTERVAL_S
            and (
                key in self._unborn
                or (now.monotonic - node.heard_at >= node.alive_s / 2 and node.is_read)
            )
        ]
        due = sorted(wanted, key=lambda key: self._nodes[key].asked_at)[:REBIRTHS_PER_TICK]
        for key in due:
            self._nodes[key].asked_at = now.monotonic
        return [(f"spBv1.0/{g}/NCMD/{node}", wire.rebirth_request(now.wall)) for g, node in due]

    def reset(self) -> None:
        """Births and deaths travel at QoS 0, so any may have been missed, and aliases with them."""
        for key, node in self._nodes.items():
            if node.is_read:
                self._unborn.add(key)
            self._forget(node, list(node.devices))

    def _node(self, key: NodeId, settings: Input) -> _Node:
        if key not in self._nodes:
            self._make_room()
            self._nodes[key] = _Node(settings.rebirth, settings.alive_s or DEFAULT_ALIVE_S)
        return self._nodes[key]

    def _resume(self, key: NodeId, node: _Node, missed_nothing: bool) -> None:
        """The values from before a silence are still true only if no message was lost in it."""
        node.is_suspended = False
        if not missed_nothing:
            self._holder.forget(self._holder.tags_of(key))

    def _make_room(self) -> None:
        """Past the limit, nodes that the site does not read give way."""
        if len(self._nodes) + self._devices < MAX_DEVICES:
            return
        for key, node in list(self._nodes.items()):
            self._forget(node, [name for name, d in node.devices.items() if not d.metrics])
            if not node.devices:
                del self._nodes[key]
                self._unborn.discard(key)
        if len(self._nodes) + self._devices >= MAX_DEVICES:
            raise RejectedError("too large", f"there are over {MAX_DEVICES:,} nodes and devices")

    def _forget(self, node: _Node, devices: list[str]) -> list[str]:
        """Gives their tags, whose holds are to end."""
        tags: list[str] = []
        for name in devices:
            if device := node.devices.pop(name, None):
                self._devices -= 1
                tags += [tag for tag, _ in device.metrics.values()]
        self._holder.forget(tags)
        return tags

    def _birth(self, device_id: DeviceId, node: _Node, message: Any, now: Now) -> list[Reading]:
        key, name = device_id[:2], device_id[2]
        self._make_room()
        self._nodes[key] = node
        # These holds end at the next tick, so a rebirth that declares them again leaves no gap.
        self._forget(node, [name] if name else list(node.devices))
        if not name:
            node.session = _session(message)
            self._unborn.discard(key)
        device = node.devices[name] = self._declared(device_id, message)
        self._devices += 1
        past, live = _read(device, message, birth=True)
        return past + self._hear(key, node, live, message, now)

    def _data(self, device_id: DeviceId, node: _Node, message: Any, now: Now) -> list[Reading]:
        if device := node.devices.get(device_id[2]):
            past, live = _read(device, message)
            return past + self._hear(device_id[:2], node, live, message, now)
        self._unborn.add(device_id[:2])
        # Metrics that carry their own names can be read meanwhile, but not held.
        past, live = _read(self._declared(device_id, message), message)
        readings = past + live + self._hear(device_id[:2], node, [], message, now)
        if any(not metric.name for metric in message.metrics):
            raise RejectedError("no birth", "its aliases are unknown until a birth", readings, ())
        return readings

    def _death(self, device_id: DeviceId, node: _Node, message: Any, now: Now) -> list[Reading]:
        key, name = device_id[:2], device_id[2]
        if name:
            ends = self._holder.take_ends(self._forget(node, [name]))
            return ends + self._hear(key, node, [], message, now)
        if node.session is not None and _session(message) not in (None, node.session):
            return []  # an older session's will
        self._unborn.discard(key)  # it sends its births unasked when it returns
        return self._holder.take_ends(self._forget(node, list(node.devices)))

    def _hear(
        self, key: NodeId, node: _Node, live: list[Reading], message: Any, now: Now
    ) -> list[Reading]:
        """The node is the publisher, so any of its messages renews the holds of all its devices."""
        sent = message.timestamp / 1000
        timestamp = sent if 0 < sent < LAST_STAMP else None
        return self._holder.hear(live, key, node.alive_s, now, timestamp=timestamp)

    def _declared(self, device_id: DeviceId, message: Any) -> _Device:
        device = _Device()
        for outer in message.metrics:
            if not outer.name or outer.name.startswith(_HOUSEKEEPING):
                continue
            for name, metric in wire.members(outer.name, outer):
                if tag := self._tag(device_id, name.decode(errors="replace")):
                    device.metrics[name] = tag, metric.datatype
                    if outer.HasField("alias"):
                        device.names[outer.alias] = outer.name
        return device

    def _tag(self, device_id: DeviceId, name: str) -> str | None:
        """`group/node/device/name`, or the end of that which the site uses."""
        parts = [*filter(None, device_id), name]
        full = "/".join(parts)
        for start in range(len(parts)):
            if (tag := "/".join(parts[start:])) in self._tags:
                if self._owners.setdefault(tag, full) == full:
                    return tag
                self._disown(tag)
        return full if self._survey else None

    def _disown(self, tag: str) -> None:
        self._ambiguous.add(tag)
        if self._owners[tag] is None:
            return
        self._owners[tag] = None
        self._holder.forget([tag])
        for node in self._nodes.values():
            for device in node.devices.values():
                device.metrics = {n: m for n, m in device.metrics.items() if m[0] != tag}

    def take_ambiguous(self) -> list[str]:
        """Tags that more than one device has. They are not read, since either could be meant."""
        tags, self._ambiguous = sorted(self._ambiguous), set()
        return tags


def _read(
    device: _Device, message: Any, birth: bool = False
) -> tuple[list[Reading], list[Reading]]:
    """The historical readings, which are never held, and the live ones."""
    live, past = Batch(), Batch()
    sent = message.timestamp
    for outer in message.metrics:
        name = outer.name or (outer.HasField("alias") and device.names.get(outer.alias))
        if not name:
            continue
        for member, metric in wire.members(name, outer):
            if (known := device.metrics.get(member)) is None:
                continue
            own = metric.timestamp or outer.timestamp
            historical = outer.is_historical
            # A birth states present values, however long ago they last changed.
            timestamp = ((sent or own) if birth and not historical else (own or sent)) / 1000
            if timestamp >= LAST_STAMP:
                live.refuse("bad time", "the time is outside the years 1970 to 9998")
            else:
                value = wire.value_of(metric, known[1] or metric.datatype)
                (past if historical else live).add(known[0], value, timestamp or None)
    return past.done(), live.done()


def _session(message: Any) -> int | None:
    sessions = (m.long_value or m.int_value for m in message.metrics if m.name == b"bdSeq")
    return next(sessions, None)
