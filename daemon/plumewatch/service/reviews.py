"""Runs the journal through reviews, a slice at a time, so that no live alarm waits for one."""

from collections import deque
from collections.abc import Iterator
from functools import partial
from typing import Protocol

from plumewatch.core import checkpoint
from plumewatch.core.frames import AreaFrame
from plumewatch.core.plant import Plant
from plumewatch.core.records import Result
from plumewatch.core.review import Review
from plumewatch.core.watches.area import AreaWatch
from plumewatch.core.watches.surrogate import SurrogateWatch
from plumewatch.service.checkpoints import Checkpoints
from plumewatch.store.journal import Journal
from plumewatch.store.journal_reader import in_time_order, results_since

GATHER_S, LONGEST_GATHER_S = 1.0, 10.0  # a queue of late readings is given time to arrive whole
RERUN_S, RERUN_FRAMES = 86_400.0, 20_000  # the recent journal is the shorter of these
AT_ONCE = 4  # reviews, which take turns
LAST_FRAMES = 100  # so few are taken in one turn, or the live evaluation might never be caught


class Trend(Protocol):
    """What the status page draws, made again from a review's frames."""

    def add(self, frames: list[AreaFrame]) -> None: ...
    def finish(self) -> None: ...


class Trends(Protocol):
    def redraw(self, name: str) -> Trend: ...
    def restore(self, name: str, results: list[Result]) -> None: ...
    def reach_s(self, period_s: float) -> float: ...


class Reviews:
    def __init__(self, journal: Journal, checkpoints: Checkpoints) -> None:
        self._journal, self._checkpoints = journal, checkpoints
        self._running: deque[tuple[str, Iterator[None]]] = deque()
        self._undrawn: list[str] = []
        self.trends: Trends | None = None

    def __len__(self) -> int:
        return len(self._running)

    def draw_all(self, plant: Plant, trends: Trends | None) -> None:
        """Fills the trends of a page that has just started."""
        self.trends, self._undrawn = trends, list(plant.watches) if trends else []

    def start_due(self, plant: Plant) -> None:
        if self._journal.failure:  # the live evaluation is then the only whole one
            return
        now_s, busy = plant.now.monotonic, {name for name, _ in self._running}
        for name, watch in plant.areas.items():
            if len(self._running) >= AT_ONCE:
                return
            if name in busy or watch.is_settled or watch.framer.state.index is None:
                continue
            first_at, last_at = watch.framer.state.late_at
            is_gathered = now_s - last_at >= GATHER_S or now_s - first_at >= LONGEST_GATHER_S
            if is_gathered or watch.framer.state.late_from is None:
                self._running.append((name, self._review(plant, watch)))
        while self._undrawn and not self._running:
            if (name := self._undrawn.pop()) in plant.areas:
                self._running.append(("", self._draw(plant, plant.areas[name])))
            elif name in plant.surrogates:
                self._running.append(("", self._restore(plant.surrogates[name])))

    def take_turn(self, plant: Plant) -> None:
        """Call with the journal written and nothing left to collect."""
        name, steps = self._running.popleft()
        for _ in steps:
            self._running.append((name, steps))
            return
        self.start_due(plant)

    def abandon(self) -> None:
        """The plant has been replaced. What was under way is still marked as due in it."""
        self._running.clear()

    def _review(self, plant: Plant, watch: AreaWatch) -> Iterator[None]:
        state, period_s, index = watch.state, watch.area.period_s, watch.framer.state.index or 0
        late_from = watch.begin_review()
        stored = None
        if late_from is not None and not state.is_rerun_due:
            stored = self._checkpoints.evaluation_before(plant, watch.name, late_from)
        first = index - round(watch.keep_s / period_s)
        if state.is_rerun_due:
            recent = index - min(round(RERUN_S / period_s), RERUN_FRAMES)
            first = recent if late_from is None else min(recent, late_from)
        if not (stored or state.is_rerun_due or self._journal.has_its_beginning):
            state.whole_from = max(state.whole_from, (first + 1) * period_s)
        start = checkpoint.decode_evaluation(stored.state) if stored else None
        review = Review(watch, plant.leaks, start, stored.frame + 1 if stored else first)
        trend = self.trends.redraw(watch.name) if self.trends and review.is_whole else None
        keep = partial(self._checkpoints.keep_evaluation, plant, watch.name)
        # The evaluation just before the late readings replaces the later ones, which lack them.
        # On a slow link, the next review starts from it.
        for end in (max(review.index, late_from or review.index), None):
            for frames in self._catch_up(plant, watch, review, end):
                if frames is None:
                    yield
                    continue
                if trend:
                    trend.add(frames)
                is_due = self._checkpoints.is_evaluation_due(plant, watch.name, review.last_frame)
                if frames and is_due and review.is_whole:
                    keep(*review.evaluation())
            if end and review.is_whole and review.is_current(watch, plant.leaks):
                keep(review.index - 1, review.evaluation()[1])
        if review.is_current(plant.areas.get(watch.name), plant.leaks):
            review.conclude(plant.leaks, late_from, watch.framer.present(plant.now))
            if trend:
                trend.finish()

    def _draw(self, plant: Plant, watch: AreaWatch) -> Iterator[None]:
        if self.trends and (index := watch.framer.state.index) is not None:
            first = index - round(self.trends.reach_s(watch.area.period_s) / watch.area.period_s)
            review, trend = (
                Review(watch, plant.leaks, None, first, with_model=False),
                self.trends.redraw(watch.name),
            )
            for frames in self._catch_up(plant, watch, review):
                if frames is None:
                    yield
                else:
                    trend.add(frames)
            trend.finish()

    def _restore(self, watch: SurrogateWatch) -> Iterator[None]:
        if self.trends and watch.framer.state.index is not None:
            since = watch.framer.state.time - self.trends.reach_s(watch.framer.period_s)
            tags = watch.channels[len(watch.tags) :]
            outputs = {(watch.name, tag): n for n, tag in enumerate(tags)}
            results = []
            for some in results_since(self._journal.segments, outputs, since):
                results += some
                yield
            self.trends.restore(watch.name, results)

    def _catch_up(
        self, plant: Plant, watch: AreaWatch, review: Review, until: int | None = None
    ) -> Iterator[list[AreaFrame] | None]:
        """Gives the frames as they are evaluated, and None where other work may have a turn."""
        slots = {(watch.name, tag): slot for slot, tag in enumerate(watch.tags)}
        period_s, is_last = watch.area.period_s, False
        while not is_last and review.is_current(plant.areas.get(watch.name), plant.leaks):
            end = until or watch.framer.state.index or 0
            is_last = end - review.index <= LAST_FRAMES
            span = (review.index - 0.5) * period_s, (end + 0.5) * period_s
            for placed in in_time_order(self._journal.segments, slots, *span):
                yield review.feed(placed, end)
                if not is_last:
                    yield None
            yield review.reach(end)
