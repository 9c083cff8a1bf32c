"""The daemon and its peers as commands, and one measured run of any of them."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import numpy as np
import onnx
import psutil
from onnx import helper, numpy_helper

from plumewatch.models.bundle import IR_VERSION, OPSET
from plumewatch_export.embedded_broker import free_port
from tests.benchmarks.workload import PERIOD, START, send
from tests.support.broker import OPEN, Broker, wait_until

HERE = Path(__file__).parent
NODE_RED = HERE / "node_red"
WIDE_OPEN = f"{OPEN}\nmax_inflight_messages 65535"  # so that no MQTT version is held back


def daemon(folder, port, workload):
    (folder / "site.toml").write_text(workload.site(port) + f"\n[http]\nport = {free_port()}")
    return [sys.executable, "-m", "plumewatch", "run", folder / "site.toml"]


def plain_script(folder, port, _workload):
    return [sys.executable, HERE / "plain_script.py", str(port), _published_gru(folder)]


def node_red(folder, port, _workload, batched=False):
    if not (NODE_RED / "node_modules").exists():
        install = ["npm", "install", "--ignore-scripts", "--no-package-lock", "--silent"]
        subprocess.run(install, cwd=NODE_RED, check=True)
    on_start, on_message = (NODE_RED / "function.js").read_text().split("// on message\n")
    shared = {"z": "flow", "broker": "broker", "qos": "1"}
    flow = [
        {"id": "flow", "type": "tab"},
        {"id": "broker", "type": "mqtt-broker", "broker": "127.0.0.1", "port": port},
        {"id": "in", "type": "mqtt in", "topic": "plant/#", "datatype": "json", **shared},
        {"id": "gru", "type": "function", "z": "flow", "initialize": on_start, "func": on_message},
        {"id": "out", "type": "mqtt out", **shared},
    ]
    flow[2]["wires"], flow[3]["wires"] = [["gru"]], [["out"]]
    (folder / "flows.json").write_text(json.dumps(flow))
    return [
        *("env", f"GRAPH={_published_gru(folder)}", f"BATCHED={batched:d}"),
        *(shutil.which("node"), NODE_RED / "node_modules/node-red/red.js"),
        *("--settings", NODE_RED / "settings.js", "--userDir", folder, folder / "flows.json"),
    ]


def _published_gru(folder):
    """30 units on 11 frames of 20 inputs, as one fused node. Weights do not change its cost."""
    chance = np.random.default_rng(0)
    shapes = {"W": (1, 90, 20), "R": (1, 90, 30), "B": (1, 180), "dense": (30, 5)}
    weights = {name: chance.normal(0, 0.1, shape) for name, shape in shapes.items()}
    weights["W"][..., 11:] = 0  # so that its verdict changes with gas, and not with each gust
    nodes = [
        helper.make_node(
            "GRU", ["window", "W", "R", "B"], ["", "state"], hidden_size=30, linear_before_reset=1
        ),
        helper.make_node("MatMul", ["state", "dense"], ["scores"]),
        helper.make_node("Softmax", ["scores"], ["chances"]),
    ]
    graph = helper.make_graph(
        nodes,
        "published",
        [helper.make_tensor_value_info("window", onnx.TensorProto.FLOAT, [11, None, 20])],
        [helper.make_tensor_value_info("chances", onnx.TensorProto.FLOAT, [1, None, 5])],
        [numpy_helper.from_array(w.astype(np.float32), name) for name, w in weights.items()],
    )
    opsets = [helper.make_opsetid("", OPSET)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION), folder / "gru")
    return folder / "gru"


@dataclass
class Run:
    cpu_us: float  # for each reading whose inference has finished
    peak_mb: float
    latencies_ms: list[float]
    ready_s: float


@contextmanager
def started(subject, workload):
    """Gives the broker's port, a subscriber, the process, and how long it took to report."""
    with tempfile.TemporaryDirectory() as scratch, Broker(Path(scratch), WIDE_OPEN) as broker:
        listener = broker.client("plumewatch/#")
        command, began = subject(Path(scratch), broker.port, workload), time.monotonic()
        environment = os.environ | {"ORT_DISABLE_TELEMETRY": "1"}
        process = psutil.Popen(command, env=environment, stderr=subprocess.DEVNULL)
        try:
            listener.wait_for("/status")
            yield broker.port, listener, process, time.monotonic() - began
        finally:
            process.kill()
            process.wait()


def cpu_seconds(process):
    threads = Path(f"/proc/{process.pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


def peak_mb(process):
    """Zero once the process has ended."""
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
    return int(found[1]) * 1024 / 1e6 if found else 0.0


def measure(subject, workload, frames_per_second=None):
    """At full speed unless paced. The first tenth warms the process up, and is not timed."""
    packets, areas = list(workload.packets()), workload.areas
    warm = workload.frames // 10 * areas
    # The daemon closes a frame when the next arrives. The peers count 13 readings instead.
    lag = areas if subject is daemon else 0

    def frames_done(at_least):
        def reached():
            assert process.poll() is None, "the program has stopped"
            latest = next(m for m in reversed(listener.received) if m.topic.endswith("/status"))
            return (done := json.loads(latest.payload)["frames"]) >= at_least and done

        return wait_until(reached, 600)

    with started(subject, workload) as (port, listener, process, ready_s):
        sent = send(port, packets[:warm], frames_per_second)
        frames_done(warm - lag)
        cpu, heard = cpu_seconds(process), len(listener.received)
        sent += send(port, packets[warm:], frames_per_second)
        frames_done(len(packets) - lag)
        cpu, peak = cpu_seconds(process) - cpu, peak_mb(process)
    latencies = []
    for message in listener.received[heard:]:
        if message.topic.endswith("/leak"):
            start = datetime.fromisoformat(json.loads(message.payload)["time"]).timestamp()
            area = int(message.topic.split("/")[3].removeprefix("a"))
            closing = round((start - START) / PERIOD) * areas + area + lag
            if closing < len(sent):
                latencies.append(1000 * (message.timestamp - sent[closing]))
    return Run(1e6 * cpu / ((len(packets) - warm) * workload.tags), peak, latencies, ready_s)
