"""The LowState messages that the player sends: a simulated run, a robot at rest, and one that breaks a limit.

They are all made beforehand, so that no physics takes a core from what is being timed.
"""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.drivers.unitree_motors import plan_motors
from sim2real_ros.lab.bench.figure import Unmeasurable
from sim2real_ros.lab.bench.wire.layout import Messages, layout_of, state_type
from sim2real_ros.lab.bench.wire.variant import MODE, driver_of
from sim2real_ros.robot.quantities import GRAVITY, Array
from sim2real_ros.robot.rotations import unrotate
from sim2real_ros.robot.unitree_models import GO
from sim2real_ros.safety.faults import Fault
from sim2real_ros.safety.motion_checks import GROSS_OVERSPEED
from sim2real_ros.sim.lockstep import Lockstep
from sim2real_ros.sim.robot import SimulatedRobot
from sim2real_ros.sim.rollout import run_once
from sim2real_ros.sim.sensors import Readings

_NOISE = 1e-4  # in each reading's unit. With it no two states are alike, and no sensor looks frozen.
_REST_STATES = 97  # a prime, so that no timer meets the same few again and again
_LEVEL_IMU = (1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, GRAVITY)
_IMU_FIELDS = {"quaternion": 4, "gyroscope": 3, "accelerometer": 3}
_CELSIUS = 25
_VOLTS = 24.0  # where the deployment has no band
_EXCESS = 1.05  # times the level that is to be broken
_OVERTRAVEL = 0.01  # rad, or a tenth of it in m, past the level


@dataclass(frozen=True)
class Motion:
    """A robot's readings at even intervals. The joints' have the shape (states, joints)."""

    period: float  # s
    position: Array
    velocity: Array
    effort: Array
    imu: Array  # (states, 10): quaternion (wxyz), gyroscope and accelerometer

    def resampled(self, period: float) -> Motion:
        """Return the same motion with another `period`, by linear interpolation."""
        times = np.arange(len(self.position)) * self.period
        wanted = np.arange(0.0, times[-1], period)
        parts = (self.position, self.velocity, self.effort, self.imu)
        columns = ([np.interp(wanted, times, column) for column in part.T] for part in parts)
        return Motion(period, *map(np.column_stack, columns))

    def at_rest(self) -> Motion:
        """Return a short motion in which the robot keeps still in its first pose."""
        orientation = self.imu[0, :4].tolist()
        imu = [*orientation, 0.0, 0.0, 0.0, *unrotate(orientation, [0.0, 0.0, GRAVITY])]
        position = np.tile(self.position[0], (_REST_STATES, 1))
        zeros = np.zeros_like(position)
        return Motion(self.period, position, zeros, zeros, np.tile(imu, (_REST_STATES, 1)))


@dataclass(frozen=True)
class Breach:
    """One joint's reading, at a value that must stop a run at once."""

    fault: Fault
    reading: str  # position, velocity or effort
    joint: int
    value: float

    def shown_in(self, motion: Motion) -> Motion:
        """Return `motion` with this reading in every state."""
        values = getattr(motion, self.reading).copy()
        values[:, self.joint] = self.value
        return dataclasses.replace(motion, **{self.reading: values})


class _KeptReadings(SimulatedRobot):
    def __init__(self, deployment: Deployment) -> None:
        self.kept: list[Readings] = []
        super().__init__(deployment)

    def read(self) -> Readings:
        readings = super().read()
        self.kept.append(copy.deepcopy(readings))
        return readings


def simulate(deployment: Deployment, goal: Sequence[float] | None, seconds: float) -> Motion:
    """Return what the robot's sensors read in the first `seconds` of a run. Raise Unmeasurable if it trips."""
    robot = _KeptReadings(deployment)
    try:
        run = run_once(Lockstep(deployment, robot), seconds, goal, MODE)
    finally:
        robot.close()
    if run.faults:
        raise Unmeasurable(f"The policy does not last {seconds:g} s in a {MODE.label} run: {run.faults[0]}")
    kept = robot.kept[: round(seconds / robot.period)]
    position, velocity, effort = np.array([readings.joints for readings in kept]).swapaxes(0, 1)
    imu = np.array([_LEVEL_IMU if readings.imu is None else np.hstack(readings.imu) for readings in kept])
    # A moment's overspeed that `overspeed_patience` let pass might last too long on a busy machine.
    fastest = deployment.limits.envelope(MODE).velocity
    return Motion(robot.period, position, velocity.clip(-fastest, fastest), effort, imu)


def breaches(deployment: Deployment) -> list[Breach]:
    """Return each way to break a position, speed or current limit that the deployment has, joint by joint."""
    limits = deployment.limits
    position = limits.upper + limits.position_tolerance + _OVERTRAVEL * limits.length_scale
    speed = _EXCESS * limits.settings.overspeed * limits.envelope(MODE).velocity
    if limits.settings.overspeed_patience or not limits.times_overspeed:  # a milder one would have to wait
        speed = GROSS_OVERSPEED * speed
    effort = _EXCESS * limits.motors.peak_current * limits.motors.torque_constant
    levels = (
        (Fault.POSITION, "position", position),
        (Fault.OVERSPEED, "velocity", speed),
        (Fault.PEAK_CURRENT, "effort", effort),
    )
    return [
        Breach(fault, reading, joint, float(values[joint]))
        for joint in range(len(limits.joints))
        for fault, reading, values in levels
        if np.isfinite(values[joint])
    ]


def encode(motion: Motion, deployment: Deployment) -> Messages:
    """Return a LowState for each state of `motion`, from a cool robot with a good battery. `tick` is left at 0."""
    driver = driver_of(deployment)
    layout = layout_of(state_type(driver.type))
    plan = plan_motors(deployment)
    messages = layout.blank(len(motion.position))
    random = np.random.default_rng(0)

    def write_noisy(path: str, values: Array) -> None:
        layout.write(messages, path, values + random.uniform(-_NOISE, _NOISE, len(values)))

    imu_paths = [f"imu_state.{name}[{i}]" for name, size in _IMU_FIELDS.items() for i in range(size)]
    for path, values in zip(imu_paths, motion.imu.T, strict=True):
        write_noisy(path, values)
    for joint, slot in enumerate(plan.slots):
        write_noisy(f"motor_state[{slot}].q", motion.position[:, joint])
        write_noisy(f"motor_state[{slot}].dq", motion.velocity[:, joint])
        write_noisy(f"motor_state[{slot}].tau_est", motion.effort[:, joint])

    band = deployment.limits.settings.voltage
    volts = _VOLTS if band is None else (band.min + band.max) / 2
    for slot in (*plan.slots, *plan.held):
        motor = f"motor_state[{slot}]"
        if driver.type == GO:
            health = {f"{motor}.temperature": _CELSIUS, "power_v": volts}
        else:
            health = {f"{motor}.temperature[0]": _CELSIUS, f"{motor}.temperature[1]": _CELSIUS}
            health = {**health, f"{motor}.vol": volts}
        for path, value in health.items():
            layout.write(messages, path, value)
    return messages
