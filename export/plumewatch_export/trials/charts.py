"""Charts that several reports on leak models share."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from plumewatch_export.simulation.chance import Floats
from plumewatch_export.trials.grading import shares

_MOST_NUMBERED, _MOST_NAMED = 12, 45  # classes


class Curves(NamedTuple):
    """Losses as training went on."""

    unit: str
    at: Sequence[int]
    training: Sequence[float]
    validation: Sequence[float]


def confusion(axes: Axes, counts: Floats, rows: Sequence[str], columns: Sequence[str]) -> None:
    """Each row is shown as percentages of itself."""
    percent = 100 * shares(counts)
    axes.imshow(percent, cmap="Blues", vmin=0, vmax=100, interpolation="none", aspect="auto")
    axes.set(xlabel="Answer", ylabel="Truth")
    if len(columns) <= _MOST_NAMED:
        size = 9 if len(columns) <= _MOST_NUMBERED else 5
        axes.set_xticks(range(len(columns)), columns, rotation=40, ha="right", fontsize=size)
        axes.set_yticks(range(len(rows)), rows, fontsize=size)
    if len(columns) <= _MOST_NUMBERED:
        for (row, column), value in np.ndenumerate(percent):
            if value >= 0.5:
                ink = "white" if value > 55 else "black"
                axes.text(column, row, f"{value:.0f}", ha="center", va="center", color=ink)


def learning(axes: Axes, curves: Curves) -> None:
    axes.plot(curves.at, curves.training, label="Training")
    axes.plot(curves.at, curves.validation, label="Validation", linestyle="--")
    axes.set(xlabel=curves.unit, ylabel="Loss")
    axes.legend()
