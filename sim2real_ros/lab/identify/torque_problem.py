"""Predict torques from measured motion, for logs that have no position commands."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

import numpy as np

from sim2real_ros.lab.identify.bench import Bench
from sim2real_ros.lab.identify.mechanisms import FROM_TORQUE, Sizes
from sim2real_ros.lab.identify.model_problem import ModelProblem
from sim2real_ros.lab.identify.motion import CUTOFF, smoothed
from sim2real_ros.lab.identify.problem import Parameter, as_records, rms
from sim2real_ros.lab.identify.rigid_body import INERTIA, LOAD
from sim2real_ros.lab.identify.spans import Span
from sim2real_ros.robot.quantities import Array

_EDGE = 0.1  # s at each end of a span, where derivatives are poor
_CREEP = 0.02  # of the peak speed: below this, friction may be anything up to its limit
_LEAST_SPEED = 0.005  # rad/s or m/s
_TORQUE_ERROR = 0.03  # of the RMS torque


class TorqueProblem(ModelProblem):
    """Predicts each joint's logged torque from the measured motion, by inverse dynamics and friction."""

    unit = "N·m"
    smoothing = 0.5 / CUTOFF

    def __init__(self, bench: Bench, spans: Sequence[Span]) -> None:
        super().__init__(bench, spans)
        self.restrict(FROM_TORQUE)
        pieces = list(zip(spans, self.nodes, strict=True))
        away_from_edges = np.concatenate(
            [(nodes > _EDGE) & (nodes < nodes[-1] - _EDGE) for _, nodes in pieces]
        )
        fitted = np.concatenate([span.part.is_fitted(span.start + nodes) for span, nodes in pieces])
        held_out = np.concatenate([span.part.is_held_out(span.start + nodes) for span, nodes in pieces])
        self.measured = []
        self.fitted = []
        self.times = []
        self._rows = []
        for joint, name in enumerate(self.joints):
            usable = away_from_edges & self._is_moving(joint)
            fitted_rows = np.flatnonzero(fitted & usable)
            rows = np.append(fitted_rows, np.flatnonzero(held_out & usable))
            torque = np.concatenate([_logged_torque(name, span, nodes) for span, nodes in pieces])
            self._rows.append(rows)
            self.times.append(self.node_times[rows])
            self.measured.append(torque[rows])
            self.fitted.append(len(fitted_rows))

    def _is_moving(self, joint: int) -> Array:
        """Return, for each node, whether the joint is fast enough for its friction to be known."""
        _, velocity, _ = self.motion[joint].T
        speed = np.abs(velocity)
        peak_speed = np.quantile(speed, 0.995)
        return speed > max(_CREEP * peak_speed, _LEAST_SPEED)

    def predict(self, joint: int, vectors: Array) -> Array:
        """Return (vectors, samples) torques of one joint, at the nodes where it moves."""
        position, speed, acceleration = self.motion[joint, self._rows[joint]].T
        predicted = np.empty((len(vectors), len(speed)))
        for rows in self.links.groups(vectors):
            tables = self.tables(joint, vectors[rows[0]])[self._rows[joint]]
            p = as_records(vectors[rows], joint)[:, None]
            stribeck = np.exp(-((speed / p["stribeck_speed"]) ** 2))
            dry = p["coulomb_friction"] + p["static_friction"] * stribeck
            torque = (tables[:, INERTIA] + p["armature"]) * acceleration + tables[:, LOAD]
            torque += p["viscous_damping"] * speed + dry * np.sign(speed)
            torque -= p["spring_preload"] - p["spring"] * position
            if p["cogging"].any():
                torque -= p["cogging"] * np.sin(p["cogging_cycles"] * position + p["cogging_phase"])
            predicted[rows] = torque / (1 - p["load_friction"] * np.sign(torque * speed))
        return predicted

    def resolution(self, joint: int, vector: Array) -> float:
        """Return the RMS torque that smoothing and differentiating the positions can leave."""
        return _TORQUE_ERROR * rms(self.measured[joint])

    def sizes(self, parameter: Parameter, vector: Array) -> Sizes:
        """Return the typical magnitudes, with the torque as it was measured."""
        sizes = super().sizes(parameter, vector)
        torque = self.measured[parameter.joint]
        return dataclasses.replace(sizes, torque=max(rms(torque), 1e-6)) if len(torque) else sizes


def _logged_torque(joint: str, span: Span, nodes: Array) -> Array:
    """Return a joint's smoothed torque at a span's nodes: the measured one, or else the commanded one."""
    log = span.part.log
    series = log.get(joint, "effort") or log.series(joint, "command_effort")
    return smoothed(series, span.start, nodes)
