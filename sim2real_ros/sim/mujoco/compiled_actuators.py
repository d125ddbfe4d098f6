"""The same motors on MuJoCo, with all that lies between two physics steps as machine code."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.robot.calibration import Calibration
from sim2real_ros.robot.command import EFFORT, KD, KP, POSITION, VELOCITY
from sim2real_ros.robot.quantities import Array
from sim2real_ros.sim.actuators import Actuators
from sim2real_ros.sim.mujoco.compiled_power import heat_windings, motor_figures, net_power
from sim2real_ros.sim.mujoco.model import mujoco
from sim2real_ros.sim.mujoco.physics import MujocoPhysics
from sim2real_ros.sim.physics import Physics
from sim2real_ros.sim.twin import law
from sim2real_ros.sim.twin.actuators import TwinActuators, twin_torques

_COUNT, _FIRST = range(2)  # the places in a span of steps
_END = -1  # the count that ends the generator


class CompiledActuators(Actuators):
    """The same motors as `Actuators`, compiled.

    They are for many runs: loading the compiler takes a second or two, which one run would not win back.
    """

    _physics: MujocoPhysics

    def __init__(self, deployment: Deployment, physics: MujocoPhysics) -> None:
        super().__init__(deployment, physics)
        self._acting = self._command.copy()  # the command as it acts on the true joints
        self._plain_effort = np.zeros_like(self._limit)
        self._figures = motor_figures(self._motors)
        self._stepper: _Stepper | None = None

    def calibrate(self, calibration: Calibration, seed: int) -> None:
        """Give the motors a twin's behaviour."""
        super().calibrate(calibration, seed)
        self._stepper = None  # it holds the arrays of the last calibration

    def run(self, steps: int) -> None:
        """Advance the physics by this number of steps."""
        physics = self._physics
        twin = self.twin
        first = 0
        if twin is None:
            self.effort = self._plain_effort
            self._acting[...] = self._command
        elif twin.compensates_gravity:  # each step needs the described model, which only Python can ask
            super().run(steps)
            return
        else:
            self.effort = twin.motor_torque
            self._acting[...] = twin.geared(self._command)
            first = twin.take_steps(steps)
        stepper = self._stepper or self._new_stepper()
        self._stepper = None  # an error in MuJoCo would leave it halfway through its span
        stepper.span[_COUNT] = steps
        stepper.span[_FIRST] = first
        model = physics.model
        data = physics.data
        began = data.time
        while next(stepper.torques):
            mujoco.mj_step(model, data)
        self._stepper = stepper
        self._steps += steps
        physics.stepped(began, steps)

    def heat(self, duration: float) -> None:
        """Update the windings' temperature for the effort of the last `duration` seconds."""
        steps = max(self._steps, 1)
        winding = self.temperature.copy()  # a caller may hold the last
        heat_windings(
            self._figures, self.ratio, self._motors.ambient, self._squares, steps, duration, winding
        )
        self.temperature = winding
        self._squares.fill(0.0)
        self._steps = 0

    def _net_power(self) -> float:
        return float(net_power(self._figures, self.ratio, self.effort, self._physics.velocity))

    def _new_stepper(self) -> _Stepper:
        physics = self._physics
        twin = self.twin or TwinActuators(self._limit)  # with no twin, this gives the arguments their types
        return _Stepper(
            self.twin is not None,
            *twin.arrays(),
            self._acting,
            self._limit,
            np.empty_like(self._limit),
            self.effort,
            self._squares,
            physics.position,
            physics.velocity,
            *physics.buffers,
        )


class _Stepper:
    """Keeps one generator of `_torques` going, since passing it its arguments costs as much as a physics step."""

    def __init__(self, *arguments: Any) -> None:
        self.span = np.zeros(2, dtype=np.int64)  # of the steps that come next
        self.torques: Iterator[bool] = _torques(self.span, *arguments)

    def __del__(self) -> None:
        self.span[_COUNT] = _END  # Numba lets go of a generator's arguments only when it ends
        next(self.torques, None)


def quick_actuators(deployment: Deployment, physics: Physics) -> Actuators:
    """Return the quickest motors for this engine: compiled ones on MuJoCo, and plain ones otherwise."""
    if isinstance(physics, MujocoPhysics):
        return CompiledActuators(deployment, physics)
    return Actuators(deployment, physics)


@law.compiled
def _torques(
    span: Any,
    twinned: bool,
    parameters: Any,
    states: Any,
    history: Array,
    delay: Array,
    stretch: Array,
    inertia: Array,
    dt: float,
    command: Array,
    limit: Array,
    applied: Array,
    effort: Array,
    squares: Array,
    position: Array,
    velocity: Array,
    kd: Array,
    addresses: Any,
    dofs: Any,
    qpos: Array,
    qvel: Array,
    forces: Array,
) -> Iterator[bool]:
    """Apply the motors' torques at each step. Yield True wherever MuJoCo must step, and False after each `span`.

    A generator's arguments are unpacked once, not at each step.
    """
    while span[_COUNT] != _END:
        for step in range(span[_COUNT]):
            if twinned:
                twin_torques(
                    parameters, states, history, delay, stretch, inertia, dt, span[_FIRST] + step,
                    command, position, velocity, applied, effort,
                )  # fmt: skip
            for j in range(len(limit)):
                if not twinned:
                    asked = command[KP, j] * (command[POSITION, j] - position[j])
                    asked += command[KD, j] * (command[VELOCITY, j] - velocity[j])
                    effort[j] = law.clamp(asked + command[EFFORT, j], limit[j])
                    applied[j] = effort[j]
                squares[j] += effort[j] * effort[j]
                forces[dofs[j]] = applied[j] + kd[j] * velocity[j]
            yield True
            for j in range(len(limit)):
                position[j] = qpos[addresses[j]]
                velocity[j] = qvel[dofs[j]]
        yield False
