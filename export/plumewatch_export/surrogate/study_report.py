"""A study, as a table and as an HTML report."""

from math import isnan

import msgspec
import numpy as np

from plumewatch.core.surrogate.predictor import Array
from plumewatch_export.reports.kit import COLOURS, Report, plain_ticks
from plumewatch_export.surrogate.graph import from_bundle
from plumewatch_export.surrogate.offline import thinned
from plumewatch_export.surrogate.study import BASELINE, IDEAL, OURS, Study

HEADER = ("method", "online error", "R²", "MAPE", "offline error", "MASE", "rate")
_MOST_POINTS = 750
_STRETCHES = 40


def table(study: Study) -> list[list[str]]:
    def cell(value: float | None, form: str) -> str:
        return "-" if value is None or isnan(value) else format(value, form)

    return [
        [
            name,
            cell(each.online_error, ".4f"),
            cell(each.online_r2, ".5f"),
            cell(each.online_mape, ".5f"),
            cell(each.offline_error, ".4f"),
            cell(each.mase, ".2f"),
            cell(each.rate, "g"),
        ]
        for name, each in study.scores.items()
    ]


def suggestion(study: Study) -> str:
    """In the site file's syntax."""
    lines = (
        f"  {{ tag = {msgspec.json.encode(tag).decode()}, tolerance = {tolerance} }},\n"
        for tag, tolerance in study.suggested_tolerances().items()
    )
    return f"outputs = [\n{''.join(lines)}]"


def summary(study: Study) -> str:
    references = int(np.isfinite(study.case.references).any(axis=1).sum())
    return (
        f"{len(study.labels):,} online rows scored, {references:,} of them references. "
        "Each is predicted before it is learned."
    )


def report(study: Study) -> Report:
    page = Report(f"Maintaining the surrogate {study.case.surrogate.name}", summary(study))
    page.table(HEADER, table(study))
    page.paragraph(
        "Errors are mean absolute errors in standard deviations of the offline data. The baseline "
        "is never updated, and the ideal model is trained on every row in advance. Each strategy "
        "has the best of its learning rates. Plumewatch is the gateway's corrector together with "
        "the retrainer. MASE is the median over updates; see below."
    )
    _adaptability(page, study)
    _robustness(page, study)
    _predictions(page, study)
    page.heading("Suggested tolerances")
    page.paragraph(
        "The ideal model stays within these on 19 rows in 20. Retraining cannot meet a tighter "
        "tolerance; choose a wider one if the predictions' users can bear it."
    )
    page.code(suggestion(study))
    return page


def _colours(study: Study) -> dict[str, str]:
    strategies = [name for name in study.scores if name not in (BASELINE, OURS, IDEAL)]
    chosen = dict(zip(reversed(strategies), COLOURS[1:], strict=False))
    return chosen | {BASELINE: "#555555", IDEAL: "#aaaaaa", OURS: COLOURS[0]}


def _stretches(values: Array) -> tuple[list[float], list[float]]:
    """The middle and the mean of each stretch of rows that has values."""
    known = np.flatnonzero(np.isfinite(values).any(axis=1))
    parts = np.array_split(known, min(_STRETCHES, len(known)))
    means = [float(np.nanmean(values[part])) for part in parts]
    return [float(part.mean()) for part in parts], means


def _adaptability(page: Report, study: Study) -> None:
    page.heading("Adaptability")
    scales = [each.scale for each in from_bundle(study.case.baseline)[1].outputs]
    colours = _colours(study)
    with page.chart("Error over time. Lower is better.") as figure:
        axes = figure.subplots()
        for name, each in study.scores.items():
            errors = abs(each.trial.predictions - study.labels) / scales
            width = 2.2 if name == OURS else 1.1
            axes.plot(*_stretches(errors), label=name, color=colours[name], linewidth=width)
        axes.set(xlabel="online row", ylabel="error (deviations)", yscale="log")
        plain_ticks(axes.yaxis)
        figure.legend(loc="outside right center")
    updated = {name: each.trial.mase for name, each in study.scores.items() if each.trial.mase}
    caption = (
        "Modified MASE: a row's error before an update over its error after. Above 1 is a gain."
    )
    with page.chart(caption, height=2.8) as figure:
        axes = figure.subplots()
        axes.boxplot(list(updated.values()), tick_labels=list(updated), showfliers=False)
        axes.axhline(1, color="#aaaaaa", linewidth=0.8)


def _robustness(page: Report, study: Study) -> None:
    page.heading("Robustness")
    caption = (
        "Error on the online rows, and the final network's on the offline set. Where the process "
        "itself has changed, the offline set is out of date, and departing from it is right."
    )
    names, colours = list(study.scores), _colours(study)
    with page.chart(caption, height=2.8) as figure:
        for axes, title in zip(
            figure.subplots(1, 2, sharey=True), ("online", "offline"), strict=True
        ):
            errors = [getattr(each, f"{title}_error") for each in study.scores.values()]
            bars = axes.barh(names, errors, color=[colours[name] for name in names])
            axes.bar_label(bars, fmt="%.3g", padding=3)
            axes.set(title=f"{title} error (deviations)", ylim=(len(names) - 0.5, -0.5))
            axes.margins(x=0.15)


def _predictions(page: Report, study: Study) -> None:
    page.heading("Predictions over time")
    rows, colours = thinned(len(study.labels), _MOST_POINTS), _colours(study)
    for n, tag in enumerate(study.case.surrogate.output_tags):
        with page.chart(f"{tag}, and the error of each prediction.", height=3.4) as figure:
            values, errors = figure.subplots(2, sharex=True, height_ratios=(3, 2))
            measured = study.labels[rows, n]
            values.plot(rows, measured, ".", color="#999999", markersize=3, label="measured")
            for name in (BASELINE, "hybrid", OURS):
                predicted = study.scores[name].trial.predictions[rows, n]
                values.plot(rows, predicted, color=colours[name], linewidth=0.6, label=name)
                errors.plot(rows, predicted - measured, color=colours[name], linewidth=0.6)
            values.set(title=tag)
            errors.set(xlabel="online row", ylabel="error")
            figure.legend(loc="outside right center")
