"""What the decision needs from a model, and how the site-independent GRU supplies it."""

from typing import NamedTuple, Protocol

import numpy as np

from plumewatch.core.leak.background import Array
from plumewatch.core.leak.senses import AIR_ROWS, READING_ROWS, Sensed
from plumewatch.errors import UserError
from plumewatch.models.leak_spec import CONTRACT, LeakSpec
from plumewatch.models.model import Model
from plumewatch.site.areas import Area

OUTPUTS = ["leak", "unlisted", "sources", "log_rate", "log_rate_spread", "exposure", "next_state"]


class Evidence(NamedTuple):
    """`leak` and `unlisted` are [frame, area]; the rest are [frame, area, source]."""

    leak: Array  # the chance that gas is escaping
    unlisted: Array  # given that, the chance that it is from no listed source
    sources: Array  # given that, the chance for each source
    log_rate: Array  # natural log of kg/h; NaN if the model gives none
    log_rate_spread: Array  # its standard deviation


class Scorer(Protocol):
    """One for each model. It keeps nothing of any area: the monitor holds their states."""

    def fresh_state(self, area: Area) -> Array:
        """Raises UserError if the model does not fit the area."""

    def score(
        self, ppm: Array, wind: Array, sensed: Sensed, states: Array
    ) -> tuple[Evidence, Array]:
        """From raw [frame, area, ...] readings and [area, ...] states: evidence, next states."""


class RecurrentScorer:
    def __init__(self, model: Model, spec: LeakSpec) -> None:
        self._model, self._spec = model, spec

    def fresh_state(self, area: Area) -> Array:
        if self._spec.contract != CONTRACT or self._model.output_names != OUTPUTS:
            raise UserError(
                f"the leak model of area {area.name!r} was made for another version of "
                "Plumewatch. Make it again with `plumewatch-export leak SITE`."
            )
        state = np.zeros((len(area.sources), self._spec.units), np.float32)
        self._try_on(area, state)
        return state

    def score(
        self, ppm: Array, wind: Array, sensed: Sensed, states: Array
    ) -> tuple[Evidence, Array]:
        leak, unlisted, sources, *rates, _, states = self._model.run(
            {**sensed._asdict(), "state": states}
        )
        return Evidence(_chance(leak), _chance(unlisted), _chance(sources), *rates), states

    def _try_on(self, area: Area, state: Array) -> None:
        """A graph that fails on this size of area must do so now, while it can be refused."""
        detectors, sources = len(area.detectors), len(area.sources)
        inputs = {
            "readings": np.ones((READING_ROWS, 1, 1, detectors), np.float32),
            "air": np.ones((AIR_ROWS, 1, 1), np.float32),
            "offsets": np.ones((1, 3, detectors, sources), np.float32),
            "state": state[None],
        }
        shapes = [(1, 1)] * 2 + [(1, 1, sources)] * 4 + [state[None].shape]
        try:
            outputs = self._model.run(inputs)
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise UserError(
                f"the leak model does not run on area {area.name!r}: {error}"
            ) from error
        if [o.shape for o in outputs] != shapes or not all(np.isfinite(o).all() for o in outputs):
            raise UserError(f"the leak model gives unusable outputs for area {area.name!r}")


def _chance(log_odds: Array) -> Array:
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * log_odds))
