"""Plays the plant to the broker: fast until its time has caught up with the clock, then live."""

import math
import time
from collections.abc import Iterator
from itertools import count

import msgspec
from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

from plumewatch.readings import utc
from plumewatch.site.schema import Site
from plumewatch_export.demo import plant
from plumewatch_export.demo.narrator import Narrator

FAST_FRAMES = 1000
FRAMES_PER_S = 16
START_PATIENCE_S = 60


def play(site: Site, narrator: Narrator) -> Iterator[int]:
    """Gives each frame's number once it is sent. It ends only if the daemon does not start."""
    table, events, period = plant.readings(site), plant.events(site), site.areas[0].period_s
    stamp = first = (time.time() // period - FAST_FRAMES) * period

    def say(who: str, line: str) -> None:
        print(f"{utc(stamp):%H:%M:%S}  {who:<10}  {line}", flush=True)

    def hear(_client: Client, _data: None, message: MQTTMessage) -> None:
        for line in narrator.tell(message.topic, bytes(message.payload)):
            say("plumewatch", line)

    client = Client(CallbackAPIVersion.VERSION2)
    client.on_message = hear
    client.connect(*site.broker.address)
    client.subscribe(site.topic_root + "#", qos=1)
    deadline = time.time() + START_PATIENCE_S
    while "online" in narrator.awaited:
        client.loop()
        if time.time() > deadline:
            return
    began = time.time()
    for frame in count():
        stamp = first + frame * period
        while (early := max(began + frame / FRAMES_PER_S, stamp) - time.time()) > 0:
            client.loop(early)
        if frame in events:
            say("plant", events[frame])
        values = [
            {"id": tag, "v": value, "q": True, "t": int(stamp * 1000)}
            for tag, value in zip(site.tags, table[frame % len(table)].tolist(), strict=True)
            if not math.isnan(value)
        ]
        client.publish(site.inputs[0].topic, msgspec.json.encode({"values": values}), qos=1)
        client.loop(0)
        yield frame
