"""MuJoCo Playground's joystick policies. Their exports say nothing, so each task is a preset."""

from __future__ import annotations

from dataclasses import dataclass

from sim2real_ros.inputs.errors import InputError, Where, suggest
from sim2real_ros.lab.importing.draft import Draft, Term
from sim2real_ros.lab.importing.known_robots import G1, QUADRUPED
from sim2real_ros.lab.importing.source import TrainerFiles, width
from sim2real_ros.robot.quantities import PerJoint

BIPED_CLOCK = {"period": 1 / 1.5, "offsets": [0.0, 0.5], "order": "cos_sin"}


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
    terms: list[str | Term]  # after that velocity, the gyro and gravity
    command: list[float]  # the largest that training drew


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
        terms=[
            "goal",
            "joint_pos_rel",
            "joint_vel",
            "last_action",
            {"term": "gait_phase", "params": BIPED_CLOCK},
        ],
        command=[1.0, 0.5, 1.0],
    ),
}


def read_playground(source: TrainerFiles) -> Draft:
    """Return a draft from the preset that `--preset` names."""
    preset = _choose(source)
    draft = Draft("playground")
    note = f"MuJoCo Playground's {preset.task}"
    source.set_period(draft, (0.02, note))
    draft.set_joints(source.stated_order(preset.joints, Where("--preset"), note), note)
    pose = PerJoint(preset.default_pose).resolve(preset.joints).tolist()
    kp = PerJoint(preset.kp).resolve(preset.joints).tolist()
    kd = PerJoint(preset.kd).resolve(preset.joints).tolist()
    draft.set_by_joint("policy.default_pose", pose, f"{note}: the keyframe that it starts from")
    source.set_gain(draft, "kp", kp, f"{note}: its position actuators")
    source.set_gain(draft, "kd", kd, f"{note}: its joints' damping")
    first: list[str | Term] = [{"term": "base_lin_vel", "params": {"offset": preset.imu}}]
    terms = [*first, "base_ang_vel", "projected_gravity", *preset.terms]
    draft.set(
        "policy.observations",
        [term if isinstance(term, dict) else {"term": term} for term in terms],
        f"{note}, which reads the velocity at the model's IMU site",
    )
    draft.set("policy.action.type", "position")
    draft.set("policy.action.scale", 0.5, note)
    goal = {"type": "velocity", "min": [-x for x in preset.command], "max": preset.command}
    draft.set("policy.goal", goal, f"{note}: the commands that it draws")
    return draft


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
