"""CPU time and peak memory of `surrogate`, `study`, `replay` and a round of retraining.

python -m tests.benchmarks.surrogate_speed [--only surrogate study replay round]

The plant is simulated: nine wandering inputs, and two outputs that are noisy and drift.
"""

import argparse
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
from scipy.signal import lfilter

from plumewatch.core.surrogate.monitor import SurrogateMonitor
from plumewatch.messages.surrogate import Sample
from plumewatch.models.model import Model
from plumewatch.site.load import load_site
from plumewatch_export.retrainer.fleet import installed
from plumewatch_export.retrainer.rounds import decide
from plumewatch_export.retrainer.tasks import Task
from tests.support.surrogates import SITE, START, of_type, play

INPUTS = ["flow", "heat", "pressure", *(f"tag{n}" for n in range(6))]
YEAR = 525_600


def rows_of(count, drift=0.0):
    random = np.random.default_rng(count)
    x = lfilter([0.31], [1, -0.95], random.normal(size=(count, len(INPUTS))), axis=0)
    a, b, c, d = x.T[:4]
    purity = 80 + 3 * a - np.tanh(b * c) + drift * np.sin(np.arange(count) / 900)
    y = np.column_stack([purity, 300 + 15 * b + 8 * np.sin(d)])
    return np.hstack([x, y + random.normal(0, [0.3, 1.5], (count, 2))])


def table(folder, rows, every=1):
    path = folder / "table.csv"
    with path.open("w") as file:
        print("time", *INPUTS, "purity", "duty", sep=",", file=file)
        for n, row in enumerate(rows.round(4)):
            cells = row.tolist() if n % every == 0 else [*row[:-2].tolist(), "", ""]
            print(START + 60 * n, *cells, sep=",", file=file)
    return path


def measure(label, package, *arguments):
    """Resident memory is sampled, since a child's own peak starts at its parent's."""
    before, peak = sum(psutil.Process().cpu_times()[2:4]), 0
    command = [sys.executable, "-m", package, *map(str, arguments)]
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        time.sleep(0.1)
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, process.memory_info().rss)
    assert process.returncode == 0, command
    cpu = sum(psutil.Process().cpu_times()[2:4]) - before
    print(f"{label:<58} {cpu:6.1f} s {peak / 1e6:5.0f} MB", flush=True)


def train(site, count):
    arguments = ("surrogate", site, table(site.parent, rows_of(count)), "--jobs", 1)
    measure(f"surrogate, {count:,} rows", "plumewatch_export", *arguments)


def training(site):
    for count in (10_000, 100_000):
        train(site, count)


def studies(site):
    for count in (7_500, 75_000):
        data, report = table(site.parent, rows_of(count, 1.5)), site.with_suffix(".html")
        arguments = ("study", site, data, "--jobs", 1, "--report", report)
        measure(f"study, {count:,} rows", "plumewatch_export", *arguments)


def replays(site):
    for count, every in ((YEAR // 10, 1), (YEAR // 10, 60), (YEAR // 10, 10), (YEAR, 10)):
        label = f"replay, {count:,} minutes, a reference on 1 in {every}"
        measure(label, "plumewatch", "replay", site, table(site.parent, rows_of(count, 1.5), every))


def rounds(site):
    surrogate = load_site(site).surrogates[0]
    bundle, offline = installed(surrogate)
    task = Task(surrogate=surrogate, strategy="hybrid", offline=offline, deployed=bundle)
    for count in (40, 400, 4000):
        rows = rows_of(count)
        rows[count // 2 :, -2] += 3
        published = play(SurrogateMonitor(surrogate, Model(bundle)), rows, 0, surrogate)
        began = time.process_time()
        verdict = decide(task, list(enumerate(of_type(Sample, published), 1)))
        label = f"round, {count:,} samples: {verdict.result}"
        print(f"{label:<58} {time.process_time() - began:6.1f} s", flush=True)


def main():
    parts = {"round": rounds, "replay": replays, "surrogate": training, "study": studies}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    chosen = parser.parse_args().only
    with TemporaryDirectory() as folder:
        site = Path(folder) / "site.toml"
        text = SITE.format(gateway="north", port=1883)
        site.write_text(text.replace('["flow", "heat", "pressure"]', repr(INPUTS)))
        train(site, 1000)
        for name, part in parts.items():
            if name in chosen:
                part(site)


if __name__ == "__main__":
    main()
