"""The shipped bundle against Keras, and the recipe that makes it."""

import numpy as np
import onnx
import pytest

from plumewatch.models.files import BUILT_IN_LEAK_MODEL, read_bundle
from plumewatch.models.model import Model
from plumewatch_export.cli import main
from plumewatch_export.leak import examples
from plumewatch_export.leak.bundling import from_bundle, keras_outputs, to_bundle
from plumewatch_export.leak.network import UNITS
from plumewatch_export.simulation.layout import random_layout
from plumewatch_export.simulation.scenario import simulate

SHIPPED = read_bundle(BUILT_IN_LEAK_MODEL)


def test_the_bundle_is_small_and_its_gru_is_one_node():
    kinds = [node.op_type for node in onnx.load_from_string(SHIPPED.graph).graph.node]
    assert kinds.count("GRU") == 1
    assert not {"Loop", "Scan", "If"} & set(kinds)
    assert BUILT_IN_LEAK_MODEL.stat().st_size < 500_000


@pytest.mark.parametrize(("detectors", "sources"), [(3, 1), (11, 4), (64, 40)])
def test_the_graph_agrees_with_keras(detectors, sources):
    layouts = [random_layout(np.random.default_rng(n), detectors, sources) for n in range(2)]
    batch = examples.to_batch([simulate(n, layout, 60) for n, layout in enumerate(layouts)])
    state = np.zeros((2, sources, UNITS), np.float32)
    inputs = {
        "readings": batch.readings,
        "air": batch.air,
        "offsets": batch.offsets,
        "state": state,
    }
    expected = keras_outputs(from_bundle(SHIPPED), inputs)
    for (name, keras), graph in zip(expected.items(), Model(SHIPPED).run(inputs), strict=True):
        np.testing.assert_allclose(graph, keras, rtol=1e-5, atol=1e-5, err_msg=name)


def test_the_shipped_graph_is_what_the_code_exports():
    assert to_bundle(from_bundle(SHIPPED)).graph == SHIPPED.graph


def test_the_command_builds_a_bundle_that_loads(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(examples, "_SIZES", [(4, 2, 2)])
    path = tmp_path / "leak.bundle"
    assert not main(["built-in", "--output", str(path), "--steps", "1"])
    assert Model(read_bundle(path)).output_names == Model(SHIPPED).output_names
    assert "held-out" in capsys.readouterr().out
