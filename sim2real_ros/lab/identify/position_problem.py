"""Predict positions from commands: each joint open loop, while its neighbours move as they did."""

from __future__ import annotations

import copy
import dataclasses
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sim2real_ros.lab.identify.bench import Bench
from sim2real_ros.lab.identify.commands import step_commands
from sim2real_ros.lab.identify.joint_kernel import GUIDE_RATE, GUIDED, LEAD, READING, TRAIL, simulate
from sim2real_ros.lab.identify.mechanisms import Sizes
from sim2real_ros.lab.identify.model_problem import ModelProblem
from sim2real_ros.lab.identify.motion import CUTOFF, low_pass
from sim2real_ros.lab.identify.problem import WIDTH, Parameter, as_records, fitted_first, rms
from sim2real_ros.lab.identify.rigid_body import INERTIA, SLOPE
from sim2real_ros.lab.identify.spans import Span, scored_samples, settling
from sim2real_ros.robot.command import EFFORT, KD, KP, POSITION, VELOCITY
from sim2real_ros.robot.quantities import Array
from sim2real_ros.sim.twin.law import FIELDS

_MISFIT_CUTOFF = 12.0  # Hz: below this, what the twin misses is kept as real motion
_HEAT_STEP = 0.05  # s
_STOP_STIFFNESS = FIELDS.index("stop_stiffness")
_STOP_TIME = 0.01  # s: a first guess at how fast a stop springs back
_RESTING_SPEED = 0.03  # rad/s
# Of friction's dead band: what MuJoCo's soft friction and the twin's differ by, in motion and at rest.
_MOVING_SHARE = 0.06
_RESTING_SHARE = 0.1
_WIDEST_DEAD_BAND = 0.02  # rad
_SHORTCUT_MARGIN = 1.2
_WINDING_TIME = 10.0  # s: how long an integrator is taken to have run before a span


class _Track(NamedTuple):
    """What the kernel needs to simulate one joint over one span."""

    commands: Array  # (steps, 4): target, push, kp and kd
    heat: float  # the mean square torque before the span
    stamps: Array  # s into the span, at which readings are wanted
    places: Any  # where each reading goes in the joint's samples


