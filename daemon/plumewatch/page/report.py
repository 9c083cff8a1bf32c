"""The status page's views of a replay, in one file that needs no daemon."""

from base64 import b64encode
from collections import deque
from pathlib import Path

import msgspec

from plumewatch.core.plant import Plant, Results
from plumewatch.messages.alarms import Alarm
from plumewatch.page import views
from plumewatch.page.document import document
from plumewatch.page.drawing import find_drawing
from plumewatch.page.recorder import REPORT, Recorder

MAX_EVENTS = 20_000


class Report:
    def __init__(self, plant: Plant, title: str) -> None:
        """Raises UserError, before the replay has cost anything, if a drawing cannot be shown."""
        self._plant, self._title = plant, title
        self._recorder = Recorder(plant.site, REPORT)
        self._drawings = {a.name: find_drawing(a) for a in plant.site.areas if a.drawing}
        self._events = deque[tuple[str, bytes]]()
        self._before: dict[str, bytes] = {}  # by topic, the last message to leave `_events`
        self._omitted = 0

    def record(self, results: Results) -> None:
        self._recorder.record(results)
        for topic, message, _ in results.publications:
            if isinstance(message, Alarm):
                self._events.append((topic, msgspec.json.encode(message)))
        while len(self._events) > MAX_EVENTS:
            self._before.update([self._events.popleft()])
            self._omitted += 1

    def write(self, path: Path) -> None:
        plant, areas, surrogates = self._plant, self._recorder.areas, self._recorder.surrogates
        trends = [past.readings for past in areas.values()]
        trends += [past.predictions for past in surrogates.values()]
        times = [time for trend in trends for time in trend.span or ()]
        files = list(dict.fromkeys(self._drawings.values()))  # areas may share one
        recording = {
            "title": self._title,
            "start": min(times, default=0),
            "end": max(times, default=0),
            "counts": {"readings": plant.accepted, "frames": plant.frames},
            "site": views.site_view(plant, self._recorder),
            "areas": [views.area_view(plant, *each) for each in areas.items()],
            "surrogates": [views.surrogate_view(plant, *each) for each in surrogates.items()],
            "pictures": [_data_address(*each) for each in files],
            "drawings": [(name, files.index(each)) for name, each in self._drawings.items()],
            "omitted": self._omitted - len(self._before),
            "events": [
                {"topic": topic, "payload": msgspec.Raw(payload)}
                for topic, payload in (*self._before.items(), *self._events)
            ],
        }
        path.write_bytes(document(msgspec.json.encode(recording)))


def _data_address(file: Path, media_type: str) -> str:
    return f"data:{media_type};base64,{b64encode(file.read_bytes()).decode()}"
