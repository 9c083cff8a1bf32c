"""What operators ask for, and the record of it."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta

from plumewatch.messages.base import DeliveryClass, Message

Verb = Literal["ack", "shelve", "inhibit", "close"]
Text = Annotated[str, Meta(max_length=1000)]


class Command(Message, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Sent to the gateway, which listens only with `[alarms] mqtt_commands = true`."""

    TOPIC = "command"

    action: Verb
    target: Text  # an alarm such as `pad/leak`, or the tag of a detector to inhibit
    who: Annotated[str, Meta(min_length=1, max_length=200)]
    why: Text = ""
    duration_s: Annotated[float, Meta(ge=0)] | None = None  # 0 ends a shelf or an inhibit


class Action(Message, frozen=True, kw_only=True):
    """A command that was carried out."""

    TOPIC = "action"
    DELIVERY = DeliveryClass.ALARM

    id: str
    time: datetime
    action: Verb
    target: str
    who: str
    why: str
    duration_s: float | None
