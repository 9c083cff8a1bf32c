"""Words and draws how a site's model was trained, and how it stands against the built-in one."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from plumewatch.site.areas import Area
from plumewatch_export.reports.kit import Report
from plumewatch_export.simulation.chance import Floats
from plumewatch_export.site_model.exam import Comparison, Marks
from plumewatch_export.trials import charts
from plumewatch_export.trials.grading import NO_LEAK, confused_pairs, shares
from plumewatch_export.trials.winds import bearings

HEADER = ("", "Built-in", "This model")
_CONFUSED = 0.1  # of two sources' frames
_LEAST_FRAMES = 20  # behind a point on a chart
_COMPASS = ("N", "NE", "E", "SE", "S", "SW", "W", "NW")
_SPEEDS = (1, 2, 4, 6)


def rows(comparison: Comparison) -> list[tuple[str, str, str]]:
    before, after = _figures(comparison.built_in), _figures(comparison.trained)
    return [(name, before[name], after[name]) for name in before]


def verdict(comparison: Comparison) -> str:
    gain, margin = comparison.gain
    if gain > margin:
        finding = "beats the built-in one"
    elif gain < -margin:
        finding = "is worse than the built-in one"
    else:
        finding = "is not clearly better than the built-in one"
    grounds = (
        f"log loss {-gain:+.3f} ± {margin:.3f}" if math.isfinite(margin) else "too few to tell"
    )
    return f"This model {finding} on {comparison.title} ({grounds})."


def report(area: Area, about: str, curves: charts.Curves, exams: Sequence[Comparison]) -> Report:
    """The charts are of the first exam."""
    exam, names = exams[0], [source.name for source in area.sources]
    page = Report(f"Leak model for {area.name}", verdict(exam))
    for each in exams:
        page.heading(f"On {each.title}")
        page.table(HEADER, rows(each))
    page.paragraph(
        "Accuracy and log loss are by frame, from when a leak's gas first reaches a detector. The "
        "other rows are the gateway's alarms, over all releases, even those that no detector saw. "
        "± is a 95 % interval over scenarios."
    )
    page.heading("Training")
    page.paragraph(about)
    with page.chart("Learning curves.", 9, 3) as figure:
        charts.learning(figure.subplots(), curves)

    page.heading("Confusion and calibration")
    counts, classes = exam.trained.answers.confusion, [*names, NO_LEAK]
    caption = (
        "This model's likeliest answer, in % of each row; and how often a stated chance holds."
    )
    with page.chart(caption, 9, 4.4) as figure:
        left, right = figure.subplots(1, 2)
        charts.confusion(left, counts, classes, classes)
        _calibration(right, exam)

    page.heading("Accuracy by wind and rate")
    with page.chart("The share of leak frames in which the true source is likeliest.") as figure:
        _by_conditions(figure.subplots(1, 3, sharey=True), exam)

    page.heading("Sources that this layout cannot tell apart")
    if pairs := confused_pairs(shares(counts[:-1, :-1]), _CONFUSED):
        page.table(
            ("Sources", "Taken for each other"),
            [(f"{names[a]} and {names[b]}", f"{share:.0%} of frames") for a, b, share in pairs],
        )
        page.paragraph("`plumewatch-export coverage` proposes positions that separate them.")
    else:
        page.paragraph(f"None: no two are taken for each other in {_CONFUSED:.0%} of their frames.")
    return page


def _figures(marks: Marks) -> dict[str, str]:
    scores = marks.scores
    wait = scores.minutes_to_name
    return {
        "Log loss": f"{marks.answers.log_loss:.3f}",
        "Accuracy": f"{marks.answers.accuracy:.1%}",
        "Detected": f"{scores.detected} of {scores.releases}",
        "Located": f"{scores.located} of {scores.releases}",
        "Wrong-name": f"{scores.wrong_name:.1%}",
        "Named": f"{scores.named:.1%}",
        "Time to name": f"{wait:.1f} min" if math.isfinite(wait) else "most are not",
        "Raised": str(scores.raised),
        "Unlogged": f"{scores.unlogged:.1%}",
    }


def _both(exam: Comparison) -> list[tuple[Marks, dict[str, Any]]]:
    return [
        (exam.trained, {"label": "This model", "marker": "o"}),
        (exam.built_in, {"label": "Built-in", "marker": "s", "linestyle": "--"}),
    ]


def _means(groups: Floats, values: Floats, count: int) -> Floats:
    sizes = np.bincount(groups.astype(int), minlength=count)
    totals = np.bincount(groups.astype(int), values, count)
    return np.asarray(totals / np.where(sizes >= _LEAST_FRAMES, sizes, np.nan))


def _calibration(axes: Axes, exam: Comparison) -> None:
    axes.plot([0, 1], [0, 1], color="#bbbbbb")
    for marks, style in _both(exam):
        chances = marks.answers.chances[:, :-1]
        held = (marks.answers.truth[:, None] == np.arange(chances.shape[1])).ravel()
        tenths = np.minimum(10 * chances.ravel(), 9)
        axes.plot(_means(tenths, chances.ravel(), 10), _means(tenths, held, 10), **style)
    axes.set(xlabel="Chance given to a source", ylabel="How often it was that source")
    axes.legend()


def _by_conditions(panels: Sequence[Axes], exam: Comparison) -> None:
    wind, rate = exam.conditions()
    answers = exam.trained.answers
    leaking = answers.truth < answers.chances.shape[1] - 1
    blowing, rated = leaking & np.isfinite(wind[:, 0]), leaking & np.isfinite(rate)
    edges = np.unique(np.quantile(rate[rated], [0.25, 0.5, 0.75])) if rated.any() else np.ones(1)
    groupings = [
        ("Wind from", blowing, np.rint(bearings(wind) / 45) % 8, _COMPASS),
        ("Wind, m/s", blowing, np.digitize(np.hypot(*wind.T), _SPEEDS), _bands(_SPEEDS)),
        ("Rate, kg/h", rated, np.digitize(rate, edges), _bands(edges.tolist())),
    ]
    for axes, (title, known, groups, labels) in zip(panels, groupings, strict=True):
        for marks, style in _both(exam):
            axes.plot(100 * _means(groups[known], marks.answers.right[known], len(labels)), **style)
        axes.set_xticks(range(len(labels)), labels)
        axes.set(xlabel=title, ylim=(0, 102))
    panels[0].set_ylabel("Right, %")
    panels[0].legend()


def _bands(edges: Sequence[float]) -> list[str]:
    marks = [f"{float(f'{edge:.2g}'):g}" for edge in edges]
    return [f"<{marks[0]}", *map("-".join, pairwise(marks)), f"≥{marks[-1]}"]
