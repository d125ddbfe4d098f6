"""Show an identification as tables and as a page."""

from __future__ import annotations

import math

import numpy as np

from sim2real_ros.lab.figures.page import BLUE, ORANGE, Page, new_plot
from sim2real_ros.lab.identify.findings import Rows as Rows
from sim2real_ros.lab.identify.findings import add_data_faults, add_remainders, data_warning
from sim2real_ros.lab.identify.fit import Identification
from sim2real_ros.lab.identify.mechanisms import COMMON
from sim2real_ros.lab.identify.validation import Validation
from sim2real_ros.robot.quantities import Array

_DIAGNOSES = {
    "explained": "EXPLAINED: the twin reproduces these logs, apart from noise and the simulation's own error.",
    "partly": (
        "PARTLY EXPLAINED: the robot also does something that the twin cannot. "
        "A fitted value may be standing in for that, so trust the held-out error more than the values."
    ),
    "unexplained": (
        "UNEXPLAINED: much of what the robot does is beyond the twin. "
        "Do not take the fitted values for measurements of the robot."
    ),
}


def refusal(result: Identification) -> str:
    """Return why the twin must not be used, or '' if it may be."""
    if result.refusal:
        return result.refusal
    return "" if result.validation.passed else "The twin is worse than the model it started from."


def headline(result: Identification) -> str:
    """Return the refusal or else the diagnosis, and then a warning of any fault in the data."""
    verdict = f"NO TWIN: {refusal(result)}" if refusal(result) else _DIAGNOSES[result.diagnosis]
    return f"{verdict} {data_warning(result.data_faults)}".strip()


def scope(result: Identification) -> list[str]:
    """Return a line on what the result covers, and a line on what it does not."""
    return [
        f"Covers: {result.fitted_seconds:.3g} s of fitted motion, and held-out data of the same robot.",
        "Does not cover: other gains, loads, speeds or temperatures, values that are not determined, "
        "or whether a policy works on the robot.",
    ]


def _guessed(result: Identification) -> int:
    """Return how many values the fit changed although the data do not determine them."""
    owners = (*result.joints.values(), *result.bodies.values())
    return sum(
        estimate.changed and not estimate.identifiable for each in owners for estimate in each.values()
    )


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
    """Return the page of `sim2real identify`. That of a refused twin shows no fitted value and no score."""
    validation = result.validation
    page = Page(f"Twin of {result.bench.robot.name}")
    _add_banner(page, result)
    for note in (*result.calibration.notes[:1], *result.notes):
        page.text(note)
    add_data_faults(page, result.data_faults)
    if result.diagnosis != "explained":
        add_remainders(page, result.remainders)
    if result.refusal:
        return page
    _add_parameters(page, result)
    if validation.twin:
        page.heading("Held-out data")
        _plot_errors(page, validation)
        labels = ("time, s", "rad") if validation.signal == "position" else ("sample", "N·m")
        plot_traces(page, validation.traces, ("measured", "before", "twin"), *labels)
    return page


def _add_banner(page: Page, result: Identification) -> None:
    """Add the verdict. It is green only for a twin that explains sound data, by values that are determined."""
    if refusal(result):
        page.banner(headline(result), False, ["No calibration or model is written."])
        return
    findings = result.validation.summary
    guessed = _guessed(result)
    if guessed:
        findings += f" The data do not determine {guessed} of the values that the fit changed."
    earned = result.diagnosis == "explained" and not result.data_faults and not guessed
    page.banner(headline(result), True if earned else None, [findings, *scope(result)])


def _add_parameters(page: Page, result: Identification) -> None:
    for heading, if_empty, (head, *rows) in (
        ("What changed", "Nothing.", parameter_rows(result)),
        (
            "What the data leave open",
            "No common or changed parameter is left open. Rarer ones may be.",
            undetermined_rows(result),
        ),
    ):
        page.heading(heading)
        if rows:
            page.table(head, rows)
        else:
            page.text(if_empty)
    every = parameter_rows(result, everything=True)
    lines = ["".join(cell.ljust(26) for cell in row).rstrip() for row in every]
    page.listing("Every parameter", "\n".join(lines))


def _plot_errors(page: Page, validation: Validation) -> None:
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


def plot_traces(page: Page, traces: dict[str, Array], names: tuple[str, ...], across: str, unit: str) -> None:
    """Add a plot with a panel for each joint. `across` and `unit` label its x and y axes.

    Each trace has a row of times, and then a row for each of `names`.
    """
    if not traces:
        return
    figure, panels = new_plot(len(traces), min(len(traces), 2), 1.8)
    for axes, (joint, (time, *rows)) in zip(panels, traces.items(), strict=True):
        for row, name, colour in zip(rows, names, ("#1c2430", ORANGE, BLUE), strict=False):
            axes.plot(time, row, color=colour, lw=1, label=name if axes is panels[0] else None)
        axes.set(title=joint, xlabel=across, ylabel=unit)
    figure.legend(loc="outside upper center", ncols=len(names), frameon=False)
    page.plot(figure, f"Each joint: {', '.join(names)}")
