"""Predict torques from measured motion, for logs that have no position commands."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

import numpy as np

from sim2real_ros.lab.identify.bench import Bench
from sim2real_ros.lab.identify.mechanisms import FROM_TORQUE, Sizes
from sim2real_ros.lab.identify.model_problem import ModelProblem
from sim2real_ros.lab.identify.motion import smoothed
from sim2real_ros.lab.identify.problem import Parameter, as_records, rms
from sim2real_ros.lab.identify.rigid_body import INERTIA, LOAD
from sim2real_ros.lab.identify.spans import Span
from sim2real_ros.robot.quantities import Array

_EDGE = 0.1  # s at each end of a span, where derivatives are poor
_CREEP = 0.02  # of the peak speed: below this, friction may be anything up to its limit


class TorqueProblem(ModelProblem):
    """Predicts each joint's logged torque from the measured motion, by inverse dynamics and friction."""

    def __init__(self, bench: Bench, spans: Sequence[Span]) -> None:
        super().__init__(bench, spans)
        self.restrict(FROM_TORQUE)
        pieces = list(zip(spans, self.nodes, strict=True))
        inner = np.concatenate([(nodes > _EDGE) & (nodes < nodes[-1] - _EDGE) for nodes in self.nodes])
        fitted = inner & np.concatenate([span.part.is_fitted(span.start + nodes) for span, nodes in pieces])
        held = inner & np.concatenate([span.part.is_held_out(span.start + nodes) for span, nodes in pieces])
        self.measured = []
        self.fitted = []
        self._rows = []
        for joint, name in enumerate(self.joints):
            logged = [
                span.part.log.get(name, "effort") or span.part.log.series(name, "command_effort")
                for span in spans
            ]
            torque = [
                smoothed(series, span.start, nodes)
                for series, (span, nodes) in zip(logged, pieces, strict=True)
            ]
            speed = np.abs(self.motion[joint, :, 1])
            moving = speed > max(_CREEP * np.quantile(speed, 0.995), 0.005)
            self._rows.append(np.append(np.flatnonzero(fitted & moving), np.flatnonzero(held & moving)))
            self.measured.append(np.concatenate(torque)[self._rows[-1]])
            self.fitted.append(int((fitted & moving).sum()))

    def predict(self, joint: int, vectors: Array) -> Array:
        """Return (vectors, samples) torques of one joint, at the nodes where it moves."""
        _, speed, acceleration = self.motion[joint, self._rows[joint]].T
        predicted = np.empty((len(vectors), len(speed)))
        for rows in self.links.groups(vectors):
            tables = self.links.tables(joint, vectors[rows[0]])[self._rows[joint]]
            p = as_records(vectors[rows], joint)[:, None]
            stribeck = np.exp(-((speed / p["stribeck_speed"]) ** 2))
            dry = p["coulomb_friction"] + p["static_friction"] * stribeck
            torque = (tables[:, INERTIA] + p["armature"]) * acceleration + tables[:, LOAD]
            torque += p["viscous_damping"] * speed + dry * np.sign(speed)
            predicted[rows] = torque / (1 - p["load_friction"] * np.sign(torque * speed))
        return predicted

    def sizes(self, parameter: Parameter, vector: Array) -> Sizes:
        """Return the typical magnitudes, with the torque as it was measured."""
        sizes = super().sizes(parameter, vector)
        torque = self.measured[parameter.joint]
        return dataclasses.replace(sizes, torque=max(rms(torque), 1e-6)) if len(torque) else sizes
