"""Predict positions from commands: each joint open loop, while its neighbours move as they did."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sim2real_ros.lab.identify.bench import Bench
from sim2real_ros.lab.identify.commands import step_commands
from sim2real_ros.lab.identify.joint_kernel import LEAD, TRAIL, simulate
from sim2real_ros.lab.identify.mechanisms import Sizes
from sim2real_ros.lab.identify.model_problem import ModelProblem
from sim2real_ros.lab.identify.motion import low_pass
from sim2real_ros.lab.identify.problem import WIDTH, Parameter, as_records, fitted_first, rms
from sim2real_ros.lab.identify.spans import Span, scored_samples
from sim2real_ros.robot.command import EFFORT, KD, KP, POSITION, VELOCITY
from sim2real_ros.robot.quantities import Array
from sim2real_ros.sim.twin.law import FIELDS

_MISFIT_CUTOFF = 12.0  # Hz: below this, what the twin misses is kept as real motion
_HEAT_STEP = 0.05  # s
_STOP_STIFFNESS = FIELDS.index("stop_stiffness")
_STOP_TIME = 0.01  # s: a first guess at how fast a stop springs back


class _Track(NamedTuple):
    """What the kernel needs to simulate one joint over one span."""

    commands: Array  # (steps, 4): target, push, kp and kd
    heat: float  # the mean square torque before the span
    stamps: Array  # s into the span, at which readings are wanted
    places: Any  # where each reading goes in the joint's samples


class _Demand(NamedTuple):
    """What one joint's commands asked of its motor."""

    rms_torque: float
    peak_torque: float
    kp: float  # the largest
    kd: float


