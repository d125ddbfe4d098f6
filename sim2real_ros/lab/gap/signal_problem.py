"""Explain one run by another with no model: by delay, lag, backlash and bias on the other's positions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from sim2real_ros.lab.identify.evidence import white_noise
from sim2real_ros.lab.identify.joint_kernel import LEAD, TRAIL, simulate
from sim2real_ros.lab.identify.mechanisms import FROM_SIGNALS, Sizes
from sim2real_ros.lab.identify.motion import smoothed
from sim2real_ros.lab.identify.problem import (
    Parameter,
    Problem,
    as_records,
    as_vector,
    fitted_first,
    joint_parameters,
    rms,
)
from sim2real_ros.lab.identify.spans import Span, scored_samples, span_offsets
from sim2real_ros.logs.recording import Recording, Series
from sim2real_ros.robot.calibration import JointTwin
from sim2real_ros.robot.quantities import Array
from sim2real_ros.sim.twin import law

_STEP = 0.002  # s


def _as_commands(position: Series, span: Span) -> Array:
    """Return the kernel's (steps, 4) commands, with `position` as the target and zeros for the rest."""
    steps = math.ceil((span.end - span.start + LEAD + TRAIL) / _STEP)
    # Each step's input is the position at its end, where the kernel reads it.
    ends: Any = _STEP * np.arange(1, steps + 1)
    commands = np.zeros((steps, 4))
    commands[:, 0] = smoothed(position, span.start - LEAD, ends)
    return commands


class SignalProblem(Problem):
    """Predicts a log's positions by passing another run's positions through the twin's signal path."""

    def __init__(self, spans: Sequence[Span], other: Recording, joints: Sequence[str]) -> None:
        """`other` must be on the clock of the spans' log."""
        self.joints = tuple(joints)
        self.parameters = joint_parameters(len(joints))
        self.start = as_vector(law.parameters(JointTwin()) for _ in joints)
        self.restrict(FROM_SIGNALS)
        self.measured = []
        self.fitted = []
        self.times = []
        self._other_noise = [white_noise(other.series(name, "position").values) for name in joints]
        self._tracks: list[list[tuple[Array, Array, Any]]] = []
        self._speeds: list[float] = []
        for name in joints:
            stamps, values, held_out = zip(*(scored_samples(span, name) for span in spans), strict=True)
            places, fitted = fitted_first(held_out)
            inputs = [_as_commands(other.series(name, "position"), span) for span in spans]
            self._tracks.append(list(zip(inputs, stamps, places, strict=True)))
            self._speeds.append(rms(np.concatenate([np.diff(rows[:, 0]) for rows in inputs])) / _STEP)
            order = np.argsort(np.concatenate(places))
            self.measured.append(np.concatenate(values)[order])
            times = [offset + each for offset, each in zip(span_offsets(spans), stamps, strict=True)]
            self.times.append(np.concatenate(times)[order])
            self.fitted.append(fitted)

    def predict(self, joint: int, vectors: Array) -> Array:
        """Return (vectors, samples) positions of one joint."""
        sets = as_records(vectors, joint)
        out = np.empty((len(vectors), len(self.measured[joint])))
        no_tables = np.zeros((0, 4))
        at_rest = np.zeros((1, 3))
        no_limits = np.zeros(2)
        no_integrals = np.zeros(len(sets))
        for inputs, stamps, places in self._tracks[joint]:
            first = inputs[round(LEAD / _STEP), 0]
            model = (no_tables, at_rest, no_tables, no_limits)
            simulate(sets, inputs, *model, first, 0.0, no_integrals, _STEP, 1.0, stamps, places, out)
        return out

    def resolution(self, joint: int, vector: Array) -> float:
        """Return the RMS error that timing and the other run's own noise can leave."""
        return math.hypot(super().resolution(joint, vector), self._other_noise[joint])

    def sizes(self, parameter: Parameter, vector: Array) -> Sizes:
        """Return the joint's RMS speed, which is the only size that these mechanisms need."""
        return Sizes(speed=self._speeds[parameter.joint])
