"""Tells what the daemon publishes, as any subscriber would see it."""

from collections import deque
from collections.abc import Iterator
from statistics import mean

import msgspec

from plumewatch.messages.leak import LeakAlarm
from plumewatch.messages.models import ModelStatus
from plumewatch.messages.surrogate import Sample

SAMPLES = 10  # that an error is averaged over


class Narrator:
    def __init__(self) -> None:
        self.awaited = {"online", "raised", "named", "cleared", "breach", "swap", "recovery"}
        self._leak: LeakAlarm | None = None
        self._errors = deque[float](maxlen=SAMPLES)
        self._version, self._worst = 1, 0.0

    def tell(self, topic: str, payload: bytes) -> Iterator[str]:
        if topic.endswith("/leak"):
            yield from self._tell_leak(msgspec.json.decode(payload, type=LeakAlarm))
        elif topic.endswith("/sample"):
            yield from self._tell_sample(msgspec.json.decode(payload, type=Sample))
        elif topic.endswith("model/exchangers/status"):
            yield from self._tell_model(msgspec.json.decode(payload, type=ModelStatus))
        elif topic == "plumewatch/demo/status":
            self.awaited.discard("online")

    def _tell_leak(self, alarm: LeakAlarm) -> Iterator[str]:
        before, self._leak = self._leak, alarm
        if not alarm.active:
            self.awaited.discard("cleared")
            yield f"Leak alarm cleared. {alarm.message}"
        elif not (before and before.active):
            self.awaited.discard("raised")
            yield "Leak alarm raised."
        if alarm.active and alarm.source and not (before and before.source == alarm.source):
            self.awaited.discard("named")
            yield f"Leak source named. {alarm.message}"

    def _tell_sample(self, sample: Sample) -> Iterator[str]:
        error = mean(abs(sample.raw[tag] - value) for tag, value in sample.measured.items())
        self._errors.append(error)
        if sample.breach and self._is_first("breach"):
            yield f"Accuracy breach: the surrogate is {error:.1f} °C out. Samples go upstream."
        recent = mean(self._errors)
        self._worst = max(self._worst, recent)
        is_better = "swap" not in self.awaited and recent < self._worst / 4
        if is_better and self._is_first("recovery"):
            yield f"The surrogate's error has fallen from {self._worst:.1f} to {recent:.1f} °C."

    def _tell_model(self, status: ModelStatus) -> Iterator[str]:
        if status.version != self._version:
            self._version = status.version
            self.awaited.discard("swap")
            yield f"Retrained upstream. Signature checked, and swapped to model {status.version}."

    def _is_first(self, event: str) -> bool:
        is_first = event in self.awaited
        self.awaited.discard(event)
        return is_first
