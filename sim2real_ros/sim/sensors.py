"""Simulated sensors, each in the frame and convention that the deployment declares."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from transforms3d.euler import euler2quat
from transforms3d.quaternions import qmult

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.robot.quantities import GRAVITY, Array
from sim2real_ros.robot.rotations import unrotate
from sim2real_ros.robot.sensing import StateAssembler
from sim2real_ros.robot.state import IMU, ODOMETRY, SOURCE_OF
from sim2real_ros.safety.authority import Mode
from sim2real_ros.sim.actuators import Actuators
from sim2real_ros.sim.physics import FrameMotion, Physics
from sim2real_ros.sim.twin.noise import SensorNoise

SLOW_PERIOD = 0.1  # s between temperature and battery messages
_UP = np.array([0.0, 0.0, GRAVITY])


@dataclass
class Readings:
    """One round of messages. What is None is not sent this time."""

    names: tuple[str, ...]
    joints: Array | None  # position, velocity and effort
    imu: tuple[Any, Any, Any] | None = None  # orientation (wxyz), angular velocity, acceleration
    odometry: tuple[Any, Any, Any, Any] | None = None  # position, orientation, velocity, angular velocity
    current: Array | None = None
    temperature: Array | None = None
    voltage: float | None = None

    def deliver(self, assembler: StateAssembler, stamp: float, now: float) -> None:
        """As the ROS nodes would, without the messages."""
        if self.joints is not None:
            assembler.joints(self.names, self.joints[0], self.joints[1], self.joints[2], stamp, now)
        if self.imu is not None:
            assembler.imu(*self.imu, stamp, now)
        if self.odometry is not None:
            assembler.odometry(*self.odometry[:3], stamp, now)
        if self.current is not None:
            assembler.currents(self.names, self.current, stamp, now)
        if self.temperature is not None:
            assembler.temperatures(self.names, self.temperature, stamp, now)
        if self.voltage is not None:
            assembler.voltage(self.voltage, stamp, now)


class Sensors:
    def __init__(self, deployment: Deployment, physics: Physics, actuators: Actuators) -> None:
        robot = deployment.settings.robot
        needed = {SOURCE_OF[field] for field in deployment.limits.needs_in(Mode.POWERED)}
        self._physics = physics
        self._actuators = actuators
        self._names = deployment.joints
        self._base = deployment.robot.base
        self._imu_frame = robot.imu.frame or self._base
        self._mount = euler2quat(*robot.imu.rpy) if any(robot.imu.rpy) else None
        self._world_twist = robot.odometry.twist_frame == "world"
        self.has_imu = deployment.robot.floating or IMU in needed
        self.has_odometry = deployment.robot.floating or ODOMETRY in needed
        constant = deployment.limits.motors.torque_constant
        self.has_current = robot.motors.current_from == "topic" and not np.isnan(constant).all()
        self._slow_at = -np.inf
        self.noise: SensorNoise | None = None
        self.reset()

    def reset(self) -> None:
        self._last: tuple[float, Array] | None = None  # the IMU's time and velocity

    def read(self, now: float) -> Readings:
        physics = self._physics
        actuators = self._actuators
        joints = np.array([physics.position, physics.velocity, actuators.effort])
        readings = Readings(self._names, joints)
        if self.has_imu:
            carrier = physics.frame(self._imu_frame)
            readings.imu = self._imu(now, carrier)
        if actuators.twin is not None:
            joints[0] = actuators.twin.read(physics.position)
        if self.noise is not None:
            readings.imu = self.noise.disturb(now, joints, readings.imu)
        if self.has_odometry:
            shared = self.has_imu and self._imu_frame == self._base
            base = carrier if shared else physics.frame(self._base)
            turn = base.orientation.tolist()
            twist = [part.tolist() for part in (base.velocity, base.angular_velocity)]
            linear, angular = twist if self._world_twist else [unrotate(turn, part) for part in twist]
            readings.odometry = base.position, turn, linear, angular
        if self.has_current:
            readings.current = actuators.current
        if now - self._slow_at >= SLOW_PERIOD - 1e-9:
            actuators.heat(min(now - self._slow_at, now))
            readings.temperature = actuators.temperature.copy()
            readings.voltage = actuators.voltage
            self._slow_at = now
        return readings

    def _imu(self, now: float, motion: FrameMotion) -> tuple[Any, Any, Any]:
        """The accelerometer gives the mean since its last reading, as a filtered one does."""
        turn = (
            motion.orientation if self._mount is None else qmult(motion.orientation, self._mount)
        ).tolist()
        felt = _UP
        if self._last is not None and now > self._last[0]:
            felt = _UP + (motion.velocity - self._last[1]) / (now - self._last[0])
        self._last = now, motion.velocity
        return turn, unrotate(turn, motion.angular_velocity.tolist()), unrotate(turn, felt.tolist())