class Impedance(NamedTuple):
    """How a joint under its controller resists a small torque from outside."""

    inertia: float  # kg·m²
    damping: float  # N·m·s/rad
    stiffness: float  # N·m/rad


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
        self.times = []
        self.shortcut_errors = np.zeros(len(self.joints))  # rad, once they are measured
        self.responses: dict[Any, Any] = {}  # what `first_guesses` keeps between rounds
        self._guided = np.concatenate(
            [
                (nodes < settling(span)) | span.part.is_excluded(span.start + nodes)
                for span, nodes in zip(spans, self.nodes, strict=True)
            ]
        )
        self._tracks: list[list[_Track]] = []
        self._demands: list[_Demand] = []
        for joint, name in enumerate(self.joints):
            stamps, values, held_out = zip(*(scored_samples(span, name) for span in spans), strict=True)
            places, fitted = fitted_first(held_out)
            commands = [self._commands(span, joint) for span in spans]
            heat = [self._earlier_heat(span, joint) for span in spans]
            self._tracks.append([_Track(*each) for each in zip(commands, heat, stamps, places, strict=True)])
            order = np.argsort(np.concatenate(places))
            self.measured.append(np.concatenate(values)[order])
            times = [offset + each for offset, each in zip(self.offsets, stamps, strict=True)]
            self.times.append(np.concatenate(times)[order])
            self.fitted.append(fitted)
            self._demands.append(self._demand(joint))
            stop_stiffness = joint * WIDTH + _STOP_STIFFNESS
            if not self.start[stop_stiffness]:
                self.start[stop_stiffness] = self._sizes[joint].inertia / _STOP_TIME**2

    def predict(self, joint: int, vectors: Array) -> Array:
        """Return (vectors, samples) positions of one joint, as its encoder would read them."""
        groups = self.links.groups(vectors)
        if len(groups) == 1:
            sets = as_records(vectors, joint)
            tables = self.tables(joint, vectors[0])
            return self._simulate(joint, sets, tables, self._tracks[joint], len(self.measured[joint]))
        predicted = np.empty((len(vectors), len(self.measured[joint])))
        for rows in groups:
            predicted[rows] = self.predict(joint, vectors[rows])
        return predicted

    def refine(self, vector: Array) -> None:
        """Replace the measured motion by the twin's, free of noise, bias and backlash, plus its slow misfit."""
        positions = np.empty_like(self.positions)
        for joint in range(len(self.joints)):
            sets = as_records(np.array([vector, vector]), joint)
            sets["travel_backlash"][1] = 0.0
            sets["reading_ratio_error"][1] = 0.0
            tables = self.tables(joint, vector)
            at_nodes = self._at_nodes(joint)
            reading, without_backlash = self._simulate(joint, sets, tables, at_nodes, len(positions))
            bias = sets["loop_bias"][0] + sets["reading_bias"][0]
            for nodes, cut in zip(self.nodes, self.cuts, strict=True):
                misfit = low_pass((self.positions[:, joint] - reading)[cut], nodes[1], _MISFIT_CUTOFF)
                positions[cut, joint] = without_backlash[cut] - bias + misfit
        self.follow(np.where(np.isfinite(positions), positions, self.positions), vector)  # a twin may diverge

    def resolution(self, joint: int, vector: Array) -> float:
        """Return the RMS error that timing, the one-joint shortcut and sticking can leave.

        Simulators and robots differ in where, within its dead band, dry friction lets a joint come to rest.
        """
        p = as_records(vector[None], joint)[0]
        demand = self._demands[joint]
        friction = (
            p["coulomb_friction"] + p["static_friction"] + p["load_friction"] * p["gain"] * demand.rms_torque
        )
        resting = float(np.mean(np.abs(self.motion[joint, :, 1]) < _RESTING_SPEED))
        dead_band = min(friction / (p["gain"] * demand.kp), _WIDEST_DEAD_BAND)
        sticking = (_MOVING_SHARE + _RESTING_SHARE * resting) * dead_band
        return math.hypot(
            super().resolution(joint, vector), sticking, _SHORTCUT_MARGIN * self.shortcut_errors[joint]
        )

    def filtered(self, values: Array, cutoff: float) -> Array:
        """Return values that are given at the nodes, low-passed at `cutoff` Hz within each span."""
        pieces = zip(self.nodes, self.cuts, strict=True)
        return np.concatenate([low_pass(values[cut], nodes[1], cutoff) for nodes, cut in pieces])

    def with_noise(self, noise: Array, vector: Array) -> PositionProblem:
        """Return the problem as if (nodes, joints) `noise` had been in the motion that it follows."""
        noisier = copy.copy(self)
        noisier.links = copy.copy(self.links)
        noisier.base = copy.copy(self.base)
        noisier.positions = self.positions + np.transpose([self.filtered(row, CUTOFF) for row in noise.T])
        slow = np.transpose([self.filtered(row, _MISFIT_CUTOFF) for row in noise.T])
        noisier.follow(self.motion[:, :, 0].T + slow, vector)
        return noisier

    def impedance(self, joint: int, vector: Array) -> Impedance:
        """Return a joint's mean impedance. Dry friction counts as the damping that takes as much energy."""
        p = as_records(vector[None], joint)[0]
        tables = self.links.tables(joint, vector)
        demand = self._demands[joint]
        dry = 0.8 * p["coulomb_friction"] / self._sizes[joint].speed
        stiffness = p["gain"] * demand.kp
        return Impedance(
            inertia=float(tables[:, INERTIA].mean() + p["armature"]),
            damping=float(p["gain"] * demand.kd + p["viscous_damping"] + p["back_emf"] + dry),
            stiffness=float(max(stiffness + tables[:, SLOPE].mean(), 0.1 * stiffness)),
        )

    def missing_torque(self, joint: int, vector: Array) -> Array:
        """Return the torque that the twin lacks to move as the joint did, at each node, in N·m.

        It is what a guided joint misses by, times the guide's stiffness. Unlike the open-loop error, it does
        not ring on after its cause has ended. It trails the true torque by about 2 / GUIDE_RATE.
        """
        sets = as_records(vector[None], joint)
        tables = self.tables(joint, vector)
        reading = self._simulate(joint, sets, tables, self._at_nodes(joint), len(tables), guided=True)[0]
        return self.guided_impedance(joint, vector).stiffness * (self.positions[:, joint] - reading)

    def guided_impedance(self, joint: int, vector: Array) -> Impedance:
        """Return the impedance that relates a torque from outside to what a guided joint misses by."""
        inertia, damping, stiffness = self.impedance(joint, vector)
        return Impedance(
            inertia,
            damping + 2 * GUIDE_RATE * inertia,
            stiffness + 2 * GUIDE_RATE * damping + GUIDE_RATE**2 * inertia,
        )

    def scored_nodes(self) -> Any:
        """Return a mask of the nodes that are neither at a span's start nor left out."""
        return ~self._guided

    def commands_at_nodes(self, joint: int) -> Array:
        """Return a joint's (4, nodes) target, push, kp and kd."""
        pieces = zip(self._tracks[joint], self.nodes, strict=True)
        return np.concatenate(
            [track.commands[((nodes + LEAD) / self.dt).astype(int)] for track, nodes in pieces]
        ).T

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

    def _at_nodes(self, joint: int) -> list[_Track]:
        """Return a joint's tracks, read at the nodes instead of at its samples."""
        everywhere = np.arange(len(self.positions))
        pieces = zip(self._tracks[joint], self.nodes, self.cuts, strict=True)
        return [track._replace(stamps=nodes, places=everywhere[cut]) for track, nodes, cut in pieces]

    def _simulate(
        self,
        joint: int,
        sets: Any,
        tables: Array,
        tracks: Sequence[_Track],
        samples: int,
        guided: bool = False,
    ) -> Array:
        aids = np.empty((len(tables), 4))
        aids[:, :READING] = self.base.weights[joint]
        aids[:, READING] = self.positions[:, joint]
        aids[:, GUIDED] = self._guided | guided
        out = np.empty((len(sets), samples))
        for span, track in enumerate(tracks):
            integrals = self._first_integrals(joint, sets, tables, aids, span)
            self._run(joint, sets, tables, aids, span, track, integrals, out)
        return out

    def _first_integrals(self, joint: int, sets: Any, tables: Array, aids: Array, span: int) -> Array:
        """Return what each set's integrator holds at the start of a span: whatever fits the span best.

        No log records it. A weak integrator is credited with less, or it would pass for any constant torque.
        """
        integrals = np.zeros(len(sets))
        winding = np.flatnonzero(sets["integral_gain"] > 0)
        if not len(winding):
            return integrals
        track = self._tracks[joint][span]
        demand = self._demands[joint]
        fitted = track.places < self.fitted[joint]
        probe = track._replace(stamps=track.stamps[fitted], places=np.arange(fitted.sum()))
        out = np.empty((2 * len(winding), len(probe.stamps)))
        tried = np.repeat([0.0, demand.rms_torque], len(winding))
        self._run(joint, np.tile(sets[winding], 2), tables, aids, span, probe, tried, out)
        empty, wound = np.split(out, 2)
        change = wound - empty
        missed = self.measured[joint][track.places[fitted]] - empty
        best = demand.rms_torque * (change * missed).sum(axis=1) / ((change**2).sum(axis=1) + 1e-30)
        credit = -np.expm1(-_WINDING_TIME * sets["integral_gain"][winding] / demand.kp)
        integrals[winding] = np.nan_to_num(credit * best)
        return integrals

    def _run(
        self,
        joint: int,
        sets: Any,
        tables: Array,
        aids: Array,
        span: int,
        track: _Track,
        integrals: Array,
        out: Array,
    ) -> None:
        model = self.bench.model
        limits = model.jnt_range[joint] if model.jnt_limited[joint] else np.array([-math.inf, math.inf])
        cut = self.cuts[span]
        simulate(
            sets,
            track.commands,
            tables[cut],
            self.motion[joint, cut],
            aids[cut],
            limits,
            self.positions[cut.start, joint],
            track.heat,
            integrals,
            self.dt,
            self.nodes[span][1],
            track.stamps,
            track.places,
            out,
        )

    def _commands(self, span: Span, joint: int) -> Array:
        lead = round(LEAD / self.dt) * self.dt
        steps = math.ceil((span.end - span.start + lead + TRAIL) / self.dt)
        rows = step_commands(self.bench, span.part.log, joint, span.start - lead, steps, self.dt)
        push = rows[KD] * rows[VELOCITY] + rows[EFFORT]
        return np.column_stack([rows[POSITION], push, rows[KP], rows[KD]])

    def _demand(self, joint: int) -> _Demand:
        """Return what the commands asked of the motor along the measured motion."""
        target, push, kps, kds = self.commands_at_nodes(joint)
        position, speed, _ = self.motion[joint].T
        torque = np.abs(kps * (target - position) - kds * speed + push)
        kp, kd = np.max([track.commands[:, 2:].max(axis=0) for track in self._tracks[joint]], axis=0).tolist()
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
