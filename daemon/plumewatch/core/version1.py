"""Turns a snapshot of format 1, from release 0.1, into a checkpoint."""

import math
from typing import Any

import msgspec
import numpy as np

from plumewatch.core.alarms.book import Entry
from plumewatch.core.alarms.set_points import Excess
from plumewatch.core.checkpoint import Checkpoint
from plumewatch.core.framing.cells import Frame
from plumewatch.core.framing.state import FramerState
from plumewatch.core.instruments.health import Gap, Health
from plumewatch.core.instruments.panel import PanelState
from plumewatch.core.instruments.samples import Samples
from plumewatch.core.leak.decision import Decision
from plumewatch.core.leak.report import LastPublished
from plumewatch.core.leak.senses import LIMIT_ROWS, SensesState
from plumewatch.core.leak.watch import LeakState
from plumewatch.core.timers import Timer
from plumewatch.core.watches.area import AreaState, Inhibit
from plumewatch.core.watches.surrogate import SurrogateState
from plumewatch.messages.kinds import ALARM_TYPES
from plumewatch.messages.leak import LeakAlarm
from plumewatch.readings import Now


def migrate(stored: bytes, now: Now) -> Checkpoint:
    old, new = msgspec.msgpack.decode(stored), Checkpoint(now)
    for topic, kind, condition, published, state, shelf in old["alarms"]:
        condition, published = (
            msgspec.convert(a, ALARM_TYPES[kind]) for a in (condition, published)
        )
        spans = [(condition.time.timestamp(), math.inf)] if condition.active else []
        new.alarms[topic] = Entry(condition, published, state, shelf and _timer(shelf, now), spans)
    if not (watch := old.get("watch")):
        return new
    tags, period_s, framer, (faults, missing_s, *_) = watch["watch"]
    health = Health(faults, {slot: Gap(seconds, seconds) for slot, seconds in missing_s.items()})
    common = tuple(tags), period_s, _framer(framer, period_s, now), PanelState(health=health)
    if watch["type"] == "surrogate":
        new.watch, new.surrogate = SurrogateState(*common), old["monitor"]
        return new
    new.watch = area = AreaState(*common, is_converted=True)
    area.panel.samples = msgspec.convert(watch["stuck"], Samples)
    area.panel.samples.varied = {
        s for s, lively in enumerate(area.panel.samples.liveliness) if lively
    }
    for topic, entry in new.alarms.items():
        if entry.condition.active and entry.condition.KIND in ("high", "high-high"):
            recent = watch["excesses"].get(topic, [[]])[0]
            area.excesses[topic] = Excess(recent[-1][0] if recent else entry.spans[0][0])
    for tag, saved in watch["inhibits"].items():
        area.inhibits.append(Inhibit(tag, area.framer.time, area.framer.time, _timer(saved, now)))
    conditions = [entry.condition for entry in new.alarms.values()]
    alarm = next((each for each in conditions if isinstance(each, LeakAlarm)), None)
    new.leak = _leak(msgspec.msgpack.decode(old["monitor"]), alarm)
    return new


def _timer(saved: list[float], now: Now) -> Timer:
    remaining_s, until = saved
    return Timer(now.monotonic + remaining_s, until)


def _framer(old: list[Any], period_s: float, now: Now) -> FramerState:
    (index, _, current, following, newest, gaps_s), offsets, ahead, time = old
    state = FramerState.fresh(len(newest), now)
    state.newest, state.gaps_s, state.index = newest, gaps_s, index
    state.time, state.moved_at = time, now.monotonic
    state.clocks.offsets = {slot: offset for slot, offset in enumerate(offsets) if offset}
    for n, cells in enumerate((current, following)):
        if any(cells):
            state.open[index + n] = Frame(index + n, cells)
    for slot, value, timestamp, _ in ahead:
        at = timestamp - offsets[slot]
        frame = state.open.setdefault(n := int(at // period_s), Frame.empty(n, len(newest)))
        frame.cells[slot][at], newest[slot], state.ahead = value, max(newest[slot], at), 1
    return state


def _leak(old: dict[str, Any], alarm: LeakAlarm | None) -> LeakState:
    def floats(name: str, columns: int) -> np.ndarray:
        return np.frombuffer(old[name], np.float32).reshape(-1, columns).copy()

    learnt = floats("learnt", len(old["detectors"]))
    unknown_limits = np.zeros((LIMIT_ROWS, learnt.shape[1]), np.float32)
    senses = SensesState(np.vstack([learnt, unknown_limits]), floats("winds", 2), old["count"])
    decision = msgspec.convert(old["decision"], Decision)
    decision.gas_s = math.inf if decision.active else 0.0
    published = msgspec.convert(old["told"], LastPublished)
    memory, chances = floats("state", 1), old["chances"]
    return LeakState(
        old["model"],
        old["detectors"],
        senses,
        memory,
        chances,
        decision,
        published,
        alarm,
        decision.active,
    )
