"""MuJoCo Playground's joystick policies. Their exports say nothing, so each task is a preset."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from sim2real_ros.inputs.errors import InputError, Where, suggest
from sim2real_ros.lab.importing.action_parts import state_position_action
from sim2real_ros.lab.importing.evidence import Origin, Reading
from sim2real_ros.lab.importing.joint_order import OrderClues
from sim2real_ros.lab.importing.known_robots import G1, QUADRUPED
from sim2real_ros.lab.importing.source import TrainerFiles, width
from sim2real_ros.lab.importing.statements import Hearing
from sim2real_ros.lab.importing.trained_terms import TrainedTerm, state_terms
from sim2real_ros.robot.quantities import PerJoint

BIPED_PERIOD = 1 / 1.5  # s
BIPED_CLOCK = {"offsets": [0.0, 0.5], "order": "cos_sin"}


@dataclass(frozen=True)
class Preset:
    """The contract of one Playground task. Values by joint are keyed by pattern."""

    task: str
    size: int  # of the observation
    joints: tuple[str, ...]
    default_pose: dict[str, float]
    kp: dict[str, float]
    kd: dict[str, float]
    imu: list[float]  # the site on the base whose velocity it observes
    terms: list[str]  # after that velocity, the gyro and gravity
    command: list[float]  # the largest that training drew

    def origin(self, remark: str = "") -> Origin:
        """Return this preset as the origin of a statement."""
        return Origin("preset", f"MuJoCo Playground's {self.task}{remark}")


PRESETS = {
    "playground-go1": Preset(
        task="Go1JoystickFlatTerrain",
        size=48,
        joints=QUADRUPED,
        default_pose={"?R_hip_*": 0.1, "?L_hip_*": -0.1, "*_thigh_*": 0.9, "*_calf_*": -1.8},
        kp={"*": 35.0},
        kd={"*": 0.5},
        imu=[-0.01592, -0.06659, -0.00617],
        terms=["joint_pos_rel", "joint_vel", "last_action", "goal"],
        command=[1.5, 0.8, 1.2],
    ),
    "playground-g1": Preset(
        task="G1JoystickFlatTerrain",
        size=103,
        joints=G1,
        default_pose={
            "*": 0.0,
            "*_hip_pitch_*": -0.312,
            "*_knee_*": 0.669,
            "*_ankle_pitch_*": -0.363,
            "waist_pitch_*": 0.073,
            "*_shoulder_pitch_*": 0.2,
            "left_shoulder_roll_*": 0.2,
            "right_shoulder_roll_*": -0.2,
            "*_elbow_*": 0.6,
        },
        kp={"*": 75.0, "*_ankle_pitch_*": 20.0, "*_ankle_roll_*": 2.0, "*_wrist_*": 2.0},
        kd={"*": 2.0, "*_ankle_pitch_*": 1.0, "*_ankle_roll_*": 0.2, "*_wrist_*": 0.2},
        imu=[0.04525, 0.0, -0.08339],
        terms=["goal", "joint_pos_rel", "joint_vel", "last_action", "gait_phase"],
        command=[1.0, 0.5, 1.0],
    ),
}


def find_order(source: TrainerFiles, clues: OrderClues) -> None:
    """Add the order of the preset that `--preset` names."""
    preset = _choose(source)
    clues.stated.append(Reading(source.named(preset.joints, Where("--preset")), preset.origin()))


def state_preset(hearing: Hearing) -> None:
    """State the contract of the preset that `--preset` names."""
    preset = _choose(hearing.source)
    evidence = hearing.evidence
    evidence.state("period", 0.02, preset.origin())
    for fact, remark in (
        ("default_pose", ": the keyframe that it starts from"),
        ("kp", ": its position actuators"),
        ("kd", ": its joints' damping"),
    ):
        values = PerJoint(getattr(preset, fact)).resolve(preset.joints).tolist()
        evidence.state(fact, hearing.by_joint(values), preset.origin(remark))
    params: dict[str, Any] = {"base_lin_vel": {"offset": preset.imu}, "gait_phase": BIPED_CLOCK}
    kinds = ["base_lin_vel", "base_ang_vel", "projected_gravity", *preset.terms]
    terms = [TrainedTerm(kind, params=params.get(kind), scale=1.0, lags=[0]) for kind in kinds]
    state_terms(hearing, terms, preset.origin(", which reads the velocity at the model's IMU site"))
    evidence.state("gait_period", BIPED_PERIOD, preset.origin())
    state_position_action(hearing, dict.fromkeys(hearing.joints, 0.5), preset.origin())
    evidence.state("goal", "velocity", preset.origin())
    bounds = [-x for x in preset.command], preset.command
    evidence.state("goal_range", bounds, preset.origin(": the commands that it draws"))


def _choose(source: TrainerFiles) -> Preset:
    """Return the preset that was asked for.

    `playground` alone goes by the model's width, and `go1` is short for `playground-go1`.
    """
    asked = (source.answers.preset or "playground").lower().replace("_", "-")
    size = sum(map(width, source.model.inputs.values()))
    for name, preset in PRESETS.items():
        named = asked in (name, name.removeprefix("playground-"))
        fits_by_size = asked == "playground" and size == preset.size
        if named or fits_by_size:
            if size != preset.size:
                raise Where(source.model.path).error(f"takes {size} values, and {name} builds {preset.size}")
            return preset
    raise InputError(f"--preset {asked} fits no task with {size} observations. {suggest(asked, PRESETS)}")
