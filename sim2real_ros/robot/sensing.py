"""Turn sensor messages into one state: by joint name, in the base frame, with the age of each source."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from transforms3d.euler import euler2mat
from transforms3d.quaternions import mat2quat, qconjugate, qmult

from sim2real_ros.inputs.errors import Where
from sim2real_ros.robot.command import nearest_turn
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.kinematics import Chain
from sim2real_ros.robot.quantities import Array, NonNegative, Positive, Vector
from sim2real_ros.robot.rotations import rotate, unrotate
from sim2real_ros.robot.state import CURRENT, IMU, JOINTS, ODOMETRY, SOURCES, TEMPERATURE, VOLTAGE, RobotState

REORDER_WINDOW = 1.0  # s. A stamp older than the last by less is a late message; by more, a clock reset.
_MAX_NAME_LISTS = 256
_ALL = ...  # as an index: every joint, in our order. It is quicker than their numbers.
_NO_ORIENTATION = (math.nan,) * 4
_MOST_ACCELERATION = 1e4  # m/s², far past the range of any IMU


@dataclass(frozen=True)
class ImuMounting:
    """Where the IMU sits on the robot, and how it is turned."""

    frame: str | None = None  # the link or site that carries it; default: the base
    rpy: Vector = (0.0, 0.0, 0.0)  # of the IMU's axes in that frame, as in URDF


@dataclass(frozen=True)
class OdometrySettings:
    """Where the base's velocity comes from: the odometry topic, or an estimate from the IMU and the legs."""

    twist_frame: Literal["body", "world"] = "body"  # of the topic's velocity
    source: Literal["topic", "estimate"] | None = None  # default: the topic, unless the driver has none
    feet: tuple[str, ...] = ()  # links or sites; default: the ends of the limbs that reach lowest
    foot_radius: NonNegative | None = None  # m from a foot's frame to the ground; default: by leg length
    foot_sensors: bool = False  # contact comes from `topics.foot_forces`, and not from the joints' efforts
    contact_force: Positive | None = None  # N, or the sensors' unit, over which a foot stands


@dataclass(slots=True)
class _Stream:
    """The messages that name the same joints in the same order, or that name none."""

    ours: Any = None  # the indices of those of our joints that they hold, or None for none
    theirs: Any = None  # where they hold them
    stamps: list[float] = field(default_factory=lambda: [-math.inf] * len(SOURCES))  # the last, by source


