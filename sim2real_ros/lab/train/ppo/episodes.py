"""What PPO's residual observes, and the episodes that it learns from."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from typing import Any

import gymnasium
import numpy as np

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.lab.train.environment import TwinEnv, Vector32
from sim2real_ros.lab.train.recipe import Recipe, body_terms, training_mode
from sim2real_ros.lab.trials.cases import Study
from sim2real_ros.sim.goals import drawn_goal

_GOAL_STREAM = 6  # each use of a case's seed has its own random stream
_NEAR_GOAL = (
    3.0  # tolerances. Unclipped, the long way to a goal would set the scale, and hide the error that is left.
)
_HALT_EVERY = 5  # in one episode of so many a walker is told to stand, as at the end of every run
_MOST_REFUSALS = 20  # episodes in a row that end before the policy's first step


def with_task_terms(recipe: Recipe, base: Deployment) -> Recipe:
    """Return the recipe with observations that show the task's error, unless it has its own.

    They need no sensor that the deployment does not need already.
    """
    task = base.settings.gates.measured_task
    if task is None:
        raise (base.where / "gates.task").error(
            "PPO's reward is the task's, so it needs one of the type velocity or reach"
        )
    if recipe.observations is not None:
        return recipe
    terms: list[Any] = [
        "joint_pos_rel",
        "joint_vel",
        *body_terms(base),
        "base_effort",
        "last_residual",
    ]
    if base.settings.policy.goal is not None:
        terms.append("goal")
    if task.type == "reach":
        clip = float(f"{_NEAR_GOAL * task.tolerance:.4g}")
        terms.append({"term": "goal_offset", "params": {"frame": task.frame}, "clip": clip})
    elif "linear_velocity" in base.builder.needs:
        terms.append("base_lin_vel")
    return dataclasses.replace(recipe, observations=tuple(terms))


class TrainingEpisodes(gymnasium.Wrapper[Vector32, Vector32, Vector32, Vector32]):
    """The twin's environment on the training's own cases, with a second goal from half time on.

    The recipe's penalties divide the reward, so it stays above 0 until the robot is stopped.
    """

    def __init__(self, study: Study, recipe: Recipe, cases: Iterator[int]) -> None:
        """`study` has the deployment with the residual. Several environments may share `cases`."""
        self._twin = TwinEnv(
            study.deployment, study.randomization, "residual", study.seconds, study.goal, positive_reward=True
        )
        super().__init__(self._twin)
        self._study = study
        self._recipe = recipe
        self._cases = cases
        self._half_time = round(study.seconds / study.deployment.setup.period / 2)  # steps

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Vector32, dict[str, Any]]:
        """Begin the next case on which the policy gets to run. The case alone decides the episode."""
        self._steps = 0
        self._last_action = np.zeros(len(self._study.deployment.joints), np.float32)
        for _ in range(_MOST_REFUSALS):
            self._case = next(self._cases)
            try:
                return self._twin.reset(
                    options={"case": self._case, "mode": training_mode(self._case).name.lower()}
                )
            except InputError as error:
                refusal = error
        raise InputError(f"The base does not start on {_MOST_REFUSALS} robots in a row. {refusal}")

    def step(self, action: Vector32) -> tuple[Vector32, float, bool, bool, dict[str, Any]]:
        """Apply a residual, given as a share of its limit, for one policy period."""
        self._steps += 1
        if self._steps == self._half_time:
            self._change_goal()
        observation, reward, terminated, truncated, info = self._twin.step(action)
        change = action - self._last_action
        self._last_action = action.copy()
        if not terminated:
            penalty = self._recipe.effort_penalty * (action @ action) + self._recipe.slew_penalty * (
                change @ change
            )
            reward /= 1 + float(penalty) / len(action)
        return observation, reward, terminated, truncated, info

    def _change_goal(self) -> None:
        deployment = self._study.deployment
        goal = deployment.settings.policy.goal
        if goal is not None and goal.type == "velocity" and self._case % _HALT_EVERY == 0:
            self._twin.set_goal(np.zeros(goal.size))
        elif self._study.goal is None:
            goals = np.random.default_rng([self._case, _GOAL_STREAM])
            self._twin.set_goal(drawn_goal(deployment, goals))
