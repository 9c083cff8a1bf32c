"""Malformed payloads, and a publisher that will not stop, among the good readings."""

import json
import random
import re
import time
from datetime import datetime
from itertools import pairwise

from tests.faults.audit import audit, undisturbed
from tests.faults.rig import ROOT, Rig
from tests.faults.yard import START, Yard, area_text, kepware
from tests.support.broker import wait_until

UNREAD = 100_000  # at most, which the broker's queue has room for
INPUTS = """
[[inputs]]
topic = "plant/opcua"
format = "opcua"
[[inputs]]
topic = "plant/telegraf"
format = "json"
records = "metrics"
values = "fields"
time = "timestamp"
[[inputs]]
topic = "spBv1.0/GROUP/#"
format = "sparkplug"
"""
# Each would raise an alarm if it were read.
SOUND = {
    "plant/D3": {"value": 900, "time": START},
    "plant/kepware": kepware([("D3", 900, START)]),
    "plant/opcua": {
        "MessageType": "ua-data",
        "Messages": [{"Payload": {"D3": {"Value": 900, "SourceTimestamp": START}}}],
    },
    "plant/telegraf": {"metrics": [{"fields": {"D3": 900}, "timestamp": START}]},
}
SPARKPLUG = "spBv1.0/GROUP/NDATA/node"


def malformed(folder, count, seed=0):
    chance, yard = random.Random(seed), Yard(2, seed)
    with Rig(folder, yard, INPUTS) as rig:
        rig.start()
        for n in range(count):
            rig.sensors.paho.publish(*_spoiled(chance, large=n % 5000 == 0))
            rig.send(n * yard.frames // count - rig.sent)
            if n % (UNREAD // 2) == 0 and n > 0:
                _wait_for_rejections(rig, n - UNREAD // 2)
        rig.finish()
        status = rig.wait_for_status()
        times = [datetime.fromisoformat(s["time"]) for s in rig.statuses.payloads("status")]
        return _judge(rig) | {
            "rejected": status["rejected"],
            "peak MB": rig.peak_mb,
            "longest between statuses, s": max((b - a).total_seconds() for a, b in pairwise(times)),
            "log lines": len(rig.daemon.log.splitlines()),
        }


def noisy(folder, seconds, per_second):
    """Another area's detector publishes without pause, each time with a later stamp."""
    yard = Yard(1)
    with Rig(folder, yard, area_text("shed", 1, prefix="shed/")) as rig:
        rig.start()
        neighbour, began, count = rig.broker.user("sensors"), time.monotonic(), 0
        sent_at = {}
        for frame in range(yard.frames):
            while count < (frame + 1) * seconds * per_second / yard.frames:
                stamp = START + (count := count + 1) / per_second
                neighbour.paho.publish("plant/shed/D0", f'{{"value": 2, "time": {stamp}}}')
            time.sleep(max(began + count / per_second - time.monotonic(), 0))
            sent_at[frame] = time.monotonic()
            rig.send(1)
        rate = count / (time.monotonic() - began)
        rig.finish()
        status = rig.wait_for_status()
        raises = (
            (message.timestamp, json.loads(message.payload))
            for message in rig.consumer.received
            if "/yard/high/" in message.topic
        )
        delays = [
            heard_at - sent_at[frame]
            for heard_at, alarm in raises
            if alarm["active"] and (frame := yard.frame_of(alarm)) in sent_at
        ]
        return _judge(rig) | {
            "messages a second": round(rate),
            "too fast": status["dropped"].get("too fast", 0),
            "longest wait for a set point alarm, ms": round(1000 * max(delays)),
        }


def _wait_for_rejections(rig, count):
    wait_until(lambda: rig.statuses.payloads(ROOT + "status")[-1]["rejected"] >= count, 200)


def _judge(rig):
    def essence(alarms):
        return [(a["id"], a["time"], a["active"], a["source"]) for a in alarms]

    assert "Internal error" not in rig.daemon.log
    same = essence(rig.consumer.payloads("yard/leak")) == essence(undisturbed(rig, "yard/leak"))
    return audit(rig) | {"unlike replay": int(not same)}


def _spoiled(chance, large):
    topic = chance.choice([*SOUND, SPARKPLUG])
    size = 900_000 if large else chance.randrange(1, 60)
    if topic == SPARKPLUG:  # a metric that claims more bytes than follow, or a field that cannot be
        return topic, chance.choice([b"\x12\xff\xff\x7f", b"\x0f"]) + chance.randbytes(size)
    sound = json.dumps(SOUND[topic]).encode()
    cut = chance.randrange(1, len(sound))
    spoilers = (
        lambda: sound[:cut],
        lambda: sound[:cut] + b"\x01" + chance.randbytes(size) + sound[cut:],
        lambda: b"\xff" + chance.randbytes(size),
        lambda: b"[" * size + b"]" * size if large else b'{"value":' * size,
        lambda: re.sub(rb"%d(000)?" % START, b'"soon"', sound),
    )
    return topic, chance.choice(spoilers)()
