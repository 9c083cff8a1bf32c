"""The recipe for the built-in model."""

from plumewatch.models.bundle import Bundle
from plumewatch_export.leak.bundling import to_bundle
from plumewatch_export.leak.examples import Mapper, held_out, stream, wide_batch
from plumewatch_export.leak.training import assess, new_network, train


def build(steps: int, seed: int = 0, mapper: Mapper = map) -> Bundle:
    network = new_network(seed)
    unseen = held_out(wide_batch, min(24, 1 + steps // 100), mapper)
    train(network, stream(wide_batch, steps, seed, mapper), unseen, steps, seed=seed)
    return to_bundle(network, scores=assess(network, unseen))
