"""A small site, CFD-like runs on it, and the manual's commands for one layout."""

import re
import shlex
from itertools import product
from pathlib import Path

import numpy as np

from plumewatch.site.load import load_site
from plumewatch_export.cli import main
from plumewatch_export.simulation.layout import Layout
from plumewatch_export.simulation.weather import wind_from
from plumewatch_export.trials.leaks import LEAD, Trial
from tests.support.ring import table_of

ROOT = Path(__file__).parents[2]
MODULE = ROOT / "edge_config" / "hydrogen-module.toml"
SOURCES = ("Pump", "Valve <b>")
_SITE = """
[gateway]
id = "yard"
[broker]
host = "127.0.0.1"
port = {port}
[[inputs]]
topic = "plant/#"
format = "json"
[[areas]]
name = "yard"
gas = "methane"
period_s = 10
wind = {{ speed = "speed", direction = "from" }}
detectors = [
  {{ tag = "A", position = [-8, 15, 2], unit = "ppm" }},
  {{ tag = "B", position = [8, 15, 2], unit = "ppm" }},
  {{ tag = "C", position = [-8, -15, 2], unit = "ppm" }},
  {{ tag = "D", position = [8, -15, 2], unit = "ppm" }},
]
sources = [
  {{ name = "Pump", position = [-8, 0, 2] }},
  {{ name = "Valve <b>", position = [8, 0, 2] }},
]
"""


def yard(folder, extra="", port=1883):
    """Two sources, each with a detector due north and one due south. `extra` joins the area."""
    site = folder / "site.toml"
    site.write_text(_SITE.format(port=port) + extra)
    return site


def area_of(site):
    return load_site(site).areas[0]


def write_table(path, times, ppm, wind=None):
    """`wind` is the speed and direction, by row or throughout."""
    header = "time,A,B,C,D" + ("" if wind is None else ",speed,from")
    if wind is not None:
        ppm = np.hstack([ppm, np.broadcast_to(wind, (len(ppm), 2))])
    rows = [",".join(map(str, [t, *row])) for t, row in zip(times, ppm, strict=True)]
    path.write_text("\n".join([header, *rows]) + "\n")
    return path


def write_leak(path, site, source, start=1_700_000_000):
    """Readings of a leak of ten minutes under a south wind, then thirty of clean air."""
    frames = LEAD + 240
    trial = Trial((1,), source, 3.0, wind_from(180, 3.0, frames))
    scenario = trial.play(Layout.of(area_of(site)), end=LEAD + 60)
    return write_table(
        path,
        start + 10 * np.arange(frames),
        scenario.ppm,
        table_of(scenario.ppm, scenario.wind)[:, -2:],
    )


def write_crossed_runs(folder):
    """Walls lead each source's gas to the other's detectors, which no plume model would guess."""
    folder.mkdir()
    rng, times = np.random.default_rng(0), np.arange(0, 400, 10)
    index = ["file,source,start_s,end_s,rate_kg_h,wind_speed,wind_from"]
    for n, (source, south, speed) in enumerate(product((0, 1), (0, 1), np.linspace(2, 8, 16))):
        ppm = np.zeros((len(times), 4))
        ppm[4:, 2 * south + 1 - source] = 150 / speed * rng.lognormal(0, 0.5, len(times) - 4)
        write_table(folder / f"run{n}.csv", times, ppm)
        index.append(f"run{n}.csv,{SOURCES[source]},30,400,2,{speed},{180 - 180 * south}")
    (folder / "releases.csv").write_text("\n".join(index))


def run_documented(page, ending, more=""):
    """Runs the page's one command that ends so, here and with `more` options to keep it short."""
    lines = re.findall(r"^plumewatch-export (.+)$", (ROOT / "docs" / page).read_text(), re.M)
    (line,) = (line for line in lines if line.endswith(ending))
    return main(shlex.split(f"{line} {more}"))
