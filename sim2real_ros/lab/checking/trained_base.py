"""Warn of a contract that seems to come from a model with another base, and does not allow for it."""

from __future__ import annotations

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.robot.roots import IMU_TERMS, joints_to, other_base


def base_warnings(deployment: Deployment) -> list[str]:
    """Return what may be missing, if the order of the policy's joints points to another base than the robot's."""
    robot = deployment.robot
    policy = deployment.settings.policy
    link = other_base(robot, policy.joints) if robot.floating else None
    if link is None:
        return []
    clue = f"The order of policy.joints suggests that the base of training's model was {link}"
    warnings = []
    unmoved = [
        term.term for term in policy.observations if term.term in IMU_TERMS and "frame" not in term.params
    ]
    if unmoved:
        warnings.append(f"{clue}. If so, give {' and '.join(unmoved)} `params: {{frame: {link}}}`.")
    between = [joint for joint in joints_to(robot, link) if joint in policy.driven]
    scales = dict(zip(policy.driven, policy.action.scale.resolve(policy.driven, 1.0), strict=True))
    if between and all(scales[joint] > 0 for joint in between):
        warnings.append(
            f"{clue}. Such a model may count {', '.join(between)} the other way round, and none has a negative "
            "scale here. See docs/how-to/import-a-policy.md."
        )
    return warnings
