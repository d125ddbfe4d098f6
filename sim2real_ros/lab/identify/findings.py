"""Show what `gap` and `identify` both report: the faults of a log, and what a fit leaves unexplained."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from sim2real_ros.lab.figures.page import BLUE, RED, Page, new_plot
from sim2real_ros.lab.identify.data_faults.fault import DataFault
from sim2real_ros.lab.identify.remainder import Remainder
from sim2real_ros.robot.quantities import Array

Rows = list[tuple[str, ...]]

DATA_FAULTS = "Faults in the data"
REMAINDER = "What is left unexplained"
_WORST = 3  # joints whose remainder is plotted
_BINS = 30
_FEWEST_IN_BIN = 4
_HOW_TO_READ = (
    "Each dot is one sample of what the fit leaves: measured minus predicted. The line is their median, and noise "
    "alone would mostly stay in the grey band. Against position, the line is solid for forward motion and dashed for "
    "backward. If both slope or bend alike, suspect a cable or the encoder; where they part, friction or a tight spot. "
    "A shape against velocity suggests friction or timing, and one against load something that bends or saturates. "
    "A step or a burst in time suggests that something changed or was touched. None of these hints has been tested."
)


def place(joint: str | None, other_joint: str | None = None) -> str:
    """Return where a fault is: at one joint, at two, or in the whole robot."""
    if not joint:
        return "the whole robot"
    return f"{joint} and {other_joint}" if other_joint else joint


def data_warning(faults: Sequence[DataFault]) -> str:
    """Return a sentence that names the kinds of the log's faults, or '' if it has none."""
    if not faults:
        return ""
    kinds = ", ".join(dict.fromkeys(fault.kind for fault in faults))
    return f"The data have {'a fault' if len(faults) == 1 else 'faults'} to correct first: {kinds}."


def data_fault_lines(faults: Sequence[DataFault]) -> list[str]:
    """Return a few sentences on each fault: what the data show, what else it could be, and what to do."""
    lines = []
    for fault in faults:
        where = f" at {place(fault.joint, fault.other_joint)}" if fault.joint else ""
        sentences = [f"{fault.kind}{where}: {fault.seen}"]
        if fault.rivals:
            sentences.append(f"It could also be {' or '.join(fault.rivals)}.")
        if fault.rests_on_model:
            sentences.append("This holds only if the model is about right.")
        lines.append(" ".join([*sentences, fault.remedy]))
    return lines


def add_data_faults(page: Page, faults: Sequence[DataFault]) -> None:
    """Add a section on the log's faults to a page, if it has any."""
    if faults:
        page.heading(DATA_FAULTS)
        for line in data_fault_lines(faults):
            page.text(line)


def remainder_rows(remainders: dict[str, Remainder]) -> Rows:
    """Return the table of the joints at which a fit leaves more than noise, its head first."""
    rows: Rows = [("more than noise is left at", "beyond noise, RMS", "noise, RMS")]
    for joint, each in remainders.items():
        if not each.is_noise:
            factor, unit = _shown_unit(each)
            rows.append((joint, f"{factor * each.excess:.3g} {unit}", f"{factor * each.noise:.3g} {unit}"))
    return rows


def add_remainders(page: Page, remainders: dict[str, Remainder]) -> None:
    """Add a section that plots the worst joints' remainders against position, velocity, load and time."""
    head, *rows = remainder_rows(remainders)
    if not rows:
        return
    page.heading(REMAINDER)
    page.table(head, rows)
    worst = [(joint, each) for joint, each in remainders.items() if not each.is_noise and len(each.error)]
    worst = worst[:_WORST]
    if not worst:
        return
    page.text(_HOW_TO_READ)
    figure, panels = new_plot(4 * len(worst), 4, 2.0)
    for row, (joint, remainder) in enumerate(worst):
        _plot_remainder(panels[4 * row : 4 * row + 4], joint, remainder)
    page.plot(figure, "What is left at the worst joints, against position, velocity, load and time")


def _plot_remainder(panels: Sequence[Any], joint: str, remainder: Remainder) -> None:
    factor, unit = _shown_unit(remainder)
    error = factor * remainder.error
    band = 2 * factor * remainder.noise
    against = {
        "position, rad": remainder.position,
        "velocity, rad/s": remainder.velocity,
        "load, N·m": remainder.load,
        "time, s": remainder.time,
    }
    for axes in panels[1:]:
        axes.sharey(panels[0])
        axes.tick_params(labelleft=False)
    for axes, (label, values) in zip(panels, against.items(), strict=True):
        axes.set_xlabel(label)
        if not len(values):
            axes.text(0.5, 0.5, "not known", ha="center", transform=axes.transAxes)
            axes.set_xticks([])
            continue
        axes.axhspan(-band, band, color="#98a1ad", alpha=0.35, linewidth=0)
        axes.plot(values, error, ".", color=BLUE, markersize=2, alpha=0.4)
        if axes is not panels[0]:
            axes.plot(*binned_medians(values, error), color=RED, lw=1.5)
    # Friction acts against the motion, so one median of both directions would hide it.
    for moving, style in ((remainder.velocity >= 0, "-"), (remainder.velocity < 0, "--")):
        panels[0].plot(*binned_medians(remainder.position[moving], error[moving]), style, color=RED, lw=1.5)
    panels[0].set_ylabel(f"{joint}, {unit}")


def binned_medians(across: Array, values: Array) -> tuple[Array, Array]:
    """Return the middles of equal bins of `across`, and the median of `values` in each. A sparse bin gives NaN."""
    known = np.isfinite(across)
    edges = np.histogram_bin_edges(across[known], _BINS)
    bins = np.digitize(across, edges[1:-1])
    medians = np.full(_BINS, np.nan)
    for index in range(_BINS):
        inside = values[known & (bins == index)]
        if len(inside) >= _FEWEST_IN_BIN:
            medians[index] = np.median(inside)
    return (edges[:-1] + edges[1:]) / 2, medians


def _shown_unit(remainder: Remainder) -> tuple[float, str]:
    return (1e3, "mrad") if remainder.unit == "rad" else (1.0, remainder.unit)
