"""The goals that a simulated run is given."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.policy.goal import LAYOUTS, GoalKeeper, plain_goal, typed_goal
from sim2real_ros.robot.quantities import Array

GOAL_SHARE = {"velocity": 0.5}  # of the goal's box; its corners ask for every top speed at once
USUAL_TOP_SPEED = 1.0  # m/s and rad/s: the box of a velocity goal that has no bounds


def check_goal(deployment: Deployment, goal: Sequence[float] | None) -> None:
    settings = deployment.settings.policy.goal
    size = settings.size if settings else 0
    if goal is not None and len(goal) != size:
        text = f"The goal has {len(goal)} values, and the policy in {deployment.path} takes {size}"
        if settings is not None and settings.type in LAYOUTS:
            text += f": {LAYOUTS[settings.type]}, such as {typed_goal(settings)}"
        raise InputError(f"{text}.")


def goal_to_give(deployment: Deployment) -> str:
    """The flag without which the policy would never run, with a goal that suits it. Or nothing."""
    settings = deployment.settings.policy.goal
    if settings is None or settings.initial or settings.type == "velocity":
        return ""
    return f"--goal={typed_goal(settings)}"


def goal_warnings(deployment: Deployment, goal: Sequence[float] | None) -> list[str]:
    """The policy is never given a goal outside its bounds, and errors are measured to the one that it is."""
    settings = deployment.settings.policy.goal
    if goal is None or settings is None:
        return []
    keeper = GoalKeeper(settings)
    count = len(settings.min or settings.max or ())
    used = keeper.current(0.0) if keeper.hear(goal, 0.0) else None
    if used is None or np.array_equal(used[:count], goal[:count]):
        return []
    return [f"The goal is outside policy.goal's bounds, so {','.join(f'{x:g}' for x in used)} was used."]


def drawn_goal(deployment: Deployment, random: np.random.Generator) -> Array | None:
    """From the contract's box if it has one, else its initial goal."""
    settings = deployment.settings.policy.goal
    if settings is None:
        return None
    goal = np.array(plain_goal(settings))
    if settings.min and settings.max and (settings.initial or settings.rpy or settings.type != "pose"):
        low = np.array(settings.min)
        high = np.array(settings.max)
    elif settings.initial:
        return goal
    elif settings.type == "velocity":
        low = np.array(settings.min or [-USUAL_TOP_SPEED] * 3)
        high = np.array(settings.max or [USUAL_TOP_SPEED] * 3)
    else:
        needs = "min, max and rpy" if settings.type == "pose" else "min and max"
        raise (deployment.where / "policy.goal").error(f"needs {needs} to draw goals from. Or give --goal.")
    offset = GOAL_SHARE.get(settings.type, 1.0) * random.uniform(-0.5, 0.5, len(low))
    goal[: len(low)] = (low + high) / 2 + offset * (high - low)
    return goal
