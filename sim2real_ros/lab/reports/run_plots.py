"""The plots of a run's report."""

from __future__ import annotations

from typing import Any

import numpy as np

from sim2real_ros.lab.figures.page import BLUE, GREEN, ORANGE, RED, new_plot, thinned
from sim2real_ros.record.reader import RunLog
from sim2real_ros.record.timings import Timings
from sim2real_ros.robot.quantities import Array
from sim2real_ros.safety.arming import Activity


def _time(log: RunLog) -> Array:
    return log.supervisor.column("time") - log.supervisor.column("time")[0]


def _shade_the_stop(panel: Any, log: RunLog) -> None:
    time = _time(log)
    armed = log.supervisor.column("activity") == Activity.ARMED
    if not armed[-1]:
        panel.axvspan(
            time[armed][-1] if armed.any() else 0,
            time[-1],
            color="#eceff3",
            lw=0,
            label="stopping or stopped",
        )


def commands(log: RunLog) -> Any:
    """Each joint in the quantity that the policy drives it by."""
    steps = log.supervisor
    joints = log.header["joints"]
    time = _time(log)
    live = (steps.column("activity") == Activity.ARMED) & (
        steps.column("signal.request_run") == log.header["run"]
    )
    figure, panels = new_plot(len(joints), columns=min(len(joints), 3), height=2.0)
    for index, (joint, panel) in enumerate(zip(joints, panels, strict=True)):
        sprung, turned = (steps[f"requested.{row}"][live, index].any() for row in ("kp", "velocity"))
        field = "position" if sprung or not live.any() else "velocity" if turned else "effort"
        requested = steps[f"requested.{field}"][:, index]
        applied = steps[f"applied.{field}"][:, index]
        _shade_the_stop(panel, log)
        panel.plot(*thinned(time[live], requested[live]), color=ORANGE, lw=2.6, label="requested")
        panel.plot(*thinned(time, applied), color=BLUE, lw=1.1, label="applied")
        panel.plot(*thinned(time, steps[f"state.{field}"][:, index]), color=GREEN, lw=1.1, label="measured")
        limited = steps["limits"][:, index] != 0
        panel.plot(*thinned(time[limited], applied[limited]), ".", color=RED, ms=4, label="a limit acted")
        panel.set_title(f"{joint}: {field}", loc="left")
    figure.supxlabel("time (s); SI units", fontsize=9)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=5, frameon=False)
    return figure


def load(log: RunLog) -> Any:
    steps = log.supervisor
    header = log.header
    time = _time(log)
    levels = header["temperature"]
    series = [
        ("effort (N·m or N)", steps["state.effort"], None),
        ("current (A)", steps["state.current"], None),
        (
            "I²t budget used (%)",
            steps["load"] * 100 + 0 * np.array(header["rated_current"], dtype=float),
            None,
        ),
        (
            "temperature (°C)",
            np.fmax(steps["state.temperature"], steps["winding"]),
            levels and min(levels["trip"]),
        ),
        ("battery (V)", steps["state.voltage"], None),
    ]
    series = [entry for entry in series if np.isfinite(entry[1]).any()] or series[:1]
    figure, panels = new_plot(len(series), columns=min(len(series), 2), height=2.3)
    # With many joints, only the hardest worked get a colour and a name.
    named = sorted(np.argsort(-np.nan_to_num(np.abs(series[0][1]).max(axis=0)))[:6].tolist())
    for (title, values, limit), panel in zip(series, panels, strict=True):
        _shade_the_stop(panel, log)
        for index in range(values.shape[1]):
            style: dict[str, Any] = {"color": "#b8bfc9" if values.shape[1] > 1 else "#1c2430", "zorder": 1}
            if index in named and values.shape[1] == len(header["joints"]):
                style = {"color": f"C{named.index(index)}", "label": header["joints"][index]}
            panel.plot(*thinned(time, values[:, index]), lw=1, **style)
        panel.set_title(title + (f", trips at {limit:g}" if limit else ""), loc="left")
        panel.ticklabel_format(axis="y", useOffset=False)
    figure.supxlabel("time (s)", fontsize=9)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=7, frameon=False)
    return figure


def timing(times: Timings) -> Any:
    figure, panels = new_plot(2, columns=2, height=2.3)
    for panel, title, values in zip(
        panels, ("policy period", "state to command"), (times.policy_period, times.latency), strict=True
    ):
        panel.plot(*thinned(np.arange(len(values), dtype=float), values * 1e3), color=BLUE, lw=1)
        panel.set_title(f"{title} (ms)", loc="left")
        panel.set_xlabel("cycle")
        panel.set_ylim(bottom=0)
    return figure
