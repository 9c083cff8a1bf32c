"""The daemon and its peers side by side on Mosquitto: 100 areas of 11 detectors, at QoS 1.

python -m tests.benchmarks.peers [--only Plumewatch] [--format kepware]
"""

import argparse
from functools import partial
from statistics import median

import numpy as np

from tests.benchmarks import subjects
from tests.benchmarks.workload import Workload

SUBJECTS = {
    "Plumewatch": subjects.daemon,
    "Node-RED": subjects.node_red,
    "Node-RED, batching areas": partial(subjects.node_red, batched=True),
    "A plain paho script": subjects.plain_script,
}
FRAMES = {"json": 200, "kepware": 600}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=SUBJECTS)
    parser.add_argument("--format", action="append", choices=FRAMES)
    parser.add_argument("--repeats", type=int, default=3, help="of the run at full speed")
    args = parser.parse_args()
    print("| Format | Program | CPU a reading | Peak memory | At half load | Latency p50, p99 |")
    print("|---|---|---|---|---|---|")
    for payload_format in args.format or FRAMES:
        workload = Workload(100, FRAMES[payload_format], payload_format)
        for name in args.only or SUBJECTS:
            runs = [subjects.measure(SUBJECTS[name], workload) for _ in range(args.repeats)]
            cpu_us = median(run.cpu_us for run in runs)
            half = subjects.measure(SUBJECTS[name], workload, 0.5e6 / (cpu_us * workload.tags))
            p50, p99 = np.percentile(half.latencies_ms, [50, 99])
            print(
                f"| {payload_format} | {name} | {cpu_us:.1f} µs "
                f"| {max(run.peak_mb for run in runs):.0f} MB | {half.cpu_us:.1f} µs "
                f"| {p50:.1f}, {p99:.1f} ms ({len(half.latencies_ms)} alarms) |",
                flush=True,
            )


if __name__ == "__main__":
    main()
