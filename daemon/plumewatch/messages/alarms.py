"""Alarms. A monitor states the condition; the alarm book fills in the rest."""

from datetime import datetime
from typing import ClassVar, Literal

from plumewatch.messages.base import DeliveryClass, Message
from plumewatch.site.schema import AlarmKind, Priority

AlarmState = Literal["normal", "unacknowledged", "acknowledged", "returned", "latched", "shelved"]


Fault = Literal["stale", "stuck", "bad quality", "calibrating", "clock", "drift", "over range"]


class Alarm(Message, frozen=True, kw_only=True):
    KIND: ClassVar[AlarmKind]
    RETAINED = True
    DELIVERY = DeliveryClass.ALARM

    id: str = ""  # of this message; the same on redelivery
    sequence: int = 0  # counts this topic's messages, whatever the clocks do
    time: datetime  # of the frame or reading that last changed the condition
    active: bool  # the condition holds, or is latched
    message: str  # a sentence that an operator can act on
    state: AlarmState = "normal"  # what operators have done about it
    priority: Priority = "low"  # how urgent it is
    shelved_until: datetime | None = None  # while `state` is shelved
    unconfirmed: bool = False  # it was active when the gateway lost its state

    def subjects(self) -> frozenset[str]:
        """What it is about. A new subject must be acknowledged afresh."""
        return frozenset()


class BlindAlarm(Alarm, frozen=True, kw_only=True):
    """Too few detectors work to watch the area."""

    TOPIC = "alarm/{area}/blind"
    KIND = "blind"

    working: int  # detectors
    needed: int  # to watch the area
    faults: dict[str, Fault]  # by tag; no fault alarm repeats them


class HighAlarm(Alarm, frozen=True, kw_only=True):
    """One detector reached its high set point."""

    TOPIC = "alarm/{area}/high/{tag}"
    KIND: ClassVar[AlarmKind] = "high"

    tag: str
    value: float
    set_point: float
    unit: str


class HighHighAlarm(HighAlarm, frozen=True, kw_only=True):
    """One detector reached its high-high set point."""

    TOPIC = "alarm/{area}/high-high/{tag}"
    KIND = "high-high"


class FaultAlarm(Alarm, frozen=True, kw_only=True):
    """Instruments of an area or a surrogate are at fault. One alarm lists them all."""

    TOPIC = "alarm/{name}/fault"
    KIND = "fault"

    faults: dict[str, Fault]  # by tag

    def subjects(self) -> frozenset[str]:
        return frozenset(self.faults)


class InhibitAlarm(Alarm, frozen=True, kw_only=True):
    """A detector is being ignored on purpose. This needs no acknowledgement."""

    TOPIC = "alarm/{area}/inhibit/{tag}"
    KIND = "inhibit"

    tag: str
    until: datetime


class GatewayAlarm(Alarm, frozen=True, kw_only=True):
    """The gateway itself needs attention: its `storage`, its `settings` or its `software`."""

    TOPIC = "alarm/gateway/{part}"
    KIND = "gateway"
