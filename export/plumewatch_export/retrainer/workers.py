"""Runs rounds in other processes, so that training holds up no message and no other model."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from concurrent.futures.process import BrokenProcessPool
from multiprocessing import active_children
from typing import Any

from plumewatch_export.parallel import process_pool, single_threaded
from plumewatch_export.retrainer.fleet import Round
from plumewatch_export.retrainer.store import Target
from plumewatch_export.retrainer.tasks import Verdict, run_round, warm_up

log = logging.getLogger(__name__)

SLOW_S = 5.0


class Workers:
    """Whoever has waited longest goes next, but slow models never hold the last free worker."""

    def __init__(self, count: int, work: Callable[[Any], Verdict] = run_round) -> None:
        self._count, self._work = count, work
        self._running: dict[Target, tuple[Round, Future[Verdict], float]] = {}
        self._last_turn: dict[Target, float] = {}
        self._slow: set[Target] = set()
        self._start_pool()

    @property
    def busy(self) -> bool:
        return bool(self._running)

    def next_turn(self, due: Iterable[Target]) -> Target | None:
        if len(self._running) >= self._count:
            return None
        now = time.monotonic()
        self._slow.update(each for each, (*_, at) in self._running.items() if now - at > SLOW_S)
        crowded = len(self._slow.intersection(self._running)) >= max(self._count - 1, 1)
        waiting = (t for t in due if t not in self._running and not (crowded and t in self._slow))
        return min(waiting, key=lambda each: self._last_turn.get(each, 0.0), default=None)

    def start(self, begun: Round) -> None:
        work = (begun.task, begun.samples)
        try:
            future = self._pool.submit(single_threaded, self._work, work)
        except BrokenProcessPool:  # a worker was killed, perhaps for want of memory
            self._start_pool()
            future = self._pool.submit(single_threaded, self._work, work)
        self._last_turn[begun.target] = now = time.monotonic()
        self._running[begun.target] = (begun._replace(samples=[]), future, now)

    def finished(self) -> Iterator[tuple[Round, Verdict]]:
        for target, (begun, future, started) in list(self._running.items()):
            if future.done():
                del self._running[target]
                (self._slow.add if time.monotonic() - started > SLOW_S else self._slow.discard)(
                    target
                )
                if error := future.exception():
                    log.warning("%s: retraining failed: %r", target, error)
                    yield begun, Verdict(result="failed", reason=repr(error)[:500])
                else:
                    yield begun, future.result()

    def close(self) -> None:
        """A round that is cut short runs again after the next start."""
        self._pool.shutdown(wait=False, cancel_futures=True)
        for worker in active_children():
            worker.terminate()

    def _start_pool(self) -> None:
        self._pool = process_pool(self._count)
        self._pool.submit(warm_up)
