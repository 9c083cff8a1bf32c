"""A network to a bundle, through skl2onnx, and back."""

import numpy as np
import onnx
from onnx.numpy_helper import to_array
from skl2onnx import convert_sklearn
from skl2onnx.common.data_types import FloatTensorType
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from plumewatch.errors import UserError
from plumewatch.models.bundle import IR_VERSION, OPSET, Bundle, Check, Manifest
from plumewatch.models.surrogate_spec import GRAPH_INPUT, GRAPH_OUTPUT, SurrogateSpec
from plumewatch_export.surrogate.network import Network
from plumewatch_export.surrogate.offline import in_units, standardised

_KNOWN_PAIRS = 16


def to_bundle(
    network: Network, spec: SurrogateSpec, version: int, scores: dict[str, float]
) -> Bundle:
    """The graph scales its inputs, and its last layer gives plant units."""
    scaler = StandardScaler().fit(np.zeros((1, len(spec.inputs))))
    scaler.mean_, scaler.scale_ = np.array([(each.mean, each.scale) for each in spec.inputs]).T
    mlp = network.mlp()
    mlp.coefs_[1] *= [each.scale for each in spec.outputs]
    mlp.intercepts_[1] = in_units(mlp.intercepts_[1], spec.outputs)
    model = convert_sklearn(
        make_pipeline(scaler, mlp),
        "surrogate",
        initial_types=[(GRAPH_INPUT, FloatTensorType([None, len(spec.inputs)]))],
        final_types=[(GRAPH_OUTPUT, FloatTensorType([None, len(spec.outputs)]))],
        target_opset={"": OPSET, "ai.onnx.ml": 1},
    )
    model.ir_version = IR_VERSION
    model.opset_import.sort(key=lambda each: each.domain)  # they come from a set
    _keep_outputs_apart(model, len(spec.outputs))
    low, high = np.array([(each.low, each.high) for each in spec.inputs]).T
    inputs = np.random.default_rng(0).uniform(low, high, (_KNOWN_PAIRS, len(low))).astype("<f4")
    outputs = in_units(network(standardised(inputs.astype(float), spec.inputs)), spec.outputs)
    return Bundle(
        Manifest(version=version, spec=spec, scores=scores),
        model.SerializeToString(),
        (Check.of({GRAPH_INPUT: inputs}, {GRAPH_OUTPUT: outputs}),),
    )


def from_bundle(bundle: Bundle) -> tuple[Network, SurrogateSpec]:
    graph, spec = onnx.load_from_string(bundle.graph).graph, bundle.manifest.spec
    constants = {each.name: to_array(each).astype(float) for each in graph.initializer}
    layers = [
        constants.get(node.input[1]) for node in graph.node if node.op_type in ("MatMul", "Add")
    ]
    found = [each for each in layers if each is not None]
    if not isinstance(spec, SurrogateSpec) or len(found) != 4:
        raise UserError("only a model made by `plumewatch-export surrogate` can be retrained")
    first, hidden, second, last = found
    network = Network(
        "tanh" if any(node.op_type == "Tanh" for node in graph.node) else "relu",
        (first, second / [each.scale for each in spec.outputs]),
        (hidden.ravel(), standardised(last.ravel(), spec.outputs)),
    )
    return network, spec


def _keep_outputs_apart(model: onnx.ModelProto, outputs: int) -> None:
    """skl2onnx ends a regressor by reshaping to one column, however many outputs it has."""
    reshape = next(node for node in model.graph.node if node.op_type == "Reshape")
    shape = next(each for each in model.graph.initializer if each.name == reshape.input[1])
    shape.CopyFrom(onnx.numpy_helper.from_array(np.array([-1, outputs], np.int64), shape.name))
