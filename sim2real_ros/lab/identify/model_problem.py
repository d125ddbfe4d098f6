"""What fits against a robot's model share: its starting values, its links, and the measured motion."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

import numpy as np

from sim2real_ros.lab.identify.base_tilt import BaseTilt
from sim2real_ros.lab.identify.bench import Bench
from sim2real_ros.lab.identify.links import Links
from sim2real_ros.lab.identify.mechanisms import Sizes
from sim2real_ros.lab.identify.motion import derivatives, smoothed
from sim2real_ros.lab.identify.payloads import Payloads
from sim2real_ros.lab.identify.problem import Parameter, Problem, as_vector, joint_parameters, rms
from sim2real_ros.lab.identify.rigid_body import INERTIA, LOAD, link_frames
from sim2real_ros.lab.identify.spans import Span, span_offsets
from sim2real_ros.robot.calibration import JointTwin
from sim2real_ros.robot.quantities import Array
from sim2real_ros.sim.twin import law


class ModelProblem(Problem):
    """A problem that predicts from a robot's model. Subclasses choose what is predicted.

    The measured motion is smoothed onto evenly spaced nodes. `nodes` has each span's node times, in seconds
    from its start. Arrays over nodes join all spans, and `cuts` has each span's slice of them.
    """

    def __init__(self, bench: Bench, spans: Sequence[Span]) -> None:
        self.bench = bench
        self.spans = spans
        self.joints = bench.joints
        self._model = bench.calibrated(bench.calibration)
        self.links = Links(self._model)
        records = [_described(bench, joint) for joint in range(len(self.joints))]
        self.start = np.concatenate([as_vector(records), self.links.start])
        self.base = BaseTilt(bench, len(self.start))
        self.start = np.append(self.start, self.base.start)
        self.payloads = Payloads(self._model, self.links, len(self.start))
        self.start = np.append(self.start, self.payloads.start)
        self.parameters = [
            *joint_parameters(len(self.joints)),
            *self.links.parameters,
            self.base.parameter,
            *self.payloads.parameters,
        ]
        self.period = max(
            span.part.log.series(self.joints[0], "position").period for span in self._one_span_per_log()
        )
        spacing = min(max(self.period, 0.005), 0.02)
        lengths = [span.end - span.start for span in spans]
        self.nodes = [np.linspace(0, length, math.ceil(length / spacing) + 1) for length in lengths]
        edges = np.cumsum([0, *map(len, self.nodes)]).tolist()
        self.cuts = [slice(*pair) for pair in itertools.pairwise(edges)]
        self.offsets = span_offsets(spans)
        self.node_times = np.concatenate(
            [t + nodes for t, nodes in zip(self.offsets, self.nodes, strict=True)]
        )
        self.positions = self.smoothed("position")
        self.follow(self.positions, self.start)
        self._sizes = [self._joint_sizes(joint) for joint in range(len(self.joints))]

    def smoothed(self, channel: str) -> Array:
        """Return one logged channel, smoothed, as (nodes, joints)."""
        pieces = []
        for span, nodes in zip(self.spans, self.nodes, strict=True):
            log = span.part.log
            by_joint = [smoothed(log.series(name, channel), span.start, nodes) for name in self.joints]
            pieces.append(np.transpose(by_joint))
        return np.concatenate(pieces)

    def follow(self, positions: Array, vector: Array) -> None:
        """Take (nodes, joints) `positions` as how the joints moved, wherever one's prediction needs the others.

        The tables are then exact for the base's tilt in `vector`, and linear in any change from it.
        """
        parts = [derivatives(nodes, positions[cut]) for nodes, cut in zip(self.nodes, self.cuts, strict=True)]
        motion = np.concatenate(parts, axis=1)
        self._model.opt.gravity = self.base.gravity(vector)
        frames = link_frames(self._model, motion)
        self.links.follow(motion, frames)
        self.base.follow(frames, self.links.masses(vector), vector)
        self.motion = np.ascontiguousarray(motion.T)  # (joints, nodes, 3)

    def tables(self, joint: int, vector: Array) -> Array:
        """Return one joint's (nodes, 4) `rigid_body` tables, for the links, base and payloads of `vector`."""
        tables = self.base.tilted(self.links.tables(joint, vector), joint, vector)
        return self.payloads.loaded(tables, joint, vector, self.node_times)

    def states(self, joint: int, vector: Array) -> tuple[Array, Array, Array]:
        """Return a joint's position, velocity and the torque that its links need, at each sample."""
        position, velocity, acceleration = self.motion[joint].T
        tables = self.tables(joint, vector)
        load = tables[:, INERTIA] * acceleration + tables[:, LOAD]
        return (
            self.at_samples(joint, position),
            self.at_samples(joint, velocity),
            self.at_samples(joint, load),
        )

    def at_samples(self, joint: int, values: Array) -> Array:
        """Return values that are given at the nodes, at one joint's samples."""
        return np.interp(self.times[joint], self.node_times, values)

    def sizes(self, parameter: Parameter, vector: Array) -> Sizes:
        """Return the typical magnitudes at the parameter's joint or link."""
        return self._sizes[parameter.joint] if parameter.body is None else self.links.sizes(parameter.body)

    def _one_span_per_log(self) -> list[Span]:
        return list({id(span.part): span for span in self.spans}.values())

    def _joint_sizes(self, joint: int) -> Sizes:
        position, speed, acceleration = self.motion[joint].T
        tables = self.links.tables(joint, self.start)
        inertia = tables[:, INERTIA] + self.bench.model.dof_armature[joint]
        torque = inertia * acceleration + tables[:, LOAD]
        return Sizes(
            torque=max(rms(torque), 1e-6),
            speed=max(rms(speed), 0.01),
            peak_speed=max(float(np.quantile(np.abs(speed), 0.995)), 0.01),
            acceleration=max(rms(acceleration), 0.1),
            inertia=float(inertia.mean()),
            lowest=float(position.min()),
            highest=float(position.max()),
        )


def _described(bench: Bench, joint: int) -> object:
    """Return a joint's record of parameters before any fit: from the starting calibration, or else the model."""
    model = bench.model
    return law.parameters(
        bench.calibration.joints.get(bench.joints[joint], JointTwin()),
        effort_limit=bench.effort_limit[joint],
        coulomb_friction=model.dof_frictionloss[joint],
        viscous_damping=model.dof_damping[joint],
        armature=model.dof_armature[joint],
    )
