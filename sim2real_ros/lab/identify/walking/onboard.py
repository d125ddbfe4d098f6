"""A log's encoders, IMU and commands, cut into short windows that each begin and end at a measured state."""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.integrate import cumulative_trapezoid
from scipy.interpolate import CubicHermiteSpline
from scipy.spatial.transform import Rotation, Slerp

from sim2real_ros.inputs.errors import Where
from sim2real_ros.lab.identify.bench import is_commanded
from sim2real_ros.lab.identify.commands import gains
from sim2real_ros.lab.identify.walking.body import Body
from sim2real_ros.logs.recording import Recording, Series
from sim2real_ros.robot.kinematics import Chain
from sim2real_ros.robot.quantities import GRAVITY, Array

WINDOW = 0.02  # s, or one sample of a slower log
LONGEST_WINDOW = 0.03  # s: a leg's motion between samples further apart cannot be interpolated
_LONGEST_DIFFERENCE = 0.006  # s between positions whose difference may stand in for a velocity
_IMU_FIELDS = {"orientation": "xyzw", "angular_velocity": "xyz", "linear_acceleration": "xyz"}
_NO_IMU = "the IMU: imu/orientation/w, x, y and z, imu/angular_velocity and imu/linear_acceleration"
_LEAST_OVERLAP = 0.5  # s of the IMU's readings with the joints'
_FURTHEST = 0.0055  # s from the IMU's samples on both sides, which an IMU at 100 Hz never is
_GRAVITY_SHARE = 0.15
_GYRO_SHARE = 0.5  # of the turn, by which the gyroscope may differ from the orientation
_TURN_NOISE = 0.01  # rad
_ORDER_SPAN = 0.2  # s, over which a slow turn stands out from the noise
_ORDER_SHARE = 0.7  # of the gyroscope's error: with less in another order, the quaternion is in that one
_CHECKED = 3000  # turns
_MISMATCH = 0.4  # of a joint's travel between samples, by which its velocity may differ
_JITTER = 1e-3  # rad that come on top
_JOLT = 0.8  # m/s², RMS
_RAMP_STEP = 0.001  # s


@dataclass(frozen=True, eq=False)
class Imu:
    """The IMU's readings, turned to the base's axes."""

    time: Array
    orientation: Slerp  # of the base
    spin: Array  # (samples, 3) rad/s, in the base's axes
    force: Array  # (samples, 3) m/s², in the world's axes: acceleration less gravity
    is_misordered: bool = False  # the quaternion's columns seem to be in another order

    def force_integral(self, is_averaged: bool) -> Array:
        """Return the force's integral up to each stamp. If `is_averaged`, a sample is the mean since the last."""
        if is_averaged:
            return np.cumsum(self.force * np.diff(self.time, prepend=self.time[0])[:, None], axis=0)
        return np.asarray(cumulative_trapezoid(self.force, self.time, axis=0, initial=0))

    def mean_force(self, edges: Array, is_averaged: bool) -> Array:
        """Return the mean specific force between edges."""
        integral = self.force_integral(is_averaged)
        return np.diff(interpolated(edges, self.time, integral), axis=0) / np.diff(edges)[:, None]


@dataclass(frozen=True, eq=False)
class Command:
    """One joint's held commands. The torque that they ask for is push − kp × position − kd × velocity."""

    time: Array
    values: Array  # (samples, 3): push, kp and kd
    integral: Array  # of `values`, up to each stamp

    def at(self, time: Array) -> Array:
        """Return the push, kp and kd in force at these times, along a last axis."""
        return self.values[self._latest(time)]

    def mean(self, starts: Array, ends: Array) -> Array:
        """Return the exact mean of the push, kp and kd over each span."""
        return (self._integral_to(ends) - self._integral_to(starts)) / (ends - starts)[..., None]

    def _latest(self, time: Array) -> NDArray[np.int_]:
        return np.maximum(np.searchsorted(self.time, time, "right") - 1, 0)

    def _integral_to(self, time: Array) -> Array:
        latest = self._latest(time)
        return self.integral[latest] + self.values[latest] * (time - self.time[latest])[..., None]