class StateAssembler:
    """Fills `state` from sensor messages.

    Every method takes the message's own `stamp` and our steady time `now`, in s.
    """

    def __init__(
        self,
        robot: Robot,
        joints: Sequence[str],
        imu: ImuMounting,
        odometry: OdometrySettings,
        torque_constant: Array | None,
        where: Where,
        feet: Sequence[str] = (),
        default_pose: Array | None = None,
    ) -> None:
        """Start with an empty state. Given a `torque_constant`, current is computed from effort.

        Given `feet`, the base's velocity is left for the estimator to fill in.
        A continuous joint's turns are counted from the one that is nearest to `default_pose`.
        """
        self.state = RobotState(len(joints), len(feet))
        self._feet = tuple(feet)
        self._feet_received = [-math.inf] * len(feet)
        self._odometry_velocity = self.state.odometry_velocity if feet else self.state.linear_velocity
        self._joints = tuple(joints)
        self._continuous = np.flatnonzero([robot.joints[name].kind == "continuous" for name in joints])
        self._unwrapped = np.full(len(self._continuous), math.nan)
        if default_pose is not None:
            self._unwrapped = default_pose[self._continuous]
        self._mount = euler2mat(*imu.rpy)
        self._carrier = Chain(robot, imu.frame, joints, where / "imu.frame") if imu.frame else None
        self._mounted = imu != ImuMounting()
        self._world_twist = odometry.twist_frame == "world"
        self._torque_constant = torque_constant
        self._streams: dict[tuple[str, ...], _Stream] = {}  # by their names
        self._unnamed = _Stream()
        self._feet_stamps: dict[tuple[str, ...], float] = {}  # the last, by the message's names
        self._received = [np.full(len(joints), -math.inf) for _ in SOURCES]  # for each joint

    def joints(
        self,
        names: tuple[str, ...],
        position: Array,
        velocity: Array,
        effort: Array,
        stamp: float,
        now: float,
    ) -> None:
        """Store a joint state. An empty array means that the field is not reported.

        The joints may come in any order, with extra ones among them, and split across messages.
        """
        stream = self._streams.get(names) or self._new_stream(names)
        if stream.ours is None or not self._accept(JOINTS, stream, stamp, now):
            return
        state = self.state
        if stream.theirs is _ALL and len(position) == len(velocity) == len(effort) == len(names):
            state.position[...] = position
            state.velocity[...] = velocity
            state.effort[...] = effort
        else:
            _store(state.position, position, names, stream)
            _store(state.velocity, velocity, names, stream)
            _store(state.effort, effort, names, stream)
        if self._continuous.size:
            self._unwrap()
        if self._torque_constant is not None:
            np.divide(state.effort, self._torque_constant, state.current)
            state.stamp[CURRENT] = stamp
            state.received[CURRENT] = state.received[JOINTS]

    def currents(self, names: tuple[str, ...], values: Array, stamp: float, now: float) -> None:
        """Store the named motors' currents, in A."""
        self._by_name(CURRENT, self.state.current, names, values, stamp, now)

    def temperatures(self, names: tuple[str, ...], values: Array, stamp: float, now: float) -> None:
        """Store the named motors' temperatures, in °C."""
        self._by_name(TEMPERATURE, self.state.temperature, names, values, stamp, now)

    def voltage(self, volts: float, stamp: float, now: float) -> None:
        """Store the battery's voltage."""
        if self._accept(VOLTAGE, self._unnamed, stamp, now):
            self.state.voltage[0] = volts

    def imu(
        self, orientation: Any, angular_velocity: Any, acceleration: Any, stamp: float, now: float
    ) -> None:
        """Store an IMU reading in the base frame. It is given in the IMU's own frame, with a wxyz `orientation`."""
        if not self._accept(IMU, self._unnamed, stamp, now):
            return
        state = self.state
        orientation = _normalized(orientation)
        if self._mounted:
            to_base = self._mount
            own_motion = np.zeros(3)
            if self._carrier is not None:
                to_base = self._carrier.pose(state.position)[:3, :3] @ self._mount
                own_motion = self._carrier.angular_velocity(state.position, state.velocity)
            known = np.isfinite(to_base).all()
            orientation = qmult(orientation, qconjugate(mat2quat(to_base))) if known else _NO_ORIENTATION
            angular_velocity = to_base @ angular_velocity - own_motion
            acceleration = to_base @ acceleration
            if not known:  # the joints that carry the IMU have not reported yet
                state.received[IMU] = -math.inf
        state.imu[...] = (*orientation, *angular_velocity, *acceleration)
        if self._feet:
            self._sum_acceleration()

    def foot_forces(self, names: tuple[str, ...], values: Array, stamp: float, now: float) -> None:
        """Store the forces on the named feet. They may come in any order, and split across messages."""
        last = self._feet_stamps.get(names, -math.inf)
        if last - REORDER_WINDOW < stamp <= last and stamp != 0:
            return
        if len(self._feet_stamps) >= _MAX_NAME_LISTS:
            self._feet_stamps.clear()
        self._feet_stamps[names] = stamp
        complete = len(values) == len(names)
        for index, foot in enumerate(self._feet):
            if names.count(foot) == 1:
                self.state.foot_force[index] = values[names.index(foot)] if complete else math.nan
                self._feet_received[index] = now
        self.state.foot_received.fill(min([now, *self._feet_received]))

    def odometry(self, position: Any, orientation: Any, velocity: Any, stamp: float, now: float) -> None:
        """Store the base's pose and velocity. `orientation` is wxyz, and `velocity` is in the `twist_frame`."""
        if self._accept(ODOMETRY, self._unnamed, stamp, now):
            orientation = _normalized(orientation)
            self.state.base_position[...] = position
            self.state.base_orientation[...] = orientation
            self._odometry_velocity[...] = unrotate(orientation, velocity) if self._world_twist else velocity

    def unreported(self) -> list[str]:
        """Return the joints that no joint state has named yet."""
        times = self._received[JOINTS]
        return [name for name, time in zip(self._joints, times, strict=True) if time == -math.inf]

    def _sum_acceleration(self) -> None:
        """Add up the accelerometer's readings, so that the estimator misses no footfall between its updates."""
        state = self.state
        x, y, z = rotate(state.orientation.tolist(), state.linear_acceleration.tolist())
        if math.hypot(x, y, z) < _MOST_ACCELERATION:  # not NaN either, which would stay in the sum
            sum_x, sum_y, sum_z, count = state.acceleration_sum.tolist()
            state.acceleration_sum[...] = sum_x + x, sum_y + y, sum_z + z, count + 1.0

    def _by_name(
        self, source: int, target: Array, names: tuple[str, ...], values: Array, stamp: float, now: float
    ) -> None:
        stream = self._streams.get(names) or self._new_stream(names)
        if stream.ours is not None and self._accept(source, stream, stamp, now):
            _store(target, values, names, stream)

    def _new_stream(self, names: tuple[str, ...]) -> _Stream:
        """Work out which of our joints these messages hold and where, and remember that."""
        # A name that a message repeats is ambiguous, so it counts as absent.
        ours = [index for index, name in enumerate(self._joints) if names.count(name) == 1]
        stream = _Stream(theirs=np.array([names.index(self._joints[index]) for index in ours], dtype=int))
        if names == self._joints:
            stream.theirs = _ALL
        if len(ours) == len(self._joints):
            stream.ours = _ALL
        elif ours:
            stream.ours = np.array(ours)
        if len(self._streams) >= _MAX_NAME_LISTS:
            self._streams.clear()
        self._streams[names] = stream
        return stream

    def _accept(self, source: int, stream: _Stream, stamp: float, now: float) -> bool:
        """Record a message's times, and return False if it came late and must be dropped.

        A message that repeats a stamp is used, but does not make its source any fresher.
        """
        last = stream.stamps[source]
        if last - REORDER_WINDOW < stamp < last:
            return False
        stream.stamps[source] = stamp
        self.state.stamp[source] = stamp
        if stamp != last or stamp == 0:  # some drivers leave stamps at zero
            oldest_received = now
            if stream.ours is _ALL:
                self._received[source].fill(now)
            elif stream.ours is not None:  # a source is as old as its oldest joint
                self._received[source][stream.ours] = now
                oldest_received = self._received[source].min()
            self.state.received[source] = oldest_received
        return True

    def _unwrap(self) -> None:
        """Add whole turns to the continuous joints' readings, so that they do not jump."""
        angle = self.state.position[self._continuous]
        angle = np.where(np.isfinite(self._unwrapped), nearest_turn(angle, self._unwrapped), angle)
        self._unwrapped = np.where(np.isfinite(angle), angle, self._unwrapped)
        self.state.position[self._continuous] = angle


def _store(target: Array, values: Array, names: tuple[str, ...], stream: _Stream) -> None:
    """Copy one field of a message into the state. One that lacks a value for each name is not reported."""
    target[stream.ours] = values[stream.theirs] if len(values) == len(names) else math.nan


def _normalized(quaternion: Any) -> Any:
    """Return a unit quaternion. One far from unit length becomes NaN: drivers with no orientation send zeros."""
    w, x, y, z = quaternion.tolist() if isinstance(quaternion, np.ndarray) else quaternion
    length = math.hypot(w, x, y, z)
    if 0.9 < length < 1.1:
        return w / length, x / length, y / length, z / length
    return _NO_ORIENTATION
