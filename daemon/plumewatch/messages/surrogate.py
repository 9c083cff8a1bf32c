"""What a surrogate publishes. Every `time` is the start of a frame."""

from datetime import datetime
from typing import Literal

from msgspec import Struct, field

from plumewatch.messages.alarms import Alarm
from plumewatch.messages.base import DeliveryClass, Message

Doubt = Literal["impossible", "stuck"]


class Prediction(Message, frozen=True, kw_only=True):
    """The outputs for one frame."""

    TOPIC = "surrogate/{name}/prediction"

    time: datetime
    model: int  # its version
    raw: dict[str, float]  # the network's outputs
    values: dict[str, float]  # after correction
    outside: tuple[str, ...] = ()  # inputs beyond the training ranges


class Gap(Message, frozen=True, kw_only=True):
    """A frame has no prediction: inputs are missing, or the network's answer is not finite."""

    TOPIC = "surrogate/{name}/gap"

    time: datetime
    model: int
    inputs: dict[str, float]  # those that are known
    missing: tuple[str, ...]


class Sample(Message, frozen=True, kw_only=True):
    """References, matched to the inputs at their own time."""

    TOPIC = "surrogate/{name}/sample"
    DELIVERY = DeliveryClass.SAMPLE

    id: str  # the same on redelivery
    time: datetime
    model: int = 0  # the version that gave `raw`
    inputs: dict[str, float]  # the measured ones
    estimated: dict[str, float] = field(default_factory=dict)  # guesses: never train on these
    raw: dict[str, float]
    measured: dict[str, float]  # some or all of the outputs
    breach: bool  # some output's raw error exceeds its tolerance
    doubts: dict[str, Doubt] = field(default_factory=dict)  # references that taught nothing


class EstimatedValue(Struct, frozen=True, kw_only=True):
    value: float
    deviation: float  # one standard deviation
    at_bound: bool  # the references ask for a value that the bounds do not allow


class Estimate(Message, frozen=True, kw_only=True):
    """The inputs that no instrument measures, fitted to the references so far."""

    TOPIC = "surrogate/{name}/estimate"
    RETAINED = True
    DELIVERY = DeliveryClass.SAMPLE

    time: datetime
    model: int
    inputs: dict[str, EstimatedValue]


class AccuracyAlarm(Alarm, frozen=True, kw_only=True):
    """The network keeps missing its references by more than the tolerance."""

    TOPIC = "alarm/{name}/accuracy"
    KIND = "accuracy"

    outputs: tuple[str, ...] = ()  # those that miss
