"""The network. One set of weights serves every detector and every source, so any layout fits.

Each frame, what a detector read is weighed against where it stands from each source, and summed
over detectors. A GRU for each source accumulates that. Sources meet through a maximum, before the
GRU and after it, so that one which explains the gas better takes it from the others.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from plumewatch_export.leak import features
from plumewatch_export.leak.features import Tensor

UNITS = 40
_DETECTOR, _PAIR, _SOURCE, _HEAD = 24, 16, 32, 32
_RATE_SCALE = 4.0


class Beliefs(NamedTuple):
    """Log odds, but for the rate. The first two are [frame, area], and the rest add source."""

    leak: Tensor  # gas is escaping, and has reached a detector since it began
    unlisted: Tensor  # given a leak: from a source that the site file does not list
    sources: Tensor  # given a leak: from this source. Two may be true at once
    log_rate: Tensor  # given that: the natural log of its kg/h
    log_rate_spread: Tensor  # and the standard deviation of that


class Mix(keras.layers.Layer):  # type: ignore[misc]
    """A dense layer over the first axis."""

    def __init__(self, inputs: int, outputs: int, name: str, scale: float = 1.0) -> None:
        super().__init__(name=name)
        spread = keras.initializers.VarianceScaling(scale, mode="fan_out")
        self.kernel = self.add_weight((outputs, inputs), spread, name="kernel")
        self.bias = self.add_weight((outputs, 1), "zeros", name="bias")
        self.built = True

    def call(self, x: Tensor) -> Tensor:
        outputs, inputs = self.kernel.shape
        mixed = tf.matmul(self.kernel.value, tf.reshape(x, [inputs, -1])) + self.bias.value
        return tf.reshape(mixed, tf.concat([[outputs], tf.shape(x)[1:]], axis=0))


class LeakNetwork(keras.Model):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name="leak")
        pooled = 2 * _PAIR + features.SOURCE
        self.detector = Mix(features.DETECTOR, _DETECTOR, "detector")
        self.detector_air = Mix(features.AIR, _DETECTOR, "detector_air", 0.3)
        self.pair_detector = Mix(_DETECTOR, _PAIR, "pair_detector")
        self.pair = Mix(features.PAIR, _PAIR, "pair")
        self.pair_again = Mix(_PAIR, _PAIR, "pair_again", 2.0)
        self.gate = Mix(_DETECTOR, _PAIR, "gate")
        self.source = Mix(pooled, _SOURCE, "source")
        self.source_air = Mix(features.AIR, _SOURCE, "source_air", 0.3)
        self.rivals = Mix(_SOURCE, _SOURCE, "rivals", 0.5)
        self.source_again = Mix(_SOURCE + features.SOURCE, _SOURCE, "source_again")
        self.gru = keras.layers.GRU(UNITS, return_sequences=True, name="gru")
        self.gru.build((None, None, _SOURCE))
        self.head = Mix(UNITS, _HEAD, "head")
        self.score = Mix(UNITS, 1, "score")
        self.area = Mix(2 * UNITS, _HEAD, "area")
        self.head_area = Mix(_HEAD, _HEAD, "head_area", 0.5)
        self.area_out = Mix(_HEAD, 2, "area_out", 0.3)
        self.source_out = Mix(_HEAD + UNITS + 1, 3, "source_out", 0.3)
        self.built = True
        self._remember_long()

    def call(self, inputs: tuple[Tensor, Tensor, Tensor, Tensor]) -> tuple[Beliefs, Tensor, Tensor]:
        return self.run(*inputs, recur=self._recur)

    def run(self, *inputs: Tensor, recur: Callable[..., Tensor]) -> tuple[Beliefs, Tensor, Tensor]:
        """From readings, air, offsets and state [area, source, unit]: beliefs, exposure, state."""
        *sensed, state = inputs
        steps, exposure = self.encode(*sensed)
        states = recur(steps, tf.reshape(state, [-1, UNITS]))
        states = tf.reshape(states, tf.concat([[-1], tf.shape(state)], axis=0))
        return self.decode(states), exposure, states[-1]

    def encode(self, readings: Tensor, air: Tensor, offsets: Tensor) -> tuple[Tensor, Tensor]:
        """The GRU's input [frame, area x source, feature], and exposure [frame, area, source]."""
        given = features.describe(readings, air, offsets)
        detector = tf.nn.relu(self.detector(given.detector) + self.detector_air(given.air))
        pair = tf.nn.relu(self.pair(given.pair) + self.pair_detector(detector))
        pair = tf.nn.relu(self.pair_again(pair)) * (tf.sigmoid(self.gate(detector)) * given.working)
        total = tf.reduce_sum(pair, axis=1, keepdims=True)
        # The log keeps a site of many detectors in the range of one with few.
        pooled = [tf.math.log(1 + total), total / (_total_working(given.working) + 1), given.source]
        source = tf.nn.relu(self.source(tf.concat(pooled, axis=0)) + self.source_air(given.air))
        rivals = self.rivals(tf.reduce_max(source, axis=2, keepdims=True))
        mixed = self.source_again(tf.concat([source, given.source], axis=0)) + rivals
        steps = tf.transpose(tf.squeeze(tf.nn.leaky_relu(mixed), 1), [2, 3, 1, 0])
        exposure = tf.transpose(tf.squeeze(given.exposure, [0, 1]), [1, 2, 0])
        return tf.reshape(steps, [tf.shape(steps)[0], -1, _SOURCE]), exposure

    def _recur(self, steps: Tensor, state: Tensor) -> Tensor:
        states = self.gru(tf.transpose(steps, [1, 0, 2]), initial_state=state)
        return tf.transpose(states, [1, 0, 2])

    def decode(self, states: Tensor) -> Beliefs:
        """`states` is [frame, area, source, unit]."""
        states = tf.transpose(states, [3, 2, 0, 1])
        score = 4 * self.score(states)
        score -= tf.reduce_max(score, axis=1, keepdims=True)
        score -= tf.math.log(tf.reduce_sum(tf.exp(score), axis=1, keepdims=True))
        likeliest = tf.reduce_sum(tf.exp(score) * states, axis=1, keepdims=True)
        strongest = tf.reduce_max(states, axis=1, keepdims=True)
        area = tf.nn.relu(self.area(tf.concat([likeliest, strongest], axis=0)))
        head = tf.nn.relu(self.head(states) + self.head_area(area))
        share = tf.math.log(tf.exp(score) + 0.002) - tf.math.log(1.002 - tf.exp(score))
        by_source = self.source_out(tf.concat([head, states, 0.2 * share], axis=0))
        odds, rate, spread = tf.unstack(tf.transpose(by_source, [0, 2, 3, 1]), 3)
        leak, unlisted = tf.unstack(tf.squeeze(3 * self.area_out(area), 1), 2)
        odds = 2 * odds + 0.5 * tf.transpose(tf.squeeze(share, 0), [1, 2, 0])
        return Beliefs(leak, unlisted - 2, odds, _RATE_SCALE * rate, 0.2 + 3 * tf.sigmoid(spread))

    def named_weights(self) -> dict[str, Any]:
        return {
            f"{layer.name}.{weight.name}": weight
            for layer in self.layers
            for weight in layer.weights
        }

    def _remember_long(self) -> None:
        """Starts with memories of 2 to 300 frames, which training is slow to find."""
        bias = self.gru.cell.bias.numpy()
        bias[0, :UNITS] = tf.linspace(0.0, 5.7, UNITS)
        self.gru.cell.bias.assign(bias)


def _total_working(working: Tensor) -> Tensor:
    return tf.reduce_sum(working, axis=1, keepdims=True)
