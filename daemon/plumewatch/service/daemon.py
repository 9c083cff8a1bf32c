"""The working loop: from the broker through the core, and through the store back to the broker."""

import logging
import time
from collections import Counter
from collections.abc import Callable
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
from plumewatch.service.assembly import Assembly
from plumewatch.service.control import ListAlarms, ListHistory, Request
from plumewatch.service.courier import Courier
from plumewatch.service.errands import Errands
from plumewatch.service.housekeeping import Housekeeping
from plumewatch.service.keeper import Keeper
from plumewatch.service.pace import Pace
from plumewatch.service.tally import AlarmTally
from plumewatch.site.load import load_site
from plumewatch.site.schema import Site
from plumewatch.store.store import Store

if TYPE_CHECKING:
    from plumewatch.page.server import StatusPage

log = logging.getLogger(__name__)

STATUS_S = 5.0
_OFFLINE = msgspec.json.encode(Status(online=False))


def read_clocks() -> Now:
    return Now(time.time(), time.monotonic())


class Daemon:
    """Only the thread in `run` touches it. Others go through `errands`."""

    def __init__(self, path: Path, site: Site) -> None:
        now = read_clocks()
        self._path, self._running = path, True
        self._assembly = Assembly(site, now)
        self.errands = Errands()
        self.store = Store(site.gateway.state_dir, site.gateway.outbox_limit)
        self._keeper, self._courier = Keeper(self.store, now), Courier(self.store.outbox)
        self._keeper.restore(self.plant, now)
        self._link = self._new_link(self._assembly)
        self._keeper.subscriptions = self._link.subscriptions
        self._tally = AlarmTally(self.plant.book.latest())
        self._housekeeping = Housekeeping([partial(self.errands.submit, self._end_day)], now)
        self._page = self._new_page(site)
        self._earlier_counts = Counter[str]()  # from before the last reload
        self._pace, self._status_at = Pace(), now.monotonic
        self._was_ready, self._rejected = False, 0
        self.plant.report_trouble("settings", None, now)

    @property
    def plant(self) -> Plant:
        return self._assembly.plant

    def run(self) -> None:
        self._dispatch(read_clocks())
        self._keeper.keep_all(self.plant, read_clocks())
        systemd.notify("READY=1")
        while self._running:
            self._turn()
        self._shut_down()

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
            return self.plant.book.latest()
        if isinstance(request, ListHistory):
            return self.store.records(request.before, request.count)
        self.plant.command(request.command, read_clocks())
        return None

    def status(self) -> Status:
        counts = self._assembly.counts() + self._earlier_counts
        counts += self.store.outbox.shed + self._courier.refused
        of_page = self._page.problem if self._page else None
        problems = (self._link.problem, self._courier.problem, of_page, *self.plant.troubles())
        return Status(
            online=True,
            time=utc(time.time()),
            readings=counts.pop("readings", 0),
            rejected=counts.pop("rejected", 0),
            frames=counts.pop("frames", 0),
            dropped=dict(counts),
            active_alarms=len(self._tally.active),
            outbox=len(self.store.outbox) + len(self._courier),
            problems=tuple(filter(None, problems)),
        )

    def _turn(self) -> None:
        link, pace = self._link, self._pace
        messages = link.poll(pace.patience(time.monotonic()), [self.errands.bell])
        now = read_clocks()
        unread = iter(messages)
        while not self._survive(self._assembly.receive, unread, now):
            pass  # carries on with the message after the one that failed
        if ticking := pace.is_tick(now.monotonic):
            self._survive(self._tick, now)
        batch_is_due = pace.is_batch_due(self.plant.frames_waiting, now.monotonic)
        if ticking or batch_is_due or self._assembly.has_messages:
            self._dispatch(now)
        link.acknowledge(messages)  # only now that the alarms they set off are stored
        if self.errands.are_waiting() or not messages:
            self._run_errands(now)
        self._send(now)
        if pause := pace.pause(len(messages), now.monotonic, is_sending=bool(self._courier)):
            time.sleep(pause)

    def _run_errands(self, now: Now) -> None:
        if replies := self.errands.run():
            self._dispatch(now)
            for reply in replies:
                reply()

    def _tick(self, now: Now) -> None:
        systemd.notify("WATCHDOG=1")
        self._assembly.tick(now)
        self._housekeeping.tick(now)
        self._keeper.checkpoint(self.plant, now)
        self.plant.report_trouble("storage", self._keeper.trouble(), now)
        intake = self._assembly.intake
        if self._rejected != (rejected := intake.rejected.total()):
            self._rejected = rejected
            log.warning("Skipped a payload: %s", intake.problem)

    def _dispatch(self, now: Now) -> None:
        self._survive(self._collect)
        self._keeper.keep(self.plant, now)

    def _collect(self) -> None:
        results = self._assembly.collect()
        self._post(results.publications)
        if self._page:
            self._page.record(results)

    def _post(self, publications: list[Publication]) -> None:
        self._keeper.post(self.plant, publications)
        self._tally.count(publications)

    def _send(self, now: Now) -> None:
        link, requests = self._link, self._assembly.intake.requests
        self._courier.take_receipts(link)
        if link.ready != self._was_ready:
            self._was_ready, self._status_at = link.ready, now.monotonic
            if not link.ready:
                self._assembly.intake.reset()
            else:
                self._keeper.remind(self.plant, self._assembly.retained())
        self.store.page_in()
        self._courier.send(link)
        while requests and link.ready:
            link.announce(*requests.pop(0))
        if now.monotonic >= self._status_at:
            self._status_at = now.monotonic + STATUS_S
            self._courier.retry_refused()
            status = self.status()
            topic = self.plant.site.topic_root + Status.TOPIC
            link.announce(topic, msgspec.json.encode(status), retain=True)
            systemd.notify(f"STATUS={status.headline()}")
        link.flush()

    def _survive(self, work: Callable[..., None], *arguments: object) -> bool:
        """A fault in our own code must not stop the other areas from being watched."""
        try:
            work(*arguments)
        except Exception as error:
            log.exception("Internal error")
            trouble = f"Plumewatch met an internal error ({type(error).__name__}); see its log."
            self.plant.report_trouble("software", trouble, read_clocks())
            return False
        return True

    def _end_day(self) -> None:
        now = read_clocks()
        self.store.end_day(self.plant.site.gateway.history_days)
        self._post([self._tally.summarise(now)])
        self.plant.report_trouble("software", None, now)

    def _adopt(self, site: Site, now: Now) -> None:
        """Whatever can fail comes before anything changes."""
        old, new = self._assembly, Assembly(site, now)
        if (site.gateway.id, site.gateway.state_dir) != (
            old.site.gateway.id,
            old.site.gateway.state_dir,
        ):
            raise UserError("a new gateway `id` or `state_dir` needs a restart.")
        link = self._new_link(new) if site.broker != old.site.broker else self._link
        self._dispatch(now)
        for name in old.plant.owners:
            new.plant.restore(name, old.plant.snapshot(name, now, whole=True), now)
        if site.http != old.site.http:
            self._page = self._new_page(site, self._page)
        self._earlier_counts += old.counts()
        new.take_over_sources(old)
        self._assembly, self._rejected = new, 0
        self.store.outbox.limit = site.gateway.outbox_limit
        if link is self._link:
            link.resubscribe(new.subscriptions)
        else:
            self._leave()
            self._link = link
        self._keeper.subscriptions = link.subscriptions
        self._dispatch(now)
        self._keeper.keep_all(self.plant, now)

    def _new_link(self, assembly: Assembly) -> Link:
        site = assembly.site
        return Link(
            site.broker,
            f"plumewatch-{site.gateway.id}",
            assembly.subscriptions,
            will=(site.topic_root + Status.TOPIC, _OFFLINE),
            former_subscriptions=self._keeper.subscriptions,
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
        link, deadline = self._link, time.monotonic() + patience_s
        while link.ready and (self.store.outbox or self._courier) and time.monotonic() < deadline:
            self._courier.send(link)
            link.poll(0.05)
            self._courier.take_receipts(link)
            self.store.page_in()
        farewell = msgspec.structs.replace(self.status(), online=False)
        topic = self.plant.site.topic_root + Status.TOPIC
        link.publish(topic, msgspec.json.encode(farewell), retain=True)
        link.close(timeout=1.0)
        self._courier.take_receipts(link)

    def _shut_down(self) -> None:
        systemd.notify("STOPPING=1")
        self._housekeeping.close()
        self._keeper.keep_all(self.plant, read_clocks())
        self._leave()
        self.store.commit({})
        self.store.close()
        log.info("Stopped")
