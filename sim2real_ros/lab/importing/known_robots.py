"""What makers publish about common robots and their MJCF files leave out."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.so101_profile import SO101_PROFILES
from sim2real_ros.robot.unitree_models import MODELS, identify_model, matching_models, misordered_joints
from sim2real_ros.robot.unitree_profiles import PROFILES, Limits


@dataclass(frozen=True)
class KnownRobot:
    """A common robot's joints and limits, and where its maker publishes them."""

    name: str
    origin: str
    joints: tuple[str, ...]  # in the order of the maker's SDK
    limits: Limits  # velocity and effort, by pattern; a later one wins
    stop_damping: tuple[float, str] | None = None  # kd of its safe state, and where that comes from

    @property
    def motors(self) -> dict[int, str]:
        """Return its joints by their numbers in the SDK. A smaller edition leaves gaps."""
        model = _UNITREE_MODELS.get(self.name)
        if model is None:
            return dict(enumerate(self.joints))
        return {model.motors[joint]: joint for joint in self.joints}

    def limit(self, name: str, joint: str) -> float:
        """Return a joint's `velocity` or `effort` limit."""
        matching = [pair for pattern, pair in self.limits.items() if fnmatchcase(joint, pattern)]
        velocity, effort = matching[-1]
        return {"velocity": velocity, "effort": effort}[name]


@dataclass(frozen=True)
class KnownPostures:
    """How a common robot rests, and the gains that it stands with, by joint."""

    lying: dict[str, float] | None  # None for a robot that rests on a gantry
    rest_origin: str
    kp: dict[str, float] = field(default_factory=dict)  # empty for the policy's own
    kd: dict[str, float] = field(default_factory=dict)
    gains_origin: str = ""


QUADRUPED = tuple(MODELS["go2"].motors)
G1 = tuple(MODELS["g1"].motors)
_UR = ("shoulder_pan", "shoulder_lift", "elbow", "wrist_1", "wrist_2", "wrist_3")
_SO101 = SO101_PROFILES[0]
_SO101_LIMITS = dict(zip(_SO101.joints, zip(_SO101.velocity, _SO101.effort, strict=True), strict=True))
_G1_23 = PROFILES["g1_23"]
_G1_STOP = 8.0, "unitree_rl_gym's damping command"
_GO_STOP = 2.0, "our choice"
_UNITREE_MODELS = {"Go1": MODELS["go2"], "Go2": MODELS["go2"], "G1": MODELS["g1"]}
_KNOWN = (
    KnownRobot("Go1", "Unitree's go1.urdf", QUADRUPED, PROFILES["go1"].limits, _GO_STOP),
    KnownRobot("Go2", "Unitree's go2.urdf", QUADRUPED, PROFILES["go2"].limits, _GO_STOP),
    KnownRobot("G1", "Unitree's g1_29dof_rev_1_0.urdf", G1, PROFILES["g1"].limits, _G1_STOP),
    KnownRobot("G1", "Unitree's g1_23dof_rev_1_0.urdf", _G1_23.joints, _G1_23.limits, _G1_STOP),
    KnownRobot("G1", "Unitree's g1_12dof.urdf", G1[:12], PROFILES["g1"].limits, _G1_STOP),
    KnownRobot("SO101", "the profile so101", _SO101.joints, _SO101_LIMITS),
    KnownRobot(
        "UR5e", "Universal Robots' joint_limits.yaml", _UR, {"*": (3.14, 150.0), "wrist_*": (3.14, 28.0)}
    ),
)
FOLDED_LEG = (0.0, 1.36, -2.65)  # rad: the hip, thigh and calf of one of Unitree's quadrupeds
_HUMANOID = "A humanoid cannot stand without its policy, so it starts and ends on a gantry."
_POSTURES = {
    "go2": KnownPostures(
        dict(zip(QUADRUPED, FOLDED_LEG * 4, strict=True)),
        "The pose through which rl_sar and unitree_rl_lab stand a Go2 up. A Go1 has the same leg lengths.",
        dict.fromkeys(QUADRUPED, 80.0),
        dict.fromkeys(QUADRUPED, 3.0),
        "What rl_sar stands a Go2 with, and unitree_bringup a Go1 or Go2",
    ),
    "g1": KnownPostures(
        None,
        _HUMANOID,
        dict(zip(G1, [100.0, 100.0, 100.0, 150.0, 40.0, 40.0] * 2 + [200.0] * 3 + [40.0] * 14, strict=True)),
        dict(zip(G1, [2.0, 2.0, 2.0, 4.0, 2.0, 2.0] * 2 + [5.0] * 3 + [10.0] * 14, strict=True)),
        "What unitree_rl_mjlab's FixStand holds a G1 with",
    ),
    "h1": KnownPostures(None, _HUMANOID),
    "h1_2": KnownPostures(None, _HUMANOID),
}


def known_postures(robot: Robot) -> KnownPostures | None:
    """Return the postures of the robot that has this description's links, whichever of its joints it has."""
    model = identify_model(robot)
    return None if model is None else _POSTURES.get(model.name)


def recognize(robot: Robot) -> KnownRobot | None:
    """Return the known robot with this description's name and exact set of joints, or None.

    A scene also goes by the files that it includes. A description whose kinematic tree is another robot's is not
    recognized.
    """
    words = re.split(r"[^a-z0-9]+", " ".join([robot.name, *robot.includes]).lower())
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
