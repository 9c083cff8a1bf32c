"""How the daemon's cost grows with areas and with an area's size, and what idling costs.

python -m tests.benchmarks.scale
"""

import time

from tests.benchmarks import subjects
from tests.benchmarks.workload import PERIOD, Workload, send

# areas, frames, detectors, sources
SIZES = [
    (1, 20_000, 11, 4),
    (100, 400, 11, 4),
    (1000, 60, 11, 4),
    (1, 3000, 32, 14),
    (1, 1500, 64, 40),
    (1, 300, 200, 128),
]
IDLE_FRAMES = 12


def idle():
    """One area at its real pace, one tag a message."""
    workload = Workload(1, 3 + IDLE_FRAMES, "json")
    packets = list(workload.packets())
    with subjects.started(subjects.daemon, workload) as (port, _, process, ready_s):
        send(port, packets[:3], 1 / PERIOD)
        cpu, began = subjects.cpu_seconds(process), time.monotonic()
        send(port, [b"", *packets[3:]], 1 / PERIOD)
        share = (subjects.cpu_seconds(process) - cpu) / (time.monotonic() - began)
        return f"{100 * share:.2f} % of a core, {subjects.peak_mb(process):.0f} MB, {ready_s=:.2f}"


def main():
    print("One area, idle:", idle())
    print("| Areas | Detectors x sources | CPU a frame | Peak memory | Ready |")
    print("|---|---|---|---|---|")
    for areas, frames, detectors, sources in SIZES:
        workload = Workload(areas, frames, "kepware", detectors, sources)
        run = subjects.measure(subjects.daemon, workload)
        print(
            f"| {areas} | {detectors} x {sources} | {run.cpu_us * workload.tags:.0f} µs "
            f"| {run.peak_mb:.0f} MB | {run.ready_s:.1f} s |",
            flush=True,
        )


if __name__ == "__main__":
    main()
