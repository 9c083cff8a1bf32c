"""The real gateway, with its journal and store, on a clock that the test moves."""

import json

import msgspec
import numpy as np
from msgspec.structs import replace

from plumewatch.core.plant import Plant
from plumewatch.core.replay import replay
from plumewatch.messages.commands import Command
from plumewatch.models.files import load_models
from plumewatch.readings import Now
from plumewatch.service.gateway import Gateway
from tests.support.ring import START, readings_of


class Bench:
    """`published` is what has left the outbox, as (topic, payload)."""

    def __init__(self, site, folder, wall=START):
        self.site = replace(site, gateway=replace(site.gateway, state_dir=folder / "state"))
        self.now, self.published = Now(wall, 1000.0), []
        self._start()

    @property
    def plant(self):
        return self.gateway.plant

    def send(self, readings):
        self.plant.ingest(list(readings), self.now)
        return self._dispatch()

    def wait(self, seconds, step=10):
        """The reviews that fall due are run to their end."""
        for _ in range(max(1, round(seconds / step))):
            self.tick(min(step, seconds))
            while self.gateway.reviews:
                self.review_turn()
        return self

    def tick(self, seconds):
        self.now = Now(self.now.wall + seconds, self.now.monotonic + seconds)
        self.gateway.tick(self.now)
        return self._dispatch()

    def review_turn(self):
        self.gateway.reviews.take_turn(self.plant)
        return self._dispatch()

    def order(self, action, target, duration_s=None):
        command = Command(
            action=action, target=target, who="Ana", why="test", duration_s=duration_s
        )
        self.plant.command(command, self.now)
        return self._dispatch()

    def restart(self, kill=False, site=None):
        """After a kill, there is only what had been written."""
        if not kill:
            self.gateway.keep_all(self.now)
        self.gateway.close()
        self.now = Now(self.now.wall, 7.0)
        self.site = replace(site, gateway=self.site.gateway) if site else self.site
        return self._start()

    def reload(self, site):
        self.site = replace(site, gateway=self.site.gateway)
        self.gateway.adopt(self.gateway.prepare(self.site, self.now), self.now)
        self._dispatch().gateway.keep_all(self.now)
        return self

    def on(self, name):
        return [payload for topic, payload in self.published if topic.endswith(f"/{name}")]

    def _start(self):
        self.gateway = Gateway(self.site, self.now)
        self._dispatch().gateway.keep_all(self.now)
        return self

    def _dispatch(self):
        self.gateway.dispatch(self.now)
        outbox = self.gateway.store.outbox
        for message in outbox.take(10_000):
            self.published.append(
                (message.topic.removeprefix(self.site.topic_root), json.loads(message.payload))
            )
            outbox.finish(message)
        if self.plant.troubles():
            assert not any("internal error" in text for text in self.plant.troubles())
        return self


def rows_of(table, first=0):
    return [readings_of(row, START + 60 * n) for n, row in enumerate(table, first)]


def play(bench, rows, without=()):
    for row in rows:
        bench.send(reading for reading in row if reading[0] not in without).wait(60, step=20)
    return bench


def only(rows, tags):
    return [reading for row in rows for reading in row if reading[0] in tags]


def replayed(site, batches):
    """The plant as a replay leaves it, and its messages as (topic, payload)."""
    plant = Plant(site, load_models(site))
    found = [each for results in replay(plant, batches) for each in results.publications]
    return plant, [(topic, json.loads(msgspec.json.encode(m))) for topic, m, _ in found]


def assert_same_leak_state(plant, other, name):
    """The network's last digit depends on how many frames it is given at once."""
    one, two = (each.leaks.watches[name].state for each in (plant, other))
    assert one.senses.count == two.senses.count
    np.testing.assert_array_equal(one.senses.detectors, two.senses.detectors)
    np.testing.assert_allclose(one.memory, two.memory, atol=1e-4)
    assert repr(replace(one.decision, estimate=None)) == repr(replace(two.decision, estimate=None))
    estimates = [np.hstack(msgspec.to_builtins(s.decision.estimate) or [0]) for s in (one, two)]
    np.testing.assert_allclose(*estimates, atol=1e-4)
    assert one.last_alarm == two.last_alarm
