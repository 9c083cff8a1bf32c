"""The published network's place on the gateway, with a graph whose answers are known."""

import numpy as np
import pytest
from msgspec.structs import replace
from onnx import parser

from plumewatch.core.frames import AreaFrame
from plumewatch.core.leak.monitor import LeakMonitor
from plumewatch.core.leak.windowed import encode
from plumewatch.errors import UserError
from plumewatch.models.bundle import Bundle, Check, Manifest
from plumewatch.models.model import Model
from plumewatch.models.windowed_spec import WindowedSpec, places_of
from plumewatch_export.simulation.weather import wind_from
from tests.support.layouts import area_of, yard
from tests.support.leaks import stored

# Gas at A anywhere in the window means Pump, and gas at B the other source.
GRAPH = """
<ir_version: 8, opset_import: ["" : 17]>
g (float[N, 5, 13] window) => (float[N, 3] chances)
<int64[3] picked = {0, 1, 2}, float[3] gain = {40, 40, 0}, float[3] bias = {-10, -10, 0}> {
    most = ReduceMax<axes = [1], keepdims = 0>(window)
    gas = Gather<axis = 1>(most, picked)
    scaled = Mul(gas, gain)
    odds = Add(scaled, bias)
    chances = Softmax(odds)
}
"""
CLEAN, AT_A = [2.0] * 4, [50.0, 2.0, 2.0, 2.0]


@pytest.fixture
def area(tmp_path):
    return area_of(yard(tmp_path))


@pytest.fixture
def model(area):
    detectors, sources = places_of(area)
    spec = WindowedSpec(
        detectors=detectors,
        sources=sources,
        period_s=10,
        look_back=5,
        most_ppm=(40.0,) * 4,
        most_m_s=8.0,
    )
    check = Check.of({"window": np.zeros((1, 5, 13), "f4")}, {"chances": np.float32([[0, 0, 1]])})
    graph = parser.parse_model(GRAPH).SerializeToString()
    return Model(Bundle.unpack(Bundle(Manifest(version=1, spec=spec), graph, (check,)).pack()))


def frames(*readings):
    return [AreaFrame("yard", 10.0 * n, 0, ppm, 0.0, 3.0) for n, ppm in enumerate(readings)]


def alarms(area, model, given):
    return [alarm for _, alarm in LeakMonitor([area], {"yard": model}).evaluate(given)]


def test_inputs_are_scaled_gas_and_speed_then_a_sector_clockwise_from_north(model):
    wind = np.vstack([wind_from(np.array([350, 10, 95, 310]), 4.0, 4), [0, 0], [np.nan] * 2])
    inputs = encode(np.tile([10, 99, -1, np.nan], (6, 1)), wind, model.manifest.spec)
    assert inputs[0, :5].tolist() == [0.25, 1, 0, 0, 0.5]
    assert [row[5:].nonzero()[0].tolist() for row in inputs] == [[0], [0], [2], [7], [], []]


def test_a_leak_is_named_with_no_rate_and_clears(area, model):
    _, first, last = alarms(area, model, frames(*[CLEAN] * 16, *[AT_A] * 16, *[CLEAN] * 180))
    assert (first.active, first.source, first.rate_kg_h) == (True, "Pump", None)
    assert not last.active


def test_the_window_outlasts_batches_and_restarts(area, model):
    given = frames(*[CLEAN] * 16, *[AT_A] * 4, *[CLEAN] * 50)
    found, states = [], {}
    for frame in given:
        monitor = LeakMonitor([area], {"yard": model}, states)
        found += [alarm for _, alarm in monitor.evaluate([frame])]
        states = stored(monitor, "yard")
    assert found[0].active
    assert found == alarms(area, model, given)


def test_the_death_of_the_detector_that_saw_the_gas_clears_nothing(area, model):
    found = alarms(area, model, frames(*[CLEAN] * 16, *[AT_A] * 8, *[[np.nan, 2, 2, 2]] * 100))
    assert found[-1].active


def test_another_layout_is_refused(area, model):
    moved = replace(area.sources[0], position=(0, 0, 2))
    for other, cause in [
        (replace(area, detectors=area.detectors[::-1]), "detectors"),
        (replace(area, sources=(moved, area.sources[1])), "sources"),
        (replace(area, period_s=5), "frames"),
    ]:
        with pytest.raises(UserError, match=f"area's {cause}.*--method paper"):
            LeakMonitor([other], {"yard": model})
