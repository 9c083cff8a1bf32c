"""Calendar jobs, on APScheduler, and the upkeep of memory."""

from collections.abc import Callable, Sequence
from datetime import UTC

from apscheduler.executors.debug import DebugExecutor
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.cron import CronTrigger

from plumewatch.readings import Now
from plumewatch.service import heap

CLOCK_STEP_S = 30.0


class Housekeeping:
    """Runs each job at midnight UTC, in the scheduler's thread."""

    def __init__(self, jobs: Sequence[Callable[[], object]], now: Now) -> None:
        self._jobs, self._epoch = jobs, now.wall - now.monotonic
        # The jobs only hand work to the loop, so they need no pool of threads.
        self.scheduler = BackgroundScheduler(timezone=UTC, executors={"default": DebugExecutor()})
        self._schedule()
        self.scheduler.start()
        heap.keep_large_blocks_apart()

    def tick(self, now: Now) -> None:
        heap.trim()
        # APScheduler stalls after a step back, and lists every missed run after one forward.
        epoch, self._epoch = self._epoch, now.wall - now.monotonic
        if abs(epoch - self._epoch) > CLOCK_STEP_S:
            self.scheduler.remove_all_jobs()
            self._schedule()

    def close(self) -> None:
        self.scheduler.shutdown(wait=False)

    def _schedule(self) -> None:
        for job in self._jobs:
            midnight = CronTrigger(hour=0, timezone=UTC)
            self.scheduler.add_job(job, midnight, coalesce=True, misfire_grace_time=None)
