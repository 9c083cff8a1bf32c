"""Feeds damaged payloads, tables and site files to their parsers, under caps on memory and time.

python -m tests.benchmarks.fuzz [--payloads 1000000] [--files 10000] [--seed 0]
"""

import argparse
import json
import logging
import math
import random
import re
import resource
import tempfile
import time
from datetime import datetime
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo

from msgspec import Struct

from plumewatch.commissioning.sniffing import recognise
from plumewatch.errors import UserError
from plumewatch.readings import HOLD, LAST_STAMP, Now
from plumewatch.site.load import load_site
from plumewatch.site.tables import Tables
from plumewatch.tables.records import read_records
from plumewatch.tables.series import Recording
from tests.support.payloads import PRODUCERS, intake_for, shown, sparkplug_message, without_holds

T = 1_704_448_800.0
MEMORY_CAP = 1 << 30  # of address space
STALL_S = 1.0
ODD = [
    *(None, True, "", "x", "NaN", "\ud800", "²", "\0", "1" * 400, [], {}, [[]], [None], {"": {}}),
    *(0, -1, 1e308, 10**400, -(10**30), 0.1, math.nan, math.inf),
    *("0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59", "0001-01-01", "2024-02-30T00:00:00Z"),
]
TOKENS = [b"\0", b"\xff", b'"', b"\\", b",", b";", b"\n", b"[", b"{", b"}", b"-", b":", b"/", b"."]
TOKENS += [b"1e999", b"nan", b"9" * 30, b"[" * 2000, b"\\ud800", "²".encode(), b"\r", b"=", b"PM"]
TABLES = [
    "time,a,b\n2024-01-05T10:00:00Z,1.5,2\n2024-01-05T10:01:00+01:00,,Bad\n",
    "Export\n\nDate;Time;a;b\n;;ppm;ppm\n25.10.2024;02:30:00;1,5;1.002,5\n27.10.2024;02:30;2;3\n",
    'Timestamp\tTag\tValue\tQuality\n1/13/24 1:05 PM\ta\t"1,234.5"\tGood\n'
    "9-May-22 6:00\tb\t2\tBad\n",
    "time,a,b\n1704448800000,1,2\n1704448700,3,4\nTotal,4,6\n",
    "time,a,b\n20240105100000,1,2\n202401051001,3,4\n",
]
SITE = """
gateway = { id = "gw" }
broker = { host = "127.0.0.1", port = 1883 }
tables = { missing = [-200, "x"], timezone = "Europe/Oslo", encoding = "cp1252" }
alarms = { latch = ["leak"], priorities = { blind = "high" } }
inputs = [{ topic = "a/+/#", format = "json", values = "v", tag = "{topic}/{field}" }]
[[areas]]
name = "pad"
gas = "methane"
period_s = 60
wind = { speed = "s", direction = "d" }
sources = [{ name = "Tank", position = [0, 0, 1.5] }]
[[areas.detectors]]
tag = "N"
position = [1, 2, 3]
unit = "mA"
loop = { unit = "%LEL", span = 100, calibrating = [3.4, 3.6] }
[[surrogates]]
name = "s"
model = "m.bundle"
period_s = 1
inputs = ["a"]
outputs = [{ tag = "b", tolerance = 1.0 }]
"""
TOML_VALUES = [
    "nan",
    "-1",
    "1e400",
    "[]",
    "{}",
    '""',
    "true",
    "1979-05-27",
    "[[1]]",
    "9" * 400,
    '"."',
]


class Outcome(NamedTuple):
    count: int
    rejected: int
    slowest_s: float


class Row(Struct):
    time: datetime
    a: float
    b: str = ""