class PositionProblem(ModelProblem):
    """Predicts each joint's logged positions from its commands, through the twin."""

    def __init__(self, bench: Bench, spans: Sequence[Span]) -> None:
        super().__init__(bench, spans)
        seconds = sum(span.end - span.start for span in spans)
        self.dt = 0.004 if seconds > 100 and self.period > 0.015 else 0.002
        self.measured = []
        self.fitted = []
        self._tracks: list[list[_Track]] = []
        self._demands: list[_Demand] = []
        for joint, name in enumerate(self.joints):
            stamps, values, held_out = zip(*(scored_samples(span, name) for span in spans), strict=True)
            places, fitted = fitted_first(held_out)
            commands = [self._commands(span, joint) for span in spans]
            heat = [self._earlier_heat(span, joint) for span in spans]
            self._tracks.append([_Track(*each) for each in zip(commands, heat, stamps, places, strict=True)])
            self.measured.append(np.concatenate(values)[np.argsort(np.concatenate(places))])
            self.fitted.append(fitted)
            self._demands.append(self._demand(joint, commands))
            stop_stiffness = joint * WIDTH + _STOP_STIFFNESS
            if not self.start[stop_stiffness]:
                self.start[stop_stiffness] = self._sizes[joint].inertia / _STOP_TIME**2

    def predict(self, joint: int, vectors: Array) -> Array:
        """Return (vectors, samples) positions of one joint, as its encoder would read them."""
        groups = self.links.groups(vectors)
        if len(groups) == 1:
            return self._simulate(joint, vectors, self._tracks[joint], len(self.measured[joint]))
        predicted = np.empty((len(vectors), len(self.measured[joint])))
        for rows in groups:
            predicted[rows] = self.predict(joint, vectors[rows])
        return predicted

    def refine(self, vector: Array) -> None:
        """Replace the measured motion by the twin's, free of noise, bias and backlash, plus its slow misfit."""
        positions = np.empty_like(self.positions)
        everywhere = np.arange(len(self.positions))
        for joint, tracks in enumerate(self._tracks):
            pieces = zip(tracks, self.nodes, self.cuts, strict=True)
            at_nodes = [track._replace(stamps=nodes, places=everywhere[cut]) for track, nodes, cut in pieces]
            sets = as_records(np.array([vector, vector]), joint)
            sets["travel_backlash"][1] = 0.0
            reading, without_backlash = self._simulate(joint, vector[None], at_nodes, len(positions), sets)
            bias = sets["loop_bias"][0] + sets["reading_bias"][0]
            for nodes, cut in zip(self.nodes, self.cuts, strict=True):
                misfit = low_pass((self.positions[:, joint] - reading)[cut], nodes[1], _MISFIT_CUTOFF)
                positions[cut, joint] = without_backlash[cut] - bias + misfit
        self.follow(positions)

    def sizes(self, parameter: Parameter, vector: Array) -> Sizes:
        """Return the typical magnitudes, with a joint's torques and gains as commanded, times the fitted gain."""
        sizes = super().sizes(parameter, vector)
        if parameter.body is not None:
            return sizes
        gain = float(as_records(vector[None], parameter.joint)["gain"][0])
        demand = self._demands[parameter.joint]
        return dataclasses.replace(
            sizes,
            torque=gain * demand.rms_torque,
            peak_torque=gain * demand.peak_torque,
            stiffness=gain * demand.kp,
            damping=gain * demand.kd,
            gain=gain,
        )

    def _simulate(
        self, joint: int, vectors: Array, tracks: Sequence[_Track], samples: int, sets: Any = None
    ) -> Array:
        sets = as_records(vectors, joint) if sets is None else sets
        tables = self.links.tables(joint, vectors[0])
        out = np.empty((len(sets), samples))
        model = self.bench.model
        limits = model.jnt_range[joint] if model.jnt_limited[joint] else np.array([-math.inf, math.inf])
        for (commands, heat, stamps, places), nodes, cut in zip(tracks, self.nodes, self.cuts, strict=True):
            motion = self.motion[joint, cut]
            reading = self.positions[cut.start, joint]
            simulate(
                sets,
                commands,
                tables[cut],
                motion,
                limits,
                reading,
                heat,
                self.dt,
                nodes[1],
                stamps,
                places,
                out,
            )
        return out

    def _commands(self, span: Span, joint: int) -> Array:
        lead = round(LEAD / self.dt) * self.dt
        steps = math.ceil((span.end - span.start + lead + TRAIL) / self.dt)
        rows = step_commands(self.bench, span.part.log, joint, span.start - lead, steps, self.dt)
        push = rows[KD] * rows[VELOCITY] + rows[EFFORT]
        return np.column_stack([rows[POSITION], push, rows[KP], rows[KD]])

    def _demand(self, joint: int, commands: Sequence[Array]) -> _Demand:
        """Return what the commands asked of the motor along the measured motion."""
        asked = []
        for rows, nodes, cut in zip(commands, self.nodes, self.cuts, strict=True):
            target, push, kp, kd = rows[((nodes + LEAD) / self.dt).astype(int)].T
            position, speed, _ = self.motion[joint, cut].T
            asked.append(kp * (target - position) - kd * speed + push)
        torque = np.abs(np.concatenate(asked))
        kp, kd = np.max([rows[:, 2:].max(axis=0) for rows in commands], axis=0).tolist()
        floor = max(1e-3 * kp, 1e-6)
        peak = float(np.quantile(torque, 0.995))
        return _Demand(max(rms(torque), floor), max(peak, floor), max(kp, 1e-6), kd)

    def _earlier_heat(self, span: Span, joint: int) -> float:
        """Return the mean square torque asked for before the span, weighted by the motor's thermal decay."""
        log = span.part.log
        time_constant = float(as_records(self.start[None], joint)["thermal_time_constant"][0])
        steps = int(min(span.start - log.start, 4 * time_constant) / _HEAT_STEP)
        if steps < 1:
            return 0.0
        start = span.start - steps * _HEAT_STEP
        rows = step_commands(self.bench, log, joint, start, steps, _HEAT_STEP)
        ages = (steps - 0.5 - np.arange(steps)) * _HEAT_STEP
        position = log.between(start - 1, span.start + 1).series(self.joints[joint], "position")
        torque = rows[KP] * (rows[POSITION] - position.at(span.start - ages)) + rows[EFFORT]
        return float(torque**2 @ np.exp(-ages / time_constant) * _HEAT_STEP / time_constant)
