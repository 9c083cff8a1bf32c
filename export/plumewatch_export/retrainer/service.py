"""The retrainer's loop: store, acknowledge, train, publish."""

import logging
import os
import signal
import sqlite3
import time
from contextlib import ExitStack, closing

from nacl.signing import SigningKey

from plumewatch.errors import UserError
from plumewatch.mqtt.link import Link
from plumewatch.service.systemd import notify
from plumewatch.store.database import lock_folder
from plumewatch_export.retrainer.fleet import Fleet, installed
from plumewatch_export.retrainer.ledger import topic_of
from plumewatch_export.retrainer.store import Store, Target, folder_of
from plumewatch_export.retrainer.territory import Territory
from plumewatch_export.retrainer.workers import Workers

log = logging.getLogger(__name__)

RESEND_S = 60.0


def serve(territory: Territory, key: SigningKey, jobs: int) -> None:
    """Until SIGTERM or SIGINT."""
    folder = folder_of(territory.sites[0])
    stopping: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda received, _: stopping.append(received))
    with ExitStack() as stack:
        workers = stack.enter_context(closing(Workers(jobs)))  # first: they take longest to start
        _check_models(territory)
        stack.callback(os.close, lock_folder(folder / territory.identity))
        client_id = f"plumewatch-retrainer-{territory.identity}"
        link = Link(territory.sites[0].broker, client_id, territory.subscriptions)
        stack.callback(link.close, 0)
        try:
            store = stack.enter_context(closing(Store(folder)))
            retrainer = Retrainer(link, store, Fleet(territory, store, key), workers, territory)
            notify("READY=1")
            while not stopping:
                retrainer.step()
                notify("WATCHDOG=1")
        except sqlite3.Error as error:
            # Nothing unstored has been acknowledged, so the broker keeps it for the next start.
            raise UserError(f"cannot use the database in {folder}: {error}") from error
        notify("STOPPING=1")


class Retrainer:
    def __init__(
        self, link: Link, store: Store, fleet: Fleet, workers: Workers, territory: Territory
    ) -> None:
        self._link, self._store, self._fleet, self._workers = link, store, fleet, workers
        self._territory = territory
        self._connection = 0
        self._last_sent: dict[Target, tuple[str, float]] = {}  # the message's id, and when

    def step(self) -> None:
        messages = self._link.poll(0.02 if self._workers.busy else 0.5)
        with self._store.transaction():
            for message in messages:
                self._fleet.receive(message.topic, bytes(message.payload), message.retain)
            for finished, verdict in self._workers.finished():
                self._fleet.conclude(finished, verdict)
            while target := self._workers.next_turn(self._fleet.due):
                if begun := self._fleet.begin(target):
                    self._workers.start(begun)
        self._link.acknowledge(messages)
        self._publish()

    def _publish(self) -> None:
        """Retained, so that a gateway which is away gets its newest model when it returns.

        A version is sent until it comes back: MQTT 3.1.1 acknowledges even what an ACL drops.
        """
        link, now = self._link, time.monotonic()
        link.take_receipts()
        if self._connection != link.connections:
            self._connection = link.connections
            self._last_sent.clear()
        for target, version in self._store.unconfirmed():
            message, sent_at = self._last_sent.get(target, ("", now))
            repeat = message == version.message
            ours = version.cause == "retraining" and self._territory.find(target)
            if ours and link.room > 0 and (not repeat or now > sent_at + RESEND_S):
                if repeat:
                    log.warning("The broker drops %s; allow it in its ACL", topic_of(target))
                signed = self._fleet.ledger.signed(target, version)
                link.publish(topic_of(target), signed, retain=True)
                self._last_sent[target] = (version.message, now)


def _check_models(territory: Territory) -> None:
    surrogates = [each for site in territory.sites for each in site.surrogates]
    for surrogate in surrogates:
        if surrogate.estimated:
            log.warning("%s is not retrained: some of its inputs are estimates", surrogate.name)
        else:
            installed(surrogate)
    if all(each.estimated for each in surrogates):
        raise UserError("the site file has no surrogate that can be retrained")
