"""Lets other threads have work done in the loop's thread, which alone touches the core."""

import socket
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")


class CallQueue:
    def __init__(self) -> None:
        self.bell, self.ringer = socket.socketpair()  # the loop wakes when `bell` is readable
        self.bell.setblocking(False)
        self.ringer.setblocking(False)
        self._waiting: SimpleQueue[tuple[Callable[[], Any], Future[Any]]] = SimpleQueue()

    def submit(self, call: Callable[[], T]) -> Future[T]:
        """Safe in any thread, and in a signal handler."""
        outcome = Future[T]()
        self._waiting.put((call, outcome))
        with suppress(BlockingIOError):
            self.ringer.send(b"\0")
        return outcome

    def are_waiting(self) -> bool:
        return not self._waiting.empty()

    def run(self) -> list[Callable[[], None]]:
        """Gives the replies, for the loop to release once their effects are stored."""
        replies: list[Callable[[], None]] = []
        with suppress(BlockingIOError):
            self.bell.recv(4096)
        for _ in range(self._waiting.qsize()):
            call, outcome = self._waiting.get()
            try:
                replies.append(partial(outcome.set_result, call()))
            except Exception as error:  # noqa: BLE001  (raised again in the asking thread)
                outcome.set_exception(error)
        return replies
