"""`/metrics`: figures are copied in the working loop, and put into words outside it."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from prometheus_client import ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from plumewatch.core.plant import Plant
from plumewatch.messages.alarms import Alarm
from plumewatch.messages.status import Status
from plumewatch.page.recorder import Recorder

MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_FAMILIES: dict[str, tuple[str, tuple[str, ...]]] = {  # a name that ends in _total is a counter
    "readings_total": ("Readings accepted.", ()),
    "rejected_total": ("Payloads that could not be read, and readings past the rate limit.", ()),
    "frames_total": ("Frames evaluated.", ()),
    "dropped_total": ("All that went unused.", ("reason",)),
    "outbox_messages": ("Messages that the broker has not acknowledged.", ()),
    "problems": ("Problems of the gateway itself, which /healthz lists.", ()),
    "alarms_active": ("Alarms that are active.", ()),
    "alarm_active": ("Active alarms of an area or a surrogate.", ("name", "kind", "priority")),
    "instruments_at_fault": ("Instruments at fault in an area or a surrogate.", ("name",)),
    "last_frame_timestamp_seconds": ("The start of the last frame evaluated.", ("name",)),
    "leak_probability": ("The chance that something leaks, as of the last frame.", ("name",)),
    "model_version": ("The version of the model behind the last prediction.", ("name",)),
    "references_total": ("References matched to a prediction.", ("name", "output")),
    "breaches_total": (
        "References that the network missed by over the tolerance.",
        ("name", "output"),
    ),
}


class Figure(NamedTuple):
    family: str
    value: float
    labels: tuple[str, ...] = ()


def gateway_figures(plant: Plant, status: Status) -> list[Figure]:
    alarms = Counter[tuple[str, ...]]()
    for _, alarm, owner in plant.retained():
        if isinstance(alarm, Alarm):
            alarms[owner, alarm.KIND, alarm.priority] += alarm.active
    return [
        Figure("readings_total", status.readings),
        Figure("rejected_total", status.rejected),
        Figure("frames_total", status.frames),
        Figure("outbox_messages", status.outbox),
        Figure("problems", len(status.problems)),
        Figure("alarms_active", status.active_alarms),
        *(Figure("dropped_total", count, (reason,)) for reason, count in status.dropped.items()),
        *(Figure("alarm_active", count, labels) for labels, count in alarms.items()),
    ]


def watch_figures(plant: Plant, recorder: Recorder, names: Iterable[str]) -> list[Figure]:
    figures = []
    for name in names:
        figures.append(Figure("instruments_at_fault", len(plant.watches[name].faults), (name,)))
        if (area := recorder.areas.get(name)) and name in plant.areas and area.readings.span:
            figures.append(Figure("last_frame_timestamp_seconds", area.readings.span[1], (name,)))
            figures.append(Figure("leak_probability", plant.leaks.view(name).leak, (name,)))
        elif (past := recorder.surrogates.get(name)) and (last := past.latest):
            figures.append(Figure("last_frame_timestamp_seconds", last.time.timestamp(), (name,)))
            figures.append(Figure("model_version", last.model, (name,)))
            for tag, count in past.references.items():
                figures.append(Figure("references_total", count, (name, tag)))
                figures.append(Figure("breaches_total", past.breaches[tag], (name, tag)))
    return figures


def exposition(figures: list[Figure]) -> bytes:
    return generate_latest(_Figures(figures))


class _Figures(Collector):
    def __init__(self, figures: list[Figure]) -> None:
        self._figures = figures

    def collect(self) -> Iterator[Metric]:
        for name, (meaning, labels) in _FAMILIES.items():
            kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
            family = kind(f"plumewatch_{name}", meaning, labels=labels)
            for figure in self._figures:
                if figure.family == name:
                    family.add_metric(figure.labels, figure.value)
            yield family
        yield from ProcessCollector(namespace="plumewatch", registry=None).collect()
