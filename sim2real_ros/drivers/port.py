"""Where a driver hands in its readings. They leave, calibrated, on the deployment's sensor topics."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.drivers.conversion import JointConversion
from sim2real_ros.drivers.interface import Bus
from sim2real_ros.robot.quantities import Array
from sim2real_ros.wire.sensors import ImuEncoder, JointStateEncoder, OdometryEncoder, encode_battery

JOINT_STATE = "sensor_msgs/msg/JointState"
_KINDS = {
    **dict.fromkeys(("joint_states", "currents", "temperatures"), JOINT_STATE),
    "imu": "sensor_msgs/msg/Imu",
    "odometry": "nav_msgs/msg/Odometry",
    "battery": "sensor_msgs/msg/BatteryState",
}
_MAX_NAME_LISTS = 256
Names = Sequence[str] | None


class Port:
    """Each report takes the measurement's `stamp`, in s, and defaults to now. Report only what is new."""

    def __init__(self, deployment: Deployment, bus: Bus, publishes: bool = True) -> None:
        robot = deployment.settings.robot
        count = len(deployment.joints)
        assert robot.driver is not None
        self.deployment = deployment
        self.settings = robot.driver
        self.bus = bus
        self.node = bus.node
        self.joints = tuple(robot.driver.names.get(name, name) for name in deployment.joints)
        self.options = robot.driver.options
        self.calibration = JointConversion(robot.joint_calibration, deployment.joints)
        self.readings = np.full(
            (3, count), math.nan
        )  # position, velocity and effort, in the hardware's units
        self.standing_effort = np.zeros(
            count
        )  # for a loop that is closed here, while the state is not `fresh`
        self.on_joints: Callable[[], object] = lambda: None
        self._received = np.full(count, -math.inf)
        self._stamps: dict[tuple[str, ...], float] = {}
        self.publishes = publishes
        self._senders = dict[str, Callable[[bytes], None]]()
        self._relays = robot.driver.states != deployment.settings.topics.joint_states
        self._matches: dict[tuple[str, ...], tuple[Any, Any, JointStateEncoder, JointStateEncoder]] = {}
        self._imu = ImuEncoder(robot.imu.frame or deployment.robot.base)
        self._odometry = OdometryEncoder("odom", deployment.robot.base)

    @property
    def received(self) -> float:
        """When the oldest of the joints' readings came."""
        return float(self._received.min())

    @property
    def age(self) -> float:
        return self.bus.now() - self.received

    @property
    def fresh(self) -> bool:
        """Every joint has a finite position and velocity, no older than the state's timeout."""
        timely = self.age <= self.deployment.settings.safety.timeouts.state
        return timely and bool(np.isfinite(self.readings[:2]).all())

    def report_joints(
        self,
        position: ArrayLike,
        velocity: ArrayLike,
        effort: ArrayLike = (),
        names: Names = None,
        stamp: float | None = None,
    ) -> None:
        """In the order of `joints`, or of `names`, which may hold any of them. An empty row is not measured."""
        names = self.joints if names is None else tuple(names)
        ours, theirs, encoder, _ = self._match(names)
        if not ours.size:
            return
        self.readings[:, ours] = readings = np.array(
            [_row(row, names)[theirs] for row in (position, velocity, effort)]
        )
        if not stamp or stamp != self._stamps.get(names):  # a repeated stamp is no news
            self._received[ours] = self.bus.now()
            self._stamps[names] = stamp or 0.0
        self.on_joints()
        if self._relays and self.publishes:
            self._send(
                "joint_states", encoder.encode(self._stamp(stamp), self.calibration.to_joints(readings, ours))
            )

    def report_imu(
        self, orientation: Any, angular_velocity: Any, acceleration: Any, stamp: float | None = None
    ) -> None:
        """In the IMU's own frame. `orientation` is wxyz, and `acceleration` is +9.81 m/s² upward at rest."""
        self._send("imu", self._imu.encode(self._stamp(stamp), orientation, angular_velocity, acceleration))

    def report_odometry(
        self,
        position: Any,
        orientation: Any,
        velocity: Any,
        angular_velocity: Any,
        stamp: float | None = None,
    ) -> None:
        """The velocities are in the frame that `robot.odometry.twist_frame` names."""
        self._send(
            "odometry",
            self._odometry.encode(self._stamp(stamp), position, orientation, velocity, angular_velocity),
        )

    def report_currents(self, amperes: ArrayLike, names: Names = None, stamp: float | None = None) -> None:
        self._by_name("currents", amperes, names, stamp)

    def report_temperatures(
        self, celsius: ArrayLike, names: Names = None, stamp: float | None = None
    ) -> None:
        self._by_name("temperatures", celsius, names, stamp)

    def report_voltage(self, volts: float, stamp: float | None = None) -> None:
        self._send("battery", encode_battery(self._stamp(stamp), volts))

    def _by_name(self, topic: str, values: ArrayLike, names: Names, stamp: float | None) -> None:
        names = self.joints if names is None else tuple(names)
        ours, theirs, _, encoder = self._match(names)
        if ours.size:
            self._send(topic, encoder.encode(self._stamp(stamp), [_row(values, names)[theirs]]))

    def _stamp(self, stamp: float | None) -> float:
        return self.bus.stamp_now() if stamp is None else stamp

    def _send(self, topic: str, data: bytes) -> None:
        """A topic is advertised at its first message, so what the driver lacks is left to other nodes."""
        if self.publishes:
            if topic not in self._senders:
                name = getattr(self.deployment.settings.topics, topic)
                self._senders[topic] = self.bus.publisher(name, _KINDS[topic])[0]
            self._senders[topic](data)

    def _match(self, names: tuple[str, ...]) -> tuple[Any, Any, JointStateEncoder, JointStateEncoder]:
        """Which of our joints `names` holds exactly once, where it does, and the messages for those."""
        if names not in self._matches:
            if len(self._matches) >= _MAX_NAME_LISTS:
                self._matches.clear()
                self._stamps.clear()
            ours = [index for index, name in enumerate(self.joints) if names.count(name) == 1]
            known = [self.deployment.joints[index] for index in ours]
            self._matches[names] = (
                np.array(ours, dtype=int),
                np.array([names.index(self.joints[index]) for index in ours], dtype=int),
                JointStateEncoder(known, ("position", "velocity", "effort")),
                JointStateEncoder(known, ("effort",)),
            )
        return self._matches[names]


def _row(values: ArrayLike, names: tuple[str, ...]) -> Array:
    row = np.asarray(values, dtype=float)
    return row if row.shape == (len(names),) else np.full(len(names), math.nan)
