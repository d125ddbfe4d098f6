"""What the residual should have been: the effort that makes a drawn robot move as the described one does.

The policy was trained on the described robot. At every tick that model is put in the drawn robot's state and
given the same command. The momentum by which they part, over the tick, is the effort that was missing.
"""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.inputs.errors import require
from sim2real_ros.lab.randomize.twin_values import described_physics
from sim2real_ros.lab.trials.episode import RandomizedRun
from sim2real_ros.policy.residual import ComposedRunner, ResidualBounds
from sim2real_ros.robot.command import KD, KP, POSITION
from sim2real_ros.robot.quantities import Array
from sim2real_ros.safety.saturation import Envelope, saturate
from sim2real_ros.sim.goals import drawn_goal
from sim2real_ros.sim.mujoco.compiled_actuators import CompiledActuators
from sim2real_ros.sim.mujoco.model import mujoco
from sim2real_ros.sim.mujoco.physics import MujocoPhysics

GOAL_PERIOD = 1.6  # s between goals


@dataclass
class Lesson:
    """One row for each policy cycle."""

    rows: dict[str, list[Array]] = field(default_factory=dict)

    def add(self, **values: Array) -> None:
        for name, value in values.items():
            self.rows.setdefault(name, []).append(np.array(value))

    def __getitem__(self, name: str) -> Array:
        return np.array(self.rows[name])

    def __len__(self) -> int:
        return len(self.rows.get("missing", ()))


class Teacher:
    def __init__(self, deployment: Deployment) -> None:
        self._physics = physics = described_physics(deployment)
        self._actuators = CompiledActuators(deployment, physics)
        self._addresses = physics.model.jnt_qposadr[physics.model.dof_jntid[physics.dofs]]

    def watch(
        self, loop: RandomizedRun, encoder: str | None, new_goals: np.random.Generator | None
    ) -> Lesson:
        """Run an episode to its end. `encoder` names the stage whose input is wanted too."""
        runner = loop.policy.runner
        robot = loop.robot
        lesson = Lesson()
        assert isinstance(runner, ComposedRunner) and runner.residual is not None
        cycle = runner.cycle
        turn = round(GOAL_PERIOD / robot.period)
        share = robot.period / loop.deployment.setup.period
        while not loop.over:
            if new_goals is not None and loop.ticks % turn == turn - 1:
                loop.goal = drawn_goal(loop.deployment, new_goals)
            previous = loop.supervisor.applied[POSITION].copy()
            loop.think()
            if runner.cycle != cycle and runner.inferred:
                cycle = runner.cycle
                base = runner.request.copy()
                base[runner.bounds.row] -= runner.inputs.last_residual
                lesson.add(base=base, motion=loop.state.motion, previous=previous, missing=0 * previous)
                lesson.add(observation=runner.residual.observation, residual=runner.inputs.last_residual)
                if encoder is not None:
                    lesson.add(history=runner.stage_networks[encoder].observation)
            missing = self._advance(loop)
            if len(lesson):
                lesson.rows["missing"][-1] += share * missing
        return lesson

    def _advance(self, loop: RandomizedRun) -> Array:
        robot = loop.robot
        ours = self._physics
        theirs = robot.physics
        h = robot.period
        assert isinstance(theirs, MujocoPhysics)
        command = robot.command_in_force()
        ours.data.qpos[:] = theirs.data.qpos
        ours.data.qvel[:] = theirs.data.qvel
        # As the encoders have it: no residual can know their bias.
        ours.data.qpos[self._addresses] = ours.position[:] = robot.actuators.position
        ours.velocity[:] = theirs.velocity
        loop.advance()
        if command is None:
            return np.zeros_like(ours.position)
        self._actuators.set_command(command)
        self._actuators.run(round(h / ours.step_size))
        momentum = np.empty(ours.model.nv)
        mujoco.mj_mulM(ours.model, ours.data, momentum, ours.data.qvel - theirs.data.qvel)
        ahead = ours.position - robot.actuators.position
        faster = ours.velocity - theirs.velocity
        # The PD law takes back some of it: kd × the lead, and kp × the lead's integral, as of a cubic.
        resisted = (command[KD] + ours.passive_damping) * ahead + command[KP] * (
            ahead - faster * h / 6
        ) * h / 2
        return (momentum[ours.dofs] + resisted) / h


def penalized(wanted: Array, effort_penalty: float, slew_penalty: float) -> Array:
    """The r that minimizes Σ (r − wanted)² + effort_penalty · r² + slew_penalty · (r − the r before)²."""
    bands = np.full((3, len(wanted)), -slew_penalty)
    bands[1] = 1 + effort_penalty + 2 * slew_penalty
    bands[1, 0] -= slew_penalty
    bands[1, -1] -= slew_penalty
    return require("scipy.linalg", "train").solve_banded((1, 1), bands, wanted)


def attainable(
    wanted: Array, lesson: Lesson, bounds: ResidualBounds, envelope: Envelope, period: float
) -> Array:
    """As much of a residual as its own bounds, and then the robot's saturation function, would let through."""
    bounded = np.empty_like(wanted)
    last = np.zeros(wanted.shape[1])
    for row, value in enumerate(wanted):
        bounded[row] = last = bounds.apply(value, last)
    request, (position, velocity) = lesson["base"].swapaxes(0, 1), lesson["motion"].swapaxes(0, 1)
    base = request[bounds.row].copy()
    request[bounds.row] += bounded
    passed = saturate(request, position, velocity, lesson["previous"], period, envelope)[0][bounds.row] - base
    # Where the base alone is over a limit, undoing that is the supervisor's work, and not the residual's.
    return np.clip(passed, np.minimum(bounded, 0), np.maximum(bounded, 0))
