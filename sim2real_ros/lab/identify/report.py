"""Show an identification as tables and as a page."""

from __future__ import annotations

import math

import numpy as np

from sim2real_ros.lab.figures.page import BLUE, ORANGE, Page, new_plot
from sim2real_ros.lab.identify.fit import Identification
from sim2real_ros.lab.identify.mechanisms import COMMON
from sim2real_ros.robot.quantities import Array

Rows = list[tuple[str, ...]]


def parameter_rows(result: Identification, everything: bool = False) -> Rows:
    """Return the table of the parameters that the fit changed, or with `everything` of all, its head first."""
    rows: Rows = [("joint or link", "parameter", "value", "95% interval", "unit", "")]
    for owner, each in (*result.joints.items(), *result.bodies.items()):
        for name, estimate in each.items():
            if estimate.changed or everything:
                value = f"{estimate.value:.4g}" if math.isfinite(estimate.value) else "none"
                if not estimate.identifiable:
                    remark = "NOT DETERMINED"
                elif estimate.changed:
                    remark = ""
                else:
                    remark = "as before"
                rows.append(
                    (owner, name, value, f"{estimate.low:.4g} to {estimate.high:.4g}", estimate.unit, remark)
                )
    return rows


def undetermined_rows(result: Identification) -> Rows:
    """Return the table of common or changed parameters that the data leave open, with the motion that each needs."""
    owners: dict[tuple[str, str], list[str]] = {}
    for owner, each in (*result.joints.items(), *result.bodies.items()):
        for name, estimate in each.items():
            if estimate.advice and (name in COMMON or estimate.changed):
                owners.setdefault((name, estimate.advice), []).append(owner)
    every = list(result.joints)
    rows: Rows = [
        (name, "every joint" if at == every and len(at) > 1 else ", ".join(at), advice)
        for (name, advice), at in owners.items()
    ]
    return [("not determined", "at", "it takes"), *rows]


def identification_page(result: Identification) -> Page:
    """Return the page of `sim2real identify`."""
    validation = result.validation
    page = Page(f"Twin of {result.bench.robot.name}")
    page.banner(validation.summary, validation.passed)
    for note in (result.calibration.notes[0], *result.notes):
        page.text(note)
    factor, unit = (1e3, "mrad") if validation.signal == "position" else (1.0, "N·m")
    figure, (axes,) = new_plot(1, height=2.6)
    places = np.arange(len(validation.twin))
    for shift, errors, label, colour in (
        (-0.2, validation.stock, "before", ORANGE),
        (0.2, validation.twin, "twin", BLUE),
    ):
        heights = factor * np.array(list(errors.values()))
        axes.bar(places + shift, heights, 0.4, label=label, color=colour, zorder=2)
    axes.set_xticks(places, list(validation.twin), rotation=25, ha="right")
    axes.set_ylabel(f"held-out RMSE, {unit}")
    figure.legend(loc="outside right upper", frameon=False)
    page.plot(figure, "Each joint's held-out error, before and with the twin")
    for heading, (head, *rows) in (
        ("What changed", parameter_rows(result)),
        ("What the data leave open", undetermined_rows(result)),
    ):
        page.heading(heading)
        if rows:
            page.table(head, rows)
        else:
            page.text("Nothing.")
    page.heading("Held-out data")
    labels = ("time, s", "rad") if validation.signal == "position" else ("sample", "N·m")
    plot_traces(page, validation.traces, ("measured", "before", "twin"), *labels)
    every = parameter_rows(result, everything=True)
    lines = ["".join(cell.ljust(26) for cell in row).rstrip() for row in every]
    page.listing("Every parameter", "\n".join(lines))
    return page


def plot_traces(page: Page, traces: dict[str, Array], names: tuple[str, ...], across: str, unit: str) -> None:
    """Add a plot with a panel for each joint. `across` and `unit` label its x and y axes.

    Each trace has a row of times, and then a row for each of `names`.
    """
    figure, panels = new_plot(len(traces), min(len(traces), 2), 1.8)
    for axes, (joint, (time, *rows)) in zip(panels, traces.items(), strict=True):
        for row, name, colour in zip(rows, names, ("#1c2430", ORANGE, BLUE), strict=False):
            axes.plot(time, row, color=colour, lw=1, label=name if axes is panels[0] else None)
        axes.set(title=joint, xlabel=across, ylabel=unit)
    figure.legend(loc="outside upper center", ncols=len(names), frameon=False)
    page.plot(figure, f"Each joint: {', '.join(names)}")
