"""Take a driver's readings, convert them to the joints' units, and publish them on the sensor topics."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.drivers.bus import Bus
from sim2real_ros.drivers.conversion import JointConversion
from sim2real_ros.drivers.course import Course
from sim2real_ros.robot.band import all_finite
from sim2real_ros.robot.command import EFFORT, POSITION, VELOCITY
from sim2real_ros.robot.quantities import Array
from sim2real_ros.wire.sensors import ImuEncoder, JointStateEncoder, OdometryEncoder, encode_battery

JOINT_STATE = "sensor_msgs/msg/JointState"
_KINDS = {
    "joint_states": JOINT_STATE,
    "currents": JOINT_STATE,
    "temperatures": JOINT_STATE,
    "foot_forces": JOINT_STATE,
    "imu": "sensor_msgs/msg/Imu",
    "odometry": "nav_msgs/msg/Odometry",
    "battery": "sensor_msgs/msg/BatteryState",
}
_MAX_NAME_LISTS = 256  # that are remembered; a driver whose names keep changing must not fill the memory
Names = Sequence[str] | None


@dataclass
class _Match:
    """The deployment's joints that a report's list of names holds exactly once."""

    count: int
    columns: NDArray[np.intp] | slice  # of each such joint, in the deployment's order
    places: NDArray[np.intp]  # of the same joints, in the report
    state_encoder: JointStateEncoder
    value_encoder: JointStateEncoder  # for one value of each joint, in the field `effort`
    last_stamp: float = 0.0  # of the last joint readings with these names


class Port:
    """Stores the readings that a driver reports, and publishes them in the joints' units.

    A driver must report only new measurements. Each report takes a `stamp`, in s, which defaults to now.
    """

    def __init__(self, deployment: Deployment, bus: Bus, publishes: bool = True) -> None:
        robot = deployment.settings.robot
        count = len(deployment.joints)
        assert robot.driver is not None
        self.deployment = deployment
        self.settings = robot.driver
        self.bus = bus
        self.node = bus.node
        self.publishes = publishes
        self.joints = tuple(robot.driver.names.get(name, name) for name in deployment.joints)
        self.options = robot.driver.options
        self.calibration = JointConversion(robot.joint_calibration, deployment.joints)
        # Position, velocity and effort, in the hardware's units.
        self.readings = np.full((3, count), math.nan)
        # What a driver that closes the loop itself asks for while the state is not `fresh`.
        self.standing_effort = np.zeros(count)
        self.targets_withheld = False  # no position target reaches the hardware, so smoothing must wait
        self.course: Course | None = None  # of smoothed targets, for a trajectory controller
        self.problem = ""  # why the hardware must not run. It bars a start, and stops a run.
        self.warning = ""  # what the driver cannot tell, though that bars nothing
        self.on_joints: Callable[[], object] = lambda: None
        # NaN without a torque constant: the effort is then unknown. A current has the hardware's sign.
        one_ampere = np.tile(deployment.limits.motors.torque_constant, (3, 1))
        self._effort_per_ampere = np.abs(self.calibration.to_hardware(one_ampere)[EFFORT])
        self.received = -math.inf  # when the oldest of the joints' readings came, in s on the steady clock
        self._received_by_joint = np.full(count, -math.inf)
        self._matches: dict[tuple[str, ...], _Match] = {}
        self._senders: dict[str, Callable[[bytes], None]] = {}
        self._republishes_joints = robot.driver.states != deployment.settings.topics.joint_states
        self._imu = ImuEncoder(robot.imu.frame or deployment.robot.base)
        self._odometry = OdometryEncoder("odom", deployment.robot.base)
        self._feet = JointStateEncoder(deployment.feet, ("effort",))
        self._all_joints = self._match(self.joints)

    @property
    def age(self) -> float:
        """Return the age of the oldest of the joints' readings, in s."""
        return self.bus.now() - self.received

    @property
    def fresh(self) -> bool:
        """Return whether every joint has a finite position and velocity, no older than the state's timeout."""
        timely = self.age <= self.deployment.settings.safety.timeouts.state
        return timely and all_finite(self.readings[POSITION : VELOCITY + 1])

    def report_joints(
        self,
        position: ArrayLike,
        velocity: ArrayLike,
        effort: ArrayLike = (),
        names: Names = None,
        stamp: float | None = None,
    ) -> None:
        """Report joint readings in the order of `joints`, or of `names`, which may hold any of the joints.

        An empty row counts as not measured. With `robot.driver.effort_is: current`, `effort` is in amperes.
        """
        names = self.joints if names is None else tuple(names)
        match = self._match(names)
        if match.count:
            readings = np.array([_row(row, names)[match.places] for row in (position, velocity, effort)])
            self._store_joints(readings, match, stamp)

    def report_all_joints(self, readings: Array, stamp: float | None = None) -> None:
        """Do as `report_joints`, more quickly, with `readings` of the shape (3, joints). It may change them."""
        self._store_joints(readings, self._all_joints, stamp)

    def report_imu(
        self, orientation: Any, angular_velocity: Any, acceleration: Any, stamp: float | None = None
    ) -> None:
        """Report the IMU in its own frame. `orientation` is wxyz, and `acceleration` is +9.81 m/s² up at rest."""
        self._send("imu", self._imu.encode(self._stamp(stamp), orientation, angular_velocity, acceleration))

    def report_odometry(
        self,
        position: Any,
        orientation: Any,
        velocity: Any,
        angular_velocity: Any,
        stamp: float | None = None,
    ) -> None:
        """Report the base's pose, and its velocities in the frame that `robot.odometry.twist_frame` names."""
        message = self._odometry.encode(self._stamp(stamp), position, orientation, velocity, angular_velocity)
        self._send("odometry", message)

    def report_currents(self, amperes: ArrayLike, names: Names = None, stamp: float | None = None) -> None:
        """Report the motors' currents, in the order of `joints` or of `names`."""
        self._report_per_joint("currents", amperes, names, stamp)

    def report_temperatures(
        self, celsius: ArrayLike, names: Names = None, stamp: float | None = None
    ) -> None:
        """Report the motors' temperatures, in the order of `joints` or of `names`."""
        self._report_per_joint("temperatures", celsius, names, stamp)

    def report_foot_forces(self, forces: ArrayLike, stamp: float | None = None) -> None:
        """Report the foot sensors, in the order of `deployment.feet` and the unit of `contact_force`."""
        self._send("foot_forces", self._feet.encode(self._stamp(stamp), [_row(forces, self.deployment.feet)]))

    def report_voltage(self, volts: float, stamp: float | None = None) -> None:
        """Report the battery's voltage."""
        self._send("battery", encode_battery(self._stamp(stamp), volts))

    def _store_joints(self, readings: Array, match: _Match, stamp: float | None) -> None:
        """Store and publish the rows of position, velocity and effort of the matched joints."""
        if self.settings.effort_is == "current":
            self._send("currents", match.value_encoder.encode(self._stamp(stamp), readings[EFFORT:]))
            readings[EFFORT] *= self._effort_per_ampere[match.columns]
        self.readings[:, match.columns] = readings
        is_repeated = bool(stamp) and stamp == match.last_stamp
        if not is_repeated:
            match.last_stamp = stamp or 0.0
            self.received = self.bus.now()
            self._received_by_joint[match.columns] = self.received
            if match.count < len(self.joints):
                self.received = float(self._received_by_joint.min())
        self.on_joints()
        if self._republishes_joints and self.publishes:
            in_joint_units = self.calibration.to_joints(readings, match.columns)
            self._send("joint_states", match.state_encoder.encode(self._stamp(stamp), in_joint_units))

    def _report_per_joint(self, topic: str, values: ArrayLike, names: Names, stamp: float | None) -> None:
        names = self.joints if names is None else tuple(names)
        match = self._match(names)
        if match.count:
            row = _row(values, names)[match.places]
            self._send(topic, match.value_encoder.encode(self._stamp(stamp), [row]))

    def _stamp(self, stamp: float | None) -> float:
        return self.bus.stamp_now() if stamp is None else stamp

    def _send(self, topic: str, data: bytes) -> None:
        """Publish. A topic is advertised at its first message, so what the driver lacks is left to other nodes."""
        if not self.publishes:
            return
        if topic not in self._senders:
            name = getattr(self.deployment.settings.topics, topic)
            self._senders[topic], _ = self.bus.publisher(name, _KINDS[topic])
        self._senders[topic](data)

    def _match(self, names: tuple[str, ...]) -> _Match:
        if names in self._matches:
            return self._matches[names]
        if len(self._matches) >= _MAX_NAME_LISTS:
            self._matches.clear()
        columns = [column for column, name in enumerate(self.joints) if names.count(name) == 1]
        joints = [self.deployment.joints[column] for column in columns]
        self._matches[names] = _Match(
            count=len(columns),
            columns=slice(None) if len(columns) == len(self.joints) else np.array(columns, dtype=np.intp),
            places=np.array([names.index(self.joints[column]) for column in columns], dtype=np.intp),
            state_encoder=JointStateEncoder(joints, ("position", "velocity", "effort")),
            value_encoder=JointStateEncoder(joints, ("effort",)),
        )
        return self._matches[names]


def _row(values: ArrayLike, names: tuple[str, ...]) -> Array:
    """Return one value for each name. A row of another length says nothing of any joint, and becomes NaN."""
    row = np.asarray(values, dtype=float)
    if row.shape != (len(names),):
        return np.full(len(names), math.nan)
    return row
