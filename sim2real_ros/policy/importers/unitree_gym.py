"""The YAML files of unitree_rl_gym, for MuJoCo and for the real robot."""

from __future__ import annotations

from sim2real_ros.policy.importers.draft import Draft, Term, shaped
from sim2real_ros.policy.importers.known_robots import recognize
from sim2real_ros.policy.importers.section import Section
from sim2real_ros.policy.importers.source import Source
from sim2real_ros.policy.importers.unitree_deploy import set_joints_from_sdk
from sim2real_ros.robot.quantities import Count, Period

_GAIT_PERIOD = 0.8  # s, written in its deployment code


def read_unitree_gym(source: Source) -> Draft:
    file, draft = source.files["gym"], Draft("unitree_rl_gym")
    if "control_dt" in file:
        source.set_period(draft, (file.get("control_dt", Period), file.cite("control_dt")))
    else:
        period = file.get("simulation_dt", Period) * file.get("control_decimation", Count)
        source.set_period(draft, (period, f"{file.cite('simulation_dt')} × control_decimation"))
    size = file.get("num_actions", Count)
    extra = _read_joints(source, draft, file, size)
    legs = draft.joints[:size]

    def column(key: str, arms: str) -> list[float]:
        return file.numbers(key, size) + (file.numbers(arms, extra) if extra else [])

    draft.set_by_joint(
        "policy.default_pose", column("default_angles", "arm_waist_target"), file.cite("default_angles")
    )
    for gain in ("kp", "kd"):
        source.set_gain(draft, gain, column(f"{gain}s", f"arm_waist_{gain}s"), file.cite(f"{gain}s"))
    chosen = {"params": {"joints": legs}} if extra else {}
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
    if extra:
        draft.set("policy.action.joints", legs, "The arms and waist hold arm_waist_target.")
    draft.set_velocity_goal(None)
    if "max_cmd" in file:
        most = file.numbers("max_cmd", 3)
        goal = {"type": "velocity", "min": [-x for x in most], "max": most}
        draft.set("policy.goal", goal, file.cite("max_cmd"))
    if file.get("imu_type", str, "pelvis") == "torso":
        note = f"{file.cite('imu_type')} puts the IMU on the torso"
        if "torso_link" in source.robot.frames:
            draft.set("robot.imu.frame", "torso_link", note)
        else:
            raise (file.where / "imu_type").error(f"is torso, and {source.robot.path.name} has no torso_link")
    return draft


def _read_joints(source: Source, draft: Draft, file: Section, size: int) -> int:
    """Returns how many joints follow the legs, which the policy does not drive."""
    robot, known = source.robot, recognize(source.robot)
    if "leg_joint2motor_idx" in file:
        legs = file.get("leg_joint2motor_idx", tuple[int, ...])
        arms = file.get("arm_waist_joint2motor_idx", tuple[int, ...], ())
        given = source.answers.joint_order
        arms = () if len(given or robot.joints) == size else arms
        set_joints_from_sdk(source, draft, legs + arms, file.cite("leg_joint2motor_idx"))
        return len(arms)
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
    return 0


def _clock(source: Source, draft: Draft, file: Section, size: int) -> list[Term]:
    spare = file.get("num_obs", Count) - 9 - 3 * size
    if spare not in (0, 2):
        raise (file.where / "num_obs").error(
            f"should be {9 + 3 * size}, or {11 + 3 * size} with a gait clock, for unitree_rl_gym's observation"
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
