"""Keras to ONNX through tf2onnx, with a GRU as one fused node and weights that keep their names.

tf2onnx turns a Keras 3 GRU into a Loop, which runs ten times slower. So the parts before and after
it are converted, and ONNX's own GRU node joins them.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import keras
import numpy as np
import onnx
import tensorflow as tf
import tf2onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from plumewatch.models.bundle import IR_VERSION, OPSET
from plumewatch_export.leak.features import Tensor

_WEIGHT = "weight/"


def convert(
    function: Callable[..., Mapping[str, Tensor]],
    inputs: Sequence[Any],
    weights: Mapping[str, Any],
    gru: Any,
) -> bytes:
    """`function(recur, *inputs)` gives the named outputs. `inputs` are named tf.TensorSpecs.

    It must call `recur(steps, state)` once, in place of the Keras layer `gru`. That maps
    [frame, row, feature] and [row, unit] to [frame, row, unit]. `weights` are the Keras variables
    by name, which `stored_weights` reads back.
    """
    specs = [
        *inputs,
        tf.TensorSpec([None, 1, None, gru.units], name="gru_y"),
        *(tf.TensorSpec(w.shape, name=f"w{n}") for n, w in enumerate(weights.values())),
    ]
    names: list[str] = []

    def cut_at_the_gru(*tensors: Tensor) -> list[Tensor]:
        given, (states, *values) = tensors[: len(inputs)], tensors[len(inputs) :]
        into_gru: dict[str, Tensor] = {}

        def recur(steps: Tensor, state: Tensor) -> Tensor:
            cell = gru.cell
            into_gru.update(
                gru_x=steps,
                gru_w=tf.transpose(cell.kernel.value)[None],
                gru_r=tf.transpose(cell.recurrent_kernel.value)[None],
                gru_b=tf.reshape(cell.bias.value, [1, -1]),
                gru_h=tf.expand_dims(state, 0),
            )
            return tf.squeeze(states, 1)

        with keras.StatelessScope(list(zip(weights.values(), values, strict=True))):
            outputs = {**function(recur, *given), **into_gru}
        names[:] = outputs
        return list(outputs.values())

    model, _ = tf2onnx.convert.from_function(tf.function(cut_at_the_gru), specs, opset=OPSET)
    graph = model.graph
    renamed = {output.name: name for output, name in zip(graph.output, names, strict=True)}
    renamed |= {f"w{n}": _WEIGHT + name for n, name in enumerate(weights)}
    graph.node.append(
        helper.make_node(
            "GRU",
            ["gru_x", "gru_w", "gru_r", "gru_b", "", "gru_h"],
            ["gru_y"],
            hidden_size=gru.units,
            linear_before_reset=1,
        )
    )
    graph.initializer.extend(
        numpy_helper.from_array(weight.numpy(), _WEIGHT + name) for name, weight in weights.items()
    )
    _rename(graph, renamed)
    outputs = [output for output in graph.output if not output.name.startswith("gru_")]
    tidy = _tidy(graph, list(graph.input)[: len(inputs)], outputs)
    model = helper.make_model(
        tidy, ir_version=IR_VERSION, opset_imports=[helper.make_opsetid("", OPSET)]
    )
    onnx.checker.check_model(model)
    return bytes(model.SerializeToString())


def stored_weights(graph: bytes) -> dict[str, NDArray[np.float32]]:
    return {
        tensor.name.removeprefix(_WEIGHT): numpy_helper.to_array(tensor)
        for tensor in onnx.load_from_string(graph).graph.initializer
        if tensor.name.startswith(_WEIGHT)
    }


def _rename(graph: onnx.GraphProto, names: Mapping[str, str]) -> None:
    for node in graph.node:
        node.input[:] = [names.get(name, name) for name in node.input]
        node.output[:] = [names.get(name, name) for name in node.output]
    for values in (graph.output, graph.initializer):
        for value in values:
            value.name = names.get(value.name, value.name)


def _tidy(graph: onnx.GraphProto, inputs: list[Any], outputs: list[Any]) -> onnx.GraphProto:
    """Orders and numbers the nodes by a walk from the outputs: tf2onnx's own names vary by run."""
    makers = {name: node for node in graph.node for name in node.output}
    constants = {tensor.name: tensor for tensor in graph.initializer}
    kept = {"", *(value.name for value in inputs + outputs)}
    nodes, tensors = [], []
    short: dict[str, str] = {}
    waiting = [(output.name, False) for output in reversed(outputs)]
    while waiting:
        name, ready = waiting.pop()
        if name in short:
            continue
        if name in makers and not ready:
            waiting += [(name, True), *((needed, False) for needed in makers[name].input)]
            continue
        if name in makers:
            makers[name].name = ""
            nodes.append(makers[name])
        elif name in constants:
            tensors.append(constants[name])
        for made in makers[name].output if name in makers else [name]:
            short[made] = made if made in kept or made.startswith(_WEIGHT) else f"t{len(short)}"
    for value in inputs + outputs:
        for dimension in value.type.tensor_type.shape.dim:
            dimension.ClearField("dim_param")
    tidy = helper.make_graph(nodes, "leak", inputs, outputs, tensors)
    _rename(tidy, short)
    return tidy
