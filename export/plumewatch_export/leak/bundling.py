"""The network as a bundle, and back."""

from collections.abc import Callable, Mapping
from hashlib import sha256
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from plumewatch.core.leak.scorer import OUTPUTS
from plumewatch.errors import UserError
from plumewatch.models.bundle import Bundle, Check, Manifest
from plumewatch.models.leak_spec import LeakSpec, Trained
from plumewatch_export.leak import onnx_graph
from plumewatch_export.leak.examples import to_batch
from plumewatch_export.leak.features import Tensor
from plumewatch_export.leak.network import UNITS, LeakNetwork
from plumewatch_export.leak.training import SENSED, new_network
from plumewatch_export.simulation.layout import random_layout
from plumewatch_export.simulation.releases import Release
from plumewatch_export.simulation.scenario import simulate


def to_bundle(
    network: LeakNetwork,
    version: int = 1,
    scores: Mapping[str, float] | None = None,
    trained: Trained | None = None,
) -> Bundle:
    def outputs(recur: Callable[..., Tensor], *inputs: Tensor) -> dict[str, Tensor]:
        return _by_name(*network.run(*inputs, recur=recur))

    inputs = (*SENSED, tf.TensorSpec([None, None, UNITS], name="state"))
    graph = onnx_graph.convert(outputs, inputs, network.named_weights(), network.gru)
    spec = LeakSpec(
        units=UNITS, graph_digest=sha256(graph).hexdigest()[:20], trained=trained or Trained()
    )
    known = _known_inputs()
    check = Check.of(known, keras_outputs(network, known))
    return Bundle(Manifest(version=version, spec=spec, scores=dict(scores or {})), graph, (check,))


def from_bundle(bundle: Bundle, seed: int = 0) -> LeakNetwork:
    """The Keras network with the bundle's weights, to train further."""
    network = new_network(seed)
    weights, stored = network.named_weights(), onnx_graph.stored_weights(bundle.graph)
    if {n: tuple(w.shape) for n, w in weights.items()} != {n: w.shape for n, w in stored.items()}:
        raise UserError("the bundle does not hold this version's leak network")
    for name, weight in weights.items():
        weight.assign(stored[name])
    return network


def keras_outputs(
    network: LeakNetwork, inputs: Mapping[str, NDArray[Any]]
) -> dict[str, NDArray[Any]]:
    """What the graph should give for `inputs`."""
    outputs = _by_name(*network(tuple(map(tf.constant, inputs.values()))))
    return {name: tensor.numpy() for name, tensor in outputs.items()}


def _by_name(beliefs: tuple[Tensor, ...], exposure: Tensor, state: Tensor) -> dict[str, Tensor]:
    return dict(zip(OUTPUTS, (*beliefs, exposure, state), strict=True))


def _known_inputs() -> dict[str, NDArray[Any]]:
    layout = random_layout(np.random.default_rng(0), detectors=6, sources=3)
    batch = to_batch([simulate(0, layout, 24, releases=[Release(1, 10, 24, 50.0)])])
    state = np.zeros((1, 3, UNITS), np.float32)
    return {"readings": batch.readings, "air": batch.air, "offsets": batch.offsets, "state": state}
