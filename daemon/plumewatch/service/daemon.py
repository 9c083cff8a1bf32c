"""The working loop: from the broker through the gateway, and from its outbox back to the broker."""

import logging
import time
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from plumewatch.core.plant import Plant
from plumewatch.errors import UserError
from plumewatch.messages.base import Publication
from plumewatch.messages.status import Status
from plumewatch.mqtt.link import Link
from plumewatch.readings import Now, utc
from plumewatch.service import systemd
from plumewatch.service.call_queue import CallQueue
from plumewatch.service.control import ListAlarms, ListHistory, Request
from plumewatch.service.gateway import Gateway
from plumewatch.service.housekeeping import Housekeeping
from plumewatch.service.pace import Pace
from plumewatch.service.pipeline import Pipeline
from plumewatch.service.publisher import Publisher
from plumewatch.site.load import load_site
from plumewatch.site.schema import Site

if TYPE_CHECKING:
    from plumewatch.page.server import StatusPage

log = logging.getLogger(__name__)

STATUS_S = 5.0
RECALL_S = 0.5  # for the broker's retained alarms to arrive, before ours replace them
_OFFLINE = msgspec.json.encode(Status(online=False))


def read_clocks() -> Now:
    return Now(time.time(), time.monotonic())


class Daemon:
    """Only the thread in `run` touches it. Others go through `calls`."""

    def __init__(self, path: Path, site: Site) -> None:
        now = read_clocks()
        self._path, self._running = path, True
        self._gateway = gateway = Gateway(site, now)
        self.calls, self.store = CallQueue(), gateway.store
        self._publisher = Publisher(self.store.outbox)
        self._link = self._new_link(gateway.pipeline)
        gateway.checkpoints.subscriptions = self._link.subscriptions
        end_day = partial(self.calls.submit, lambda: gateway.end_day(read_clocks()))
        self._housekeeping = Housekeeping([end_day], now)
        self._page = self._new_page(site)
        gateway.reviews.draw_all(self.plant, self._page)
        self._pace, self._status_at = Pace(), now.monotonic
        self._reminders: list[Publication] = []
        self._remind_at, self._was_ready, self._rejected = now.monotonic, False, 0
        self.plant.report_trouble("settings", None, now)

    @property
    def plant(self) -> Plant:
        return self._gateway.plant

    def run(self) -> None:
        self._keep_all()
        systemd.notify("READY=1")
        while self._running:
            self._turn()
        systemd.notify("STOPPING=1")
        self._housekeeping.close()
        self._keep_all()
        self._leave()
        self._gateway.close()
        log.info("Stopped")

    def stop(self) -> None:
        self._running = False

    def reload(self) -> None:
        systemd.notify("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")
        now, trouble = read_clocks(), None
        try:
            self._adopt(load_site(self._path), now)
            log.info("Reloaded %s", self._path)
        except (UserError, OSError) as error:
            trouble = f"The site file was not reloaded, and the old settings stand: {error}"
            log.error("%s", trouble)
        self.plant.report_trouble("settings", trouble, now)
        self._status_at = now.monotonic
        systemd.notify("READY=1")

    def answer(self, request: Request) -> object:
        if isinstance(request, ListAlarms):
            return self.plant.latest()
        if isinstance(request, ListHistory):
            return self.store.records(request.before, request.count)
        self.plant.command(request.command, read_clocks())
        return None

    def status(self) -> Status:
        gateway, now = self._gateway, read_clocks()
        counts = gateway.counts() + self._publisher.refused
        of_page = self._page.problem if self._page else None
        problems = (self._link.problem, self._publisher.problem, of_page, *gateway.problems(now))
        return Status(
            online=True,
            time=utc(now.wall),
            readings=counts.pop("readings", 0),
            rejected=counts.pop("rejected", 0),
            frames=counts.pop("frames", 0),
            dropped=dict(counts),
            active_alarms=len(gateway.tally.active),
            outbox=len(self.store.outbox) + len(self._publisher),
            problems=tuple(filter(None, problems)),
        )

    def _turn(self) -> None:
        link, pace, gateway = self._link, self._pace, self._gateway
        patience = 0 if gateway.reviews else pace.patience(time.monotonic())
        messages = link.poll(patience, [self.calls.bell])
        now = read_clocks()
        unread = iter(messages)
        while not gateway.survive(now, gateway.pipeline.receive, unread, now):
            pass  # carries on with the message after the one that failed
        if ticking := pace.is_tick(now.monotonic):
            gateway.survive(now, self._tick, now)
        batch_is_due = pace.is_batch_due(self.plant.frames_waiting, now.monotonic)
        if ticking or batch_is_due or gateway.pipeline.has_messages or gateway.reviews:
            self._dispatch(now)
        gateway.write()
        link.acknowledge(messages)  # only now that they, and the alarms they set off, are stored
        if self.calls.are_waiting() or not messages:
            self._run_calls(now)
        self._send(now)
        if gateway.reviews:
            gateway.survive(now, gateway.reviews.take_turn, self.plant)
            self._dispatch(now)
        elif pause := pace.pause(len(messages), now.monotonic, is_sending=bool(self._publisher)):
            time.sleep(pause)

    def _run_calls(self, now: Now) -> None:
        if replies := self.calls.run():
            self._dispatch(now)
            for reply in replies:
                reply()

    def _tick(self, now: Now) -> None:
        systemd.notify("WATCHDOG=1")
        self._gateway.tick(now)
        self._housekeeping.tick(now)
        intake = self._gateway.pipeline.intake
        if self._rejected != (rejected := intake.rejected.total()):
            self._rejected = rejected
            log.warning("Skipped a payload: %s", intake.problem)

    def _dispatch(self, now: Now) -> None:
        results = self._gateway.dispatch(now)
        if self._page:
            self._gateway.survive(now, self._page.record, results)

    def _keep_all(self) -> None:
        self._dispatch(now := read_clocks())
        self._gateway.keep_all(now)

    def _send(self, now: Now) -> None:
        link, pipeline = self._link, self._gateway.pipeline
        self._publisher.take_receipts(link)
        if link.ready != self._was_ready:
            self._was_ready, self._status_at = link.ready, now.monotonic
            if not link.ready:
                pipeline.intake.reset()
            self._reminders = pipeline.retained() if link.ready else []
            self._remind_at = now.monotonic + RECALL_S
        if self._reminders and now.monotonic >= self._remind_at:
            latest = {topic: message for topic, message, _ in pipeline.retained()}
            unchanged = [each for each in self._reminders if latest.get(each.topic) == each.message]
            self._gateway.checkpoints.remind(self.plant, unchanged)
            self._reminders = []
        self.store.page_in()
        self._publisher.send(link)
        while pipeline.intake.requests and link.ready:
            link.announce(*pipeline.intake.requests.pop(0))
        if now.monotonic >= self._status_at:
            self._status_at = now.monotonic + STATUS_S
            self._publisher.retry_refused()
            status = self.status()
            topic = self.plant.site.topic_root + Status.TOPIC
            link.announce(topic, msgspec.json.encode(status), retain=True)
            systemd.notify(f"STATUS={status.headline()}")
        link.flush()

    def _adopt(self, site: Site, now: Now) -> None:
        """Whatever can fail comes before anything changes."""
        gateway, old = self._gateway, self.plant.site
        self._dispatch(now)
        new = gateway.prepare(site, now)
        link = self._new_link(new) if site.broker != old.broker else self._link
        if site.http != old.http:
            self._page = self._new_page(site, self._page)
        gateway.adopt(new, now)
        gateway.reviews.draw_all(self.plant, self._page)
        self._rejected = 0
        if link is self._link:
            link.resubscribe(new.subscriptions)
        else:
            self._leave()
            self._link = link
        gateway.checkpoints.subscriptions = link.subscriptions
        self._keep_all()

    def _new_link(self, pipeline: Pipeline) -> Link:
        site = pipeline.site
        return Link(
            site.broker,
            f"plumewatch-{site.gateway.id}",
            pipeline.subscriptions,
            will=(site.topic_root + Status.TOPIC, _OFFLINE),
            former_subscriptions=self._gateway.checkpoints.subscriptions,
            confirmed=[site.topic_root + topic for topic in ("alarm/#", Status.TOPIC)],
        )

    def _new_page(self, site: Site, old: "StatusPage | None" = None) -> "StatusPage | None":
        if old and site.http:
            old.move(site.http)
            return old
        if old:
            old.close()
        if not site.http:
            return None
        from plumewatch.page.server import StatusPage  # its memory is spent only if asked for

        return StatusPage(site.http, self)

    def _leave(self, patience_s: float = 2.0) -> None:
        """Sends what it can. Readings that arrive meanwhile stay with the broker."""
        link, publisher, deadline = self._link, self._publisher, time.monotonic() + patience_s
        while link.ready and (self.store.outbox or publisher) and time.monotonic() < deadline:
            publisher.send(link)
            link.poll(0.05)
            publisher.take_receipts(link)
            self.store.page_in()
        farewell = msgspec.structs.replace(self.status(), online=False)
        topic = self.plant.site.topic_root + Status.TOPIC
        link.publish(topic, msgspec.json.encode(farewell), retain=True)
        link.close(timeout=1.0)
        publisher.take_receipts(link)
