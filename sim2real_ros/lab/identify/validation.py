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
    signal: str  # position or effort
    stock: dict[str, float]  # each joint's RMSE before the fit
    twin: dict[str, float]
    traces: dict[str, Array]  # (4, samples) of held-out data: time, measured, stock and twin

    @property
    def stock_rmse(self) -> float:
        return _overall(self.stock)

    @property
    def twin_rmse(self) -> float:
        return _overall(self.twin)

    @property
    def passed(self) -> bool:
        """The twin is no worse than what it started from, give or take a little."""
        return self.twin_rmse <= 1.05 * self.stock_rmse + 1e-4

    @property
    def summary(self) -> str:
        factor, unit = (1e3, "mrad") if self.signal == "position" else (1.0, "N·m")
        return (
            f"Held-out {self.signal} error: {factor * self.twin_rmse:.3g} {unit} RMS with the twin, "
            f"{factor * self.stock_rmse:.3g} {unit} before."
        )

    def as_json(self) -> dict[str, Any]:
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
    """Whole-robot replays in MuJoCo, which see no measurement but the starting state."""
    squares = np.zeros((2, len(bench.joints)))
    counts = np.zeros(len(bench.joints))
    traces: dict[str, Array] = {}
    for part in parts:
        if part.held_out[0] == math.inf:
            continue
        log = (
            part.log.between(part.held_out[0] - RUN_UP, math.inf)
            if part.held_out[-1] == math.inf
            else part.log
        )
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
    stock, twin = (dict(zip(bench.joints, row, strict=True)) for row in np.sqrt(squares / counts).tolist())
    return Validation("position", stock, twin, traces)


def validate_torques(problem: Problem, vector: Array) -> Validation:
    stock = {}
    twin = {}
    traces = {}
    for joint, name in enumerate(problem.joints):
        measured = problem.measured[joint][problem.fitted[joint] :]
        predicted = problem.predict(joint, np.array([problem.start, vector]))[:, problem.fitted[joint] :]
        stock[name], twin[name] = rms(predicted[0] - measured), rms(predicted[1] - measured)
        traces[name] = _worst_stretch(np.vstack([np.arange(len(measured)), measured, predicted]))
    return Validation("effort", stock, twin, traces)


def _worst_stretch(trace: Array) -> Array:
    """The samples, with no break in time among them, over which the stock model errs most."""
    steps = np.diff(trace[0])
    breaks: Any = np.flatnonzero(steps > 10 * np.median(steps)) + 1 if len(steps) else []
    pieces = [
        run[:, k : k + _TRACE] for run in np.split(trace, breaks, 1) for k in range(0, run.shape[1], _TRACE)
    ]
    return max(
        pieces, key=lambda piece: float(np.var(piece[2] - piece[1]) * piece.shape[1]), default=trace
    ).copy()


def _overall(errors: dict[str, float]) -> float:
    return rms(np.array([error for error in errors.values() if not math.isnan(error)]))
