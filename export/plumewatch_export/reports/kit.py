"""Builds a report from headings, paragraphs, tables and charts. All text is escaped.

report = Report("Title", "One sentence under it.")
report.heading("Errors")
report.table(["Model", "MAE"], [["hybrid", 0.29]])
with report.chart("Caption") as figure:
    figure.subplots().plot(values)
report.write(path)
"""

import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.axis import Axis
from matplotlib.figure import Figure

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
_STYLE: Any = {
    "axes.prop_cycle": f"cycler(color={list(COLOURS)})",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "font.size": 9,
    "legend.frameon": False,
    "lines.linewidth": 1.2,
    "svg.fonttype": "none",
    "svg.hashsalt": "plumewatch",  # the same data gives the same file
    "text.parse_math": False,  # a tag may hold dollar signs
    "axes.formatter.use_mathtext": False,
}


class Report:
    def __init__(self, title: str, summary: str = "") -> None:
        self._title, self._summary = title, summary
        self._blocks: list[dict[str, Any]] = []

    def heading(self, text: str) -> None:
        self._blocks.append({"kind": "heading", "text": text})

    def paragraph(self, text: str) -> None:
        self._blocks.append({"kind": "paragraph", "text": text})

    def code(self, text: str) -> None:
        self._blocks.append({"kind": "code", "text": text})

    def table(self, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        """The first column names the row. Floats get four significant digits."""
        cells = [[f"{c:.4g}" if isinstance(c, float) else c for c in row] for row in rows]
        self._blocks.append({"kind": "table", "header": header, "rows": cells})

    @contextmanager
    def chart(self, caption: str, width: float = 9.0, height: float = 3.5) -> Iterator[Figure]:
        """Sizes are in inches. On a logarithmic axis, use `plain_ticks`."""
        with matplotlib.rc_context(_STYLE):
            figure = Figure((width, height), layout="constrained")
            yield figure
            drawn = io.StringIO()
            figure.savefig(
                drawn, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
            )
        svg = drawn.getvalue()
        self._blocks.append({"kind": "chart", "text": caption, "svg": svg[svg.index("<svg") :]})

    def html(self) -> str:
        templates = Environment(
            loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined
        )
        return templates.get_template("report.html").render(
            title=self._title, summary=self._summary, blocks=self._blocks
        )

    def write(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(self.html(), encoding="utf-8")


def plain_ticks(axis: Axis) -> None:
    """A logarithmic axis labels its ticks in TeX, which reports do not interpret."""
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter("")
