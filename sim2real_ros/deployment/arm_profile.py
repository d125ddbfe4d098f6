"""Narrow a described arm's limits to its profile's, and say what a profile has put in force.

`arm_defaults` fills in the profile's settings.
"""

from __future__ import annotations

import dataclasses

from sim2real_ros.deployment.arm_defaults import arm_joints
from sim2real_ros.deployment.settings import DeploymentSettings
from sim2real_ros.inputs.errors import Where
from sim2real_ros.robot.arm_profile import ArmProfile
from sim2real_ros.robot.arm_profiles import ARM_PROFILES
from sim2real_ros.robot.description import Robot


def arm_profile_of(settings: DeploymentSettings) -> ArmProfile | None:
    """Return the arm's profile that the deployment names, or None."""
    driver = settings.robot.driver
    if driver is None or not isinstance(driver.profile, str):
        return None
    return ARM_PROFILES[driver.profile]


def with_arm_limits(robot: Robot, settings: DeploymentSettings, file: Where) -> Robot:
    """Return the robot with no limit wider than its profile's."""
    profile = arm_profile_of(settings)
    driver = settings.robot.driver
    if profile is None or driver is None:
        return robot
    where = file / "robot.driver.profile"
    joints = dict(robot.joints)
    for index, name in enumerate(arm_joints(profile, settings.policy.joints, driver.names, where)):
        joint = joints[name]
        joint = dataclasses.replace(
            joint,
            velocity=min(joint.velocity, profile.velocity[index]),
            effort=min(joint.effort, profile.effort[index]),
        )
        if profile.lower is not None and profile.upper is not None:
            joint = dataclasses.replace(
                joint,
                kind="revolute",
                lower=max(joint.lower, profile.lower[index]),
                upper=min(joint.upper, profile.upper[index]),
            )
        joint.check(where / name)
        joints[name] = joint
    return dataclasses.replace(robot, joints=joints)


def describe_arm_profile(settings: DeploymentSettings) -> list[str]:
    """Return sentences on the arm's profile and its sources. There are none without one."""
    profile = arm_profile_of(settings)
    if profile is None:
        return []
    return [f"{profile.name}. Your own settings win, and so do narrower limits.", *profile.notes]
