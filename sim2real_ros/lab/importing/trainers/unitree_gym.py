"""The YAML files of unitree_rl_gym, for MuJoCo and for the real robot."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from sim2real_ros.lab.importing.draft import Draft, Term, shaped
from sim2real_ros.lab.importing.known_robots import recognize
from sim2real_ros.lab.importing.section import Section
from sim2real_ros.lab.importing.source import TrainerFiles
from sim2real_ros.lab.importing.trainers.unitree_deploy import set_joints_from_sdk
from sim2real_ros.robot.quantities import Count, Period
from sim2real_ros.robot.unitree_models import identify_model

_GAIT_PERIOD = 0.8  # s, written in its deployment code
_BASE_VALUES = 9  # in the observation: angular velocity, gravity and the command
_CLOCK_VALUES = 2
_LEG_MOTORS = "leg_joint2motor_idx"
_ARM_MOTORS = "arm_waist_joint2motor_idx"


@dataclass(frozen=True)
class _ArmMotor:
    """A motor of the waist or an arm, which the policy does not drive."""

    slot: int
    name: str  # Unitree's, or one made from the slot
    position: float
    kp: float
    kd: float


def read_unitree_gym(source: TrainerFiles) -> Draft:
    """Return a draft from either of unitree_rl_gym's deployment files."""
    file = source.files["gym"]
    draft = Draft("unitree_rl_gym")
    if "control_dt" in file:
        source.set_period(draft, (file.get("control_dt", Period), file.cite("control_dt")))
    else:
        period = file.get("simulation_dt", Period) * file.get("control_decimation", Count)
        source.set_period(draft, (period, f"{file.cite('simulation_dt')} × control_decimation"))
    size = file.get("num_actions", Count)
    if _LEG_MOTORS in file:
        arms = _read_real_joints(source, draft, file, size)
    else:
        arms = []
        _read_simulated_joints(source, draft, file, size)
    legs = draft.joints[:size]
    pose = file.numbers("default_angles", size) + [motor.position for motor in arms]
    draft.set_by_joint("policy.default_pose", pose, file.cite("default_angles"))
    source.set_gain(draft, "kp", file.numbers("kps", size) + [motor.kp for motor in arms], file.cite("kps"))
    source.set_gain(draft, "kd", file.numbers("kds", size) + [motor.kd for motor in arms], file.cite("kds"))
    chosen = {"params": {"joints": legs}} if arms else {}
    terms = [
        shaped({"term": "base_ang_vel"}, file.get("ang_vel_scale", float)),
        {"term": "projected_gravity"},
        shaped({"term": "goal"}, file.numbers("cmd_scale", 3)),
        shaped({"term": "joint_pos_rel", **chosen}, file.get("dof_pos_scale", float)),
        shaped({"term": "joint_vel", **chosen}, file.get("dof_vel_scale", float)),
        {"term": "last_action"},
        *_clock(source, draft, file, size),
    ]
    draft.set(
        "policy.observations", terms, f"The order is unitree_rl_gym's; the scales are from {file.cite()}."
    )
    draft.set("policy.action.type", "position")
    draft.set("policy.action.scale", file.get("action_scale", float), file.cite("action_scale"))
    if arms:
        draft.set("policy.action.joints", legs, "The arms and waist hold arm_waist_target.")
    draft.set_velocity_goal(None)
    if "max_cmd" in file:
        most = file.numbers("max_cmd", 3)
        goal = {"type": "velocity", "min": [-x for x in most], "max": most}
        draft.set("policy.goal", goal, file.cite("max_cmd"))
    if file.get("imu_type", str, "pelvis") == "torso":
        note = f"{file.cite('imu_type')} puts the IMU on the torso"
        if "torso_link" not in source.robot.frames:
            raise (file.where / "imu_type").error(f"is torso, and {source.robot.path.name} has no torso_link")
        draft.set("robot.imu.frame", "torso_link", note)
    return draft


def _read_real_joints(source: TrainerFiles, draft: Draft, file: Section, size: int) -> list[_ArmMotor]:
    """Set the joints from a file for the real robot.

    Return the waist's and arms' motors that follow the legs in policy.joints. The driver holds the others.
    """
    legs = file.get(_LEG_MOTORS, tuple[int, ...])
    if len(legs) != size:
        raise (file.where / _LEG_MOTORS).error(f"has {len(legs)} motors, and num_actions is {size}")
    arms = _read_arm_motors(source, file)
    slots = [*legs, *(motor.slot for motor in arms)]
    if len(set(slots)) < len(slots):
        raise file.where.error(f"{_LEG_MOTORS} and {_ARM_MOTORS} must name each motor once")

    given = source.answers.joint_order
    described = [motor for motor in arms if motor.name in source.robot.joints]
    if given is not None and len(given) == len(slots):
        described = arms
    described_slots = (*legs, *(motor.slot for motor in described))
    if given is not None and len(given) == size:
        set_joints_from_sdk(source, draft, legs, file.cite(_LEG_MOTORS))
        draft.set_joints([*draft.joints, *(motor.name for motor in described)], draft.notes["policy.joints"])
    else:
        set_joints_from_sdk(source, draft, described_slots, file.cite(_LEG_MOTORS))

    held = [motor for motor in arms if motor not in described]
    if held:
        _set_driver(source, draft, file, list(described_slots), held)
    return described


