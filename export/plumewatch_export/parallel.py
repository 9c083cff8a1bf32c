"""One `map` for local cores and for a Dask cluster.

Results are the same either way if each task is a module-level function that takes its own seed.
"""

import argparse
import os
import pickle
import signal
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from multiprocessing import get_context, parent_process
from threading import Thread
from typing import Protocol, TypeVar

from plumewatch.errors import UserError

Task = TypeVar("Task")
Result = TypeVar("Result")


class Map(Protocol):
    """Yields results in the order of the tasks, so it can be wrapped in a progress bar."""

    def __call__(
        self, function: Callable[[Task], Result], tasks: Iterable[Task], /
    ) -> Iterator[Result]: ...


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Adds `args.cluster` and `args.jobs`, for `workers`."""
    parser.add_argument(
        "--cluster", metavar="ADDRESS", help="a Dask scheduler, such as tcp://HOST:8786"
    )
    parser.add_argument("--jobs", type=int, metavar="N", help="local processes (one a core)")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def process_pool(jobs: int) -> ProcessPoolExecutor:
    """Spawned, since a fork of a process with threads can deadlock."""
    return ProcessPoolExecutor(jobs, get_context("spawn"), _serve_parent)


def _serve_parent() -> None:
    """A worker leaves Ctrl-C to its parent, and does not outlive one that is killed."""

    def watch() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=watch, daemon=True).start()


def single_threaded(function: Callable[[Task], Result], task: Task) -> Result:
    """Sums come out the same on any machine, and workers do not fight over cores."""
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1):
        return function(task)


def _run(work: bytes) -> bytes:
    """Left to itself, Dask delivers arrays unaligned, and numpy then rounds its sums otherwise."""
    return pickle.dumps(single_threaded(*pickle.loads(work)))


@contextmanager
def workers(cluster: str | None = None, jobs: int | None = None) -> Iterator[Map]:
    """With one job and no cluster, tasks run in this process."""
    if jobs is not None and jobs < 1:
        raise UserError("--jobs must be at least 1")
    with ExitStack() as stack:
        executor: Executor | None = None
        if cluster:
            executor = stack.enter_context(_dask_executor(cluster))
        elif (jobs := jobs or cores()) > 1:
            executor = process_pool(jobs)
            stack.callback(executor.shutdown, cancel_futures=True)

        def spread(function: Callable[[Task], Result], tasks: Iterable[Task]) -> Iterator[Result]:
            if executor is None:
                return (single_threaded(function, task) for task in tasks)
            futures = [executor.submit(_run, pickle.dumps((function, task))) for task in tasks]
            futures.reverse()  # popped, so that a result is freed once it has been used
            return (pickle.loads(futures.pop().result()) for _ in range(len(futures)))

        yield spread


@contextmanager
def _dask_executor(address: str) -> Iterator[Executor]:
    from distributed import Client

    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UserError(f"--cluster: no Dask scheduler answers at {address} ({error})") from error
    with client:
        yield client.get_executor(pure=False)
