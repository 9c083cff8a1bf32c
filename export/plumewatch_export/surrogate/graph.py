"""Reads and replaces the weights in a surrogate's graph, whose last layer gives plant units."""

import numpy as np
import onnx
from msgspec.structs import replace
from onnx.numpy_helper import from_array, to_array

from plumewatch.errors import UserError
from plumewatch.models.bundle import Bundle, Check
from plumewatch.models.surrogate_spec import GRAPH_INPUT, GRAPH_OUTPUT, SurrogateSpec
from plumewatch_export.surrogate.network import Network
from plumewatch_export.surrogate.offline import in_units, standardised

_KNOWN_PAIRS = 16


def from_bundle(bundle: Bundle) -> tuple[Network, SurrogateSpec]:
    graph, spec = onnx.load_from_string(bundle.graph).graph, bundle.manifest.spec
    layers = _layers(graph)
    if not isinstance(spec, SurrogateSpec) or len(layers) != 4:
        raise UserError("only a model made by `plumewatch-export surrogate` can be retrained")
    first, hidden, second, last = (to_array(each).astype(float) for each in layers)
    network = Network(
        "tanh" if any(node.op_type == "Tanh" for node in graph.node) else "relu",
        (first, second / [each.scale for each in spec.outputs]),
        (hidden.ravel(), standardised(last.ravel(), spec.outputs)),
    )
    return network, spec


def successor(bundle: Bundle, network: Network, spec: SurrogateSpec) -> Bundle:
    """The next version: the same graph, with new weights. It spares a worker the converter."""
    model, scaled = onnx.load_from_string(bundle.graph), in_plant_units(network, spec)
    arrays = (scaled.weights[0], scaled.biases[0], scaled.weights[1], scaled.biases[1])
    for layer, array in zip(_layers(model.graph), arrays, strict=True):
        layer.CopyFrom(from_array(array.astype("<f4").reshape(layer.dims), layer.name))
    manifest = replace(bundle.manifest, version=bundle.manifest.version + 1)
    return Bundle(manifest, model.SerializeToString(), known_pairs(network, spec))


def in_plant_units(network: Network, spec: SurrogateSpec) -> Network:
    (first, second), (hidden, last) = network.weights, network.biases
    scales = [each.scale for each in spec.outputs]
    return Network(
        network.activation, (first, second * scales), (hidden, in_units(last, spec.outputs))
    )


def known_pairs(network: Network, spec: SurrogateSpec) -> tuple[Check, ...]:
    low, high = np.array([(each.low, each.high) for each in spec.inputs]).T
    inputs = np.random.default_rng(0).uniform(low, high, (_KNOWN_PAIRS, len(low))).astype("<f4")
    outputs = in_units(network(standardised(inputs.astype(float), spec.inputs)), spec.outputs)
    return (Check.of({GRAPH_INPUT: inputs}, {GRAPH_OUTPUT: outputs}),)


def _layers(graph: onnx.GraphProto) -> list[onnx.TensorProto]:
    """Weights and biases, in the order that they apply."""
    constants = {each.name: each for each in graph.initializer}
    names = [node.input[1] for node in graph.node if node.op_type in ("MatMul", "Add")]
    return [constants[name] for name in names if name in constants]
