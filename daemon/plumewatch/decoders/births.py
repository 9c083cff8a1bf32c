"""What Sparkplug births declared. It is stored, so that data by alias can be read after a restart.

It holds metric names and no tags, since the site file may change before it is read again.
"""

import msgspec
from msgspec import Struct, field

FORMAT = 1

DeviceId = tuple[str, str, str]  # group, node, device; the node itself is the device ""


class Birth(Struct):
    names: dict[int, bytes] = field(default_factory=dict)  # by alias
    datatypes: dict[bytes, int] = field(default_factory=dict)  # by name, with templates' members


class Births(Struct):
    format: int
    devices: dict[DeviceId, Birth]


def encode_births(births: Births) -> bytes:
    """The order in which the devices were born does not change the bytes."""
    return msgspec.msgpack.encode(Births(births.format, dict(sorted(births.devices.items()))))


def decode_births(stored: bytes) -> Births:
    try:
        births = msgspec.msgpack.decode(stored, type=Births)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(f"the stored Sparkplug births cannot be read ({error})") from error
    if births.format != FORMAT:
        raise ValueError(f"the stored Sparkplug births have format {births.format}, not {FORMAT}")
    return births
