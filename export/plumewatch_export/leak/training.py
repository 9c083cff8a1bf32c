"""Trains the network on long sequences, a stretch at a time, carrying the GRU's state along."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import islice

import keras
import numpy as np
import tensorflow as tf
from tqdm import tqdm

from plumewatch.core.leak.background import Array
from plumewatch.core.leak.senses import AIR_ROWS, READING_ROWS
from plumewatch_export.leak.examples import STRETCH, Batch
from plumewatch_export.leak.features import Tensor
from plumewatch_export.leak.network import UNITS, Beliefs, LeakNetwork

_INTERLEAVED = 12  # batches under way at once, so that successive steps differ
_LOSS_WEIGHTS = {"leak": 1.5, "source": 1.0, "rate": 0.2}
_CHECKPOINTS = 10
_URGENT_FRAMES = 25

SENSED = (
    tf.TensorSpec([READING_ROWS, None, None, None], name="readings"),
    tf.TensorSpec([AIR_ROWS, None, None], name="air"),
    tf.TensorSpec([None, 3, None, None], name="offsets"),
)
_STEP = (
    *SENSED,
    *[tf.TensorSpec([None] * 3)] * 2,
    tf.TensorSpec([None] * 2),
    tf.TensorSpec([None, None, UNITS]),
)


@dataclass
class History:
    """Learning curves: the loss at each checkpoint."""

    steps: list[int] = field(default_factory=list)
    training: list[float] = field(default_factory=list)
    held_out: list[float] = field(default_factory=list)


def new_network(seed: int = 0) -> LeakNetwork:
    """Also makes TensorFlow repeatable, which needs one thread for each operation."""
    with suppress(RuntimeError):  # something else in this process has started TensorFlow
        tf.config.threading.set_intra_op_parallelism_threads(1)
    keras.utils.set_random_seed(seed)
    return LeakNetwork()


def train(
    network: LeakNetwork,
    batches: Iterable[Batch],
    held_out: Sequence[Batch],
    steps: int,
    learning_rate: float = 6e-3,
    seed: int = 0,
) -> History:
    """Changes `network` in place. For fine-tuning, a learning rate near 1e-3 suits.

    `batches` must not run out: give `examples.stream`, or `itertools.cycle` of a list.
    """
    warm_up = max(1, steps // 30)
    schedule = keras.optimizers.schedules.CosineDecay(
        0.0, max(1, steps - warm_up), 0.01, warmup_target=learning_rate, warmup_steps=warm_up
    )
    optimizer = keras.optimizers.Muon(
        schedule,
        adam_beta_2=0.99,
        momentum=0.9,
        weight_decay=0.02,
        global_clipnorm=1.0,
        exclude_layers=["bias", "_out", "score"],
    )
    optimizer.build(network.trainable_variables)

    def learn(*stretch: Tensor) -> tuple[Tensor, Tensor]:
        with tf.GradientTape() as tape:
            losses, state = _losses(network, *stretch)
            loss = _overall(losses)
        optimizer.apply(tape.gradient(loss, network.trainable_variables))
        return loss, state

    step = tf.function(learn, input_signature=_STEP)
    history, recent = History(), []
    stretches = islice(_interleave(iter(batches), np.random.default_rng(seed)), steps)
    with tqdm(stretches, "Training", steps, unit="step", disable=None) as progress:
        for n, (stretch, state) in enumerate(progress, 1):
            loss, state[...] = step(*stretch, state)
            recent.append(float(loss))
            if n * _CHECKPOINTS // steps > len(history.steps):
                history.steps.append(n)
                history.training.append(float(np.mean(recent)))
                history.held_out.append(assess(network, held_out)["loss"])
                progress.set_postfix(held_out=f"{history.held_out[-1]:.3f}")
                recent.clear()
    return history


def assess(network: LeakNetwork, batches: Sequence[Batch]) -> dict[str, float]:
    """The mean loss for a frame, and its parts."""
    measure = _measurer(network)
    found = defaultdict(list)
    for batch in batches:
        state = _fresh_state(batch)
        for stretch in _stretches(batch):
            losses, state = measure(*stretch, state)
            for name, loss in {**losses, "loss": _overall(losses)}.items():
                found[name].append(float(loss))
    return {name: float(np.mean(losses)) for name, losses in found.items()}


@lru_cache(maxsize=1)
def _measurer(network: LeakNetwork) -> Tensor:
    return tf.function(partial(_losses, network), input_signature=_STEP)


def _fresh_state(batch: Batch) -> Array:
    return np.zeros((*batch.log_rate.shape[1:], UNITS), np.float32)


def _stretches(batch: Batch) -> Iterator[tuple[Array, ...]]:
    urgency = _urgency(batch.leaking)
    for start in range(0, len(batch.leaking), STRETCH):
        frames = slice(start, start + STRETCH)
        yield (
            batch.readings[:, frames],
            batch.air[:, frames],
            batch.offsets,
            batch.leaking[frames],
            batch.log_rate[frames],
            urgency[frames],
        )


def _urgency(leaking: Array) -> Array:
    """By frame and area. A leak's first frames are few, and a name is worth most in them."""
    begins = (np.diff(leaking, axis=0, prepend=0) > 0).any(axis=-1)
    frames = np.arange(len(leaking))[:, None]
    age = frames - np.maximum.accumulate(np.where(begins, frames, -len(leaking)), axis=0)
    return np.asarray(0.6 + 3 * np.exp(-age / _URGENT_FRAMES), np.float32)


def _interleave(
    batches: Iterator[Batch], rng: np.random.Generator
) -> Iterator[tuple[tuple[Array, ...], Array]]:
    """For ever: a batch's next stretch, and its state, which the caller updates in place."""
    running: list[tuple[Iterator[tuple[Array, ...]], Array]] = []
    while True:
        while len(running) < _INTERLEAVED:
            batch = next(batches)
            running.append((_stretches(batch), _fresh_state(batch)))
        turn = int(rng.integers(len(running)))
        stretches, state = running[turn]
        if (stretch := next(stretches, None)) is None:
            del running[turn]
        else:
            yield stretch, state


def _losses(
    network: LeakNetwork,
    readings: Tensor,
    air: Tensor,
    offsets: Tensor,
    leaking: Tensor,
    log_rate: Tensor,
    urgency: Tensor,
    state: Tensor,
) -> tuple[dict[str, Tensor], Tensor]:
    beliefs: Beliefs
    beliefs, _, state = network((readings, air, offsets, state))
    surprise = tf.nn.sigmoid_cross_entropy_with_logits
    any_leak = tf.reduce_max(leaking, axis=-1)
    odds = tf.concat([beliefs.sources, beliefs.unlisted[..., None]], axis=-1)
    known = tf.math.is_finite(log_rate)
    error = (tf.where(known, log_rate, 0.0) - beliefs.log_rate) / beliefs.log_rate_spread
    misfit = tf.sqrt(1 + 2 * tf.square(error)) - 1 + tf.math.log(beliefs.log_rate_spread)
    losses = {
        "leak": surprise(any_leak, beliefs.leak),
        "source": urgency * any_leak * tf.reduce_sum(surprise(leaking, odds), axis=-1),
        "rate": tf.reduce_sum(tf.where(known, misfit, 0.0), axis=-1),
    }
    return {name: tf.reduce_mean(loss) for name, loss in losses.items()}, state


def _overall(losses: dict[str, Tensor]) -> Tensor:
    return sum(weight * losses[name] for name, weight in _LOSS_WEIGHTS.items())
