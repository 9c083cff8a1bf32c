"""One owner's whole state, as it is stored. Each part is the struct its component works on."""

from typing import Any

import msgspec
import numpy as np
from msgspec import Struct, field

from plumewatch.core.alarms.book import Entry
from plumewatch.core.instruments.panel import PanelState
from plumewatch.core.leak.watch import LeakState
from plumewatch.core.watches.area import AreaState
from plumewatch.core.watches.surrogate import SurrogateState
from plumewatch.messages.kinds import ALARM_TYPES
from plumewatch.readings import Now
from plumewatch.site.schema import AlarmKind

FORMAT = 2


class Checkpoint(Struct):
    """The core can be run forward from here, over the journal's records in their order."""

    now: Now
    position: tuple[int, int] | None = None  # in the journal
    alarms: dict[str, Entry] = field(default_factory=dict)
    watch: AreaState | SurrogateState | None = None
    leak: LeakState | None = None
    surrogate: bytes = b""


class Evaluation(Struct):
    """The part of an area's state that its frames decide. Late readings are run on from here."""

    panel: PanelState
    leak: LeakState


class _Stored(Struct):
    format: int
    kinds: dict[str, AlarmKind] = field(
        default_factory=dict
    )  # alarms do not say what type they are
    state: Any = None


def encode(state: Checkpoint | Evaluation) -> bytes:
    alarms = state.alarms if isinstance(state, Checkpoint) else {}
    kinds = {topic: entry.condition.KIND for topic, entry in alarms.items()}
    return msgspec.msgpack.encode(_Stored(FORMAT, kinds, state), enc_hook=_from_array)


def format_of(stored: bytes) -> int:
    return msgspec.msgpack.decode(stored, type=_Format).format


class _Format(Struct):
    format: int


def decode(stored: bytes) -> Checkpoint:
    """Raises ValueError."""
    outer = _open(stored)
    checkpoint = msgspec.convert(outer.state, Checkpoint, dec_hook=_to_array)
    for topic, entry in checkpoint.alarms.items():
        kind, (condition, published, *_) = (
            ALARM_TYPES[outer.kinds[topic]],
            outer.state["alarms"][topic],
        )
        entry.condition, entry.published = (
            msgspec.convert(a, kind) for a in (condition, published)
        )
    return checkpoint


def decode_evaluation(stored: bytes) -> Evaluation:
    return msgspec.convert(_open(stored).state, Evaluation, dec_hook=_to_array)


def _open(stored: bytes) -> _Stored:
    if (found := format_of(stored)) > FORMAT:
        raise ValueError(f"it has format {found}, from a later release")
    return msgspec.msgpack.decode(stored, type=_Stored)


def _from_array(array: np.ndarray) -> tuple[tuple[int, ...], bytes]:
    return array.shape, array.astype("<f4").tobytes()


def _to_array(_: type, stored: tuple[list[int], bytes]) -> np.ndarray:
    return np.frombuffer(stored[1], "<f4").reshape(stored[0]).copy()
