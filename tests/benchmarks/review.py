"""How long an area takes to be evaluated again, after a reading from so many days ago.

python -m tests.benchmarks.review
"""

import time
import tracemalloc
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.bench import Bench
from tests.support.ring import START, readings_of, ring_site
from tests.support.ring_tables import leaking

CASES = [(1, 60, 1), (6, 60, 1), (1, 60, 10), (1, 10, 1)]  # days, frame length, readings a frame


def measure(folder, days, period_s, per_frame):
    bench, frames = Bench(ring_site(period_s=period_s), folder), days * 86_400 // period_s
    for n, row in enumerate(leaking(frames, frames // 2, frames // 2 + 4 * 3600 // period_s)):
        stamps = (START + period_s * (n + k / per_frame) for k in range(per_frame))
        bench.send(reading for stamp in stamps for reading in readings_of(row, stamp))
        bench.tick(period_s)
    turns_s = review(bench, START + 0.5)
    tracemalloc.start()
    review(bench, START + 0.7)
    peak_mb = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    return f"{sum(turns_s):.2f} s | {1000 * max(turns_s):.0f} ms | {peak_mb:.1f} MB"


def review(bench, stamp):
    """The CPU time of each turn."""
    bench.send([("D5", 2.0, stamp)]).tick(2)
    turns_s = []
    while bench.gateway.reviews:
        began = time.process_time()
        bench.review_turn()
        turns_s.append(time.process_time() - began)
    return turns_s


if __name__ == "__main__":
    for case in CASES:
        with TemporaryDirectory() as folder:
            print("|", " | ".join(map(str, case)), "|", measure(Path(folder), *case), "|")
