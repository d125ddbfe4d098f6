"""Show a gap as tables and as a page."""

from __future__ import annotations

import math

from sim2real_ros.lab.figures.page import BLUE, Page, new_plot
from sim2real_ros.lab.gap.attribution import Gap
from sim2real_ros.lab.gap.figures import add_to_page
from sim2real_ros.lab.identify.report import Rows, plot_traces

_PLOTTED = 12


def headline(gap: Gap) -> str:
    """Return a sentence or two on the leading cause, and on the onset at the worst joint."""
    joint, onset = next(iter(gap.onsets.items()))
    start = "" if onset.time is None else f" Onset: {onset.kind}, from {onset.time:.3g} s, most at {joint}."
    if not gap.attribution.causes:
        return "No cause stands out on held-out data." + start
    first = gap.attribution.causes[0]
    return f"The leading cause is {first.mechanism} at {first.joint}: {first.share:.0%} of the error.{start}"


def cause_rows(gap: Gap) -> Rows:
    """Return the table of causes, its head first and the unexplained share last."""
    rows: Rows = [("share", "mechanism", "joint", "found", "was", "evidence", "onset", "could also be")]
    for cause in gap.attribution.causes:
        was = f"{cause.described:.3g}" if math.isfinite(cause.described) else "none"
        found = f"{cause.value:.3g} {cause.unit}".strip()
        rows.append(
            (
                f"{cause.share:.1%}",
                cause.mechanism,
                cause.joint,
                found,
                was,
                f"{cause.evidence:.0f}σ",
                cause.onset,
                ", ".join(cause.rivals),
            )
        )
    rest = gap.attribution
    return [
        *rows,
        (f"{rest.unexplained:.1%}", "unexplained", f"({rest.noise:.1%} is noise)", "", "", "", "", ""),
    ]


def remedy_rows(gap: Gap) -> Rows:
    """Return the table of what to do about each mechanism that was found, its head first."""
    remedies = dict.fromkeys((cause.mechanism, cause.remedy) for cause in gap.attribution.causes)
    return [("mechanism", "remedy"), *remedies]


def layer_rows(gap: Gap) -> Rows:
    """Return the table of the gap's layers, its head first. With no training run, it has only the head."""
    rows: Rows = [("RMSE, mrad", "training to validation", "validation to hardware", "total", "overlap")]
    if gap.layers is None:
        return rows
    overall, by_joint = gap.layers
    for name, each in {"all joints": overall, **by_joint}.items():
        errors = each.training_to_validation, each.validation_to_hardware, each.total
        overlap = f"{each.overlap:+.0%}" if math.isfinite(each.overlap) else "–"
        rows.append((name, *(f"{1e3 * error:.3g}" for error in errors), overlap))
    return rows


def gap_page(gap: Gap, title: str) -> Page:
    """Return the page of `sim2real gap`."""
    page = Page(title)
    verdict = "Every measured figure meets its target." if gap.figures.passed else "A target is missed."
    page.banner(f"{verdict} {headline(gap)}", gap.figures.passed)
    for note in gap.notes:
        page.text(note)
    page.heading("Causes")
    _plot_shares(page, gap)
    for head, *rows in (cause_rows(gap), remedy_rows(gap)):
        if rows:
            page.table(head, rows)
    if gap.layers:
        page.heading("Layers")
        page.text(gap.layers[0].summary)
        head, *rows = layer_rows(gap)
        page.table(head, rows)
    page.heading("Onset")
    figure, (axes,) = new_plot(1, height=2.6)
    for joint, onset in list(gap.onsets.items())[:6]:
        time, error = onset.trace
        axes.plot(time, 1e3 * error, lw=1, label=f"{joint}: {onset.kind}")
    axes.set(xlabel="time, s", ylabel="RMS error, mrad", ylim=(0, None))
    figure.legend(loc="outside right upper", frameon=False)
    page.plot(figure, "The error over time, at the joints where it is largest")
    plot_traces(page, gap.traces, ("measured", "simulated"), "time, s", "rad")
    page.heading("Figures")
    add_to_page(page, gap.figures)
    return page


def _plot_shares(page: Page, gap: Gap) -> None:
    causes = gap.attribution.causes
    bars = [(f"{cause.mechanism}, {cause.joint}", cause.share, BLUE) for cause in causes[:_PLOTTED]]
    if causes[_PLOTTED:]:
        bars.append(("smaller causes", sum(cause.share for cause in causes[_PLOTTED:]), BLUE))
    labels, shares, colours = zip(*bars, ("unexplained", gap.attribution.unexplained, "#98a1ad"), strict=True)
    figure, (axes,) = new_plot(1, height=0.4 + 0.25 * len(labels))
    axes.barh(labels, [100 * share for share in shares], color=colours, zorder=2)
    axes.invert_yaxis()
    axes.set_xlabel("share of the held-out squared error, %")
    page.plot(figure, "Each cause's share of the error")
