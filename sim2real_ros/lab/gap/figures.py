"""How far two runs of the same commands are apart, against targets."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any

import numpy as np

from sim2real_ros.deployment.gap_targets import GapTargets
from sim2real_ros.lab.figures.distances import frechet_distance, mmd, standardized
from sim2real_ros.lab.figures.page import BLUE, RED, Page, new_plot, thinned
from sim2real_ros.lab.figures.proportions import success_drop
from sim2real_ros.lab.gap.signals import RunPair
from sim2real_ros.logs.recording import Recording
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.quantities import Array

__all__ = ["GapFigures", "GapTargets", "add_to_page", "frechet_distance", "gap_figures", "mmd"]

FINAL_WINDOW = 0.1  # s over which the final position is averaged
SETTLED = 0.05  # of the largest distance from the final pose
_FEATURE_SAMPLES = 20_000

# How a figure is shown: its label, its unit, and that unit's count in one SI unit.
_SHOWN = {
    "end_effector_rmse": ("end-effector RMSE", " mm", 1e3),
    "final_positioning": ("final positioning", " mm", 1e3),
    "force_correlation": ("force correlation", "", 1.0),
    "timing_difference": ("timing difference", "%", 100.0),
    "success_gap": ("success gap", " points", 100.0),
    "position_rmse": ("joint position RMSE", " mrad", 1e3),
    "velocity_rmse": ("joint velocity RMSE", " rad/s", 1.0),
    "current_rmse": ("joint current RMSE", " A", 1.0),
    "force_magnitude_rmse": ("force magnitude RMSE", " N", 1.0),
    "force_direction": ("force direction", "°", 180 / math.pi),
    "frechet_distance": ("Fréchet distance", "", 1.0),
    "mmd": ("MMD²", "", 1.0),
}
_Measured = dict[str, tuple[float | None, str]]  # a value and what it rests on, or None and what is lacking


@dataclass(frozen=True)
class GapFigure:
    value: float | None  # SI; None if the runs lack what it needs
    target: float | None
    passed: bool | None
    basis: str


@dataclass(frozen=True)
class GapFigures:
    figures: dict[str, GapFigure]
    joints: dict[str, dict[str, dict[str, float]]]  # joint, channel, then rmse, mean and largest
    alignment: str
    duration: float  # s compared
    traces: dict[str, tuple[Array, Array]]  # each end effector's error over time, thinned for plotting

    @property
    def passed(self) -> bool:
        """No measured figure misses its target."""
        return all(figure.passed is not False for figure in self.figures.values())

    def as_json(self) -> dict[str, Any]:
        return {
            "figures": {name: asdict(figure) for name, figure in self.figures.items()},
            "joint_errors": self.joints,
            "alignment": self.alignment,
            "duration": self.duration,
            "passed": self.passed,
        }

    def rows(self) -> list[tuple[str, ...]]:
        """A table for people, its head first."""
        rows: list[tuple[str, ...]] = [("figure", "value", "target", "result", "basis")]
        for name, figure in self.figures.items():
            label, unit, factor = _SHOWN[name]
            value = "–" if figure.value is None else f"{figure.value * factor:.3g}{unit}"
            side = ">" if name == "force_correlation" else "<"
            target = "" if figure.target is None else f"{side} {figure.target * factor:.3g}{unit}"
            result = {True: "met", False: "MISSED", None: "not measured" if figure.value is None else ""}
            rows.append((label, value, target, result[figure.passed], figure.basis))
        return rows


def gap_figures(
    reference: Recording,
    other: Recording,
    robot: Robot | None = None,
    end_effector: str | Sequence[str] | None = None,
    targets: GapTargets | None = None,
    success: tuple[Sequence[bool], Sequence[bool]] | None = None,
) -> GapFigures:
    """Errors are `other` less `reference`, at the reference's stamps. `success` is each side's trials."""
    pair = RunPair(reference, other)
    targets = targets or GapTargets()
    frames = [end_effector] if isinstance(end_effector, str) else list(end_effector or ())
    tips = pair.end_effector_errors(robot, frames)
    joints = {joint: _joint_errors(pair, joint, robot) for joint in pair.joints}
    measured = _tip_figures(pair, tips) | _forces(pair) | _timing(pair) | _success(success) | _distances(pair)
    for channel in ("position", "velocity", "current"):
        each = [errors[channel]["rmse"] for errors in joints.values() if channel in errors]
        lacking = None, f"needs {channel} in both runs"
        measured[f"{channel}_rmse"] = (_rms(np.array(each)), f"{len(each)} joints") if each else lacking
    figures = {}
    for name in (field.name for field in fields(GapTargets)):
        value, basis = measured[name]
        figures[name] = GapFigure(value, getattr(targets, name), targets.met(name, value), basis)
    traces = {frame: thinned(pair.time - pair.time[0], error) for frame, error in tips.items()}
    return GapFigures(figures, joints, pair.alignment.method, float(pair.time[-1] - pair.time[0]), traces)


def add_to_page(page: Page, gap: GapFigures) -> None:
    head, *rows = gap.rows()
    page.text(f"{gap.duration:.4g} s compared. Alignment: {gap.alignment}.")
    page.table(head, rows, [figure.passed is False for figure in gap.figures.values()])
    if gap.traces:
        figure, (axes,) = new_plot(1)
        for frame, (time, error) in gap.traces.items():
            axes.plot(time, 1e3 * error, lw=0.8, label=frame, color=BLUE if len(gap.traces) == 1 else None)
        if (target := gap.figures["end_effector_rmse"].target) is not None:
            axes.axhline(1e3 * target, color=RED, ls="--", lw=1, label="RMSE target")
        axes.set(xlabel="time, s", ylabel="end-effector error, mm", ylim=(0, None))
        figure.legend(loc="outside right upper", frameon=False)
        page.plot(figure, "End-effector error over time")
    page.table(
        ("joint", "signal (SI)", "RMSE", "mean", "largest"),
        [
            (joint, name, *error.values())
            for joint, each in gap.joints.items()
            for name, error in each.items()
        ],
    )


def _rms(values: Array) -> float:
    return float(np.sqrt(np.mean(values**2)))


def _joint_errors(pair: RunPair, joint: str, robot: Robot | None) -> dict[str, dict[str, float]]:
    errors = {}
    wraps = robot is not None and joint in robot.joints and robot.joints[joint].kind == "continuous"
    for channel in ("position", "velocity", "effort", "current"):
        name = f"{joint}.{channel}"
        if pair.has(name) and len(pair.instants(name)[0]):
            a, b = pair.values([name], *pair.instants(name))
            error = (b - a + math.pi) % math.tau - math.pi if wraps and channel == "position" else b - a
            errors[channel] = {
                "rmse": _rms(error),
                "mean": float(error.mean()),
                "largest": float(abs(error).max()),
            }
    return errors


def _tip_figures(pair: RunPair, tips: dict[str, Array]) -> _Measured:
    """The worst end effector counts."""
    if not tips:
        lacking = None, "needs a robot with an end effector, or end_effector.x, .y and .z in both runs"
        return {"end_effector_rmse": lacking, "final_positioning": lacking}
    last = pair.time >= pair.time[-1] - FINAL_WINDOW
    return {
        "end_effector_rmse": max((_rms(error), frame) for frame, error in tips.items()),
        "final_positioning": max((float(error[last].mean()), frame) for frame, error in tips.items()),
    }


def _forces(pair: RunPair) -> _Measured:
    lacking = None, "needs force.x, .y and .z in both runs"
    measured: _Measured = {"force_magnitude_rmse": lacking, "force_direction": lacking}
    sensors = {stem: n for stem, n in pair.vectors("force").items() if len(pair.instants(n[0])[0]) > 1}
    if not sensors:
        efforts = [name for joint in pair.joints if pair.has(name := f"{joint}.effort")]
        return measured | {"force_correlation": _correlation(pair, efforts, "joint efforts")}
    magnitudes = []
    directions = []
    for stem, names in sensors.items():
        a, b = pair.values(names, *pair.instants(names[0]))
        ours = np.linalg.norm(a, axis=1)
        theirs = np.linalg.norm(b, axis=1)
        magnitudes.append((_rms(theirs - ours), stem))
        loaded = np.minimum(ours, theirs) > 0.1 * np.quantile(
            ours, 0.99
        )  # out of contact, direction is noise
        if loaded.any():
            a = a[loaded]
            b = b[loaded]
            angles = np.arctan2(np.linalg.norm(np.cross(a, b), axis=1), np.sum(a * b, axis=1))
            directions.append((float(angles.mean()), stem))
    correlations = [_correlation(pair, names, stem) for stem, names in sensors.items()]
    return {
        "force_correlation": min(correlations, key=lambda found: math.inf if found[0] is None else found[0]),
        "force_magnitude_rmse": max(magnitudes),
        "force_direction": max(directions) if directions else (None, "the runs are never loaded together"),
    }


def _correlation(pair: RunPair, names: list[str], basis: str) -> tuple[float | None, str]:
    """Pearson's, over all components, each less its own mean: a constant load then earns nothing."""
    sums = np.zeros(3)
    for name in names:
        if len(pair.instants(name)[0]):
            a, b = (x[:, 0] - x[0, 0] for x in pair.values([name], *pair.instants(name)))
            a = a - a.mean()
            b = b - b.mean()
            sums += a @ b, a @ a, b @ b
    if not sums[1:].any():
        return None, f"{basis} never change" if names else "needs forces or joint efforts in both runs"
    return (float(sums[0] / math.sqrt(sums[1] * sums[2])) if sums[1:].all() else 0.0), basis


