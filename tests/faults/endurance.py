"""Weeks of plant time at full speed with models swapped, and a disk's wear in steady state."""

import time

import onnx
from msgspec.structs import replace

from plumewatch.models.files import BUILT_IN_LEAK_MODEL, read_bundle
from plumewatch.service.pace import TICK_S
from tests.faults.audit import audit
from tests.faults.clock import faked
from tests.faults.column import COLUMN, deploy, install_column, send_column
from tests.faults.rig import Rig
from tests.faults.yard import CYCLE, START, Yard
from tests.support import surrogates
from tests.support.broker import wait_until

WARM_UP = 0.2  # of the run
SPEED = 100  # of the daemon's clocks, when wear is measured
SETTLE_S = 300


def soak(folder, days, swaps):
    """An area and a surrogate, which take new models by turns."""
    yard = Yard(round(days * 1440 / CYCLE), period=60)
    rows = surrogates.plant(yard.frames).tolist()
    install_column(folder)
    sizes = []
    with Rig(folder, yard, COLUMN) as rig:
        rig.start()
        for swap in range(swaps):
            for frame in range(rig.sent, (swap + 1) * yard.frames // swaps):
                rig.send(1, batched=True)
                send_column(rig.sensors, rows[frame], yard.stamp(frame), referenced=frame % 10 == 0)
            rig.sensors.flush()
            deploy(rig, *_next_model(swap))
            wait_until(lambda: _is_at_rest(rig.process))  # a new leak model starts a review
            sizes.append((rig.process.memory_info().rss, rig.process.num_fds()))
        rig.finish()
        status = rig.wait_for_status()
        warm, *later = sizes[int(WARM_UP * swaps) :]
        return {
            "frames": status["frames"],
            "MB after warm-up": round(warm[0] / 1e6, 1),
            "MB at the end": round(later[-1][0] / 1e6, 1),
            "growth, %": round(100 * (max(rss for rss, _ in later) / warm[0] - 1), 1),
            "peak MB": rig.peak_mb,
            "MB every ten swaps": [round(rss / 1e6, 1) for rss, _ in sizes[9::10]],
            "more open files": later[-1][1] - warm[1],
            "lost": audit(rig, leaks=False)["lost"],
        }


def wear(folder, hours):
    """Each of 13 tags reports every second, into frames of a minute, which makes state large."""
    yard = Yard(0, period=1, then_quiet=SETTLE_S + round(hours * 3600))
    # A moment's delay in the test is a long silence by the daemon's clock.
    with Rig(folder, yard, "stale_s = 3600", period=60) as rig:
        site = rig.path.read_text()
        rig.path.write_text(site.replace("[broker]", "[broker]\nkeepalive_s = 60000"))
        rig.start(faked(FAKETIME=f"{START - time.time():+.0f} x{SPEED}"))
        began = time.monotonic()
        for frame in range(yard.frames):
            time.sleep(max(began + frame / SPEED - time.monotonic(), 0))
            rig.send(1, batched=True)
            if frame == SETTLE_S:
                before = rig.process.io_counters()
        after = rig.process.io_counters()
        status = rig.wait_for_status(lambda status: status["readings"] == yard.values.size)
        # A folder in memory counts no blocks. `write_chars` leaves out what is sent to sockets.
        written = max(
            after.write_bytes - before.write_bytes, after.write_chars - before.write_chars
        )
        return {"frames": status["frames"], "MB a day": round(written / 1e6 * 24 / hours, 1)}


def _is_at_rest(process):
    before = sum(process.cpu_times())
    time.sleep(1.5 * TICK_S)
    return sum(process.cpu_times()) - before < 0.025


def _next_model(swap):
    version = 1000 + swap
    if swap % 2:
        return "column", surrogates.shifted_bundle(swap / 10_000, version)
    bundle = read_bundle(BUILT_IN_LEAK_MODEL)
    graph = onnx.load_from_string(bundle.graph)
    graph.doc_string = str(version)  # the daemon would not swap a graph for the same one
    manifest = replace(bundle.manifest, version=version)
    return "yard", replace(bundle, manifest=manifest, graph=graph.SerializeToString())
