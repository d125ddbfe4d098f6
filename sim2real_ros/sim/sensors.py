"""Simulated sensors, each in the frame and convention that the deployment declares."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from transforms3d.euler import euler2quat
from transforms3d.quaternions import qmult

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.robot.command import EFFORT, POSITION, VELOCITY
from sim2real_ros.robot.feet import joints_above
from sim2real_ros.robot.quantities import GRAVITY, Array
from sim2real_ros.robot.rotations import unrotate
from sim2real_ros.robot.sensing import StateAssembler
from sim2real_ros.robot.state import IMU, ODOMETRY, SOURCE_OF
from sim2real_ros.safety.authority import Mode
from sim2real_ros.sim.actuators import Actuators
from sim2real_ros.sim.physics import FrameMotion, Physics
from sim2real_ros.sim.twin.noise import SensorNoise
from sim2real_ros.sim.twin.onboard import OnboardErrors

SLOW_PERIOD = 0.1  # s between temperature and battery messages
FLICKER = 1e-6  # rad, rad/s or m/s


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
    feet: tuple[tuple[str, ...], Array] | None = None  # their frames, and the force on each

    def deliver(self, assembler: StateAssembler, stamp: float, now: float) -> None:
        """Give the readings to the assembler as the ROS nodes would, but without messages."""
        if self.joints is not None:
            joints = self.joints
            assembler.joints(self.names, joints[POSITION], joints[VELOCITY], joints[EFFORT], stamp, now)
        if self.imu is not None:
            assembler.imu(*self.imu, stamp, now)
        if self.odometry is not None:
            position, orientation, velocity, _ = self.odometry
            assembler.odometry(position, orientation, velocity, stamp, now)
        if self.current is not None:
            assembler.currents(self.names, self.current, stamp, now)
        if self.temperature is not None:
            assembler.temperatures(self.names, self.temperature, stamp, now)
        if self.voltage is not None:
            assembler.voltage(self.voltage, stamp, now)
        if self.feet is not None:
            assembler.foot_forces(*self.feet, stamp, now)


class Sensors:
    """The simulated encoders, IMU, odometry, and foot, current, temperature and voltage sensors.

    The odometry is exact. Where the velocity is estimated, the robot's own sensors never are.
    """

    def __init__(self, deployment: Deployment, physics: Physics, actuators: Actuators, seed: int = 0) -> None:
        """`seed` sets the errors of the sensors from which the velocity is estimated."""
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
        imu_in_base_frame = self.has_imu and self._imu_frame == self._base and self._mount is None
        self._imu_serves_odometry = imu_in_base_frame and not self._world_twist
        constant = deployment.limits.motors.torque_constant
        self.has_current = robot.motors.current_from == "topic" and not np.isnan(constant).all()
        self._slow_at = -np.inf
        self.noise: SensorNoise | None = None
        self._flicker: np.random.Generator | None = None
        estimator = deployment.limits.estimator
        self._onboard = None if estimator is None else OnboardErrors(deployment, seed)
        self._feet = estimator.feet if estimator is not None and estimator.foot_sensors else ()
        self._foot_links = [_links_of_foot(deployment, foot) for foot in self._feet]
        self.reset()

    def reset(self) -> None:
        """Forget the IMU's last velocity, so that a reset does not read as an acceleration."""
        self._last: tuple[float, float, float, float] | None = None  # the IMU's time and velocity

    def set_flicker(self, flickers: bool) -> None:
        """Make the last digits of each reading vary, as a real sensor's do on a robot that is held still."""
        self._flicker = np.random.default_rng(0) if flickers else None

    def read(self, now: float) -> Readings:
        """Return the readings that are due at the simulated time `now`, in s."""
        physics = self._physics
        actuators = self._actuators
        joints = actuators.feedback()
        readings = Readings(self._names, joints)
        if self.has_imu:
            carrier = physics.frame(self._imu_frame)
            exact_imu = self._imu(now, carrier)
            readings.imu = exact_imu
        if actuators.twin is not None:
            joints[0] = actuators.twin.read(physics.position)
        if self.noise is not None:
            readings.imu = self.noise.disturb(now, joints, readings.imu)
        if self._onboard is not None and readings.imu is not None:
            calibrated = None if self.noise is None else self.noise.channels
            readings.imu = self._onboard.disturb(joints, readings.imu, calibrated)
            if self._feet:
                forces = [self._onboard.foot_reading(self._foot_force(links)) for links in self._foot_links]
                readings.feet = self._feet, np.array(forces)
        if self.has_odometry:
            if self._imu_serves_odometry:
                orientation, turning, _ = exact_imu
                velocity = unrotate(orientation, carrier.velocity.tolist())
                readings.odometry = carrier.position, orientation.copy(), velocity, turning
            else:
                readings.odometry = self._odometry(physics.frame(self._base))
        if self.has_current:
            readings.current = actuators.current
        if now - self._slow_at >= SLOW_PERIOD - 1e-9:
            actuators.heat(min(now - self._slow_at, now))
            readings.temperature = actuators.temperature.copy()
            readings.voltage = actuators.voltage
            self._slow_at = now
        if self._flicker is not None:
            _add_flicker(readings, self._flicker)
        return readings

    def _odometry(self, base: FrameMotion) -> tuple[Any, Any, Any, Any]:
        orientation = base.orientation.tolist()
        linear = base.velocity.tolist()
        angular = base.angular_velocity.tolist()
        if not self._world_twist:
            linear = unrotate(orientation, linear)
            angular = unrotate(orientation, angular)
        return base.position, orientation, linear, angular

    def _foot_force(self, links: list[str]) -> Array:
        """Return the largest contact force on these links, in N. A site gives its link's, so a sum would repeat it."""
        return max(map(self._physics.contact, links), key=lambda force: float(force @ force))

    def _imu(self, now: float, motion: FrameMotion) -> tuple[Any, Any, Any]:
        """Return the IMU's reading. The acceleration is the mean since the last one, as a filtered IMU's is."""
        mounted = motion.orientation if self._mount is None else qmult(motion.orientation, self._mount)
        orientation = mounted.tolist()
        x, y, z = motion.velocity.tolist()
        acceleration = (0.0, 0.0, GRAVITY)
        if self._last is not None:
            last_time, last_x, last_y, last_z = self._last
            if now > last_time:
                dt = now - last_time
                acceleration = ((x - last_x) / dt, (y - last_y) / dt, GRAVITY + (z - last_z) / dt)
        self._last = now, x, y, z
        angular_velocity = unrotate(orientation, motion.angular_velocity.tolist())
        return orientation, angular_velocity, unrotate(orientation, acceleration)


def _add_flicker(readings: Readings, random: np.random.Generator) -> None:
    assert readings.joints is not None
    readings.joints[0] += random.uniform(-FLICKER, FLICKER, len(readings.names))
    if readings.imu is not None:
        orientation, turning, acceleration = readings.imu
        readings.imu = orientation, turning + random.uniform(-FLICKER, FLICKER, 3), acceleration
    if readings.odometry is not None:
        position, orientation, velocity, turning = readings.odometry
        readings.odometry = position, orientation, velocity + random.uniform(-FLICKER, FLICKER, 3), turning


def _links_of_foot(deployment: Deployment, foot: str) -> list[str]:
    """Return the frames that are rigidly joined to `foot`, and whose contact force the simulator can give."""
    robot = deployment.robot
    leg = joints_above(robot, foot)
    links = [name for name in robot.named_frames if joints_above(robot, name) == leg]
    if deployment.backend != "gazebo":
        return links
    listed = [name for name in links if name in deployment.settings.simulation.contacts]
    if not listed:
        raise (deployment.where / "simulation.contacts").error(
            f"robot.odometry.foot_sensors needs each foot's link here in Gazebo. Add one of {', '.join(links)}."
        )
    return listed