def _timing(pair: RunPair) -> _Measured:
    """From the first change of command until the pose settles, each run on its own clock."""
    changes = []
    for command in filter(None, (pair.reference.get(joint, "command") for joint in pair.joints)):
        moved = command.values != command.held(pair.time[:1])
        changes += command.time[moved & (command.time > pair.time[0])][:1].tolist()
    first = min(np.searchsorted(pair.time, min(changes, default=pair.time[0])), len(pair.time) - 1)
    squared = np.zeros((2, len(pair.time) - first))
    for joint in pair.joints:
        both = np.hstack(pair.values([f"{joint}.position"], pair.time[first:], pair.other_time[first:])).T
        squared += (
            both - both[:, pair.time[first:] >= pair.time[-1] - FINAL_WINDOW].mean(axis=1)[:, None]
        ) ** 2
    ours, theirs = (
        _settling_time(time[first:], np.sqrt(distance))
        for time, distance in zip((pair.time, pair.other_time), squared, strict=True)
    )
    if not ours:
        return {"timing_difference": (None, "the reference does not move")}
    return {
        "timing_difference": (abs(theirs - ours) / ours, f"{theirs:.4g} s against {ours:.4g} s to settle")
    }


def _settling_time(time: Array, distance: Array) -> float:
    band = max(SETTLED * distance.max(), 1e-9)
    away = np.flatnonzero(distance > band)
    if not len(away) or away[-1] == len(time) - 1:
        return float(time[-1] - time[0]) if len(away) else 0.0
    crossing = [away[-1] + 1, away[-1]]
    return float(np.interp(band, distance[crossing], time[crossing]) - time[0])


def _success(trials: tuple[Sequence[bool], Sequence[bool]] | None) -> _Measured:
    if trials is None or not all(map(len, trials)):
        return {"success_gap": (None, "needs many runs: see `sim2real report`")}
    drop = success_drop(*trials)
    counts = " against ".join(f"{sum(side)} of {len(side)}" for side in reversed(trials))
    return {
        "success_gap": (
            abs(drop.value),
            f"{counts}; 95% interval {-100 * drop.high:+.0f} to {-100 * drop.low:+.0f}",
        )
    }


def _distances(pair: RunPair) -> _Measured:
    names = [name for name in pair.reference.columns if name.startswith("observation") and pair.has(name)]
    basis = f"{len(names)} observations" if names else "joint positions and velocities"
    names = names or [n for j in pair.joints for c in ("position", "velocity") if pair.has(n := f"{j}.{c}")]
    stride = -(-len(pair.time) // _FEATURE_SAMPLES)
    a, b = standardized(*pair.values(names, pair.time[::stride], pair.other_time[::stride]))
    return {"frechet_distance": (frechet_distance(a, b), basis), "mmd": (mmd(a, b), basis)}
