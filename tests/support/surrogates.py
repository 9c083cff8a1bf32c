"""A small simulated plant with a trained surrogate, and ways to drive a monitor."""

import functools

import numpy as np
from msgspec.structs import replace

from plumewatch.core.frames import SurrogateFrame
from plumewatch.core.surrogate.monitor import SurrogateMonitor
from plumewatch.messages.surrogate import Estimate, Prediction, Sample
from plumewatch.models.model import Model
from plumewatch.site.load import load_site
from plumewatch.site.surrogates import Bounded, Output, Surrogate
from plumewatch_export.surrogate import exchangers
from plumewatch_export.surrogate.conversion import to_bundle
from plumewatch_export.surrogate.graph import from_bundle
from plumewatch_export.surrogate.training import train
from tests.support.daemon import Daemon

PERIOD = 60.0
START = 1_700_000_040
SITE = """
[gateway]
id = "{gateway}"
[broker]
host = "127.0.0.1"
port = {port}
[[inputs]]
topic = "plant/#"
format = "json"
[[surrogates]]
name = "column"
model = "column.bundle"
period_s = 60
inputs = ["flow", "heat", "pressure"]
outputs = [{{ tag = "purity", tolerance = 1.0 }}, {{ tag = "duty", tolerance = 5.0 }}]
"""
KEYED = '[retraining]\npublic_key = "plant.pub"\n'
COLUMN = Surrogate(
    name="column",
    model=None,
    period_s=PERIOD,
    inputs=("flow", "heat", "pressure"),
    outputs=(Output(tag="purity", tolerance=1.0), Output(tag="duty", tolerance=5.0)),
)


def plant(count, seed=1, noise=1.0):
    """Rows of flow, heat, pressure, purity and duty."""
    random = np.random.default_rng(seed)
    a, b, c = random.uniform(-1, 1, (3, count))
    purity = 80 + 6 * a - 4 * b * c + random.normal(0, 0.15 * noise, count)
    duty = 300 + 40 * b + 15 * np.sin(2 * a) + random.normal(0, 0.8 * noise, count)
    return np.column_stack([50 + 10 * a, 200 + 30 * b, 5 + c, purity, duty])


@functools.cache
def trained():
    return train(COLUMN, plant(300, seed=0), units=12)


@functools.cache
def trained_exchangers():
    return train(exchangers.SURROGATE, exchangers.offline_rows())


def shifted_bundle(purity=0.0, version=2):
    """The trained model, with a constant added to its purity."""
    network, spec = from_bundle(trained().bundle)
    moved = network.shifted(np.array([purity / spec.outputs[0].scale, 0]))
    return to_bundle(moved, spec, version, trained().bundle.manifest.scores)


def write_site(folder, port=1883, gateway="north", extra=""):
    """A site file with the trained model beside it."""
    folder.mkdir(exist_ok=True)
    path = folder / "site.toml"
    path.write_text(SITE.format(gateway=gateway, port=port) + extra)
    model = load_site(path).surrogates[0].model
    trained().bundle.write(model)
    trained().offline.write(model)
    return path


def retrainer(site, *options):
    key = ("--key", site.with_name("plant.key"))
    return Daemon(site, *options, *key, command="retrain", package="plumewatch_export")


def write_table(path, rows):
    np.savetxt(path, rows, delimiter=",", header="flow,heat,pressure,purity,duty", comments="")
    return path


def monitor(bundle=None, **settings):
    return SurrogateMonitor(replace(COLUMN, **settings), Model(bundle or trained().bundle))


def play(watcher, rows, first=0, surrogate=COLUMN):
    """What is published for the rows, one a frame. A NaN output is no reference."""
    publications, width = [], len(surrogate.measured_inputs)
    for n, row in enumerate(np.asarray(rows).tolist(), first):
        start = (START // surrogate.period_s + n) * surrogate.period_s
        for tag, value in zip(surrogate.output_tags, row[width:], strict=True):
            if not np.isnan(value):
                publications += watcher.reference(tag, value, start)
        publications += watcher.frame(SurrogateFrame(start, row[:width]))
    return publications


def of_type(kind, publications):
    return [message for _, message, _ in publications if isinstance(message, kind)]


def samples_of(rows, first=0):
    return of_type(Sample, play(monitor(), rows, first))


def column_of(publications, field="values", tag="purity"):
    return np.array([getattr(each, field)[tag] for each in of_type(Prediction, publications)])


def estimate_fouling(bundle, seed=0, rows=None):
    """The hidden fouling factors' estimates and true values, as shares of the trained range."""
    tags = ("E1_FOULING", "E2_FOULING")
    hidden = replace(exchangers.SURROGATE, estimated=tuple(Bounded(tag=tag) for tag in tags))
    rows = exchangers.online_rows(seed, fouling=0.95) if rows is None else rows
    published = play(SurrogateMonitor(hidden, Model(bundle)), np.delete(rows, [4, 5], 1), 0, hidden)
    estimates = [[each.inputs[tag].value for tag in tags] for each in of_type(Estimate, published)]
    _, span = exchangers.RANGES[tags[0]]
    return np.array(estimates) / span, rows[:, 4:6] / span
