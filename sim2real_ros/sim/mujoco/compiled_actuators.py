"""The same motors on MuJoCo, with all that lies between two physics steps as machine code."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.robot.command import EFFORT, KD, KP, POSITION, VELOCITY
from sim2real_ros.robot.quantities import Array
from sim2real_ros.sim.actuators import Actuators
from sim2real_ros.sim.mujoco.model import mujoco
from sim2real_ros.sim.mujoco.physics import MujocoPhysics
from sim2real_ros.sim.physics import Physics
from sim2real_ros.sim.twin import law
from sim2real_ros.sim.twin.actuators import TwinActuators, twin_torques


class CompiledActuators(Actuators):
    """The same motors as `Actuators`, compiled.

    They are for many runs: loading the compiler takes a second or two, which one run would not win back.
    """

    _physics: MujocoPhysics

    def __init__(self, deployment: Deployment, physics: MujocoPhysics) -> None:
        super().__init__(deployment, physics)
        self._no_twin = TwinActuators(self._limit)  # gives the arguments their types

    def run(self, steps: int) -> None:
        """Advance the physics by this number of steps."""
        physics = self._physics
        twin = self.twin
        command = self._command
        if twin is not None:
            if twin.compensates_gravity:  # each step needs the described model, which only Python can ask
                super().run(steps)
                return
            self.effort = twin.motor_torque
            command = twin.geared(command)
        model = physics.model
        data = physics.data
        step = mujoco.mj_step
        began = data.time
        for _ in _torques(
            steps,
            twin is not None,
            *(twin or self._no_twin).take_steps(steps),
            command,
            self._limit,
            self.effort,
            self._squares,
            physics.position,
            physics.velocity,
            *physics.buffers,
        ):
            step(model, data)
        self._steps += steps
        physics.stepped(began, steps)


def quick_actuators(deployment: Deployment, physics: Physics) -> Actuators:
    """Return the quickest motors for this engine: compiled ones on MuJoCo, and plain ones otherwise."""
    if isinstance(physics, MujocoPhysics):
        return CompiledActuators(deployment, physics)
    return Actuators(deployment, physics)


@law.compiled
def _torques(
    steps: int,
    twinned: bool,
    parameters: Any,
    states: Any,
    history: Array,
    first: int,
    delay: Array,
    stretch: Array,
    inertia: Array,
    dt: float,
    command: Array,
    limit: Array,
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
) -> Iterator[int]:
    """Apply the motors' torques at each step, and yield wherever MuJoCo must step.

    A generator's arguments are unpacked once, not at each step.
    """
    applied = np.empty_like(limit) if twinned else effort
    for step in range(steps):
        if twinned:
            twin_torques(
                parameters, states, history, first + step, delay, stretch, inertia, dt,
                command, position, velocity, applied, effort,
            )  # fmt: skip
        for j in range(len(limit)):
            if not twinned:
                asked = command[KP, j] * (command[POSITION, j] - position[j])
                asked += command[KD, j] * (command[VELOCITY, j] - velocity[j])
                effort[j] = law.clamp(asked + command[EFFORT, j], limit[j])
            squares[j] += effort[j] * effort[j]
            forces[dofs[j]] = applied[j] + kd[j] * velocity[j]
        yield step
        for j in range(len(limit)):
            position[j] = qpos[addresses[j]]
            velocity[j] = qvel[dofs[j]]
