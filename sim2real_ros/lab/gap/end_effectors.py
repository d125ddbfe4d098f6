"""Which frames a gap is measured at, and whether they are known to be the robot's tools or feet."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.lab.gap.signals import RunPair
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.feet import joints_above
from sim2real_ros.robot.quantities import Array

GUESSED = (
    "the frame is a guess. Name one with --end-effector, or for a gate in gates.task.frame, or give the "
    "description a frame called tool or foot"
)
_WORDS = (
    r"tool\d?|tcp|ee|end_effector|gripperframe|gripper_frame|attachment_site|foot|toe|sole|hand|tip|flange"
)
_NAMED_AS_ONE = re.compile(f"(^|_)({_WORDS})($|_)", re.IGNORECASE)


def end_effector_errors(
    pair: RunPair, robot: Robot | None, frames: Sequence[str], deployment: Deployment | None
) -> tuple[dict[str, Array], bool]:
    """Return each end effector's distance between the runs, in m, and whether the frames are only a guess.

    The `frames` that the user names come first, then logged positions, then the deployment's own frames, and then
    the description's.
    """
    if frames or robot is None or pair.vectors("end_effector"):
        return pair.end_effector_errors(robot, frames), False
    declared = [
        frame for frame in _declared(deployment) if set(joints_above(robot, frame)) <= set(pair.joints)
    ]
    errors = pair.end_effector_errors(robot, declared)
    known = {frame: error for frame, error in errors.items() if declared or _is_end_effector(robot, frame)}
    return known or errors, not known


def _declared(deployment: Deployment | None) -> Sequence[str]:
    """Return the frame of a deployment's reach task, or else the feet that it estimates its velocity from."""
    if deployment is None:
        return ()
    task = deployment.settings.gates.measured_task
    if task is not None and task.frame is not None:
        return (task.frame,)
    estimator = deployment.limits.estimator
    return () if estimator is None else estimator.feet


def _is_end_effector(robot: Robot, name: str) -> bool:
    """Return whether a frame is named as a tool or a foot, or lies in a ball at a limb's end, as a point foot does."""
    if _NAMED_AS_ONE.search(name):
        return True
    frame = robot.frames[name]
    if frame.joint is not None:  # its origin is at the joint, as a shin's is at the knee
        return False
    for shape in robot.shapes:
        if shape.kind == "sphere" and shape.solid and shape.size and shape.link in (name, frame.parent):
            origin = np.zeros(3) if shape.link == name else frame.position
            if np.linalg.norm(shape.placement[:3, 3] - origin) <= shape.size[0]:
                return True
    return False
