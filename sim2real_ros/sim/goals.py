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
_PLACEHOLDERS = {"point": "X,Y,Z", "pose": "X,Y,Z,QW,QX,QY,QZ"}


def check_goal(deployment: Deployment, goal: Sequence[float] | None) -> None:
    """Raise if a goal was given and has another size than the policy's."""
    settings = deployment.settings.policy.goal
    size = settings.size if settings else 0
    if goal is not None and len(goal) != size:
        text = f"The goal has {len(goal)} values, and the policy in {deployment.path} takes {size}"
        if settings is not None and settings.type in LAYOUTS:
            text += f": {LAYOUTS[settings.type]}, such as {typed_goal(settings)}"
        raise InputError(f"{text}.")


def goal_to_give(deployment: Deployment) -> str:
    """Return a `--goal` flag that suits a policy which would never run without one, or ''."""
    settings = deployment.settings.policy.goal
    if settings is None or settings.initial or settings.type == "velocity":
        return ""
    if settings.type in _PLACEHOLDERS and not (settings.min and settings.max):
        return f"--goal={_PLACEHOLDERS[settings.type]}"  # the plain goal would be the robot's own base
    return f"--goal={typed_goal(settings)}"


def goal_warnings(deployment: Deployment, goal: Sequence[float] | None) -> list[str]:
    """Return a warning if the goal will be bounded. Errors are then measured to the bounded goal."""
    settings = deployment.settings.policy.goal
    if goal is None or settings is None:
        return []
    keeper = GoalKeeper(settings)
    count = len(settings.min or settings.max or ())
    used = keeper.current(0.0) if keeper.hear(goal, 0.0) else None
    if used is None or np.array_equal(used[:count], goal[:count]):
        return []
    listed = ",".join(f"{value:g}" for value in used)
    return [f"The goal is outside policy.goal's bounds, so {listed} was used."]


def stands_still(deployment: Deployment, goal: Sequence[float] | None) -> bool:
    """Return whether this is a walker with no goal and no initial one, which a run asks to stand still."""
    settings = deployment.settings.policy.goal
    return goal is None and settings is not None and settings.type == "velocity" and not settings.initial


def unjudged_notes(deployment: Deployment, goal: Sequence[float] | None) -> list[str]:
    """Return each reason why a passed run would not show that the policy follows its goal."""
    if deployment.settings.policy.goal is None:
        return []
    notes = []
    if stands_still(deployment, goal):
        notes.append("With no --goal, the robot was asked to stand still.")
    if deployment.settings.gates.task is None:
        notes.append("Nothing measured whether the goal was met, since gates.task is not set.")
    return notes


def drawn_goal(deployment: Deployment, random: np.random.Generator) -> Array | None:
    """Return a random goal within the contract's bounds, or else its initial goal. None if it takes no goal."""
    settings = deployment.settings.policy.goal
    if settings is None:
        return None
    goal = np.array(plain_goal(settings))
    has_orientation = settings.type != "pose" or settings.initial or settings.rpy
    if settings.min and settings.max and has_orientation:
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
