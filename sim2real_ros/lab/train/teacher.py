"""Label what the residual should have been: the effort that makes a randomized model move as the nominal does.

The policy was trained on the nominal model, which is the robot as described. At every tick, that model is put
in the randomized model's state and given the same command. The difference in momentum after the tick gives
the effort that was missing.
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
    """Named columns of training data, with one row for each policy cycle."""

    rows: dict[str, list[Array]] = field(default_factory=dict)

    def add(self, **values: Array) -> None:
        """Append a copy of each value to the column of its name."""
        for name, value in values.items():
            self.rows.setdefault(name, []).append(np.array(value))

    def __getitem__(self, name: str) -> Array:
        return np.array(self.rows[name])

    def __len__(self) -> int:
        return len(self.rows.get("missing", ()))


class Teacher:
    """Runs the nominal model beside an episode, to find the effort that each step lacked."""

    def __init__(self, deployment: Deployment) -> None:
        physics = described_physics(deployment)
        self._physics = physics
        self._actuators = CompiledActuators(deployment, physics)
        self._addresses = physics.model.jnt_qposadr[physics.model.dof_jntid[physics.dofs]]

    def watch(
        self, loop: RandomizedRun, encoder: str | None, new_goals: np.random.Generator | None
    ) -> Lesson:
        """Run an episode to its end, and return its labelled steps.

        `encoder` names the stage whose input is wanted too. `new_goals`, if given, draws a goal every
        `GOAL_PERIOD`.
        """
        runner = loop.policy.runner
        robot = loop.robot
        lesson = Lesson()
        assert isinstance(runner, ComposedRunner) and runner.residual is not None
        cycle = runner.cycle
        goal_ticks = round(GOAL_PERIOD / robot.period)
        share = robot.period / loop.deployment.setup.period
        while not loop.over:
            if new_goals is not None and loop.ticks % goal_ticks == goal_ticks - 1:
                loop.goal = drawn_goal(loop.deployment, new_goals)
            previous = loop.supervisor.applied[POSITION].copy()
            loop.step_supervisor()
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
        """Step both models through one tick, and return the effort that the randomized one lacked."""
        robot = loop.robot
        nominal = self._physics
        randomized = robot.physics
        dt = robot.period
        assert isinstance(randomized, MujocoPhysics)
        command = robot.command_in_force()
        nominal.data.qpos[:] = randomized.data.qpos
        nominal.data.qvel[:] = randomized.data.qvel
        # As the encoders have it: no residual can know their bias.
        nominal.data.qpos[self._addresses] = robot.actuators.position
        nominal.position[:] = robot.actuators.position
        nominal.velocity[:] = randomized.velocity
        first_target = robot.actuators.target
        loop.advance()
        if command is None:
            return np.zeros_like(nominal.position)
        # Smoothing is no mismatch, so the nominal model gets the mean of the smoothed targets too.
        mean_target = (first_target + robot.actuators.target) / 2
        command = command.copy()
        np.copyto(command[POSITION], mean_target, where=loop.deployment.limits.smoothed)
        self._actuators.set_command(command)
        self._actuators.run(round(dt / nominal.step_size))
        momentum = np.empty(nominal.model.nv)
        mujoco.mj_mulM(nominal.model, nominal.data, momentum, nominal.data.qvel - randomized.data.qvel)
        lead = nominal.position - robot.actuators.position
        lead_rate = nominal.velocity - randomized.velocity
        # The PD law takes back some of it: kd × the lead, and kp × the lead's integral, as of a cubic.
        damper_impulse = (command[KD] + nominal.passive_damping) * lead
        spring_impulse = command[KP] * (lead - lead_rate * dt / 6) * dt / 2
        resisted = damper_impulse + spring_impulse
        return (momentum[nominal.dofs] + resisted) / dt


def penalized(wanted: Array, effort_penalty: float, slew_penalty: float) -> Array:
    """Return the r that minimizes Σ (r − wanted)² + effort_penalty · r² + slew_penalty · (r − the r before)²."""
    bands = np.full((3, len(wanted)), -slew_penalty)
    bands[1] = 1 + effort_penalty + 2 * slew_penalty
    bands[1, 0] -= slew_penalty
    bands[1, -1] -= slew_penalty
    return require("scipy.linalg", "train").solve_banded((1, 1), bands, wanted)


def attainable(
    wanted: Array, lesson: Lesson, bounds: ResidualBounds, envelope: Envelope, period: float
) -> Array:
    """Return as much of a residual as its own bounds, and then the robot's saturation, would let through."""
    bounded = np.empty_like(wanted)
    last = np.zeros(wanted.shape[1])
    for row, value in enumerate(wanted):
        last = bounds.apply(value, last)
        bounded[row] = last
    request = lesson["base"].swapaxes(0, 1)
    position, velocity = lesson["motion"].swapaxes(0, 1)
    base = request[bounds.row].copy()
    request[bounds.row] += bounded
    saturated = saturate(request, position, velocity, lesson["previous"], period, envelope)[0]
    passed = saturated[bounds.row] - base
    # Where the base alone is over a limit, undoing that is the supervisor's work, and not the residual's.
    return np.clip(passed, np.minimum(bounded, 0), np.maximum(bounded, 0))
