"""The five ways to maintain a surrogate that Palotai and colleagues compare.

Each takes rows in order, one or many at a time, in standard deviations of the offline data.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from plumewatch.core.surrogate.predictor import Array
from plumewatch.site.surrogates import StrategyName
from plumewatch_export.surrogate.network import Network

BATCH = 5
REPLAY_SHARE = 0.01
MOST_KEPT = 2000

Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class Syllabus:
    """What a strategy has been taught already, and how hard it studies."""

    x: Array
    y: Array
    penalty: float
    weights: Array | None = None
    rate: float = 1e-4  # Adam's, in an incremental update
    iterations: int = 20  # of L-BFGS, in a cumulative update


class Strategy(ABC):
    def __init__(self, network: Network, syllabus: Syllabus) -> None:
        self.network = network
        self._syllabus = syllabus
        self._mlp = network.mlp(
            solver="adam", learning_rate_init=syllabus.rate, alpha=0.0, shuffle=False
        )
        self._kept_x, self._kept_y = syllabus.x[:0], syllabus.y[:0]
        self._kept = 0  # rows, ever

    @abstractmethod
    def learn(self, x: Array, y: Array, breaches: Flags) -> None:
        """Replaces `network`, if the strategy sees cause to."""

    def _step(self, x: Array, y: Array) -> None:
        self._mlp.partial_fit(x, self.network.targets(x, y))
        self.network = Network.of(self._mlp)

    def _keep(self, x: Array, y: Array) -> None:
        self._kept_x, self._kept_y = np.vstack([self._kept_x, x]), np.vstack([self._kept_y, y])
        self._kept += len(x)
        if len(self._kept_x) > MOST_KEPT:  # so that an update's cost stops growing
            self._kept_x, self._kept_y = self._kept_x[-MOST_KEPT:], self._kept_y[-MOST_KEPT:]

    def _refit(self) -> None:
        """On the syllabus and every row kept since."""
        taught = self._syllabus
        x, y = np.vstack([taught.x, self._kept_x]), np.vstack([taught.y, self._kept_y])
        weights = taught.weights
        if weights is not None:
            weights = np.append(weights, np.ones(len(self._kept_x)))
        self.network = self.network.fitted(x, y, taught.penalty, taught.iterations, weights)
        self.network.copy_into(self._mlp)


class Incremental(Strategy):
    """A gradient step on each row."""

    def learn(self, x: Array, y: Array, breaches: Flags) -> None:
        for n in range(len(x)):
            self._step(x[n : n + 1], y[n : n + 1])


class MiniBatch(Strategy):
    """A gradient step on every five rows."""

    def learn(self, x: Array, y: Array, breaches: Flags) -> None:
        self._keep(x, y)
        while len(self._kept_x) >= BATCH:
            self._step(self._kept_x[:BATCH], self._kept_y[:BATCH])
            self._kept_x, self._kept_y = self._kept_x[BATCH:], self._kept_y[BATCH:]


class Replay(Strategy):
    """A gradient step on each row, together with a random 1 % of the offline set."""

    def __init__(self, network: Network, syllabus: Syllabus) -> None:
        super().__init__(network, syllabus)
        self._random = np.random.default_rng(0)

    def learn(self, x: Array, y: Array, breaches: Flags) -> None:
        taught = self._syllabus
        count = max(1, round(REPLAY_SHARE * len(taught.x)))
        for row, label in zip(x, y, strict=True):
            old = self._random.choice(len(taught.x), count, replace=False)
            self._step(np.vstack([row, taught.x[old]]), np.vstack([label, taught.y[old]]))


class Cumulative(Strategy):
    """A refit on the offline set and every row since."""

    def learn(self, x: Array, y: Array, breaches: Flags) -> None:
        self._keep(x, y)
        self._refit()


class Hybrid(Incremental):
    """Incremental, and after every five breaches a refit on the offline set and the breaches."""

    def learn(self, x: Array, y: Array, breaches: Flags) -> None:
        super().learn(x, y, breaches)
        batches = self._kept // BATCH
        self._keep(x[breaches], y[breaches])
        if self._kept // BATCH > batches:
            self._refit()


STRATEGIES: dict[StrategyName, type[Strategy]] = {
    "incremental": Incremental,
    "mini-batch": MiniBatch,
    "replay": Replay,
    "cumulative": Cumulative,
    "hybrid": Hybrid,
}


def modified_mase(previous: Array, current: Array, y: Array) -> float:
    """At one point, the error before an update over the error after it. Above 1 is a gain."""
    before, after = (float(np.nanmean(abs(y - each))) for each in (previous, current))
    return before / max(after, 1e-12)
