"""Noise figures as tables and plots."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from sim2real_ros.lab.figures.page import BLUE, ORANGE, RED, SKY, Page, new_plot
from sim2real_ros.lab.noise.allan import Allan
from sim2real_ros.lab.noise.reference import SensorError
from sim2real_ros.lab.noise.signals import ChannelNoise
from sim2real_ros.logs.recording import Series
from sim2real_ros.robot.quantities import Array

MAX_PLOTS = 48


def channel_rows(channels: dict[str, ChannelNoise]) -> list[tuple[str, ...]]:
    """Return the table of each signal's noise, its head first. U stands for the signal's own unit."""
    rows: list[tuple[str, ...]] = [
        (
            "signal, in U",
            "rate, Hz",
            "mean",
            "deviation",
            "white, U/√Hz",
            "bias instability",
            "walk, U/√s",
            "step",
        )
    ]
    for name, noise in channels.items():
        curve = noise.allan
        step = _shown(noise.quantization)
        if noise.counts_per_turn:
            step += f" ({noise.counts_per_turn}/turn)"
        terms = ["too few samples", "–", "–"]
        if curve is not None:
            bound = "" if curve.bias_instability_resolved or not curve.bias_instability else "< "
            terms = [
                _shown(curve.white_noise_density),
                bound + _shown(curve.bias_instability),
                _shown(curve.random_walk),
            ]
        rows.append(
            (
                name,
                _shown(curve.rate if curve else None),
                _shown(noise.mean),
                _shown(noise.deviation),
                *terms,
                step,
            )
        )
    return rows


def error_rows(errors: dict[str, SensorError]) -> list[tuple[str, ...]]:
    """Return the table of each sensor's error against its reference, its head first."""
    rows: list[tuple[str, ...]] = [
        ("against its reference", "bias", "deviation", "RMSE", "5% to 95%", "gain", "outliers", "dropouts")
    ]
    for name, error in errors.items():
        span = f"{_shown(error.percentiles[5])} to {_shown(error.percentiles[95])}"
        figures = map(_shown, (error.bias, error.deviation, error.rmse))
        rows.append(
            (name, *figures, span, _shown(error.gain), f"{error.outliers:.2%}", f"{error.dropouts:.2%}")
        )
    return rows


def noise_page(
    title: str,
    notes: Iterable[str],
    channels: dict[str, ChannelNoise],
    errors: dict[str, SensorError],
    residuals: dict[str, Series],
) -> Page:
    """Return the page of `sim2real noise`. `residuals` holds reading minus reference for each of `errors`."""
    page = Page(f"Sensor noise: {title}")
    for note in notes:
        page.text(f"Note: {note}.")
    head, *rows = channel_rows(channels)
    page.table(head, rows)
    curves = {
        name: noise.allan for name, noise in channels.items() if noise.allan and noise.allan.deviation.all()
    }
    if curves:
        page.heading("Overlapping Allan deviation")
        page.text(
            "Blue is measured, with its uncertainty. Orange is the fitted sum of noise terms, the dashed "
            "line is the white noise alone, and the dot marks the floor that gives the bias instability."
        )
        _plot_curves(page, dict(list(curves.items())[:MAX_PLOTS]))
        if len(curves) > MAX_PLOTS:
            page.text(f"The first {MAX_PLOTS} of {len(curves)} are plotted. Choose others with --channel.")
    if errors:
        page.heading("Error against the reference")
        head, *rows = error_rows(errors)
        page.table(head, rows)
    for name, error in errors.items():
        _plot_error(page, name, error, residuals[name].values)
    return page


def _plot_curves(page: Page, curves: dict[str, Allan]) -> None:
    figure, panels = new_plot(len(curves), min(len(curves), 3), 2.6)
    for axes, (name, curve) in zip(panels, curves.items(), strict=True):
        spread = np.exp(1 / np.sqrt(2 * curve.freedom))
        axes.fill_between(
            curve.tau, curve.deviation / spread, curve.deviation * spread, color=SKY, alpha=0.4, lw=0
        )
        axes.loglog(curve.tau, curve.deviation, color=BLUE)
        axes.set(title=name, xlabel="averaging time, s", ylim=axes.get_ylim())
        axes.plot(curve.tau, curve.fitted, color=ORANGE, lw=1)
        axes.plot(curve.tau, curve.white_noise_density / np.sqrt(curve.tau), "--", color="grey", lw=1)
        axes.plot(
            curve.bias_instability_tau,
            np.interp(curve.bias_instability_tau, curve.tau, curve.deviation),
            "o",
            color=RED,
            ms=4,
        )
        for axis in (axes.xaxis, axes.yaxis):  # the default labels are mathematical text, which is off
            axis.set(major_formatter="{x:g}", minor_formatter="")
        if np.ptp(np.log10(axes.get_ylim())) < 2:
            axes.yaxis.get_major_locator().set_params(subs=(1, 2, 5))
    page.plot(figure, "Allan deviation of each signal against averaging time")


def _plot_error(page: Page, name: str, error: SensorError, samples: Array) -> None:
    figure, (spread, ranges) = new_plot(2, 2, 2.6)
    spread.hist(samples, 80, color=BLUE, log=True, zorder=2)
    spread.yaxis.set(major_formatter="{x:g}", minor_formatter="")
    spread.set(title=f"{name}: distribution of errors", xlabel="reading − reference", ylabel="samples")
    at, bias, deviation = np.array([(b.reference, b.bias, b.deviation) for b in error.by_range]).T
    ranges.errorbar(at, bias, deviation, fmt="o-", color=BLUE, capsize=3)
    ranges.set(title="median error and deviation, by range", xlabel="reference", ylabel="error")
    page.plot(figure, f"Distribution of the error of {name}, and its change with range")


def _shown(value: float | None) -> str:
    return "–" if value is None else f"{value:.4g}"
