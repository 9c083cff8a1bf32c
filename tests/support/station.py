"""The real daemon on the small area of `timeline`, with a client that plays and listens."""

import time

from tests.support.broker import wait_until
from tests.support.daemon import Daemon, plumewatch
from tests.support.timeline import CORNERS, PERIOD, QUIET


def site_text(port, high=100, extra=""):
    detectors = "".join(
        f'  {{ tag = "{tag}", position = {at}, unit = "ppm", high = {high} }},\n'
        for tag, at in CORNERS.items()
    )
    return f"""
gateway.id = "test"
broker = {{ host = "127.0.0.1", port = {port} }}
inputs = [{{ topic = "plant/#", format = "json" }}]
{extra}
[[areas]]
name = "yard"
gas = "methane"
period_s = {PERIOD}
wind = {{ speed = "speed", direction = "from" }}
sources = [{{ name = "pump", position = [0, 0, 2] }}]
detectors = [
{detectors}]
"""


class Station(Daemon):
    def __init__(self, folder, broker, env=None, **settings):
        self.site, self.broker = folder / "site.toml", broker
        self.rewrite(**settings)
        super().__init__(self.site, env=env)
        self.client = broker.client("plumewatch/#")
        self.stamp = time.time() // PERIOD * PERIOD - 86_400

    def rewrite(self, **settings):
        self.site.write_text(site_text(self.broker.port, **settings))

    def start(self):
        heard = len(self.client.payloads("test/status"))
        super().start()
        wait_until(lambda: any(s["online"] for s in self.client.payloads("test/status")[heard:]))
        return self

    def play(self, frames=1, **values):
        for _ in range(frames):
            for tag, value in (QUIET | values).items():
                self.client.publish(f"plant/{tag}", {"value": value, "time": self.stamp})
            self.stamp += PERIOD
        self.client.flush()

    def raise_high(self):
        self.play(A=500)
        return self.client.wait_for("yard/high/A", lambda alarm: alarm["active"])

    def operate(self, command, *arguments):
        return plumewatch(command, self.site, *arguments)