@dataclass(frozen=True, eq=False)
class Onboard:
    """What a robot's own sensors logged. Times are in s from the log's start."""

    log: Recording
    edges: Array  # the windows lie between these
    joints: CubicHermiteSpline  # the positions, through each logged position and velocity
    imu: Imu  # level and still, if the log has none that is sound
    commands: tuple[Command, ...]
    lacks: str  # what a fit needs and the log does not have, or ''

    @property
    def has_imu_between_edges(self) -> bool:
        """Return whether the IMU's samples are too far from the windows' edges to say when a footfall came."""
        stamps = self.imu.time
        after = np.searchsorted(stamps, self.edges).clip(1, len(stamps) - 1)
        # The error of a straight line between two samples grows with this product.
        return bool(np.median((stamps[after] - self.edges) * (self.edges - stamps[after - 1])) > _FURTHEST**2)


def read_onboard(body: Body, log: Recording, imu_offset: float = 0.0) -> Onboard:
    """Return a log's onboard signals, for the joints of `body`. The IMU is stamped late by `imu_offset`, in s."""
    names = body.bench.joints
    stamps = log.series(names[0], "position").distinct().time
    time = stamps - log.start
    period = float(np.median(np.diff(time)))
    position = np.column_stack([log.series(name, "position").at(stamps) for name in names])
    lacks = ""
    if all(log.get(name, "velocity") for name in names):
        velocity = np.column_stack([log.series(name, "velocity").at(stamps) for name in names])
        moved = np.diff(position, axis=0)
        by_velocity = (velocity[1:] + velocity[:-1]) / 2 * np.diff(time)[:, None]
        is_next = np.diff(time) < 2 * period
        if np.abs(moved - by_velocity)[is_next].mean() > _MISMATCH * np.abs(moved).mean() + _JITTER:
            lacks = "velocities in rad/s that agree with its positions and its stamps"
    else:
        velocity = np.gradient(position, time, axis=0)
        if period > _LONGEST_DIFFERENCE:
            lacks = "each joint's velocity, or positions at 200 Hz or more"
    if period > LONGEST_WINDOW:
        lacks = f"a sample at least every {1e3 * LONGEST_WINDOW:g} ms, and not every {1e3 * period:.3g} ms"
    joints = CubicHermiteSpline(time, position, velocity)
    imu = _read_imu(body, log, joints, imu_offset)
    flaw = _NO_IMU if imu is None else _imu_flaw(imu)
    if imu is None or flaw:  # the legs' torques can still show that the robot walks
        lacks = flaw
        level = Slerp(time[[0, -1]], Rotation.identity(2))
        imu = Imu(time[[0, -1]], level, np.zeros((2, 3)), np.array([[0, 0, GRAVITY]] * 2))
    if not is_commanded(log):
        lacks = "position commands"
    edges = time[:: int(np.clip(round(WINDOW / period), 1, len(time) - 1))]
    edges = edges[(edges >= imu.time[0]) & (edges <= imu.time[-1])]
    commands = tuple(_command(body, log, joint) for joint in range(len(names)))
    return Onboard(log, edges, joints, imu, commands, lacks)


def is_jolted(log: Recording) -> bool:
    """Return whether the log has an IMU that is shaken as by footfalls. It needs no model."""
    fields = _imu_columns(log)
    return fields is not None and max(float(np.std(axis.values)) for axis in fields[2]) > _JOLT


def interpolated(time: Array, stamps: Array, values: Array) -> Array:
    """Return the columns of `values` at these times, on straight lines between the stamps."""
    return np.column_stack([np.interp(time, stamps, column) for column in values.T])


def _imu_columns(log: Recording) -> list[list[Series]] | None:
    """Return the orientation, angular velocity and acceleration of the first IMU that has all three."""
    for name in log.columns:
        match = re.fullmatch(r"(.*)linear_acceleration([./_])x", name)
        if match is None:
            continue
        stem, separator = match.groups()
        wanted = [[f"{stem}{field}{separator}{axis}" for axis in axes] for field, axes in _IMU_FIELDS.items()]
        if all(column in log.columns for field in wanted for column in field):
            return [[log.columns[column] for column in field] for field in wanted]
    return None


def _read_imu(body: Body, log: Recording, joints: CubicHermiteSpline, offset: float) -> Imu | None:
    fields = _imu_columns(log)
    if fields is None:
        return None
    stamps = fields[2][0].distinct().time
    quaternion, spin, force = (np.column_stack([axis.held(stamps) for axis in field]) for field in fields)
    known = np.abs(np.linalg.norm(quaternion, axis=1) - 1) < 0.1
    time = stamps[known] - log.start - offset
    if len(time) < 2 or min(time[-1], joints.x[-1]) - max(time[0], joints.x[0]) < _LEAST_OVERLAP:
        return None
    rotation = Rotation.from_quat(quaternion[known])
    spin = spin[known]
    is_misordered = _is_misordered(time, quaternion[known], spin)
    force = rotation.apply(force[known])
    if log.format != "run":  # a run log's readings are in the base's axes already
        to_base, own_spin = _mounting(body, log, joints(time), joints(time, 1))
        rotation = rotation * to_base.inv()
        spin = to_base.apply(spin) - own_spin
    return Imu(time, Slerp(time, rotation), spin, force, is_misordered)


