"""Where a deployment asks the simulated joints to start."""

from __future__ import annotations

import math
from fnmatch import fnmatchcase

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.robot.quantities import Array, PerJoint, per_joint


def driven_start(deployment: Deployment) -> Array:
    """Return the start of the policy's joints: `simulation.start_pose`, or else the default pose."""
    driven, _ = _split(deployment)
    return per_joint(driven, deployment.joints, deployment.setup.default_pose)


def passive_start(deployment: Deployment) -> dict[str, float]:
    """Return the positions that `simulation.start_pose` gives to joints that the policy does not drive."""
    _, passive = _split(deployment)
    if passive is None:
        return {}
    names = passive_joints(deployment)
    values = passive.resolve(names, math.nan).tolist()
    given = {name: value for name, value in zip(names, values, strict=True) if not math.isnan(value)}
    for name, value in given.items():
        joint = deployment.robot.joints[name]
        if not joint.lower <= value <= joint.upper:
            raise (passive.where / name).error(
                f"{value:g} is outside the joint's range, {joint.lower:g} to {joint.upper:g}"
            )
    return given


def passive_joints(deployment: Deployment) -> list[str]:
    """Return the robot's joints that the policy does not drive."""
    return [name for name in deployment.robot.joints if name not in deployment.joints]


def _split(deployment: Deployment) -> tuple[PerJoint | None, PerJoint | None]:
    """Split the setting in two. A key is for passive joints if it matches some of them, and none of the policy's."""
    setting = deployment.settings.simulation.start_pose
    if setting is None or not isinstance(setting.value, dict):
        return setting, None
    others = passive_joints(deployment)
    driven = {}
    passive = {}
    for key, value in setting.value.items():
        matches_driven = any(fnmatchcase(name, key) for name in deployment.joints)
        matches_passive = any(fnmatchcase(name, key) for name in others)
        if key in others or (matches_passive and not matches_driven):
            passive[key] = value
        else:
            driven[key] = value
    return PerJoint(driven, setting.where), PerJoint(passive, setting.where)
