"""Exports a network as a bundle, through skl2onnx."""

import numpy as np
import onnx
from skl2onnx import convert_sklearn
from skl2onnx.common.data_types import FloatTensorType
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from plumewatch.models.bundle import IR_VERSION, OPSET, Bundle, Manifest
from plumewatch.models.surrogate_spec import GRAPH_INPUT, GRAPH_OUTPUT, SurrogateSpec
from plumewatch_export.surrogate.graph import in_plant_units, known_pairs
from plumewatch_export.surrogate.network import Network


def to_bundle(
    network: Network, spec: SurrogateSpec, version: int, scores: dict[str, float]
) -> Bundle:
    """The graph scales its inputs, and its last layer gives plant units."""
    scaler = StandardScaler().fit(np.zeros((1, len(spec.inputs))))
    scaler.mean_, scaler.scale_ = np.array([(each.mean, each.scale) for each in spec.inputs]).T
    model = convert_sklearn(
        make_pipeline(scaler, in_plant_units(network, spec).mlp()),
        "surrogate",
        initial_types=[(GRAPH_INPUT, FloatTensorType([None, len(spec.inputs)]))],
        final_types=[(GRAPH_OUTPUT, FloatTensorType([None, len(spec.outputs)]))],
        target_opset={"": OPSET, "ai.onnx.ml": 1},
    )
    model.ir_version = IR_VERSION
    model.opset_import.sort(key=lambda each: each.domain)  # they come from a set
    _keep_outputs_apart(model, len(spec.outputs))
    manifest = Manifest(version=version, spec=spec, scores=scores)
    return Bundle(manifest, model.SerializeToString(), known_pairs(network, spec))


def _keep_outputs_apart(model: onnx.ModelProto, outputs: int) -> None:
    """skl2onnx ends a regressor by reshaping to one column, however many outputs it has."""
    reshape = next(node for node in model.graph.node if node.op_type == "Reshape")
    shape = next(each for each in model.graph.initializer if each.name == reshape.input[1])
    shape.CopyFrom(onnx.numpy_helper.from_array(np.array([-1, outputs], np.int64), shape.name))
