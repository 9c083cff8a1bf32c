"""Simulation and tuning give the same results on a real Dask cluster as in this process."""

from functools import partial
from pathlib import Path

import keras
import numpy as np
import pytest
from distributed import LocalCluster

from plumewatch_export.leak.examples import held_out, layout_batch
from plumewatch_export.paper.network import Lesson, fit
from plumewatch_export.paper.search import search
from plumewatch_export.paper.windows import Windows
from plumewatch_export.parallel import workers
from plumewatch_export.simulation.layout import Layout
from tests.support.layouts import area_of, run_documented, yard


@pytest.fixture(scope="module")
def address():
    # One worker with two threads: TensorFlow loads once, and trials that share a process must
    # not share a random stream.
    options = {"n_workers": 1, "threads_per_worker": 2, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", memory_limit=0, **options) as cluster:
        yield cluster.scheduler_address


def test_coverage(address, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yard(tmp_path)
    more = f"--leaks 8 --cluster {address} --report there.html"
    assert run_documented("coverage.md", ":8786", more) == 0
    assert run_documented("coverage.md", "coverage site.toml", "--leaks 8 --jobs 1") == 0
    assert Path("there.html").read_text() == Path("coverage.html").read_text()


def test_training_data(address, tmp_path):
    make = partial(layout_batch, Layout.of(area_of(yard(tmp_path))))
    with workers(address) as spread:
        (there,), (here,) = held_out(make, 1, spread), held_out(make, 1)
    np.testing.assert_equal(vars(there), vars(here))


def test_the_random_search(address):
    rng = np.random.default_rng(0)
    windows = Windows(rng.random((128, 3, 6), np.float32), rng.integers(2, size=128))
    lesson = Lesson(windows, windows, classes=2, epochs=2)
    with workers(address) as spread:
        best, _ = search(lesson, 2, spread)
    keras.utils.set_random_seed(5)  # as an earlier task in a process may have done
    np.testing.assert_equal(best, fit(lesson._replace(settings=best.settings)))
