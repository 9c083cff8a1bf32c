"""Holds a replay against a log of releases, for each area that the log mentions."""

from datetime import datetime
from pathlib import Path

from msgspec import Struct

from plumewatch.core.plant import Results
from plumewatch.errors import UserError, did_you_mean
from plumewatch.messages.leak import LeakAlarm
from plumewatch.scoring import LoggedRelease, Scores, score
from plumewatch.site.schema import Site
from plumewatch.tables.records import read_records


class ReleaseRow(Struct):
    start: datetime
    end: datetime
    source: str
    rate_kg_h: float | None = None
    area: str | None = None  # needed only where two areas have a source of one name

    def __post_init__(self) -> None:
        if self.end <= self.start:
            raise ValueError("the release must end after it starts")


class Exam:
    def __init__(self, site: Site, log: Path) -> None:
        self._periods = {area.name: area.period_s for area in site.areas}
        self._releases: dict[str, list[LoggedRelease]] = {name: [] for name in self._periods}
        self._alarms: dict[str, list[LeakAlarm]] = {name: [] for name in self._periods}
        self._spans: dict[str, tuple[float, float]] = {}
        for row in read_records(log, ReleaseRow, site.tables):
            area, source = _place_of(row, site, log)
            times = row.start.timestamp(), row.end.timestamp()
            self._releases[area].append(LoggedRelease(*times, source, row.rate_kg_h))

    def record(self, results: Results) -> None:
        for _, message, owner in results.publications:
            if isinstance(message, LeakAlarm):
                self._alarms[owner].append(message)
        for frame in results.frames:
            first, _ = self._spans.get(frame.area, (frame.start, 0.0))
            self._spans[frame.area] = (first, frame.start + self._periods[frame.area])

    def scores(self) -> dict[str, Scores]:
        return {
            area: score(self._alarms[area], self._releases[area], *span, self._periods[area])
            for area, span in self._spans.items()
        }

    def lines(self) -> list[str]:
        scores = self.scores()
        return [
            line for area in scores for line in (f"Area          {area}", *scores[area].lines())
        ]


def _place_of(row: ReleaseRow, site: Site, log: Path) -> tuple[str, str]:
    areas = [a for a in site.areas if (row.area or a.name).casefold() == a.name.casefold()]
    places = [(area.name, source.name) for area in areas for source in area.sources]
    matches = [place for place in places if place[1] == row.source]
    matches = matches or [place for place in places if place[1].casefold() == row.source.casefold()]
    if len(matches) > 1:
        raise UserError(f"{log}: several areas have a source {row.source!r}; add an `area` column.")
    if not matches:
        hint = did_you_mean(row.source, (source for _, source in places))
        where = f" in the area {row.area!r}" if row.area else ""
        raise UserError(f"{log}: the site file has no source {row.source!r}{where}.{hint}")
    return matches[0]
