"""Words and draws a coverage study."""

import math
from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes

from plumewatch.site.areas import Area
from plumewatch_export.coverage.placement import COVERED
from plumewatch_export.coverage.spots import positions_in
from plumewatch_export.coverage.study import Option, Study
from plumewatch_export.coverage.survey import Survey
from plumewatch_export.reports.kit import COLOURS, Report
from plumewatch_export.simulation.chance import Floats
from plumewatch_export.trials import charts
from plumewatch_export.trials.grading import confused_pairs, gain, shares
from plumewatch_export.trials.leaks import LEAD, usual_frames
from plumewatch_export.trials.winds import bearings

_FIGURES = ("Detected", "Time to detect", "Named", "Time to name", "Wrong first name")
SOURCE_HEADER = ("Source", *_FIGURES)
LAYOUT_HEADER = ("Layout", "Detectors", *_FIGURES)
POSITION_HEADER = ("layout", "x", "y", "z")
_CONFUSED = 0.05  # of two sources' leaks
_MOST_LABELLED = 16


def source_rows(study: Study) -> list[tuple[str, ...]]:
    sources, survey = study.brief.area.sources, study.present.survey
    return [(s.name, *_figures(survey.of_source(n), len(sources))) for n, s in enumerate(sources)]


def layout_rows(study: Study) -> list[tuple[str, ...]]:
    return [
        (name, str(len(layout.detectors)), *_figures(survey, len(layout.sources)))
        for name, layout, survey in study.options
    ]


def position_rows(study: Study) -> Iterator[tuple[object, ...]]:
    for option in study.proposed, study.cover:
        for position in positions_in(study.brief.area, option.layout.detectors).tolist():
            yield option.name, *position


def terms(study: Study) -> str:
    layout = study.present.layout
    return (
        f"{len(study.present.survey.source)} simulated leaks of {study.brief.rate_kg_h:g} kg/h, "
        f"each watched for {usual_frames(layout) * layout.period_s / 60:g} minutes."
    )


def confusions(study: Study) -> str:
    names = [source.name for source in study.brief.area.sources]
    survey = study.present.survey
    mistaken = shares(survey.tally(survey.rival, len(names)))[:, :-1]
    pairs = [
        f"{names[a]} and {names[b]} ({p:.0%})" for a, b, p in confused_pairs(mistaken, _CONFUSED)
    ]
    if not pairs:
        return f"No two sources are confused in {_CONFUSED:.0%} of their leaks or more."
    more = f"; and {len(pairs) - 10} more pairs" if len(pairs) > 10 else ""
    return f"Confused, by a wrong name or a lasting doubt: {'; '.join(pairs[:10])}{more}."


def gains(ours: Survey, theirs: Survey) -> str:
    detected = gain(np.isfinite(ours.detected_s), np.isfinite(theirs.detected_s))
    named = gain(np.isfinite(ours.named_s), np.isfinite(theirs.named_s))
    points = [f"{100 * mean:+.0f} ± {100 * margin:.0f}" for mean, margin in (detected, named)]
    return "{} points detected, {} named".format(*points)


def verdict(study: Study) -> list[str]:
    return [
        f"Proposed against {other.name.lower()}: {gains(study.proposed.survey, other.survey)}."
        for other in (study.present, study.grid)
    ]


def report(study: Study) -> Report:
    area = study.brief.area
    names = [source.name for source in area.sources]
    page = Report(f"Coverage of {area.name}", terms(study))
    page.heading("The present layout")
    _maps(page, area, study.present)
    page.table(SOURCE_HEADER, source_rows(study))
    page.paragraph("Times are medians over the leaks that were detected, or named.")
    page.heading("Sources that are confused")
    page.paragraph(confusions(study))
    with page.chart(
        "The first name given, in % of each source's leaks; and the winds.", 9, 4.2
    ) as f:
        counts = study.present.survey.tally(study.present.survey.first_name, len(names))
        charts.confusion(f.add_subplot(1, 2, 1), counts, names, [*names, "No name"])
        _rose(f.add_subplot(1, 2, 2, projection="polar"), study.winds[:, LEAD:])
    page.heading("Other layouts")
    page.paragraph(" ".join(verdict(study)))
    page.table(LAYOUT_HEADER, layout_rows(study))
    page.paragraph(
        "Proposed is the layout that best sees the sources and tells them apart. Set cover is the "
        f"fewest detectors that see {COVERED:.0%} of the leaks that any spot sees. Even grid is "
        "the better of two. Positions were chosen on other leaks than these. ± is a 95 % interval."
    )
    for option in study.options[1:]:
        _maps(page, area, option)
    page.heading("Positions")
    page.paragraph(f"In the site file's coordinates ({area.position_unit}).")
    page.table(POSITION_HEADER, ([str(cell) for cell in row] for row in position_rows(study)))
    return page


def _figures(survey: Survey, sources: int) -> tuple[str, ...]:
    return (
        f"{survey.detected:.0%}",
        _usual_wait(survey.detected_s),
        f"{survey.named:.0%}",
        _usual_wait(survey.named_s),
        f"{survey.misnamed(sources):.0%}",
    )


def _usual_wait(seconds: Floats) -> str:
    ended = seconds[np.isfinite(seconds)]
    if not len(ended):
        return "never"
    median = np.median(ended)
    return f"{median:.0f} s" if median < 120 else f"{median / 60:.0f} min"


def _maps(page: Report, area: Area, option: Option) -> None:
    detectors, sources = option.layout.detectors[:, :2].T, option.layout.sources[:, :2].T
    named = [100 * option.survey.of_source(n).named for n in range(len(area.sources))]
    width, depth = np.ptp(np.hstack([detectors, sources]), axis=1) + 5
    caption = f"{option.name}: detectors (triangles), and sources by how often they are named."
    with page.chart(caption, 9, float(np.clip(7.5 * depth / width, 3, 6))) as figure:
        axes = figure.subplots()
        axes.scatter(detectors[0], detectors[1], s=55, c=COLOURS[1], marker="^", zorder=3)
        dots = axes.scatter(
            sources[0], sources[1], s=170, c=named, cmap="Blues", vmin=0, vmax=100, edgecolors="k"
        )
        figure.colorbar(dots, label="Named, %", shrink=0.8)
        if len(named) <= _MOST_LABELLED:
            labels = [f"{s.name} {n:.0f}%" for s, n in zip(area.sources, named, strict=True)]
            _label(axes, sources, labels, 10)
        if option.name == "Present" and len(area.detectors) <= _MOST_LABELLED:
            _label(axes, detectors, [detector.tag for detector in area.detectors], -14)
        axes.set(xlabel="Metres east", ylabel="Metres north")
        axes.margins(0.12)
        axes.set_aspect("equal", "datalim")


def _label(axes: Axes, points: Floats, labels: list[str], above: float) -> None:
    for (east, north), label in zip(points.T, labels, strict=True):
        axes.annotate(label, (east, north), (0, above), textcoords="offset points", ha="center")


def _rose(axes: Axes, winds: Floats) -> None:
    """With north up and turning clockwise, a bearing b is drawn at 90° - b."""
    sectors = np.rint(bearings(winds).ravel() / 22.5).astype(int) % 16
    percent = 100 * np.bincount(sectors, minlength=16) / len(sectors)
    axes.bar(math.pi / 2 - np.radians(22.5 * np.arange(16)), percent, math.radians(20))
    axes.set_xticks(np.radians([0, 90, 180, 270]), ["E", "N", "W", "S"])
    axes.set_title("Wind from, % of the time")
