"""Where a site lies outside what its leak model was trained on, and what that costs."""

import numpy as np

from plumewatch.models.leak_spec import LeakSpec
from plumewatch.models.model import Model
from plumewatch.site.areas import Area
from plumewatch.site.geometry import detector_positions, source_positions

_REMEDY = "`plumewatch-export leak SITE` trains a model for this site."


def notes(area: Area, model: Model) -> list[str]:
    """Sentences for `check`. None of them stops the area from running."""
    spec = model.manifest.spec
    if not isinstance(spec, LeakSpec):
        return []
    found = _distance_notes(area, *spec.trained.distance_m)
    sizes = [
        (len(area.detectors), spec.trained.detectors, "detectors"),
        (len(area.sources), spec.trained.sources, "sources"),
        (area.period_s, spec.trained.period_s, "seconds a frame"),
    ]
    costs = {
        (
            "detectors",
            False,
        ): "a faulty detector is hard to tell from a leak, and names come slowly",
        ("seconds a frame", False): "evidence fades sooner, so names come later and last less long",
        ("seconds a frame", True): "the wind's swings are averaged away, so names come later",
    }
    for value, (least, most), what in sizes:
        if not least <= value <= most:
            cost = costs.get((what, value > most), "its probabilities are less well calibrated")
            found.append(
                f"It has {value:g} {what}, and the model was trained on {least:g} to {most:g}: "
                f"{cost}. {_REMEDY}"
            )
    if area.wind is None:
        found.append(
            "It has no wind tags. Leaks are detected, but a source is named only when the pattern "
            "of readings settles it."
        )
    return found


def _distance_notes(area: Area, least: float, most: float) -> list[str]:
    distances = np.linalg.norm(detector_positions(area)[:, None] - source_positions(area), axis=-1)
    found = []
    for source, own in zip(area.sources, distances.T, strict=True):
        nearest, metres = area.detectors[int(own.argmin())].tag, own.min()
        if metres < least:
            found.append(
                f"{nearest} is {metres:.1f} m from {source.name}, closer than the {least:g} m that "
                "the model was trained on. Leaks there are detected, but the rate may be far out."
            )
        elif metres > most:
            found.append(
                f"The nearest detector to {source.name} is {metres:.0f} m away, past the "
                f"{most:g} m of the model's training. Only large leaks there are seen, and they "
                "may be reported as unlisted."
            )
    return found
