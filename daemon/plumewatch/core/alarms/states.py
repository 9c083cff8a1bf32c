"""The one state table. An event that is not listed for a state leaves it as it is."""

from typing import Literal

from plumewatch.messages.alarms import AlarmState
from plumewatch.site.schema import AlarmKind, Priority

Event = Literal["raise", "clear", "clear latching", "ack", "shelf expired"]

TRANSITIONS: dict[tuple[AlarmState, Event], AlarmState] = {
    ("normal", "raise"): "unacknowledged",
    ("unacknowledged", "ack"): "acknowledged",
    ("unacknowledged", "clear"): "returned",
    ("unacknowledged", "clear latching"): "latched",
    ("acknowledged", "raise"): "unacknowledged",  # it has a new subject
    ("acknowledged", "shelf expired"): "unacknowledged",
    ("acknowledged", "clear"): "normal",
    ("acknowledged", "clear latching"): "normal",
    ("returned", "raise"): "unacknowledged",
    ("returned", "ack"): "normal",
    ("latched", "raise"): "unacknowledged",
    ("latched", "ack"): "normal",
}
ACTIVE_STATES: frozenset[AlarmState] = frozenset({"unacknowledged", "acknowledged", "latched"})

PRIORITIES: dict[AlarmKind, Priority] = {
    "high-high": "critical",
    "high": "high",
    "leak": "high",
    "blind": "medium",
    "gateway": "medium",
    "fault": "low",
    "accuracy": "low",
    "inhibit": "low",
}


def after(state: AlarmState, event: Event) -> AlarmState:
    return TRANSITIONS.get((state, event), state)
