"""What makers publish about common robots and their MJCF files leave out."""

from __future__ import annotations

import re
from dataclasses import dataclass
from fnmatch import fnmatchcase

from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.unitree_models import MODELS, matching_models, misordered_joints


@dataclass(frozen=True)
class KnownRobot:
    """A common robot's joints and limits, and where its maker publishes them."""

    name: str
    origin: str
    joints: tuple[str, ...]  # in the order of the maker's SDK
    limits: dict[str, tuple[float, float]]  # velocity and effort, by pattern; a later one wins
    stop_damping: tuple[float, str] | None = None  # kd of its safe state, and where that comes from

    def limit(self, name: str, joint: str) -> float:
        """Return a joint's `velocity` or `effort` limit."""
        matching = [pair for pattern, pair in self.limits.items() if fnmatchcase(joint, pattern)]
        velocity, effort = matching[-1]
        return {"velocity": velocity, "effort": effort}[name]


QUADRUPED = tuple(MODELS["go2"].motors)
G1 = tuple(MODELS["g1"].motors)
_UR = ("shoulder_pan", "shoulder_lift", "elbow", "wrist_1", "wrist_2", "wrist_3")
_G1_LIMITS = {
    "*": (37.0, 25.0),
    **dict.fromkeys(("*_ankle_*", "waist_*"), (37.0, 50.0)),
    **dict.fromkeys(("*_hip_*", "waist_yaw_*"), (32.0, 88.0)),
    **dict.fromkeys(("*_hip_roll_*", "*_knee_*"), (20.0, 139.0)),
    **dict.fromkeys(("*_wrist_pitch_*", "*_wrist_yaw_*"), (22.0, 5.0)),
}
_G1_STOP = 8.0, "unitree_rl_gym's damping command"
_GO_STOP = 2.0, "our choice"
_UNITREE_MODELS = {"Go1": MODELS["go2"], "Go2": MODELS["go2"], "G1": MODELS["g1"]}
_KNOWN = (
    KnownRobot(
        "Go1", "Unitree's go1.urdf", QUADRUPED, {"*": (30.1, 23.7), "*_calf_*": (20.06, 35.55)}, _GO_STOP
    ),
    KnownRobot(
        "Go2", "Unitree's go2.urdf", QUADRUPED, {"*": (30.1, 23.7), "*_calf_*": (20.07, 35.55)}, _GO_STOP
    ),
    KnownRobot("G1", "Unitree's g1_29dof_rev_1_0.urdf", G1, _G1_LIMITS, _G1_STOP),
    KnownRobot("G1", "Unitree's g1_12dof.urdf", G1[:12], _G1_LIMITS, _G1_STOP),
    KnownRobot(
        "UR5e", "Universal Robots' joint_limits.yaml", _UR, {"*": (3.14, 150.0), "wrist_*": (3.14, 28.0)}
    ),
)


def recognize(robot: Robot) -> KnownRobot | None:
    """Return the known robot with this description's name and exact set of joints, or None.

    A description whose kinematic tree is another robot's is not recognized.
    """
    words = re.split(r"[^a-z0-9]+", robot.name.lower())
    for known in _KNOWN:
        if known.name.lower() in words and set(known.joints) == set(robot.joints):
            return None if _is_another_robot(robot, known) else known
    return None


def _is_another_robot(robot: Robot, known: KnownRobot) -> bool:
    model = _UNITREE_MODELS.get(known.name)
    if model is None:
        return False
    matches = matching_models(robot)
    if matches and model not in matches:
        return True
    return bool(misordered_joints(robot, model))
