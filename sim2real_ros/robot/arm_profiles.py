"""The profiles of industrial arms, and the table of all arms' profiles. A figure is the maker's unless it says ours."""

from __future__ import annotations

import math
from typing import Any

from sim2real_ros.robot.arm_profile import ArmJoints, ArmProfile, EachJoint
from sim2real_ros.robot.so101_profile import SO101_PROFILES

UR_JOINTS = (
    "shoulder_pan_joint",
    "shoulder_lift_joint",
    "elbow_joint",
    "wrist_1_joint",
    "wrist_2_joint",
    "wrist_3_joint",
)
_INTERLOCKS = {"oscillation": {"velocity": EachJoint(0.5)}}
_INTERLOCKS_NOTE = "The levels of the interlocks on following and oscillation are ours."


def _settings(topic: str, kind: str, **driver: Any) -> dict[str, Any]:
    commands = {"topic": topic, "kind": kind, "interface": "position", "joints": ArmJoints}
    driver = {"type": "ros2_control", "commands": [commands], "stiff": ArmJoints, **driver}
    return {"robot": {"driver": driver}, "safety": _INTERLOCKS}


def _universal_robot(name: str, degrees_per_second: tuple[int, ...], effort: tuple[int, ...]) -> ArmProfile:
    return ArmProfile(
        name=name,
        joints=UR_JOINTS,
        velocity=tuple(map(math.radians, degrees_per_second)),
        effort=effort,
        settings=_settings(
            "forward_position_controller/commands",
            "forward",
            period=0.002,
            effort_is="current",
        ),
        notes=(
            f"Velocity and effort limits are those of ur_description's config/{name}/joint_limits.yaml.",
            "The controller, its 500 Hz and the amperes in `effort` are those of ur_robot_driver.",
            "The arm has no acceleration limit, so none is set. ur_moveit_config plans with 5 rad/s².",
            _INTERLOCKS_NOTE,
        ),
    )


def _fr3() -> ArmProfile:
    """Return the FR3, which allows speed ≤ √(slope · room) − offset, where room is the way to `ends`."""
    ends = (
        (-2.7501, 2.7501),
        (-1.7918, 1.7918),
        (-2.9065, 2.9065),
        (-3.0481, -0.1458),
        (-2.8101, 2.8101),
        (0.54092, 4.5205),
        (-3.0196, 3.0196),
    )
    slopes = (12.0, 5.17, 7.0, 8.0, 34.0, 11.0, 34.0)
    offsets = (0.3, 0.2, 0.2, 0.3, 0.35, 0.35, 0.35)
    # Braking at a deceleration b toward a margin m keeps under that curve if 2b / slope + offset² / (slope · m) ≤ 1.
    # These make the two terms 0.7 and 0.25.
    deceleration = tuple(0.35 * slope for slope in slopes)
    margins = [4 * offset**2 / slope for offset, slope in zip(offsets, slopes, strict=True)]
    return ArmProfile(
        name="fr3",
        joints=tuple(f"fr3_joint{number}" for number in range(1, 8)),
        velocity=(2.61, 2.61, 2.61, 2.61, 5.25, 4.17, 5.25),
        effort=(87, 87, 87, 87, 12, 12, 12),
        lower=tuple(round(low + margin, 4) for (low, _), margin in zip(ends, margins, strict=True)),
        upper=tuple(round(high - margin, 4) for (_, high), margin in zip(ends, margins, strict=True)),
        settings=_settings(
            "fr3_arm_controller/joint_trajectory",
            "trajectory",
            state_topic="franka/joint_states",
            effort_is="torque",
            smoothing={
                "acceleration": EachJoint(9.5),
                "jerk": EachJoint(4750.0),
                "end_deceleration": EachJoint(deceleration),
            },
        ),
        notes=(
            "Effort limits are those of franka_description's fr3/joint_limits.yaml.",
            "Velocity, acceleration and jerk stay just under the limits in libfranka's rate_limiting.h.",
            "The range ends up to 0.05 rad early and is approached slowly, since the speed limit falls to zero there.",
            "The controller is franka_fr3_moveit_config's, and the state topic franka_bringup's fast one.",
            "`effort` is the measured torque, the arm's own weight included.",
            _INTERLOCKS_NOTE,
        ),
    )


def _gen3(name: str, large: int) -> ArmProfile:
    """Return a Gen3 with this number of large actuators, and then three small ones."""
    return ArmProfile(
        name=name,
        joints=tuple(f"joint_{number}" for number in range(1, large + 4)),
        velocity=(1.3963,) * large + (1.2218,) * 3,
        effort=(39,) * large + (9,) * 3,
        settings=_settings(
            "joint_trajectory_controller/joint_trajectory",
            "trajectory",
            effort_is="torque",
            smoothing={"acceleration": EachJoint(8.6)},
        ),
        notes=(
            "Velocity and effort limits, and the controller, are those of ros2_kortex's kortex_description.",
            "The acceleration of 8.6 rad/s² is that of its MoveIt configuration.",
            "`effort` is the measured torque, as kortex_driver reports it.",
            _INTERLOCKS_NOTE,
        ),
    )


_ALL = (
    _universal_robot("ur3e", (180, 180, 180, 360, 360, 360), (54, 54, 28, 9, 9, 9)),
    _universal_robot("ur5e", (180,) * 6, (150, 150, 150, 28, 28, 28)),
    _universal_robot("ur10e", (120, 120, 180, 180, 180, 180), (330, 330, 150, 54, 54, 54)),
    _universal_robot("ur16e", (120, 120, 180, 180, 180, 180), (330, 330, 150, 54, 54, 54)),
    _fr3(),
    _gen3("gen3", 4),
    _gen3("gen3_6dof", 3),
    *SO101_PROFILES,
)
ARM_PROFILES = {profile.name: profile for profile in _ALL}
