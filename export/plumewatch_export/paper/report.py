"""Words and draws the experiment."""

from plumewatch_export.paper.experiment import BUILT_IN, OURS, PAPER, Experiment
from plumewatch_export.reports.kit import Report
from plumewatch_export.trials import charts
from plumewatch_export.trials.grading import NO_LEAK

HEADER = ("Look-back", "Network", "Accuracy", "Over seeds", "Log loss", "Errors", "Windows")
_NETWORKS = (PAPER, BUILT_IN, OURS)
_CLASSES = ("1", "2", "3", "4", NO_LEAK)


def rows(found: Experiment) -> list[tuple[object, ...]]:
    table: list[tuple[object, ...]] = []
    for look_back in found.design.look_backs:
        for name in _NETWORKS:
            pooled = found.pooled(name, look_back)
            each = [run.answers[name].accuracy for run in found.runs if run.look_back == look_back]
            spread = f"{min(each):.1%} to {max(each):.1%}"
            figures = f"{pooled.accuracy:.1%}", spread, f"{pooled.log_loss:.3f}"
            table.append((look_back, name, *figures, pooled.errors, len(pooled.truth)))
    return table


def verdict(found: Experiment) -> str:
    ours, theirs = found.pooled(OURS), found.pooled(PAPER)
    ratio = f": {ours.errors / theirs.errors:.2f} times as many" if theirs.errors else ""
    return (
        f"On {len(ours.truth):,} simulated test windows, ours makes {ours.errors:,} errors and the "
        f"paper's network {theirs.errors:,}{ratio}."
    )


def report(found: Experiment) -> Report:
    page = Report("The published leak network and ours", verdict(found))
    page.paragraph(
        "Each seed simulates 160 scenarios of a 25 kg/s hydrogen leak in a module with 11 monitor "
        "points: 4 sources and no leak, 8 wind directions and 4 speeds. A fifth of the scenarios "
        "are the test. Both networks learn from the same windows, and answer from the same. Ours "
        "is also told the positions, and starts from the built-in weights."
    )
    page.table(HEADER, rows(found))
    for look_back in found.design.look_backs:
        page.heading(f"Confusion with a look-back of {look_back}")
        with page.chart("The likeliest class, in % of each row.", 9, 3.3) as figure:
            for axes, name in zip(figure.subplots(1, 3), _NETWORKS, strict=True):
                charts.confusion(axes, found.pooled(name, look_back).confusion, _CLASSES, _CLASSES)
                axes.set_title(name)
    page.heading("The search for the paper's network")
    with page.chart("Learning curves of the best.", 9, 3) as figure:
        charts.learning(figure.subplots(), found.searched[0].curves)
    page.table(
        ("Settings", "Validation accuracy"),
        [(str(each.settings), f"{each.accuracy:.1%}") for each in found.searched],
    )
    return page
