"""A simulated plant of many areas, as a site file and as MQTT packets ready to send."""

import json
import socket
import struct
import threading
import time
from functools import cache

import numpy as np

from plumewatch_export.simulation.layout import random_layout
from plumewatch_export.simulation.releases import Release
from plumewatch_export.simulation.scenario import simulate

START, PERIOD = 1_700_000_000, 5
DISTINCT = 20  # simulated areas, repeated to make up the number


@cache
def scenario(seed, frames, detectors, sources, period_s):
    """Each area leaks for a tenth of the time, which is far more than a real one does."""
    chance = np.random.default_rng(seed)
    drawn = random_layout(chance, detectors, sources)
    layout = type(drawn)("methane", period_s, drawn.detectors, drawn.sources, coarse=False)
    start = int(chance.uniform(0.15, 0.8) * frames)
    leak = Release(seed % sources, start, start + frames // 10, rate_kg_h=20.0)
    return simulate(seed, layout, frames, releases=[leak], faults=False)


def rows(simulated):
    """Detectors, then the wind's speed and direction."""
    east, north = simulated.wind.T
    direction = np.degrees(np.arctan2(-east, -north)) % 360
    table = np.column_stack([simulated.ppm, np.hypot(east, north), direction])
    return np.nan_to_num(table).round(3)


class Workload:
    def __init__(self, areas, frames, payload_format, detectors=11, sources=4, period_s=PERIOD):
        self.areas, self.frames, self.format = areas, frames, payload_format
        self.tags = detectors + 2
        self.period_s = period_s
        self.scenarios = [
            scenario(n % DISTINCT, frames, detectors, sources, period_s) for n in range(areas)
        ]

    def site(self, port):
        lines = [
            f'gateway.id = "bench"\nbroker = {{ host = "127.0.0.1", port = {port} }}',
            f'inputs = [{{ topic = "plant/#", format = "{self.format}" }}]',
        ]
        for n, simulated in enumerate(self.scenarios):
            layout, speed = simulated.layout, self.tags - 2
            lines += [
                f'[[areas]]\nname = "a{n}"\ngas = "methane"\nperiod_s = {self.period_s}',
                f'wind = {{ speed = "a{n}/{speed}", direction = "a{n}/{speed + 1}" }}',
                *(
                    f'[[areas.detectors]]\ntag = "a{n}/{d}"\nposition = {at}\nunit = "ppm"\n'
                    "high = 5000\nhigh_high = 10000"
                    for d, at in enumerate(layout.detectors.tolist())
                ),
                *(
                    f'[[areas.sources]]\nname = "s{s}"\nposition = {at}'
                    for s, at in enumerate(layout.sources.tolist())
                ),
            ]
        return "\n".join(lines)

    def packets(self):
        """One run of bytes for each area in each frame, frame by frame."""
        tables = [rows(simulated).tolist() for simulated in self.scenarios]
        number = 0
        for frame in range(self.frames):
            for n, table in enumerate(tables):
                packets = b""
                for topic, payload in self._messages(f"a{n}", table[frame], frame):
                    number = number % 65_535 + 1
                    body = _text(topic) + struct.pack("!H", number) + _compact(payload)
                    packets += _packet(0x32, body)
                yield packets

    def _messages(self, area, row, frame):
        stamp = (START + frame * self.period_s) * 1000
        if self.format == "json":
            return [(f"plant/{area}/{n}", {"value": v, "time": stamp}) for n, v in enumerate(row)]
        values = [{"id": f"{area}/{n}", "v": v, "q": True, "t": stamp} for n, v in enumerate(row)]
        return [(f"plant/{area}", {"timestamp": stamp, "values": values})]


def send(port, packets, per_second=None):
    """Over a bare socket, since a client library would be slower than what is being measured.

    Gives the time at which each run was sent.
    """
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        connection.sendall(_packet(0x10, _text("MQTT") + b"\x04\x02\x00\x00" + _text("sensors")))
        receipts = threading.Thread(target=lambda: all(iter(lambda: connection.recv(65_536), b"")))
        receipts.start()
        sent, began = [], time.monotonic()
        for n, run in enumerate(packets):
            if per_second and (early := began + n / per_second - time.monotonic()) > 0:
                time.sleep(early)
            sent.append(time.monotonic())
            connection.sendall(run)
        connection.sendall(_packet(0xE0, b""))
        receipts.join()
    return sent


def _compact(payload):
    return json.dumps(payload, separators=(",", ":")).encode()


def _text(text):
    return struct.pack("!H", len(text)) + text.encode()


def _packet(kind, body):
    header, size = bytearray([kind]), len(body)
    while size > 127:
        header.append(size % 128 | 128)
        size //= 128
    return bytes([*header, size]) + body
