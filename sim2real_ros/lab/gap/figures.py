"""How far two runs of the same commands are apart, against targets."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from sim2real_ros.deployment.gap_targets import GapTargets
from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.lab.figures.distances import frechet_distance, mmd, standardized
from sim2real_ros.lab.figures.page import BLUE, RED, Page, new_plot, thinned
from sim2real_ros.lab.figures.proportions import success_drop
from sim2real_ros.lab.gap.end_effectors import GUESSED, end_effector_errors
from sim2real_ros.lab.gap.force_correlation import correlate
from sim2real_ros.lab.gap.signals import RunPair
from sim2real_ros.logs.currents import currents_advice
from sim2real_ros.logs.recording import Recording
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.quantities import Array

__all__ = ["GapFigures", "GapTargets", "add_to_page", "frechet_distance", "gap_figures", "mmd"]

FINAL_WINDOW = 0.1  # s over which the final position is averaged
SETTLED = 0.05  # of the largest distance from the final pose
_FEATURE_SAMPLES = 20_000
_ON_THE_STEP = (
    "efforts were logged within 1 ms of the command's steps, and that timing decides. "
    "Log them between two commands, or faster"
)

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
    "torque_error": ("torque error", "%", 100.0),
    "load_error": ("load error", "%", 100.0),
    "velocity_tracking": ("velocity tracking", " m/s", 1.0),
    "velocity_tracking_gap": ("velocity tracking gap", " m/s", 1.0),
    "slip": ("slip", " m/s", 1.0),
    "slip_gap": ("slip gap", " m/s", 1.0),
    "cost_of_transport": ("cost of transport", "", 1.0),
    "cost_of_transport_gap": ("cost of transport gap", "%", 100.0),
}
_Measured = dict[str, tuple[float | None, str]]  # a value and what it rests on, or None and what is lacking


@dataclass(frozen=True)
class GapFigure:
    """One measure of a gap, against its target. `basis` says what it rests on, or what the runs lack."""

    value: float | None  # SI; None if the runs lack what it needs
    target: float | None
    passed: bool | None
    basis: str
    doubt: str = ""  # why a value that has a target is neither met nor missed


@dataclass(frozen=True)
class GapFigures:
    """Every measure of the gap between two runs."""

    figures: dict[str, GapFigure]
    joints: dict[str, dict[str, dict[str, float]]]  # joint, channel, then rmse, mean and largest
    alignment: str
    duration: float  # s compared
    traces: dict[str, tuple[Array, Array]]  # each end effector's error over time, thinned for plotting

    @property
    def passed(self) -> bool:
        """Return whether some figure was judged, and none misses its target."""
        return {figure.passed for figure in self.figures.values()} - {None} == {True}

    @property
    def verdict(self) -> str:
        """Return a sentence on the targets, which also names those that could not be judged."""
        aimed = {
            _SHOWN[name][0]: each.passed for name, each in self.figures.items() if each.target is not None
        }
        met = [label for label, passed in aimed.items() if passed]
        missed = [label for label, passed in aimed.items() if passed is False]
        unjudged = [label for label, passed in aimed.items() if passed is None]
        if not met and not missed:
            return "Nothing was judged against a target, so nothing has passed."
        text = (
            f"Targets missed: {', '.join(missed)}."
            if missed
            else f"{len(met)} of {len(aimed)} targets are met."
        )
        return f"{text} Not judged: {', '.join(unjudged)}." if unjudged else text

    def as_json(self) -> dict[str, Any]:
        """Return the figures as `gap --json` prints them."""
        return {
            "figures": {name: asdict(figure) for name, figure in self.figures.items()},
            "joint_errors": self.joints,
            "alignment": self.alignment,
            "duration": self.duration,
            "passed": self.passed,
            "verdict": self.verdict,
        }

    def rows(self) -> list[tuple[str, ...]]:
        """Return the figures as a table of text, its head first."""
        rows: list[tuple[str, ...]] = [("figure", "value", "target", "result", "basis")]
        for name, figure in self.figures.items():
            label, unit, factor = _SHOWN[name]
            value = "–" if figure.value is None else f"{figure.value * factor:.3g}{unit}"
            side = ">" if name == "force_correlation" else "<"
            target = "" if figure.target is None else f"{side} {figure.target * factor:.3g}{unit}"
            basis = figure.basis
            if figure.doubt:
                result = "not judged"
                basis += f": {figure.doubt}"
            elif figure.passed is None:
                result = "not measured" if figure.value is None else ""
            else:
                result = "met" if figure.passed else "MISSED"
            rows.append((label, value, target, result, basis))
        return rows


def gap_figures(
    reference: Recording,
    other: Recording,
    robot: Robot | None = None,
    end_effector: str | Sequence[str] | None = None,
    targets: GapTargets | None = None,
    success: tuple[Sequence[bool], Sequence[bool]] | None = None,
    deployment: Deployment | None = None,
) -> GapFigures:
    """Align two runs, and measure each figure of `GapTargets` between them.

    Errors are `other` minus `reference`, at the reference's stamps. `robot` gives the end effectors'
    kinematics, and `deployment` may name them. `success` is the outcomes of the reference's trials and of
    the other's.
    """
    pair = RunPair(reference, other)
    targets = targets or GapTargets()
    frames = [end_effector] if isinstance(end_effector, str) else list(end_effector or ())
    tips, guessed = end_effector_errors(pair, robot, frames, deployment)
    joints = {joint: _joint_errors(pair, joint, robot) for joint in pair.joints}
    forces, best_correlation = _forces(pair)
    measured = _tip_figures(pair, tips) | forces | _timing(pair) | _success(success) | _distances(pair)
    for channel in ("position", "velocity", "current"):
        each = [errors[channel]["rmse"] for errors in joints.values() if channel in errors]
        if each:
            measured[f"{channel}_rmse"] = (_rms(np.array(each)), f"{len(each)} joints")
        else:
            measured[f"{channel}_rmse"] = (None, f"needs {channel} in both runs")
    figures = {}
    for name in targets.names(walks=False):
        value, basis = measured.get(name, (None, "needs a robot that walks"))
        passed = targets.met(name, value)
        doubt = ""
        if passed is not None and guessed and name in ("end_effector_rmse", "final_positioning"):
            doubt = GUESSED
        elif passed is False and name == "force_correlation" and targets.met(name, best_correlation):
            doubt = _ON_THE_STEP
        figures[name] = GapFigure(value, getattr(targets, name), None if doubt else passed, basis, doubt)
    traces = {frame: thinned(pair.time - pair.time[0], error) for frame, error in tips.items()}
    return GapFigures(figures, joints, pair.alignment.method, float(pair.time[-1] - pair.time[0]), traces)


def add_to_page(page: Page, gap: GapFigures) -> None:
    """Add the figures, a plot of the end effectors' error and each joint's errors to a page."""
    head, *rows = gap.rows()
    page.text(f"{gap.duration:.4g} s compared. Alignment: {gap.alignment}.")
    page.table(head, rows, [figure.passed is False for figure in gap.figures.values()])
    if gap.traces:
        figure, (axes,) = new_plot(1)
        for frame, (time, error) in gap.traces.items():
            axes.plot(time, 1e3 * error, lw=0.8, label=frame, color=BLUE if len(gap.traces) == 1 else None)
        target = gap.figures["end_effector_rmse"].target
        if target is not None:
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
            error = b - a
            if wraps and channel == "position":
                error = (error + math.pi) % math.tau - math.pi
            errors[channel] = {
                "rmse": _rms(error),
                "mean": float(error.mean()),
                "largest": float(abs(error).max()),
            }
    return errors


def _tip_figures(pair: RunPair, tips: dict[str, Array]) -> _Measured:
    """Return the RMSE and the final error of the worst end effector."""
    if not tips:
        lacking = None, "needs a robot with an end effector, or end_effector.x, .y and .z in both runs"
        return {"end_effector_rmse": lacking, "final_positioning": lacking}
    last = pair.time >= pair.time[-1] - FINAL_WINDOW
    return {
        "end_effector_rmse": max((_rms(error), frame) for frame, error in tips.items()),
        "final_positioning": max((float(error[last].mean()), frame) for frame, error in tips.items()),
    }


def _forces(pair: RunPair) -> tuple[_Measured, float | None]:
    """Return the figures of forces, and for joint efforts the correlation that the best timing would give."""
    lacking = None, "needs force.x, .y and .z in both runs"
    measured: _Measured = {"force_magnitude_rmse": lacking, "force_direction": lacking}
    sensors = {stem: n for stem, n in pair.vectors("force").items() if len(pair.instants(n[0])[0]) > 1}
    if not sensors:
        efforts = [name for joint in pair.joints if pair.has(name := f"{joint}.effort")]
        advice = currents_advice(pair.reference) or currents_advice(pair.other)
        found = correlate(pair, efforts)
        if found is not None:
            return measured | {"force_correlation": (found.value, "joint efforts")}, found.most
        if efforts:
            need = "joint efforts never change"
        elif advice:
            need = "needs --torque-constant, as a run has only currents"
        else:
            need = "needs forces or joint efforts in both runs"
        return measured | {"force_correlation": (None, need)}, None
    magnitudes = []
    directions = []
    for stem, names in sensors.items():
        a, b = pair.values(names, *pair.instants(names[0]))
        ours = np.linalg.norm(a, axis=1)
        theirs = np.linalg.norm(b, axis=1)
        magnitudes.append((_rms(theirs - ours), stem))
        # Out of contact, the direction is noise.
        loaded = np.minimum(ours, theirs) > 0.1 * np.quantile(ours, 0.99)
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
    }, None


def _correlation(pair: RunPair, names: list[str], basis: str) -> tuple[float | None, str]:
    found = correlate(pair, names)
    return (None, f"{basis} never change") if found is None else (found.value, basis)


def _timing(pair: RunPair) -> _Measured:
    """Compare the times from the first change of command until the pose settles, each on its run's own clock."""
    changes = []
    for command in filter(None, (pair.reference.get(joint, "command") for joint in pair.joints)):
        moved = command.values != command.held(pair.time[:1])
        changes += command.time[moved & (command.time > pair.time[0])][:1].tolist()
    first_change = min(changes, default=pair.time[0])
    first = min(np.searchsorted(pair.time, first_change), len(pair.time) - 1)
    time = pair.time[first:]
    other_time = pair.other_time[first:]
    final = time >= time[-1] - FINAL_WINDOW
    squared = np.zeros((2, len(time)))  # each run's squared distance from its own final pose
    for joint in pair.joints:
        both = np.hstack(pair.values([f"{joint}.position"], time, other_time)).T
        squared += (both - both[:, final].mean(axis=1)[:, None]) ** 2
    ours = _settling_time(time, np.sqrt(squared[0]))
    theirs = _settling_time(other_time, np.sqrt(squared[1]))
    if not ours:
        return {"timing_difference": (None, "the reference does not move")}
    return {
        "timing_difference": (abs(theirs - ours) / ours, f"{theirs:.4g} s against {ours:.4g} s to settle")
    }


def _settling_time(time: Array, distance: Array) -> float:
    """Return the seconds until `distance` stays within `SETTLED` of its largest value."""
    band = max(SETTLED * distance.max(), 1e-9)
    away = np.flatnonzero(distance > band)
    if not len(away):
        return 0.0
    if away[-1] == len(time) - 1:
        return float(time[-1] - time[0])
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
    basis = f"{len(names)} observations"
    if not names:
        basis = "joint positions and velocities"
        wanted = [f"{joint}.{channel}" for joint in pair.joints for channel in ("position", "velocity")]
        names = [name for name in wanted if pair.has(name)]
    stride = math.ceil(len(pair.time) / _FEATURE_SAMPLES)
    a, b = standardized(*pair.values(names, pair.time[::stride], pair.other_time[::stride]))
    return {"frechet_distance": (frechet_distance(a, b), basis), "mmd": (mmd(a, b), basis)}