def _imu_flaw(imu: Imu) -> str:
    """Return what an IMU whose readings contradict each other should be like, or ''."""
    upward = float(imu.force[:, 2].mean())
    if abs(upward / GRAVITY - 1) > _GRAVITY_SHARE:
        if abs(np.linalg.norm(imu.force.mean(axis=0)) / GRAVITY - 1) < _GRAVITY_SHARE:
            return "an orientation that agrees with the accelerometer on where up is. Check the quaternion's order"
        return f"an accelerometer in m/s² that feels gravity, and this one reads {upward:.3g} upwards"
    error, turn = _gyro_error(imu.orientation, imu.time, imu.spin, 2 * WINDOW)
    if error > _GYRO_SHARE * turn + _TURN_NOISE or imu.is_misordered:
        return (
            "a gyroscope in rad/s that agrees with the orientation. Check its axes and the quaternion's order"
        )
    return ""


def _gyro_error(orientation: Slerp, stamps: Array, spin: Array, span: float) -> tuple[float, float]:
    """Return by how much the gyroscope misses the orientation's turn in `span` s, and that turn: means, in rad."""
    time = np.arange(stamps[0], stamps[-1], span)[: _CHECKED + 1]
    rotation = orientation(time)
    turned = (rotation[:-1].inv() * rotation[1:]).as_rotvec()
    integral = cumulative_trapezoid(spin, stamps, axis=0, initial=0)
    spun = np.diff(interpolated(time, stamps, integral), axis=0)
    return float(np.linalg.norm(spun - turned, axis=1).mean()), float(np.linalg.norm(turned, axis=1).mean())


def _is_misordered(time: Array, quaternion: Array, spin: Array) -> bool:
    """Return whether the gyroscope agrees better with the quaternion once w is moved to its other end."""
    orders = (Rotation.from_quat(np.roll(quaternion, shift, axis=1)) for shift in (0, 1, -1))
    own, *others = (_gyro_error(Slerp(time, each), time, spin, _ORDER_SPAN)[0] for each in orders)
    return min(others) < _ORDER_SHARE * own


def _mounting(body: Body, log: Recording, position: Array, velocity: Array) -> tuple[Rotation, Array]:
    """Return the IMU's orientation in the base, and the spin that the joints under it give it."""
    mount = Rotation.from_euler("xyz", body.imu.rpy)
    if body.imu.frame is None:
        return mount, np.zeros(3)
    chain = Chain(body.bench.robot, body.imu.frame, body.bench.joints, Where(log.source))
    carrier = Rotation.from_matrix([chain.pose(pose)[:3, :3] for pose in position])
    own_spin = [chain.angular_velocity(*state) for state in zip(position, velocity, strict=True)]
    return carrier * mount, np.array(own_spin)


def _command(body: Body, log: Recording, joint: int) -> Command:
    bench = body.bench
    name = bench.joints[joint]
    if not is_commanded(log):  # its torques can still show that it walks
        effort = log.get(name, "effort") or log.series(name, "command_effort")
        return _held(effort.time - log.start, np.outer(effort.values, [1, 0, 0]))
    stamps = log.series(name, "command").distinct().time
    if bench.ramped:
        stamps = np.arange(stamps[0], stamps[-1] + _RAMP_STEP, _RAMP_STEP)

    def sampled(signal: Series | float | None, missing: float = 0.0) -> Array:
        if not isinstance(signal, Series):
            return np.full(len(stamps), missing if signal is None else signal)
        return signal.at(stamps + _RAMP_STEP / 2) if bench.ramped else signal.held(stamps)

    kp, kd = map(sampled, gains(bench, log, joint))
    push = kp * sampled(log.get(name, "command")) + kd * sampled(log.get(name, "command_velocity"))
    push += sampled(log.get(name, "command_effort"))
    powered = sampled(log.get(name, "enabled"), missing=1.0) > 0.5
    return _held(stamps - log.start, np.column_stack([push, kp, kd]) * powered[:, None])


def _held(time: Array, values: Array) -> Command:
    integral = np.cumsum(np.vstack([np.zeros(3), values[:-1] * np.diff(time)[:, None]]), axis=0)
    return Command(time, values, integral)
