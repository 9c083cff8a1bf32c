"""A simulated leak as the alarms that it would raise, marked as a drill, and played to a broker.

It has a monitor and an alarm book of its own, so no gateway's state is read or written.
"""

import math
import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec.structs import asdict, replace

from plumewatch.core.alarms.book import AlarmBook
from plumewatch.errors import UserError
from plumewatch.messages.leak import LeakAlarm
from plumewatch.models.model import Model
from plumewatch.mqtt.link import Link
from plumewatch.site.areas import Area
from plumewatch.site.schema import Site
from plumewatch_export.leak.evaluation import alarms
from plumewatch_export.simulation.layout import Layout
from plumewatch_export.simulation.weather import wind_from
from plumewatch_export.trials.leaks import LEAD, Trial, usual_frames
from plumewatch_export.trials.winds import bearings

_TRIES = 12  # winds
_WIND_M_S, _SWAY_DEG = 3.0, 25.0
_CLEAN_AIR_S = 3600.0  # after the leak, in which its alarm clears
ECHO_WAIT_S = 15.0


class DrillAlarm(LeakAlarm, frozen=True, kw_only=True):
    """A leak alarm in a drill. Never retained, so no later subscriber can take it for news."""

    TOPIC = "drill/{area}/leak"
    RETAINED = False

    drill: bool = True


class Cue(NamedTuple):
    after_s: float  # since the leak began
    alarm: LeakAlarm


def script(site: Site, area: Area, model: Model, source: int, rate_kg_h: float) -> list[Cue]:
    """From the raise to the all-clear, under the first wind in which the source is named."""
    name = area.sources[source].name
    best: list[LeakAlarm] = []
    for found in _attempts(area, model, source, rate_kg_h):
        if any(alarm.source == name for alarm in found):
            best = found
            break
        best = best or found
    if not best:
        raise UserError(f"a leak of {rate_kg_h:g} kg/h at {name!r} raises no alarm; raise --rate")

    book, topic = AlarmBook(site, area.name), LeakAlarm.TOPIC.format(area=area.name)
    for alarm in best:
        book.report(topic, alarm)
    return [
        Cue(alarm.time.timestamp() - (LEAD - 1) * area.period_s, alarm)
        for _, alarm, _ in book.take()
        if isinstance(alarm, LeakAlarm)
    ]


def _attempts(area: Area, model: Model, source: int, rate_kg_h: float) -> Iterator[list[LeakAlarm]]:
    """The wind sways about the line from the source to a detector, nearest first."""
    layout = Layout.of(area)
    leaking = usual_frames(layout)
    frames = LEAD + leaking + math.ceil(_CLEAN_AIR_S / layout.period_s)
    nearest = np.resize(np.argsort(layout.distances[:, source]), _TRIES)
    for n, toward in enumerate(layout.detectors[nearest] - layout.sources[source]):
        sway = _SWAY_DEG * np.sin(np.arange(frames) * 2 * math.tau / leaking)
        wind = wind_from(bearings(toward) + sway, _WIND_M_S, frames)
        trial = Trial((n,), source, rate_kg_h, wind)
        yield alarms(model, trial.play(layout, end=LEAD + leaking), area)


class Stage:
    """Publishes one drill's alarms, stamped with the time of sending."""

    def __init__(self, site: Site, area: Area, show: Callable[[DrillAlarm], None]) -> None:
        self.topic = site.topic_root + DrillAlarm.TOPIC.format(area=area.name)
        client_id = f"plumewatch-drill-{secrets.token_hex(3)}"
        self._link = Link(site.broker, client_id, [self.topic], persistent=False)
        self._show, self._sent = show, 0

    def close(self) -> None:
        self._link.close()

    def play(self, cues: Sequence[Cue], speed: float) -> None:
        """Consumers are told that it is over, even after Ctrl-C."""
        self._link.require()
        began = time.monotonic()
        try:
            for after_s, alarm in cues:
                while (left := began + after_s / speed - time.monotonic()) > 0:
                    self._hear(min(left, 1.0))
                self._send(alarm)
        finally:
            if self._sent:
                last = cues[-1].alarm
                over = LeakAlarm(time=last.time, active=False, message="The drill is over.")
                self._send(replace(over, priority=last.priority))

    def _send(self, alarm: LeakAlarm) -> None:
        self._sent += 1
        marked = replace(
            DrillAlarm(**asdict(alarm)),
            id=secrets.token_hex(10),
            sequence=self._sent,
            time=datetime.now(UTC).replace(microsecond=0),
            message=f"DRILL: {alarm.message}",
        )
        self._publish(msgspec.json.encode(marked))
        self._show(marked)

    def _publish(self, payload: bytes) -> None:
        """Waits for its echo, since under MQTT 3.1.1 a broker acknowledges even what it drops."""
        link, connection = self._link, None
        deadline = time.monotonic() + ECHO_WAIT_S
        while time.monotonic() < deadline:
            if link.ready and connection != link.connections:  # again, after a reconnection
                connection = link.connections
                link.publish(self.topic, payload)
            if payload in self._hear(0.05):
                return
        raise UserError(
            link.problem
            or f"the broker did not pass the drill on. Let this user read and write {self.topic}"
        )

    def _hear(self, seconds: float) -> list[bytes]:
        messages = self._link.poll(seconds)
        self._link.acknowledge(messages)
        return [bytes(message.payload) for message in messages]