def _read_arm_motors(source: TrainerFiles, file: Section) -> list[_ArmMotor]:
    slots = file.get(_ARM_MOTORS, tuple[int, ...], ())
    if not slots:
        return []
    names = {}
    if model := identify_model(source.robot):
        names = {slot: name for name, slot in model.motors.items()}
    elif known := recognize(source.robot):
        names = dict(enumerate(known.joints))
    columns = [file.numbers(f"arm_waist_{key}", len(slots)) for key in ("target", "kps", "kds")]
    return [
        _ArmMotor(slot, names.get(slot, f"motor_{slot}"), position, kp, kd)
        for slot, position, kp, kd in zip(slots, *columns, strict=True)
    ]


def _set_driver(
    source: TrainerFiles, draft: Draft, file: Section, slots: list[int], held: list[_ArmMotor]
) -> None:
    """Have the driver hold the motors that the description lacks. `slots` are those of policy.joints."""
    family = file.get("msg_type", Literal["go", "hg"], None)
    model = identify_model(source.robot)
    if family is not None:
        draft.set("robot.driver.type", f"unitree_{family}", file.cite("msg_type"))
    elif model is not None:
        draft.set("robot.driver.type", model.family)
    else:
        raise (file.where / "msg_type").error("is required, to hold the waist and arms")
    if model is None or not model.motors.keys() >= set(draft.joints):
        draft.set("robot.driver.slots", dict(zip(draft.joints, slots, strict=True)), file.cite(_LEG_MOTORS))

    draft.notes["robot.driver.hold"] = file.cite("arm_waist_*")
    for motor in held:
        values = {"slot": motor.slot, "position": motor.position, "kp": motor.kp, "kd": motor.kd}
        draft.set(f"robot.driver.hold.{motor.name}", values)
    draft.warnings.append(
        f"{len(held)} motors of the waist and arms are not among the joints of {source.robot.path.name}. On the "
        "robot, the driver takes them to arm_waist_target in a run's first 2 s, holds them with arm_waist_kps and "
        "arm_waist_kds, and damps them on a stop: see robot.driver.hold. The supervisor does not watch them. "
        "To have it do so, import with a description that has them."
    )


def _read_simulated_joints(source: TrainerFiles, draft: Draft, file: Section, size: int) -> None:
    robot = source.robot
    known = recognize(robot)
    # Its MuJoCo loop takes the joints as the model lists them. A URDF may list them in any order.
    as_listed = known is not None and known.joints == tuple(robot.joints) and known.name == "G1"
    if source.answers.joint_order is None and len(robot.joints) == size and (robot.floating or as_listed):
        draft.set_joints(
            list(robot.joints), f"The order of {robot.path.name}, as unitree_rl_gym's loop takes it."
        )
        draft.warnings.append(
            f"{file.cite()} names no joints. Assumed: training used the order of {robot.path.name}. "
            "If it did not, pass --joint-order."
        )
    else:
        draft.set_joints(source.given_order(f"{file.where.file} names no joints.", size), "--joint-order")


def _clock(source: TrainerFiles, draft: Draft, file: Section, size: int) -> list[Term]:
    without_clock = _BASE_VALUES + 3 * size  # each joint's position, velocity and last action
    spare = file.get("num_obs", Count) - without_clock
    if spare not in (0, _CLOCK_VALUES):
        raise (file.where / "num_obs").error(
            f"should be {without_clock}, or {without_clock + _CLOCK_VALUES} with a gait clock, "
            "for unitree_rl_gym's observation"
        )
    if not spare:
        return []
    if source.answers.gait_period is None:
        draft.warnings.append(
            f"{file.cite()} has no gait period. Assumed: {_GAIT_PERIOD} s, as in unitree_rl_gym's code. "
            "If you changed it, pass --gait-period."
        )
    # Its counter has advanced once by the first observation.
    params = {"period": source.answers.gait_period or _GAIT_PERIOD, "start": draft.values["policy.period"]}
    return [{"term": "gait_phase", "params": params}]
