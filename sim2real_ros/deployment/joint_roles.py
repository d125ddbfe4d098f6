"""Which joints are grips, which are servos, and whose targets may pass the range."""

from __future__ import annotations

import re
from fnmatch import fnmatchcase

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.deployment.driver_settings import BUILT_IN
from sim2real_ros.deployment.settings import DeploymentSettings
from sim2real_ros.inputs.errors import Where, suggest
from sim2real_ros.robot.description import Robot

Mask = NDArray[np.bool_]  # one value per joint of the policy
_GRIP_NAME = re.compile("grip|finger|jaw|claw|thumb|knuckle", re.IGNORECASE)


def find_servos(settings: DeploymentSettings) -> Mask:
    """The joints that the driver commands by position or by velocity, so that the hardware's own gains act."""
    driver = settings.robot.driver
    joints = settings.policy.joints
    outputs = driver.outputs if driver else ()
    served = [output.joints or joints for output in outputs if output.interface in ("position", "velocity")]
    return np.array([any(name in names for names in served) for name in joints])


def find_free_targets(settings: DeploymentSettings, servos: Mask, where: Where) -> Mask:
    """The joints whose target may pass the range, since their motor turns it into a bounded effort."""
    chosen = settings.safety.targets
    if chosen == "free" and servos.all():
        raise where.error(
            "cannot be free: a position or velocity interface would drive each joint to its target"
        )
    driver = settings.robot.driver
    # A user's own driver may be a position servo's. It cannot be one if it damps.
    unknown = driver is not None and driver.type not in BUILT_IN and settings.safety.safe_state.kind == "hold"
    if chosen is None:
        chosen = "inside" if settings.version == 1 or unknown else "free"
    return ~servos & (chosen == "free")


def find_named_grips(settings: DeploymentSettings, where: Where) -> Mask:
    """The joints that `safe_state.grip` lists. Without it, those that are named like a gripper's."""
    joints = settings.policy.joints
    patterns = settings.safety.safe_state.grip
    if patterns is None:
        return np.array([bool(_GRIP_NAME.search(name)) for name in joints])
    grips = np.zeros(len(joints), dtype=bool)
    for pattern in patterns:
        matches = [name == pattern or fnmatchcase(name, pattern) for name in joints]
        if not any(matches):
            raise where.error(f"'{pattern}' matches no joint. {suggest(pattern, joints)}")
        grips |= matches
    return grips


def find_grips(settings: DeploymentSettings, robot: Robot, where: Where) -> Mask:
    """The joints whose whole effort a hold keeps.

    To a motor, a grip and a block are the same. If the deployment neither lists nor names any grip, the last
    joint of a chain may still be one, unless `safety.tracking` says that it must never be blocked.
    """
    grips = find_named_grips(settings, where)
    if settings.safety.safe_state.grip is not None or grips.any():
        return grips
    joints = settings.policy.joints
    tracking = settings.safety.tracking
    watched = np.isfinite(tracking.error.resolve(joints, np.inf)) if tracking else False
    return np.isin(joints, list(_chain_ends(robot, joints))) & np.logical_not(watched)


def _chain_ends(robot: Robot, joints: tuple[str, ...]) -> set[str]:
    """Those of `joints` that are carried by another of them, and carry none."""
    carried = set()
    carriers = set()
    for frame in robot.frames.values():
        parent = frame.parent if frame.joint in joints else None
        while parent is not None:
            above = robot.frames[parent]
            if above.joint in joints:
                carried.add(str(frame.joint))
                carriers.add(str(above.joint))
            parent = above.parent
    return carried - carriers
