"""What all messages share."""

from enum import IntEnum
from hashlib import blake2b
from typing import ClassVar, NamedTuple

from msgspec import Struct

GATEWAY = "gateway"  # owns the messages that belong to no area or surrogate


class DeliveryClass(IntEnum):
    """A full outbox sheds the lowest first. Samples and alarms are stored before they are sent."""

    PREDICTION = 0
    SAMPLE = 1
    ALARM = 2


class Message(Struct, frozen=True, kw_only=True):
    TOPIC: ClassVar[str]  # under plumewatch/<gateway>/, with {placeholders}
    RETAINED: ClassVar[bool] = False
    DELIVERY: ClassVar[DeliveryClass] = DeliveryClass.PREDICTION


class Publication(NamedTuple):
    topic: str  # under plumewatch/<gateway>/
    message: Message
    owner: str  # the area or surrogate that it is about, or GATEWAY


def message_id(*parts: object) -> str:
    """An id that follows from what the message is about, so a repeat has the same one."""
    return blake2b(repr(parts).encode(), digest_size=10).hexdigest()
