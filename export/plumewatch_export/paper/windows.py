"""Scenarios cut into the labelled windows that the published network learns from."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from plumewatch.core.leak.background import Array
from plumewatch.core.leak.windowed import encode
from plumewatch.models.windowed_spec import WindowedSpec, places_of
from plumewatch.site.areas import Area
from plumewatch_export.trials.grading import SKIP, Indices

LOOK_BACK = 11


class Labelled(NamedTuple):
    """One scenario, by frame."""

    gas: Array  # ppm over background, by detector
    wind: Array
    labels: Indices  # a source, the number of sources for no leak, or SKIP

    def ends(self, look_back: int) -> Indices:
        return np.flatnonzero(self.labels[look_back - 1 :] != SKIP) + look_back - 1


class Windows(NamedTuple):
    inputs: Array  # [window, frame, input]
    labels: Indices

    @classmethod
    def cut(cls, scenarios: Sequence[Labelled], spec: WindowedSpec) -> Self:
        inputs, labels = [], []
        for scenario in scenarios:
            ends = scenario.ends(spec.look_back)
            if len(ends):
                frames = encode(scenario.gas, scenario.wind, spec)
                every = sliding_window_view(frames, spec.look_back, axis=0).swapaxes(1, 2)
                inputs.append(every[ends - (spec.look_back - 1)])
                labels.append(scenario.labels[ends])
        return cls(np.concatenate(inputs), np.concatenate(labels))


def scaled_to(training: Sequence[Labelled], area: Area, look_back: int) -> WindowedSpec:
    """The highest values in the training scenarios are scaled to 1."""
    gas = np.nan_to_num(np.concatenate([scenario.gas for scenario in training]))
    wind = np.nan_to_num(np.concatenate([scenario.wind for scenario in training]))
    detectors, sources = places_of(area)
    # A detector that no gas reached would otherwise have its noise scaled up to a full signal.
    least = max(0.02 * float(gas.max()), 1e-3)
    return WindowedSpec(
        detectors=detectors,
        sources=sources,
        period_s=area.period_s,
        look_back=look_back,
        most_ppm=tuple(np.maximum(gas.max(axis=0), least).tolist()),
        most_m_s=max(float(np.hypot(*wind.T).max()), 1.0),
    )