def damage(data, rng):
    for _ in range(rng.choice((1, 1, 2, 5))):
        at, size = rng.randrange(len(data) + 1), rng.choice((0, 1, 1, 4, 20))
        patch = rng.choice((b"", rng.randbytes(size), rng.choice(TOKENS), data[at // 2 : at]))
        data = data[:at] + patch + (data[at + size :] if rng.random() < 0.95 else b"")
    return data


def warp(node, rng):
    """Well-formed JSON, with one part replaced by something odd."""
    if not (isinstance(node, dict | list) and node and rng.random() < 0.85):
        return rng.choice(ODD)
    key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
    node[key] = warp(node[key], rng)
    return node


def odd_sparkplug(rng):
    """Well-formed protobuf from another node, with fields at random."""
    fields = {
        "name": rng.choice((b"x", b"\xff", b"bdSeq", b"y" * 300)),
        "alias": rng.randrange(3),
        "timestamp": rng.getrandbits(rng.choice((1, 41, 64))),
        "datatype": rng.randrange(22),
        "is_historical": True,
        rng.choice(("int_value", "long_value")): rng.getrandbits(32),
    }
    metric = {key: value for key, value in fields.items() if rng.random() < 0.6}
    if rng.random() < 0.2:
        metric = {"name": b"t", "template_value": {"metrics": [metric]}}
    kind = rng.choice("ND") + rng.choice(("BIRTH", "DATA", "DEATH"))
    topic = f"spBv1.0/Plant/{kind}/Other{rng.randrange(3)}" + "/Device" * (kind[0] == "D")
    return topic, sparkplug_message([metric], seq=rng.getrandbits(9))


def payloads(name, count, seed):
    """Fails if a decoder raises, gives an unusable reading, or then misreads a good message."""
    rng, producer = random.Random(seed), PRODUCERS[name]
    held = {} if name == "sparkplug" or seed % 2 else {"on_change": True, "alive_s": 60}
    intake, slowest = intake_for(producer.input | held, tags=("GD1", "x")), 0.0
    for topic, payload in producer.greet({"GD1": 0, "x": 0}, T):
        intake.decode(topic, payload, False, Now(T, 0))
    for n in range(count):
        now = Now(T + n, n)
        topic, payload = producer.publish({"x": rng.random(), "y": math.nan}, now.wall)[0]
        if rng.random() < 0.6:
            payload = damage(payload, rng)
        elif name == "sparkplug":
            topic, payload = odd_sparkplug(rng)
        else:
            payload = json.dumps(warp(json.loads(payload), rng)).encode()
        began = time.process_time()
        readings = intake.decode(topic, payload, rng.random() < 0.05, now) + intake.tick(now)
        recognise(topic, payload)
        slowest = max(slowest, time.process_time() - began)
        intake.requests.clear()
        for tag, value, stamp in readings:
            assert (type(tag), type(value)) == (str, float), payload
            assert value >= 0 if tag.startswith(HOLD) else not math.isinf(value), payload
            assert stamp is None or 0 <= stamp < LAST_STAMP, payload
        if n % 20 == 0:
            good = intake.decode(*producer.publish({"GD1": n}, now.wall)[0], False, now)
            assert shown(without_holds(good))[-1] == ("GD1", n, now.wall), payload
    return Outcome(count, intake.rejected.total(), slowest)


def _files(samples, read, count, rng, folder):
    """Fails on anything but a result or a `UserError`."""
    path, rejected, slowest = Path(folder, "damaged"), 0, 0.0
    for _ in range(count):
        path.write_bytes(samples(rng))
        began = time.process_time()
        try:
            read(path)
        except UserError:
            rejected += 1
        except Exception as error:
            error.add_note(repr(path.read_bytes()))
            raise
        slowest = max(slowest, time.process_time() - began)
    return Outcome(count, rejected, slowest)


def tables(count, seed, folder):
    rng = random.Random(seed)
    choices = [Tables(), Tables(timezone=ZoneInfo("Europe/Oslo"), time_numbers="excel")]

    def sample(rng):
        return damage(rng.choice(TABLES).encode(rng.choice(("utf-8",) * 9 + ("utf-16",))), rng)

    def read(path):
        if rng.random() < 0.3:
            read_records(path, Row, rng.choice(choices))
            return
        readings = [r for batch in Recording(path, ["a", "b"], rng.choice(choices)) for r in batch]
        stamps = [stamp for _, _, stamp in readings]
        assert stamps == sorted(stamps)
        assert all(math.isfinite(value) and 0 <= t < LAST_STAMP for _, value, t in readings)

    return _files(sample, read, count, rng, folder)


def sites(count, seed, folder):
    values = list(re.finditer(r'"[^"]*"|-?[\d.]+\b|\[[^\[\]]*\](?=,| |\n)', SITE))

    def sample(rng):
        if rng.random() < 0.4:
            return damage(SITE.encode(), rng)
        value = rng.choice(values)
        return (SITE[: value.start()] + rng.choice(TOML_VALUES) + SITE[value.end() :]).encode()

    return _files(sample, load_site, count, random.Random(seed), folder)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--payloads", type=int, default=1_000_000, help="refusals to reach")
    parser.add_argument("--files", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    logging.disable(logging.WARNING)
    outcomes, seed = [], args.seed
    while sum(each.rejected for each in outcomes) < args.payloads:
        outcomes += [payloads(name, 10_000, seed) for name in PRODUCERS]
        seed += 1
    results = {"payloads": outcomes}
    with tempfile.TemporaryDirectory() as folder:
        results["tables"] = [tables(args.files, args.seed, folder)]
        results["site files"] = [sites(args.files, args.seed, folder)]
    for name, runs in results.items():
        counts, rejected, slowest = zip(*runs, strict=True)
        print(
            f"{name}: {sum(counts):,} fed, {sum(rejected):,} refused, slowest {max(slowest):.3f} s"
        )
        assert max(slowest) < STALL_S
    print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")


if __name__ == "__main__":
    main()
