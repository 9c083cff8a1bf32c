"""Sparkplug B sessions: births name the metrics, data refer to them, and deaths end them.

A node that disconnects cleanly may send no death, and a steady one sends no data. Only a rebirth
request tells them apart, since the specification obliges a node to answer it.

Aliases outlive a restart or a lost connection, so that data which the broker queued can be read.
A birth or a death may have been missed meanwhile, so nothing is held until the next birth.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from plumewatch.decoders import sparkplug_wire as wire
from plumewatch.decoders.base import MAX_NAME, Batch, Decoder, RejectedError
from plumewatch.decoders.births import FORMAT, Birth, Births, DeviceId
from plumewatch.decoders.holding import Holder
from plumewatch.readings import LAST_STAMP, Now, Reading
from plumewatch.site.inputs import Input

MAX_DEVICES = 20_000  # nodes count too
SPARE_METRICS = 10_000  # past this many, a birth is kept only for the metrics that the site reads
REBIRTH_INTERVAL_S = 30.0  # for each node
REBIRTHS_PER_TICK = 20
DEFAULT_ALIVE_S = 180.0  # a silent node is asked from half of this on, so three times
_LEVELS = dict.fromkeys(("NBIRTH", "NDATA", "NDEATH"), 4) | dict.fromkeys(
    ("DBIRTH", "DDATA", "DDEATH"), 5
)
_HOUSEKEEPING = (b"bdSeq", b"Node Control/", b"Device Control/")

NodeId = tuple[str, str]  # group, node


@dataclass(slots=True)
class _Device:
    birth: Birth
    tags: dict[bytes, str]  # by name, for the metrics that the site reads
    is_current: bool = False  # its birth came on this connection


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
        return any(device.tags for device in self.devices.values())


class Sparkplug:
    """With `survey`, metrics that the site does not list are passed on too."""

    def __init__(self, tags: Collection[str], holder: Holder, survey: bool) -> None:
        self._tags, self._holder, self._survey = tags, holder, survey
        self._nodes: dict[NodeId, _Node] = {}
        self.births = Births(FORMAT, {})
        self.changes = 0  # of `births`
        self._metric_count = 0  # in `births`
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

    def restore(self, device_id: DeviceId, birth: Birth, settings: Input) -> None:
        device = self._device(device_id, birth)
        self._keep(device_id, self._node(device_id[:2], settings), device)
        if device.tags:
            self._unborn.add(device_id[:2])
            self._holder.forget(device.tags.values())  # holds from before the restart end too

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
        tags = [tag for device in devices for tag in device.tags.values()]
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
        """Births and deaths travel at QoS 0, so any may have been missed."""
        for key, node in self._nodes.items():
            if node.is_read:
                self._unborn.add(key)
            node.session = None  # so that any death counts
            for device in node.devices.values():
                device.is_current = False
            self._holder.forget(self._holder.tags_of(key))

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
        if len(self._nodes) + len(self.births.devices) < MAX_DEVICES:
            return
        for key, node in list(self._nodes.items()):
            self._forget(key, node, [name for name, d in node.devices.items() if not d.tags])
            if not node.devices:
                del self._nodes[key]
                self._unborn.discard(key)
        if len(self._nodes) + len(self.births.devices) >= MAX_DEVICES:
            raise RejectedError("too large", f"there are over {MAX_DEVICES:,} nodes and devices")

    def _keep(self, device_id: DeviceId, node: _Node, device: _Device) -> None:
        node.devices[device_id[2]] = device
        former = self.births.devices.get(device_id)
        if device.birth != former:
            self.births.devices[device_id] = device.birth
            self._metric_count += _size(device.birth) - (_size(former) if former else 0)
            self.changes += 1

    def _forget(self, key: NodeId, node: _Node, devices: list[str]) -> list[str]:
        """Gives their tags, whose holds are to end."""
        tags: list[str] = []
        for name in devices:
            if device := node.devices.pop(name, None):
                tags += self._release(device)
                self._metric_count -= _size(self.births.devices.pop((*key, name)))
                self.changes += 1
        return tags

    def _release(self, device: _Device) -> list[str]:
        tags = list(device.tags.values())
        self._holder.forget(tags)
        if not device.is_current:  # it may have been renamed, which makes no tag ambiguous
            for tag in tags:
                self._owners.pop(tag, None)
        return tags

    def _birth(self, device_id: DeviceId, node: _Node, message: Any, now: Now) -> list[Reading]:
        key, name = device_id[:2], device_id[2]
        self._make_room()
        self._nodes[key] = node
        birth = _declared(message)
        # These holds end at the next tick, so a rebirth that declares them again leaves no gap.
        if former := node.devices.get(name):
            self._release(former)
        if not name:
            self._forget(key, node, [each for each in node.devices if each])
            node.session = _session(message)
            self._unborn.discard(key)
        device = self._device(device_id, birth)
        device.is_current = True
        others = self._metric_count - (_size(former.birth) if former else 0)
        if others + _size(birth) > SPARE_METRICS:
            device.birth = _only(birth, device.tags)
        self._keep(device_id, node, device)
        past, live = _read(device, message, birth=True)
        return past + self._hear(key, node, live, message, now)

    def _data(self, device_id: DeviceId, node: _Node, message: Any, now: Now) -> list[Reading]:
        key, device = device_id[:2], node.devices.get(device_id[2])
        if device and device.is_current:
            past, live = _read(device, message)
            return past + self._hear(key, node, live, message, now)
        self._unborn.add(key)
        # Until the birth, metrics are read by their former aliases or their own names, not held.
        past, live = _read(device or self._device(device_id, _declared(message)), message)
        readings = past + live + self._hear(key, node, [], message, now)
        if device is None and any(not metric.name for metric in message.metrics):
            raise RejectedError("no birth", "its aliases are unknown until a birth", readings, ())
        return readings

    def _death(self, device_id: DeviceId, node: _Node, message: Any, now: Now) -> list[Reading]:
        key, name = device_id[:2], device_id[2]
        if name:
            ends = self._holder.take_ends(self._forget(key, node, [name]))
            return ends + self._hear(key, node, [], message, now)
        if node.session is not None and _session(message) not in (None, node.session):
            return []  # an older session's will
        self._unborn.discard(key)  # it sends its births unasked when it returns
        return self._holder.take_ends(self._forget(key, node, list(node.devices)))

    def _hear(
        self, key: NodeId, node: _Node, live: list[Reading], message: Any, now: Now
    ) -> list[Reading]:
        """The node is the publisher, so any of its messages renews the holds of all its devices."""
        sent = message.timestamp / 1000
        timestamp = sent if 0 < sent < LAST_STAMP else None
        return self._holder.hear(live, key, node.alive_s, now, timestamp=timestamp)

    def _device(self, device_id: DeviceId, birth: Birth) -> _Device:
        tags = ((n, self._tag(device_id, n.decode(errors="replace"))) for n in birth.datatypes)
        return _Device(birth, {name: tag for name, tag in tags if tag})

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
                device.tags = {name: each for name, each in device.tags.items() if each != tag}

    def take_ambiguous(self) -> list[str]:
        """Tags that more than one device has. They are not read, since either could be meant."""
        tags, self._ambiguous = sorted(self._ambiguous), set()
        return tags


def _declared(message: Any) -> Birth:
    birth = Birth()
    for outer in message.metrics:
        if not outer.name or outer.name.startswith(_HOUSEKEEPING):
            continue
        for name, metric in wire.members(outer.name, outer):
            if len(name.decode(errors="replace")) <= MAX_NAME:  # or it can be no tag
                birth.datatypes[name] = metric.datatype
                if outer.HasField("alias"):
                    birth.names[outer.alias] = outer.name
    return birth


def _only(birth: Birth, metrics: Collection[bytes]) -> Birth:
    """A template's member is sent under the alias of a leading part of its name."""
    paths = [name.split(b"/") for name in metrics]
    sent = {b"/".join(path[: n + 1]) for path in paths for n in range(len(path))}
    return Birth(
        {alias: name for alias, name in birth.names.items() if name in sent},
        {name: birth.datatypes[name] for name in metrics},
    )


def _size(birth: Birth) -> int:
    return max(len(birth.names), len(birth.datatypes))


def _read(
    device: _Device, message: Any, birth: bool = False
) -> tuple[list[Reading], list[Reading]]:
    """The historical readings, which are never held, and the live ones."""
    live, past = Batch(), Batch()
    sent = message.timestamp
    for outer in message.metrics:
        name = outer.name or (outer.HasField("alias") and device.birth.names.get(outer.alias))
        if not name:
            continue
        for member, metric in wire.members(name, outer):
            if (tag := device.tags.get(member)) is None:
                continue
            own = metric.timestamp or outer.timestamp
            historical = outer.is_historical
            # A birth states present values, however long ago they last changed.
            timestamp = ((sent or own) if birth and not historical else (own or sent)) / 1000
            if timestamp >= LAST_STAMP:
                live.refuse("bad time", "the time is outside the years 1970 to 9998")
            else:
                value = wire.value_of(metric, device.birth.datatypes[member] or metric.datatype)
                (past if historical else live).add(tag, value, timestamp or None)
    return past.done(), live.done()


def _session(message: Any) -> int | None:
    sessions = (m.long_value or m.int_value for m in message.metrics if m.name == b"bdSeq")
    return next(sessions, None)
