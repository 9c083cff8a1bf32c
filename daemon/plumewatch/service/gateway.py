"""The core with its journal and store: the part of the daemon with no broker and no clock."""

import logging
from collections import Counter
from collections.abc import Callable

from plumewatch.core import checkpoint
from plumewatch.core.plant import Plant, Results
from plumewatch.core.records import result_records
from plumewatch.errors import UserError
from plumewatch.readings import Now
from plumewatch.service.checkpoints import Checkpoints
from plumewatch.service.pipeline import Pipeline
from plumewatch.service.reviews import Reviews
from plumewatch.service.tally import AlarmTally
from plumewatch.site.schema import Site
from plumewatch.store.journal import Journal
from plumewatch.store.store import Store

log = logging.getLogger(__name__)

TOO_OLD_SHOWN_S = 3600.0


class Gateway:
    """Give readings to `pipeline`, and call `write` or `dispatch` before acknowledging them."""

    def __init__(self, site: Site, now: Now) -> None:
        """Carries on from where the last run stopped, however it stopped."""
        self.store = Store(site.gateway.state_dir, site.gateway.outbox_limit)
        self._journal = Journal(site.gateway.state_dir)
        self.checkpoints = Checkpoints(self.store, self._journal, now)
        self.reviews = Reviews(self._journal, self.checkpoints)
        stored = self.checkpoints.load(now)
        self.pipeline = Pipeline(site, now, stored)
        self.checkpoints.run_forward(self.plant, stored)
        self._resume(now)
        self.pipeline.meet_publishers(self.checkpoints.births, now)
        self.tally = AlarmTally(self.plant.latest())
        self._earlier_counts = Counter[str]()  # from before the last reload
        self._too_old, self._too_old_until = 0, now.monotonic

    @property
    def plant(self) -> Plant:
        return self.pipeline.plant

    def counts(self) -> Counter[str]:
        return self.pipeline.counts() + self._earlier_counts + self.store.outbox.shed

    def problems(self, now: Now) -> list[str]:
        if (count := self.counts()["too old"]) > self._too_old:
            self._too_old, self._too_old_until = count, now.monotonic + TOO_OLD_SHOWN_S
        too_old = (
            f"{count:,} readings were older than the journal, and were not used. "
            "Check the devices' clocks, or raise `journal_days`."
        )
        return self.plant.troubles() + [too_old] * (now.monotonic < self._too_old_until)

    def tick(self, now: Now) -> None:
        self.pipeline.tick(now)
        self.reviews.start_due(self.plant)
        self.plant.report_trouble("storage", self.checkpoints.trouble(), now)

    def write(self) -> None:
        self._journal.append(self.plant.take_records())
        if self._journal.has_lost:
            self._journal.has_lost = False
            for watch in self.plant.areas.values():
                watch.note_hole(self.plant.now)

    def dispatch(self, now: Now) -> Results:
        """Evaluates what is waiting, and stores the messages with the state that caused them."""
        self.write()
        self._journal.tend(self.plant.now.monotonic)
        self.plant.evaluate()
        for error in self.plant.take_errors()[-1:]:
            self._report_error(error, now)
        results = self.pipeline.collect()
        self._journal.append(list(result_records(results.publications, self._outputs)))
        self.checkpoints.post(self.plant, results.publications)
        self.tally.count(results.publications)
        self.checkpoints.keep(self.pipeline, now)
        return results

    def survive(self, now: Now, work: Callable[..., object], *arguments: object) -> bool:
        """A fault in our own code must not stop the other areas from being watched."""
        try:
            work(*arguments)
        except Exception as error:  # noqa: BLE001
            self._report_error(error, now)
            return False
        return True

    def end_day(self, now: Now) -> None:
        self.store.end_day(self.plant.site.gateway.history_days)
        self.checkpoints.unread.clear()
        self.checkpoints.post(self.plant, [self.tally.summarise(now)])
        self.plant.report_trouble("software", None, now)

    def prepare(self, site: Site, now: Now) -> Pipeline:
        """For new settings; call `dispatch` first. Raises UserError, and changes nothing."""
        old, settings = self.plant, self.plant.site.gateway
        if (site.gateway.id, site.gateway.state_dir) != (settings.id, settings.state_dir):
            raise UserError("a new gateway `id` or `state_dir` needs a restart.")
        stored = {name: checkpoint.decode(old.snapshot(name, whole=True)) for name in old.books}
        return Pipeline(site, now, stored)

    def adopt(self, new: Pipeline, now: Now) -> None:
        """Then call `dispatch` and `keep_all`."""
        self._earlier_counts += self.pipeline.counts()
        old, self.pipeline = self.pipeline, new
        self.store.outbox.limit = new.site.gateway.outbox_limit
        self._resume(now)
        new.take_over_publishers(old, now)
        self.reviews.abandon()

    def keep_all(self, now: Now) -> None:
        """Call `dispatch` first."""
        self.checkpoints.keep_all(self.plant, now)

    def close(self) -> None:
        self._journal.close()
        self.store.commit({})
        self.store.close()

    def _resume(self, now: Now) -> None:
        plant, settings = self.plant, self.plant.site.gateway
        plant.resume(now)
        numbers = {channel: number for number, channel in enumerate(plant.channels)}
        self._outputs = {
            each.name: {tag: numbers[each.name, tag] for tag in each.output_tags}
            for each in plant.site.surrogates
        }
        limits = settings.journal_days, settings.journal_mb
        self._journal.configure(plant.channels, *limits, plant.now.monotonic)

    def _report_error(self, error: Exception, now: Now) -> None:
        log.error("Internal error", exc_info=error)
        trouble = f"Plumewatch met an internal error ({type(error).__name__}); see its log."
        self.plant.report_trouble("software", trouble, now)
