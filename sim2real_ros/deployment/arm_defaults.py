"""Fill in what a deployment file leaves out, from the arm's profile that `robot.driver.profile` names.

It happens before the file is parsed, so the profile's values are checked, and are in the fingerprint, as the
file's own are.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sim2real_ros.inputs.errors import Where, suggest
from sim2real_ros.inputs.typed import parse
from sim2real_ros.robot.arm_profile import ArmJoints, ArmProfile, EachJoint
from sim2real_ros.robot.arm_profiles import ARM_PROFILES
from sim2real_ros.robot.quantities import PerJoint

CONVERTED_STATES = "calibrated_joint_states"


def with_arm_defaults(data: dict[str, Any], file: Where) -> dict[str, Any]:
    """Return a deployment file's data over the defaults of its arm's profile, if it names one."""
    driver = _section(data, "robot", "driver")
    name = driver.get("profile")
    if not isinstance(name, str):
        return data
    where = file / "robot.driver.profile"
    if name not in ARM_PROFILES:
        raise where.error(f"'{name}' is not a profile. {suggest(name, ARM_PROFILES)}")
    if data["version"] < 2:
        raise where.error("needs `version: 2`")
    profile = ARM_PROFILES[name]
    joints = parse(tuple[str, ...], _section(data, "policy").get("joints"), file / "policy.joints")
    names = parse(dict[str, str], driver.get("names", {}), file / "robot.driver.names")
    _refuse_another_arm(profile, joints, names, where)
    arm = arm_joints(profile, joints, names, where)

    filled = _Filler(arm, joints).filled(profile.settings, data, file)
    driver = dict(filled["robot"]["driver"])
    filled["robot"] = {**filled["robot"], "driver": driver}
    driver["names"] = {**_lacking_suffixes(profile, arm), **names}
    _add_the_arms_commands(driver, profile, arm, joints)
    _name_the_state_topic(filled, driver)
    _list_the_grips(filled, [joint for joint in joints if joint not in arm], profile)
    return filled


def arm_joints(
    profile: ArmProfile, joints: Sequence[str], names: Mapping[str, str], where: Where
) -> list[str]:
    """Return the policy's joint that stands for each of the profile's.

    A name matches with any prefix, such as a `tf_prefix`, and also without the ending `_joint`.
    """
    found = []
    for wanted in profile.joints:
        matches = _matches(wanted, joints, names)
        if len(matches) != 1:
            which = (
                f"it could be {' or '.join(matches)}" if matches else "none of policy.joints has that name"
            )
            raise where.error(
                f"{profile.name} has the joint {wanted}, and {which}. "
                "List every joint of one arm, and give the driver's names for them in robot.driver.names."
            )
        found.append(matches[0])
    return found


def _matches(wanted: str, joints: Sequence[str], names: Mapping[str, str]) -> list[str]:
    spellings = (wanted, wanted.removesuffix("_joint"))
    return [joint for joint in joints if names.get(joint, joint).endswith(spellings)]


def _refuse_another_arm(
    profile: ArmProfile, joints: Sequence[str], names: Mapping[str, str], where: Where
) -> None:
    """Raise if the joints are all those of another profile's arm, and this one has fewer of them."""

    def count(each: ArmProfile) -> int:
        return sum(bool(_matches(wanted, joints, names)) for wanted in each.joints)

    better = [each.name for each in ARM_PROFILES.values() if count(profile) < count(each) == len(each.joints)]
    if better:
        raise where.error(f"is {profile.name}, but policy.joints are those of {' or '.join(better)}")


class _Filler:
    def __init__(self, arm: list[str], joints: tuple[str, ...]) -> None:
        self._arm = arm
        self._joints = joints

    def filled(self, default: Any, given: Any, where: Where) -> Any:
        """Return `given`, with `default` for what it leaves out. A per-joint map may leave out some joints."""
        if isinstance(default, EachJoint):
            return self._per_joint(default, given, where)
        if isinstance(default, dict) and (given is None or given is True or isinstance(given, dict)):
            own = given if isinstance(given, dict) else {}
            return own | {
                key: self.filled(value, own.get(key), where / key) for key, value in default.items()
            }
        if given is not None:
            return given
        if isinstance(default, list):
            return [self.filled(item, None, where) for item in default]
        return list(self._arm) if default is ArmJoints else default

    def _per_joint(self, default: EachJoint, given: Any, where: Where) -> dict[str, float]:
        values = dict(zip(self._arm, np.broadcast_to(default.values, len(self._arm)).tolist(), strict=True))
        if given is not None:
            values |= PerJoint.from_data(given, where).by_name(self._joints)
        return values


def _section(data: Any, *keys: str) -> dict[str, Any]:
    """Return the map under these keys, or an empty one. Parsing will say what is wrong with anything else."""
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, dict) else {}


def _lacking_suffixes(profile: ArmProfile, arm: list[str]) -> dict[str, str]:
    """Return the driver's name for each joint whose own lacks the ending `_joint`, as in MuJoCo's models."""
    pairs = zip(arm, profile.joints, strict=True)
    return {
        joint: f"{joint}_joint"
        for joint, wanted in pairs
        if wanted.endswith("_joint") and not joint.endswith("_joint")
    }


def _add_the_arms_commands(
    driver: dict[str, Any], profile: ArmProfile, arm: list[str], joints: tuple[str, ...]
) -> None:
    """Put the profile's controller before the file's own, if those are all for other joints, as a gripper's is."""
    default = _section(profile.settings, "robot", "driver").get("commands")
    if default is None:
        return
    given = driver["commands"] if isinstance(driver["commands"], list) else [driver["commands"]]
    listed = [output.get("joints") if isinstance(output, dict) else None for output in given]
    if all(isinstance(names, list) and not any(name in arm for name in names) for names in listed):
        driver["commands"] = _Filler(arm, joints).filled(default, None, Where()) + given


def _name_the_state_topic(data: dict[str, Any], driver: dict[str, Any]) -> None:
    """Read the hardware's joint states directly if the driver would change nothing in them."""
    topics = data.get("topics") or {}
    if not isinstance(topics, dict) or "commands" not in driver:
        return
    outputs = driver["commands"] if isinstance(driver["commands"], list) else []
    is_split = any(isinstance(output, dict) and output.get("state_topic") for output in outputs)
    is_renamed = bool(driver["names"] or data["robot"].get("joint_calibration"))
    is_converted = is_split or is_renamed or driver.get("effort_is") == "current"
    topic = CONVERTED_STATES if is_converted else driver.get("state_topic") or "joint_states"
    data["topics"] = {"joint_states": topic, **topics}


def _list_the_grips(data: dict[str, Any], others: list[str], profile: ArmProfile) -> None:
    """Keep the arm's last joint from being taken for a grip, if there is no other joint that could be one."""
    safe_state = _section(data, "safety").get("safe_state")
    if isinstance(safe_state, str):
        safe_state = {"kind": safe_state}
    has_own_grip = any("grip" in joint for joint in profile.joints)
    if isinstance(safe_state, dict) and not has_own_grip:
        data["safety"] = {**data["safety"], "safe_state": {"grip": others, **safe_state}}
