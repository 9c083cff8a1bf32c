"""What the status page costs the daemon, and what a report costs a replay.

python -m tests.benchmarks.page [live] [delay] [report]
"""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from plumewatch.site.load import load_site
from plumewatch_export.embedded_broker import free_port
from tests.benchmarks.subjects import cpu_seconds, peak_mb, started
from tests.benchmarks.workload import Workload, rows, send
from tests.support.broker import Broker, wait_until
from tests.support.page import (
    DESKTOP,
    Gateway,
    area_rows,
    chromium,
    get,
    module_site,
    write_readings,
)

WATCH_S = 20
TREND = "/api/area?name=module"
# Areas, detectors in each, and frames: enough to fill the trends and merge them.
LIVE = ((1, 11, 20_000), (10, 11, 10_000), (100, 11, 1_500), (1, 100, 10_000))
REPORTS = ((1, 5_000), (1, 50_000), (10, 5_000))


def cpu_share(process):
    before = cpu_seconds(process)
    time.sleep(WATCH_S)
    return (cpu_seconds(process) - before) / WATCH_S


def live(browser, workload, packets, page_port):
    """With a port, a browser watches the whole trend of an area, and Prometheus has scraped."""

    def daemon(folder, port, _):
        http = f"\n[http]\nport = {page_port}" if page_port else ""
        (folder / "site.toml").write_text(workload.site(port) + http)
        return [sys.executable, "-m", "plumewatch", "run", folder / "site.toml"]

    def is_done():
        latest = next(m for m in reversed(listener.received) if m.topic.endswith("/status"))
        return json.loads(latest.payload)["frames"] >= len(packets) - workload.areas

    with started(daemon, workload) as (port, listener, process, _), browser.new_page() as tab:
        if page_port:
            tab.goto(f"http://127.0.0.1:{page_port}/#/area/a0")
            tab.get_by_role("button", name="All", exact=True).click()
            get(page_port, "/metrics")
        before = cpu_seconds(process)
        send(port, packets)
        wait_until(is_done, 1800)
        each_us = 1e6 * (cpu_seconds(process) - before) / (len(packets) * workload.tags)
        watching = cpu_share(process)
        if page_port:
            get(page_port, "/metrics")
            tab.get_by_role("link", name="History").click()
            tab.wait_for_selector(".history .event")
        return f"{peak_mb(process):.1f} MB | {each_us:.1f} µs | {watching:.2%}"


def compare_live(browser):
    print("| Areas | Detectors | Frames | Page | Peak memory | CPU a reading | CPU at rest |")
    for areas, detectors, frames in LIVE:
        workload = Workload(areas, frames, "kepware", detectors)
        packets = list(workload.packets())
        for name, port in (("off", None), ("open", free_port())):
            costs = live(browser, workload, packets, port)
            print(f"| {areas} | {detectors} | {frames:,} | {name} | {costs} |")


def stuck(stack, port):
    for _ in range(32):
        client = stack.enter_context(socket.create_connection(("127.0.0.1", port)))
        client.sendall(f"GET {TREND} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode() * 50)


def greedy(stack, port):
    clients = stack.enter_context(get_context("fork").Pool(4))
    clients.map_async(ask_for_ever, [port] * 4, chunksize=1)


def ask_for_ever(port):
    while True:
        get(port, TREND)


def set_point_delay(gateway, area, detector):
    """From publishing a high reading to hearing its alarm, in ms."""
    time.sleep(0.1)
    heard, sent = len(gateway.client.received), time.monotonic()
    gateway.client.publish(f"plant/{detector.tag}", 50)

    def alarm():
        news = gateway.client.received[heard:]
        return next((m for m in news if f"/{area.name}/high/" in m.topic), None)

    return 1000 * (wait_until(alarm).timestamp - sent)


def compare_delays(_browser):
    print("| Clients | Median | 9 in 10 | Daemon's CPU | Peak memory |")
    text = module_site(11).replace("zero_below = 1", "high = 20")
    for clients in (None, stuck, greedy):
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            broker = stack.enter_context(Broker(folder))
            gateway = stack.enter_context(Gateway(broker, folder, text, past_s=20_000))
            first, *others = gateway.site.areas
            gateway.send(first, area_rows(first, 3000))
            gateway.client.wait_for("/status", lambda status: status["frames"] >= 2999)
            if clients:
                clients(stack, gateway.port)
            cpu, began = cpu_seconds(gateway.process), time.monotonic()
            delays = [set_point_delay(gateway, a, d) for a in others for d in a.detectors]
            share = (cpu_seconds(gateway.process) - cpu) / (time.monotonic() - began)
            median, most = np.percentile(delays, [50, 90])
            name, peak = clients.__name__ if clients else "none", peak_mb(gateway.process)
            print(f"| {name} | {median:.1f} ms | {most:.1f} ms | {share:.0%} | {peak:.1f} MB |")


def replay_cost(folder, *options):
    command = [sys.executable, "-m", "plumewatch", "replay", "site.toml", "readings.csv", *options]
    process = subprocess.Popen(
        command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return f"{usage.ru_utime + usage.ru_stime:.2f} s"


def opening_cost(browser, file):
    with browser.new_page(viewport=DESKTOP) as tab:
        tools = tab.context.new_cdp_session(tab)
        tools.send("Performance.enable", {"timeDomain": "threadTicks"})
        tab.goto(f"{file.as_uri()}#/area/a0")
        tab.wait_for_selector("canvas")
        metrics = {m["name"]: m["value"] for m in tools.send("Performance.getMetrics")["metrics"]}
    return f"{metrics['TaskDuration']:.2f} s"


def compare_reports(browser):
    print("| Areas | Frames each | Replay alone | With the report | File | Browser, to open it |")
    for areas, frames in REPORTS:
        with tempfile.TemporaryDirectory() as scratch:
            folder, workload = Path(scratch), Workload(areas, frames, "json")
            (folder / "site.toml").write_text(workload.site(1883))
            table = np.hstack([rows(simulated) for simulated in workload.scenarios])
            write_readings(folder / "readings.csv", load_site(folder / "site.toml").tags, table, 5)
            costs = [replay_cost(folder), replay_cost(folder, "--report", "report.html")]
            file = folder / "report.html"
            costs += [f"{file.stat().st_size / 1e6:.1f} MB", opening_cost(browser, file)]
            print(f"| {areas} | {frames:,} | {' | '.join(costs)} |")


if __name__ == "__main__":
    parts = {"live": compare_live, "delay": compare_delays, "report": compare_reports}
    with chromium() as running:
        for part in sys.argv[1:] or parts:
            parts[part](running)
