"""The peer that an engineer would write in an afternoon: paho, and the published GRU."""

import json
import os
import sys
import time
from collections import defaultdict
from datetime import UTC, datetime

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime
import paho.mqtt.client as mqtt

TAGS = 13


class Area:
    def __init__(self):
        self.window = np.zeros((11, 1, 20), np.float32)
        self.row = [0.0] * 20
        self.count = self.source = 0


def main(port, graph):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(graph, options)
    areas, frames = defaultdict(Area), 0

    def take(tag, value, stamp):
        nonlocal frames
        name, slot = tag.split("/")
        area, slot = areas[name], int(slot)
        if slot == TAGS - 1:
            area.row[slot + round(value / 45) % 8] = 1
        else:
            area.row[slot] = value / 10
        area.count += 1
        if area.count == TAGS:
            area.window[:-1] = area.window[1:]
            area.window[-1, 0], area.row, area.count = area.row, [0.0] * 20, 0
            source = int(session.run(None, {"window": area.window})[0].argmax())
            frames += 1
            if source != area.source:
                area.source = source
                alarm = {"time": datetime.fromtimestamp(stamp / 1000, UTC).isoformat()}
                client.publish(f"plumewatch/bench/alarm/{name}/leak", json.dumps(alarm), qos=1)

    def on_message(_client, _data, message):
        payload = json.loads(message.payload)
        if "values" in payload:
            for each in payload["values"]:
                take(each["id"], each["v"], each["t"])
        else:
            take(message.topic.removeprefix("plant/"), payload["value"], payload["time"])

    client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
    client.on_message = on_message
    client.connect("127.0.0.1", int(port))
    client.subscribe("plant/#", qos=1)
    client.loop_start()
    while True:
        time.sleep(1)
        client.publish("plumewatch/bench/status", json.dumps({"frames": frames}))


if __name__ == "__main__":
    main(*sys.argv[1:])
