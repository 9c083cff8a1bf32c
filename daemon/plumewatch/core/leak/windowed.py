"""Evidence from the published network, which classifies the last few frames of one layout."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from plumewatch.core.leak.background import Array
from plumewatch.core.leak.scorer import Evidence
from plumewatch.core.leak.senses import CALM_M_S, EXCESS, Sensed
from plumewatch.errors import UserError
from plumewatch.models.model import Model
from plumewatch.models.windowed_spec import WindowedSpec, places_of
from plumewatch.site.areas import Area

SECTORS = 8


def encode(gas: Array, wind: Array, spec: WindowedSpec) -> Array:
    """The network's inputs, along the last axis: gas and speed from 0 to 1, then the sector.

    The sectors start with north and go clockwise. A calm or an unknown wind is in none.
    """
    east, north = np.nan_to_num(wind[..., :1]), np.nan_to_num(wind[..., 1:])
    speed = np.hypot(east, north)
    sector = np.rint(np.arctan2(-east, -north) * SECTORS / math.tau) % SECTORS
    inputs = [
        np.nan_to_num(gas) / spec.most_ppm,
        speed / spec.most_m_s,
        (sector == np.arange(SECTORS)) & (speed > CALM_M_S),
    ]
    return np.concatenate(inputs, axis=-1).clip(0, 1).astype(np.float32)


class WindowedScorer:
    """An area's state is its last window, encoded."""

    def __init__(self, model: Model, spec: WindowedSpec) -> None:
        self._model, self._spec = model, spec

    def fresh_state(self, area: Area) -> Array:
        spec, (detectors, sources) = self._spec, places_of(area)
        differences = {
            "detectors, or their order or positions,": spec.detectors != detectors,
            "sources, or their order or positions,": spec.sources != sources,
            "frames": spec.period_s != area.period_s,
        }
        if what := next(filter(differences.get, differences), None):
            raise UserError(
                f"the model of area {area.name!r} serves one layout, and the area's {what} differ "
                "from it. Make it again with `plumewatch-export leak SITE --method paper`."
            )
        try:
            state = encode(
                np.zeros((spec.look_back, len(detectors))), np.zeros((spec.look_back, 2)), spec
            )
            (chances,) = self._model.run({"window": state[None]})
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise UserError(
                f"the leak model does not run on area {area.name!r}: {error}"
            ) from error
        if chances.shape != (1, len(sources) + 1) or not np.isfinite(chances).all():
            raise UserError(f"the leak model gives unusable outputs for area {area.name!r}")
        return state

    def score(
        self, ppm: Array, wind: Array, sensed: Sensed, states: Array
    ) -> tuple[Evidence, Array]:
        look_back = self._spec.look_back
        arrived = encode(sensed.readings[EXCESS], wind, self._spec)
        series = np.concatenate([states.transpose(1, 0, 2)[1:], arrived])
        windows = sliding_window_view(series, look_back, axis=0).swapaxes(2, 3)
        (chances,) = self._model.run({"window": windows.reshape(-1, *states.shape[1:]).copy()})
        sources = chances[:, :-1].reshape(*ppm.shape[:2], -1)
        leak = sources.sum(axis=-1)
        evidence = Evidence(
            leak=leak,
            unlisted=np.zeros_like(leak),
            sources=sources / np.maximum(leak[..., None], 1e-20),
            log_rate=np.full_like(sources, np.nan),
            log_rate_spread=np.full_like(sources, np.inf),
        )
        return evidence, windows[-1]
