"""Build one self-contained HTML page, with no script and no network. All text is escaped."""

from __future__ import annotations

import base64
import html
import io
import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sim2real_ros.inputs.errors import require
from sim2real_ros.inputs.files import write_whole
from sim2real_ros.inputs.text import one_line, printable
from sim2real_ros.robot.quantities import Array

# Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE = "#0072B2"
ORANGE = "#E69F00"
GREEN = "#009E73"
RED = "#D55E00"
PURPLE = "#CC79A7"
SKY = "#56B4E9"

_DPI = 100
_WIDTH = 11  # inches
# The margins of `new_fixed_plot`, in inches.
_BESIDE_PANEL = 0.82  # y tick labels of up to nine characters
_ABOVE_PANEL = 0.28  # a title
_BELOW_PANEL = 0.25  # x tick labels
_RIGHT_EDGE = 0.1
_LEGEND_HEIGHT = 0.3
_X_LABEL_HEIGHT = 0.2

_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2430; max-width: 1100px; margin: 2em auto;
       padding: 0 1em; overflow-wrap: break-word; }
h2 { margin-top: 1.8em; border-bottom: 1px solid #d5dae1; }
table { border-collapse: collapse; margin: .8em 0; font-variant-numeric: tabular-nums; }
th, td { text-align: left; padding: .25em 1.4em .25em 0; border-bottom: 1px solid #e8ebef; }
img { max-width: 100%; }
pre { background: #f4f6f8; padding: 1em; white-space: pre-wrap; }
.banner { padding: .7em 1em; border-radius: 6px; font-weight: 600; }
.banner span { display: block; margin-top: .3em; font-weight: 400; }
.doubtful { background: #fff3c4; color: #5f4700; }
.good { background: #e1f4ec; color: #06573f; }
.bad { background: #fde8dc; color: #8a2c00; }
"""


class Page:
    """An HTML page that is built from top to bottom, and then saved."""

    def __init__(self, title: str) -> None:
        self._title = title
        self._parts = [f"<h1>{_escape(title)}</h1>"]

    def link(self, label: str, target: str, note: str) -> None:
        """Add a paragraph with a link to the relative URL `target`, followed by a `note`."""
        self._parts.append(f'<p><a href="{_escape(target)}">{_escape(label)}</a>: {_escape(note)}</p>')

    def heading(self, text: str) -> None:
        """Start a section."""
        self._parts.append(f"<h2>{_escape(text)}</h2>")

    def text(self, text: str) -> None:
        """Add a paragraph."""
        self._parts.append(f"<p>{_escape(text)}</p>")

    def banner(self, text: str, good: bool | None, details: Sequence[str] = ()) -> None:
        """Add a highlighted line, with `details` under it: green if `good`, amber if that is None, or else red."""
        colour = {True: "good", None: "doubtful", False: "bad"}[None if good is None else bool(good)]
        lines = "".join(f"<span>{_escape(line)}</span>" for line in details)
        self._parts.append(f'<p class="banner {colour}">{_escape(text)}{lines}</p>')

    def listing(self, summary: str, text: str) -> None:
        """Add preformatted text, folded away behind the line `summary`."""
        body = html.escape(printable(text.expandtabs()))
        self._parts.append(f"<details><summary>{_escape(summary)}</summary><pre>{body}</pre></details>")

    def table(self, head: Sequence[str], rows: Iterable[Sequence[object]], bad: Sequence[bool] = ()) -> None:
        """Add a table. The rows for which `bad` is true are red. None and NaN are shown as a dash."""
        lines = ["<tr>" + "".join(f"<th>{_escape(cell)}</th>" for cell in head) + "</tr>"]
        for index, row in enumerate(rows):
            start = '<tr class="bad">' if index < len(bad) and bad[index] else "<tr>"
            lines.append(start + "".join(f"<td>{_escape(_cell(cell))}</td>" for cell in row) + "</tr>")
        self._parts.append("<table>" + "\n".join(lines) + "</table>")

    def plot(self, figure: Any, description: str) -> None:
        """Embed a matplotlib figure as a PNG image, with `description` as its alternative text."""
        image = io.BytesIO()
        figure.savefig(image, format="png", dpi=_DPI)
        data = base64.b64encode(image.getvalue()).decode()
        self._parts.append(f'<img alt="{_escape(description)}" src="data:image/png;base64,{data}">')

    def save(self, path: Path) -> None:
        """Write the page to `path`, whole or not at all."""
        head = f'<meta charset="utf-8"><title>{_escape(self._title)}</title><style>{_STYLE}</style>'
        body = "\n".join(self._parts)
        write_whole(
            path, f'<!DOCTYPE html>\n<html lang="en"><head>{head}</head><body>\n{body}\n</body></html>\n'
        )


def new_plot(panels: int, columns: int = 1, height: float = 2.2) -> tuple[Any, list[Any]]:
    """Return a page-wide matplotlib figure and its `panels` axes. Each row is `height` inches tall."""
    return _new_figure(panels, columns, height, layout="constrained")


def new_fixed_plot(panels: int, columns: int, height: float, x_label: str) -> tuple[Any, list[Any]]:
    """Return a figure like `new_plot`'s, but with fixed margins, which is drawn in about half the time.

    There is room for a title over each panel, one row of legend at the top of the figure, and the
    shared `x_label` at its bottom. The panels have no room for axis labels of their own.
    """
    figure, axes = _new_figure(panels, columns, height, layout=None)
    rows = math.ceil(panels / columns)
    figure_height = figure.get_figheight()
    panel_width = (_WIDTH - _RIGHT_EDGE) / columns - _BESIDE_PANEL
    between_rows = _ABOVE_PANEL + _BELOW_PANEL
    panel_height = (figure_height - _LEGEND_HEIGHT - _X_LABEL_HEIGHT) / rows - between_rows
    figure.subplots_adjust(
        left=_BESIDE_PANEL / _WIDTH,
        right=1 - _RIGHT_EDGE / _WIDTH,
        bottom=(_X_LABEL_HEIGHT + _BELOW_PANEL) / figure_height,
        top=1 - (_LEGEND_HEIGHT + _ABOVE_PANEL) / figure_height,
        wspace=_BESIDE_PANEL / panel_width,
        hspace=between_rows / panel_height,
    )
    for panel in axes:
        # To place an axis label, even an empty one, matplotlib would measure every tick label.
        panel.xaxis.set_label_coords(0.5, 0)
        panel.yaxis.set_label_coords(0, 0.5)
    figure.supxlabel(x_label, fontsize=9, y=0.04 / figure_height)
    return figure, axes


def _new_figure(panels: int, columns: int, height: float, layout: str | None) -> tuple[Any, list[Any]]:
    require("matplotlib", "sim").rcParams.update({"text.parse_math": False, "font.size": 9})
    rows = math.ceil(panels / columns)
    figure = require("matplotlib.figure", "sim").Figure((_WIDTH, height * rows + 0.4), layout=layout)
    axes = [figure.add_subplot(rows, columns, index + 1) for index in range(panels)]
    for panel in axes:
        panel.grid(color="#e8ebef")
        panel.spines[["top", "right"]].set_visible(False)
    return figure, axes


def thinned(time: Array, values: Array, points: int = 2000) -> tuple[Array, Array]:
    """Return about `points` samples at most, keeping every peak: the lowest and highest of each bucket."""
    size = 2 * len(time) // points
    if size < 3:
        return time, values
    buckets = np.pad(values, (0, -len(values) % size), mode="edge").reshape(-1, size)
    starts = np.arange(len(buckets)) * size
    lowest = starts + buckets.argmin(axis=1)
    highest = starts + buckets.argmax(axis=1)
    keep = np.unique(np.concatenate([lowest, highest]))
    return time[keep], values[keep]


def _escape(text: str) -> str:
    return html.escape(one_line(text))


def _cell(value: object) -> str:
    if isinstance(value, float):
        return "–" if np.isnan(value) else f"{value:.4g}"
    return "–" if value is None else str(value)
