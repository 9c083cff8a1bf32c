"""Sensors, the daemon and a consumer, on Mosquitto with the shipped settings and ACL."""

import json
import re
import signal
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil

from plumewatch.site.load import load_site
from tests.faults.yard import area_text, gateway_text, kepware
from tests.support.broker import wait_until
from tests.support.daemon import Daemon
from tests.support.relay import Relay
from tests.support.shipped import ShippedBroker, login

ROOT = "plumewatch/north/"
LAST_WORD = 777.0  # ppm


class Rig(ExitStack):
    """The daemon reaches the broker through `link`. `more` is added to its site file."""

    def __init__(self, folder, yard, more="", period=None, broker_settings=""):
        super().__init__()
        self.folder, self.yard, self.sent = folder, yard, 0
        self.broker = self.enter_context(
            ShippedBroker(folder / "broker", broker_settings, optional=True)
        )
        self.link = self.enter_context(Relay(self.broker.port))
        self.path = folder / "site.toml"
        gateway = gateway_text(self.link.port, login(folder, "north"))
        self.path.write_text(gateway + area_text("yard", period or yard.period) + more)
        self.site = load_site(self.path)
        self.sensors = self.broker.user("sensors")
        self.consumer = self.broker.user(
            "consumer",
            ROOT + "alarm/#",
            ROOT + "surrogate/#",
            client_id="consumer",
        )
        self.statuses = self.broker.user("consumer", ROOT + "status")

    def launch(self, env=None, wrapper=()):
        self.daemon = Daemon(self.path, env=env)
        self.daemon.command[:0] = wrapper
        self.enter_context(self.daemon)

    def start(self, env=None, wrapper=()):
        """Returns once the daemon has subscribed."""
        self.launch(env, wrapper)
        self.wait_for_status()

    def restart(self, how=signal.SIGTERM):
        self.daemon.stop(how)
        self.daemon.start()

    @property
    def connections(self):
        return self.broker.log.read_text().count(" as plumewatch-north ")

    @contextmanager
    def reconnecting(self):
        """The block ends once the daemon has connected again."""
        before = self.connections
        yield
        wait_until(lambda: self.connections > before, what="a new connection")

    @contextmanager
    def offline(self):
        self.link.cut()
        with self.reconnecting():
            yield
            self.link.mend()

    @property
    def process(self):
        return psutil.Process(self.daemon.process.pid)

    @property
    def peak_mb(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return round(int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 / 1e6, 1)

    def wait_for_status(self, test=lambda status: True, timeout=120):
        """One that is yet to come."""
        before = len(self.statuses.received)

        def passing():
            later = (json.loads(message.payload) for message in self.statuses.received[before:])
            return next((status for status in later if status["online"] and test(status)), None)

        return wait_until(passing, timeout, "a status")

    def send(self, frames, batched=False):
        """The yard's next frames: a message for each reading, or a Kepware batch for each."""
        for frame in range(self.sent, min(self.sent + frames, self.yard.frames)):
            readings = self.yard.readings(frame)
            if batched:
                self.sensors.publish("plant/kepware", kepware(readings))
            else:
                for tag, value, stamp in readings:
                    self.sensors.publish(f"plant/{tag}", {"value": value, "time": stamp})
            self.sent = frame + 1

    def stream(self, frames, seconds):
        for _ in range(frames):
            self.send(1)
            time.sleep(seconds / frames)

    def finish(self, batched=False):
        """Sends the rest, then two high readings: the second's alarm comes behind all others."""
        self.send(self.yard.frames, batched)
        for tag in ("D0", "D1"):
            self.sound(tag, self.yard.stamp(self.yard.frames + 1))

    def sound(self, tag, stamp=None):
        """Gives a detector a high reading, and waits for its alarm."""
        reading = {"value": LAST_WORD, "time": stamp} if stamp else LAST_WORD
        self.sensors.publish(f"plant/{tag}", reading)
        return self.consumer.wait_for(f"high/{tag}", lambda a: a["value"] == LAST_WORD, 200)

    def alarms(self, client=None):
        """(name, payload) in the order of arrival, repeats included."""
        messages = (client or self.consumer).received[:]
        return [
            (message.topic.removeprefix(ROOT + "alarm/"), json.loads(message.payload))
            for message in messages
            if message.topic.startswith(ROOT + "alarm/") and message.payload
        ]

    def retained(self):
        """What a consumer that connects now is told."""
        newcomer = self.broker.user("consumer", ROOT + "alarm/#", ROOT + "status")
        newcomer.wait_for("status")
        return dict(self.alarms(newcomer))
