"""A campaign as tables and plots."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np

from sim2real_ros.lab.figures.page import BLUE, GREEN, ORANGE, PURPLE, RED, SKY, Page, new_plot
from sim2real_ros.lab.figures.proportions import Proportion
from sim2real_ros.lab.reports import campaign_metrics as metrics
from sim2real_ros.lab.reports.campaign import Bin, Campaign, Rate
from sim2real_ros.lab.reports.campaign_trial import FIGURES

_COLOURS = (BLUE, ORANGE, GREEN, PURPLE, SKY, RED)


def success_rows(campaign: Campaign) -> list[tuple[str, ...]]:
    """Return the table of success rates: its head, then every bin, then all runs together."""
    drops = [f"drop, points: {name}" for name in campaign.comparisons]
    rows = [("start", "bin", *campaign.groups, *drops)]
    for name, bins in campaign.bins.items():
        rows += [(name, one.label, *_cells(one, campaign)) for one in bins]
    return [*rows, ("all runs", "", *_cells(campaign.pooled, campaign))]


def figure_rows(campaign: Campaign) -> list[tuple[str, ...]]:
    """Return the table of each figure's median and range in each group, its head first."""
    rows = [("median (lowest to highest)", *campaign.groups)]
    for name, (label, unit) in FIGURES.items():
        rows.append(
            (f"{label}, {unit}", *(_spread(campaign.values(group, name)) for group in campaign.groups))
        )
    unrecovered = (
        f"{sum(t.unrecovered for t in trials)} of {len(trials)}" for trials in campaign.groups.values()
    )
    return [*rows, ("runs that ended unrecovered", *unrecovered)]


def jerk_method(campaign: Campaign) -> str:
    """Return a sentence on how jerk was computed."""
    methods = {
        trial.jerk_method for trials in campaign.groups.values() for trial in trials if trial.jerk_method
    }
    return (
        f"Jerk is from the measured joint velocity: {'; '.join(sorted(methods)) or 'no run is long enough'}."
    )


def campaign_page(campaign: Campaign, left_out: Sequence[str]) -> Page:
    """Return the campaign's page. `left_out` has a line for each log that was not counted."""
    trials = [(group, trial) for group, members in campaign.groups.items() for trial in members]
    page = Page(
        f"Campaign: {', '.join(dict.fromkeys(trial.name for _, trial in trials))}, {len(trials)} runs"
    )
    for note in campaign.notes:
        page.text(note)
    page.heading("Success by initial state")
    page.text("In brackets are 95% intervals. A drop is the first rate less the second.")
    head, *rows = success_rows(campaign)
    page.table(head, rows)
    _plot_success(page, campaign)
    page.heading("Cost, smoothness and margins")
    head, *rows = figure_rows(campaign)
    page.table(head, rows)
    page.text(
        f"{jerk_method(campaign)} Electrical energy is the motors' shaft power and copper loss, with nothing won "
        "back by braking; it needs currents and robot.motors.resistance. An intervention is a spell in which "
        f"the supervisor changed the command, and the robot has recovered after {metrics.CALM:g} s without one. "
        "In the plots each mark is a run, and a cross is a failure."
    )
    _plot_figures(page, campaign)
    page.heading("Runs")
    run_rows = []
    for group, trial in trials:
        start_values = [trial.start.get(variable) for variable in campaign.bins]
        run_rows.append((trial.path, group, *start_values, trial.failure or "success"))
    failed = [not trial.success for _, trial in trials]
    page.table(("log", "group", *campaign.bins, "outcome"), run_rows, failed)
    if left_out:
        page.listing(f"{len(left_out)} logs were left out", "\n".join(left_out))
    return page


def _cells(one: Bin, campaign: Campaign) -> list[str]:
    cells = [_rate_cell(rate) for rate in one.success.values()]
    return cells + [_drop_cell(one.drops.get(name)) for name in campaign.comparisons]


def _rate_cell(success: Rate) -> str:
    if not success.runs:
        return "–"
    rate = success.rate
    return f"{success.successes}/{success.runs} = {rate.value:.0%} {_interval(rate)}"


def _drop_cell(drop: Proportion | None) -> str:
    return "–" if drop is None else f"{100 * drop.value:.0f} {_interval(drop)}"


def _interval(share: Proportion) -> str:
    return f"({100 * share.low:.0f} to {100 * share.high:.0f})"


def _three_digits(value: float) -> str:
    """Round to three significant digits, but write 1230 and not 1.23e+03."""
    rounded = float(f"{value:.3g}")
    return f"{rounded:g}"


def _spread(values: list[float]) -> str:
    if not values:
        return "–"
    middle, low, high = map(_three_digits, np.quantile(values, [0.5, 0, 1]))
    return middle if low == high else f"{middle} ({low} to {high})"


def _plot_success(page: Page, campaign: Campaign) -> None:
    figure, panels = new_plot(len(campaign.bins), min(len(campaign.bins), 2), 2.8)
    for axes, (name, bins) in zip(panels, campaign.bins.items(), strict=True):
        for place, (group, colour) in enumerate(zip(campaign.groups, itertools.cycle(_COLOURS))):
            rates = [one.success[group].rate for one in bins]
            value, low, high = 100 * np.array([(rate.value, rate.low, rate.high) for rate in rates]).T
            at = np.arange(len(bins)) + 0.4 * ((place + 0.5) / len(campaign.groups) - 0.5)
            label = group if axes is panels[0] else None
            axes.errorbar(
                at, value, [value - low, high - value], fmt="o", color=colour, capsize=3, label=label
            )
        axes.set_xticks(range(len(bins)), [one.label for one in bins], rotation=30 if len(bins) > 4 else 0)
        axes.set(xlabel=name, ylabel="success, %", ylim=(-4, 104), xlim=(-0.5, len(bins) - 0.5))
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    page.plot(figure, "Success rate in each bin of the initial state, with 95% intervals")


def _plot_figures(page: Page, campaign: Campaign) -> None:
    shown = [name for name in FIGURES if any(campaign.values(group, name) for group in campaign.groups)]
    figure, panels = new_plot(len(shown), 4, 2.0)
    for axes, name in zip(panels, shown, strict=True):
        for place, (trials, colour) in enumerate(zip(campaign.groups.values(), itertools.cycle(_COLOURS))):
            at = place + 0.5 * ((np.arange(len(trials)) + 0.5) / len(trials) - 0.5)
            values = np.array([t.figures[name] for t in trials])
            good = np.array([t.success for t in trials])
            axes.plot(at[good], values[good], "o", ms=3.5, color=colour)
            axes.plot(at[~good], values[~good], "x", ms=5, color=colour)
        axes.set_xticks(range(len(campaign.groups)), [group.replace(" ", "\n") for group in campaign.groups])
        label, unit = FIGURES[name]
        axes.set(title=label, ylabel=unit, xlim=(-0.5, len(campaign.groups) - 0.5))
        axes.axhline(0, color="grey", lw=0.8)  # so that a small difference looks small
        axes.locator_params(axis="y", nbins=4, integer=unit in ("spells", "count"), min_n_ticks=1)
    page.plot(figure, "Each run's figures, by group")
