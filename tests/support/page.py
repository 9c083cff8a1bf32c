"""A real browser, and sites and readings to show in it."""

import shutil
import time
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

from plumewatch.site.load import load_site
from plumewatch_export.embedded_broker import free_port
from plumewatch_export.simulation.layout import Layout
from plumewatch_export.simulation.releases import Release
from plumewatch_export.simulation.scenario import simulate
from plumewatch_export.simulation.weather import wind_from
from tests.support.daemon import Daemon
from tests.support.timeline import START

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
OFFLINE = [
    "--disable-gpu",
    "--disable-lcd-text",  # it gives grey text coloured fringes
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 390, "height": 844}
MODULE = Path(__file__).parents[2] / "edge_config" / "hydrogen-module.toml"


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)
        yield browser
        browser.close()


def get(port, path, method="GET", headers=None):
    """The response, with its text as `body`."""
    connection = HTTPConnection("127.0.0.1", port, timeout=60)
    connection.request(method, path, headers=headers or {})
    response = connection.getresponse()
    response.body = response.read().decode(errors="replace")
    connection.close()
    return response


def module_site(areas=1, settings="stale_s = 600"):
    """The example's text. Copies of its area are `unit-001` onward, with tags under that name."""
    head, area = MODULE.read_text().split("\n[[areas]]")
    area = f"\n{settings}{area}"
    copies = [
        area.replace('"module"', f'"{name}"')
        .replace('"GD-', f'"{name}/GD-')
        .replace('"wind_', f'"{name}/wind_')
        for name in (f"unit-{n:03}" for n in range(1, areas))
    ]
    return "\n[[areas]]".join([head, area, *copies])


def area_rows(area, frames, leak=None, source=1, rate_kg_h=40.0, seed=8):
    """Simulated readings in the order of the area's tags. `leak` is a range of frames."""
    releases = [Release(source, leak.start, leak.stop, rate_kg_h)] if leak else []
    wind = wind_from(255 + 90 * np.sin(np.arange(frames) / 14), 2.5, frames)
    scene = simulate(seed, Layout.of(area), frames, releases=releases, wind=wind, faults=False)
    east, north = scene.wind.T
    gas = scene.ppm / area.ppm_per_unit(area.detectors[0])
    bearing = np.degrees(np.arctan2(-east, -north)) % 360
    return np.column_stack([gas, np.hypot(east, north), bearing]).round(2)


def leak_rows(area):
    """Rows from before, during and after a strong leak at the second source."""
    return np.split(area_rows(area, 500, leak=range(40, 200), rate_kg_h=80.0), [40, 200])


def write_readings(path, tags, rows, period_s=60):
    table = np.column_stack([START + period_s * np.arange(len(rows)), rows])
    np.savetxt(path, table, "%.12g", ",", header=",".join(["time", *tags]), comments="")


class Gateway(Daemon):
    """The daemon with its page on, and a plant whose stamps start `past_s` ago."""

    def __init__(self, broker, folder, text, past_s=3600):
        self.file, self.port = folder / "site.toml", free_port()
        self.url = f"http://127.0.0.1:{self.port}/"
        text = text.replace("port = 1883", f"port = {broker.port}")
        self.file.write_text(f"{text}\n[http]\nport = {self.port}\n")
        super().__init__(self.file)
        self.site, self.client = load_site(self.file), broker.client("plumewatch/#")
        self._start, self._sent = (time.time() - past_s) // 60 * 60, {}

    def start(self):
        self.client.received.clear()
        super().start()
        self.client.wait_for(self.site.topic_root + "status", lambda status: status["online"])
        return self

    def send(self, watched, rows, tags=None):
        """A row a frame, carrying on from the last call. NaN is no reading."""
        first = self._sent.get(watched.name, 0)
        for frame, row in enumerate(np.asarray(rows).tolist(), first):
            stamp = self._start + frame * watched.period_s
            for tag, value in zip(tags or watched.tags, row, strict=True):
                if not np.isnan(value):
                    self.client.publish(f"plant/{tag}", {"value": value, "time": stamp})
        self._sent[watched.name] = first + len(rows)
        self.client.flush()
