"""The stock model's and the twin's errors on held-out data."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sim2real_ros.inputs.errors import InputError
from sim2real_ros.lab.identify.bench import Bench
from sim2real_ros.lab.identify.problem import Problem, rms
from sim2real_ros.lab.identify.replay import replay
from sim2real_ros.lab.identify.spans import Part, stretches
from sim2real_ros.robot.calibration import Calibration
from sim2real_ros.robot.quantities import Array

RUN_UP = 2.0  # s of replay before a held-out tail, in which an error in the starting state dies away
_TRACE = 600  # samples kept for a plot


@dataclass(frozen=True)
class Validation:
    """Each joint's RMSE on held-out data, before the fit and with the twin, in rad or N·m."""

    signal: str  # position or effort
    stock: dict[str, float]  # each joint's RMSE before the fit
    twin: dict[str, float]
    traces: dict[str, Array]  # (4, samples) of held-out data: time, measured, stock and twin

    @property
    def stock_rmse(self) -> float:
        """Return the RMSE over all joints before the fit."""
        return _overall(self.stock)

    @property
    def twin_rmse(self) -> float:
        """Return the RMSE over all joints with the twin."""
        return _overall(self.twin)

    @property
    def passed(self) -> bool:
        """Return whether the twin is no worse than what it started from, within 5% and a small floor."""
        return self.twin_rmse <= 1.05 * self.stock_rmse + 1e-4

    @property
    def summary(self) -> str:
        """Return a sentence that gives both errors."""
        factor, unit = (1e3, "mrad") if self.signal == "position" else (1.0, "N·m")
        return (
            f"Held-out {self.signal} error: {factor * self.twin_rmse:.3g} {unit} RMS with the twin, "
            f"{factor * self.stock_rmse:.3g} {unit} before."
        )

    def as_json(self) -> dict[str, Any]:
        """Return the errors as `identify --json` prints them."""
        return {
            "signal": self.signal,
            "stock_rmse": self.stock_rmse,
            "twin_rmse": self.twin_rmse,
            "passed": self.passed,
            "joints": {
                name: {"stock_rmse": self.stock[name], "twin_rmse": self.twin[name]} for name in self.twin
            },
        }


def validate_positions(bench: Bench, calibration: Calibration, parts: Sequence[Part]) -> Validation:
    """Score the starting calibration and this one on the held-out positions.

    Both are whole-robot replays in MuJoCo, which see no measurement but the starting state.
    """
    squares = np.zeros((2, len(bench.joints)))
    counts = np.zeros(len(bench.joints))
    traces: dict[str, Array] = {}
    for part in parts:
        if part.held_out[0] == math.inf:
            continue
        log = part.log
        if part.held_out[-1] == math.inf:  # only the tail is held out, so only it is replayed
            log = log.between(part.held_out[0] - RUN_UP, math.inf)
        runs = [replay(bench, each, log) for each in (bench.calibration, calibration)]
        edges = np.ravel(stretches(log, bench.joints))
        for joint, name in enumerate(bench.joints):
            measured = log.series(name, "position")
            used = part.is_held_out(measured.time) & (np.searchsorted(edges, measured.time) % 2 == 1)
            time = measured.time[used]
            values = measured.values[used]
            predicted = np.array([run.series(name, "position").at(time) for run in runs])
            squares[:, joint] += ((predicted - values) ** 2).sum(axis=1)
            counts[joint] += len(time)
            if len(time):
                traces.setdefault(name, _worst_stretch(np.vstack([time - part.log.start, values, predicted])))
    if not counts.all():
        raise InputError(
            "No held-out sample is left to validate on. Hold out more, or times without contact."
        )
    stock_rmse, twin_rmse = np.sqrt(squares / counts).tolist()
    stock = dict(zip(bench.joints, stock_rmse, strict=True))
    twin = dict(zip(bench.joints, twin_rmse, strict=True))
    return Validation("position", stock, twin, traces)


def validate_torques(problem: Problem, vector: Array) -> Validation:
    """Score the problem's starting values and the fitted `vector` on the held-out torques."""
    stock = {}
    twin = {}
    traces = {}
    for joint, name in enumerate(problem.joints):
        measured = problem.measured[joint][problem.fitted[joint] :]
        predicted = problem.predict(joint, np.array([problem.start, vector]))[:, problem.fitted[joint] :]
        stock[name] = rms(predicted[0] - measured)
        twin[name] = rms(predicted[1] - measured)
        traces[name] = _worst_stretch(np.vstack([np.arange(len(measured)), measured, predicted]))
    return Validation("effort", stock, twin, traces)


def _worst_stretch(trace: Array) -> Array:
    """Return the unbroken piece of a (4, samples) trace over which the stock model errs most."""
    steps = np.diff(trace[0])
    breaks: Any = np.flatnonzero(steps > 10 * np.median(steps)) + 1 if len(steps) else []
    pieces = [
        run[:, k : k + _TRACE] for run in np.split(trace, breaks, 1) for k in range(0, run.shape[1], _TRACE)
    ]
    return max(pieces, key=_stock_error, default=trace).copy()


def _stock_error(trace: Array) -> float:
    _, measured, stock, _ = trace
    return float(np.var(stock - measured) * len(measured))


def _overall(errors: dict[str, float]) -> float:
    return rms(np.array([error for error in errors.values() if not math.isnan(error)]))
