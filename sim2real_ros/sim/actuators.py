"""Simulated motors: the PD law within the effort limit, and the current and heat that it costs."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.robot.band import all_finite, clip
from sim2real_ros.robot.calibration import Calibration
from sim2real_ros.robot.command import KD, POSITION, nearest_turn, new_command, pd_effort
from sim2real_ros.robot.quantities import Array
from sim2real_ros.sim.physics import Physics

if TYPE_CHECKING:
    from sim2real_ros.sim.twin.actuators import TwinActuators


class Actuators:
    """The simulated motors, which step the physics. Their heat lasts from one run to the next, as in a real one."""

    def __init__(self, deployment: Deployment, physics: Physics) -> None:
        self._physics = physics
        self._motors = deployment.limits.motors
        self._settings = deployment.settings.simulation
        self._continuous = deployment.limits.continuous
        self._has_continuous_joints = bool(self._continuous.any())
        self._limit = np.array([deployment.robot.joints[name].effort for name in deployment.joints])
        self._negative_limit = -self._limit
        self._command = new_command(len(deployment.joints))  # always changed in place
        self.effort = np.zeros_like(self._limit)
        self.temperature = self.effort + self._motors.ambient
        self._squares = self.effort.copy()  # of effort, summed over the steps since the last `heat`
        self._steps = 0
        self._joints = deployment.joints
        self.twin: TwinActuators | None = None
        self.ratio = np.ones_like(self._limit)  # the motion that the driver reports, over the true motion
        self.obstacle: Callable[[], Array] | None = None  # for drills: the effort that something outside adds

    def calibrate(self, calibration: Calibration, seed: int) -> None:
        """Give the motors a twin's behaviour. Only a calibration of joints loads the compiler that this needs."""
        if self.twin is None and calibration.joints:
            from sim2real_ros.sim.twin.actuators import TwinActuators

            self.twin = TwinActuators(self._limit)
        if self.twin is not None:
            twins = [calibration.joints.get(name) for name in self._joints]
            self.twin.tune(twins, self._physics.least_inertia, self._physics.step_size, seed)
            self.ratio = self.twin.ratio
            self._physics.set_damping(self.twin.implicit_damping(self._command[KD]))

    def reset(self) -> None:
        """Clear the effort, the obstacle and the twin's state. The temperature stays."""
        self.obstacle = None
        self.effort = np.zeros_like(self._limit)
        if self.twin is not None:
            self.twin.reset()

    @property
    def position(self) -> Array:
        """Return the joints' positions as the motors' own loops see them."""
        if self.twin is None:
            return self._physics.position
        return (self._physics.position + self.twin.loop_bias) * self.ratio

    def feedback(self) -> Array:
        """Return the position, velocity and effort that the motors' own loops see, as (3, joints)."""
        physics = self._physics
        if self.twin is None:
            return np.array([physics.position, physics.velocity, self.effort])
        return self.twin.feedback(physics.position, physics.velocity, self.effort)

    @property
    def target(self) -> Array:
        """Return a copy of the position targets that the motors follow now."""
        return self._command[POSITION].copy()

    def set_command(self, command: Array) -> None:
        """Follow this command from now on. A continuous joint goes to the nearest turn of its target."""
        self._command[...] = command
        if self._has_continuous_joints:
            nearest = nearest_turn(command[POSITION], self._physics.position * self.ratio)
            self._command[POSITION] = np.where(self._continuous, nearest, command[POSITION])
        if self.twin is None:
            self._physics.set_damping(command[KD])
        else:
            self.twin.new_command()
            self._physics.set_damping(self.twin.implicit_damping(command[KD]))

    def move_targets(self, joints: NDArray[np.bool_], target: Array) -> None:
        """Change the position target of these joints, and nothing else of the command."""
        if self._has_continuous_joints:
            nearest = nearest_turn(target, self._physics.position * self.ratio)
            target = np.where(self._continuous, nearest, target)
        np.copyto(self._command[POSITION], target, where=joints)

    def run(self, steps: int) -> None:
        """Advance the physics by this number of steps."""
        for _ in range(steps):
            self.step()

    def step(self) -> None:
        """Compute the motors' effort, and advance the physics by one step."""
        physics = self._physics
        if self.twin is None:
            asked = pd_effort(self._command, physics.position, physics.velocity)
            applied = clip(asked, self._negative_limit, self._limit)
            self.effort = applied
        else:
            applied = self.twin.step(self._command, physics.position, physics.velocity)
            self.effort = self.twin.motor_torque
        self._squares += self.effort * self.effort
        self._steps += 1
        physics.step(applied if self.obstacle is None else applied + self.obstacle())

    def heat(self, duration: float) -> None:
        """Update the windings' temperature for the effort of the last `duration` seconds."""
        motors = self._motors
        current_squared = self._squares / max(self._steps, 1) / (self.ratio * motors.torque_constant) ** 2
        heated = motors.heated(self.temperature, current_squared, duration)
        if not all_finite(heated):
            heated = np.where(np.isnan(heated), self.temperature, heated)
        self.temperature = heated
        self._squares.fill(0.0)
        self._steps = 0

    @property
    def current(self) -> Array:
        """Return each motor's current, in A. It is NaN without a torque constant."""
        return self.effort / (self.ratio * self._motors.torque_constant)

    @property
    def voltage(self) -> float:
        """Return the battery's voltage. It sags with the power that the motors draw, and takes none back."""
        power = max(self._net_power(), 0.0)
        sag = self._settings.battery_resistance * power / self._settings.battery
        return float(self._settings.battery - sag)

    def _net_power(self) -> float:
        """Return the power that goes into motion and heat, in W."""
        mechanical = float(self.effort @ self._physics.velocity)
        losses = self._motors.resistance * self.current**2
        if not all_finite(losses):
            losses = np.where(np.isnan(losses), 0.0, losses)
        return mechanical + float(np.add.reduce(losses))
