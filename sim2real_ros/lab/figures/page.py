"""One self-contained HTML page: no script, no network, and users' text stays text."""

from __future__ import annotations

import base64
import html
import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sim2real_ros.inputs.errors import require
from sim2real_ros.inputs.files import write_whole
from sim2real_ros.inputs.text import one_line, printable
from sim2real_ros.robot.quantities import Array

# Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9"

_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2430; max-width: 1100px; margin: 2em auto;
       padding: 0 1em; overflow-wrap: break-word; }
h2 { margin-top: 1.8em; border-bottom: 1px solid #d5dae1; }
table { border-collapse: collapse; margin: .8em 0; font-variant-numeric: tabular-nums; }
th, td { text-align: left; padding: .25em 1.4em .25em 0; border-bottom: 1px solid #e8ebef; }
img { max-width: 100%; }
pre { background: #f4f6f8; padding: 1em; white-space: pre-wrap; }
.banner { padding: .7em 1em; border-radius: 6px; font-weight: 600; }
.good { background: #e1f4ec; color: #06573f; }
.bad { background: #fde8dc; color: #8a2c00; }
"""


class Page:
    def __init__(self, title: str) -> None:
        self._title = title
        self._parts = [f"<h1>{_escape(title)}</h1>"]

    def link(self, label: str, target: str, note: str) -> None:
        """Add a paragraph with a link to the relative URL `target`, followed by a `note`."""
        self._parts.append(f'<p><a href="{_escape(target)}">{_escape(label)}</a>: {_escape(note)}</p>')

    def heading(self, text: str) -> None:
        self._parts.append(f"<h2>{_escape(text)}</h2>")

    def text(self, text: str) -> None:
        self._parts.append(f"<p>{_escape(text)}</p>")

    def banner(self, text: str, good: bool) -> None:
        self._parts.append(f'<p class="banner {"good" if good else "bad"}">{_escape(text)}</p>')

    def listing(self, summary: str, text: str) -> None:
        self._parts.append(
            f"<details><summary>{_escape(summary)}</summary><pre>{html.escape(printable(text.expandtabs()))}</pre></details>"
        )

    def table(self, head: Sequence[str], rows: Iterable[Sequence[object]], bad: Sequence[bool] = ()) -> None:
        """Rows marked in `bad` stand out."""
        lines = ["<tr>" + "".join(f"<th>{_escape(cell)}</th>" for cell in head) + "</tr>"]
        for index, row in enumerate(rows):
            start = '<tr class="bad">' if index < len(bad) and bad[index] else "<tr>"
            lines.append(start + "".join(f"<td>{_escape(_cell(cell))}</td>" for cell in row) + "</tr>")
        self._parts.append("<table>" + "\n".join(lines) + "</table>")

    def plot(self, figure: Any, description: str) -> None:
        image = io.BytesIO()
        figure.savefig(image, format="png", dpi=100)
        data = base64.b64encode(image.getvalue()).decode()
        self._parts.append(f'<img alt="{_escape(description)}" src="data:image/png;base64,{data}">')

    def save(self, path: Path) -> None:
        head = f'<meta charset="utf-8"><title>{_escape(self._title)}</title><style>{_STYLE}</style>'
        body = "\n".join(self._parts)
        write_whole(
            path, f'<!DOCTYPE html>\n<html lang="en"><head>{head}</head><body>\n{body}\n</body></html>\n'
        )


def new_plot(panels: int, columns: int = 1, height: float = 2.2) -> tuple[Any, list[Any]]:
    """A page-wide matplotlib figure with `panels` axes, each row `height` inches tall."""
    require("matplotlib", "sim").rcParams.update({"text.parse_math": False, "font.size": 9})
    rows = -(-panels // columns)
    figure = require("matplotlib.figure", "sim").Figure((11, height * rows + 0.4), layout="constrained")
    axes = [figure.add_subplot(rows, columns, index + 1) for index in range(panels)]
    for panel in axes:
        panel.grid(color="#e8ebef")
        panel.spines[["top", "right"]].set_visible(False)
    return figure, axes


def thinned(time: Array, values: Array, points: int = 2000) -> tuple[Array, Array]:
    """At most about `points` samples that keep every peak: each bucket's lowest and highest."""
    size = 2 * len(time) // points
    if size < 3:
        return time, values
    buckets = np.pad(values, (0, -len(values) % size), mode="edge").reshape(-1, size)
    starts = np.arange(len(buckets)) * size
    keep = np.unique(np.concatenate([starts + buckets.argmin(axis=1), starts + buckets.argmax(axis=1)]))
    return time[keep], values[keep]


def _escape(text: str) -> str:
    return html.escape(one_line(text))


def _cell(value: object) -> str:
    if isinstance(value, float):
        return "–" if np.isnan(value) else f"{value:.4g}"
    return "–" if value is None else str(value)
