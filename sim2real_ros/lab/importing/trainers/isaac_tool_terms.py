"""The observations of Isaac Lab's manipulation tasks that read the tool, the gripper or an object."""

from __future__ import annotations

from sim2real_ros.inputs.errors import InputError
from sim2real_ros.lab.importing.draft_groups import as_rpy
from sim2real_ros.lab.importing.section import Section
from sim2real_ros.lab.importing.statements import Hearing
from sim2real_ros.lab.importing.trained_terms import TrainedTerm
from sim2real_ros.lab.importing.trainers.isaac_dialects import robot_section
from sim2real_ros.lab.importing.trainers.isaac_groups import find_link
from sim2real_ros.lab.importing.trainers.isaac_names import select
from sim2real_ros.robot.description import Quaternion
from sim2real_ros.robot.quantities import Vector

TOOL_TERMS = {"ee_frame_pos": "frame_position", "gripper_pos": "joint_pos"}
_ADVICE = {  # for the terms that the joints' sensors do not settle
    "ee_frame_quat": (
        "is the tool's quaternion with whichever sign the simulator gave it, which cannot be told from here. If the "
        "policy takes either sign, pass --term ee_frame_quat=frame_orientation, which has w ≥ 0."
    ),
    "object_position_in_robot_root_frame": (
        "is an object's position in the base frame, which a camera must supply. "
        "Pass --term object_position_in_robot_root_frame=array:3, and publish it on that topic."
    ),
}


def refusal_of(function: str, entry: Section) -> InputError | None:
    """Return what to do about a stock term that cannot be imported unasked, or None for any other."""
    if function not in _ADVICE:
        return None
    return entry.where.error(f"the observation '{function}' {_ADVICE[function]}")


def read_tool(hearing: Hearing, env: Section, term: TrainedTerm, entry: Section) -> None:
    """Give a term of the tool the first target of the scene's frame transformer."""
    sensor = env / "scene" / entry.get("params.ee_frame_cfg.name", str, "ee_frame")
    targets = sensor.items("target_frames")
    if not targets:
        raise (sensor.where / "target_frames").error("is empty")
    target = targets[0]
    order = hearing.source.answers.quaternion_order or hearing.evidence.first("quaternion_order") or "wxyz"
    robot = robot_section(env)
    shifted = any(robot.get("init_state.pos", Vector, ()))
    turned = any(as_rpy(robot.get("init_state.rot", Quaternion, None), order))
    if turned or (shifted and term.kind == "frame_position"):
        raise entry.where.error(
            "is in the environment's frame, and the robot's init_state is not at its origin. Pass --term to read "
            "it from a topic."
        )
    link = target.get("prim_path", str).rpartition("/")[2]
    params: dict[str, object] = {"frame": find_link(hearing, target, "prim_path", link)}
    if term.kind == "frame_position":
        params["offset"] = list(target.get("offset.pos", Vector, (0.0, 0.0, 0.0)))
    else:
        params["rpy"] = as_rpy(target.get("offset.rot", Quaternion, None), order)
    term.params = params


def read_gripper(hearing: Hearing, env: Section, term: TrainedTerm, entry: Section) -> None:
    """Make `term` the stacking tasks' `gripper_pos`: one finger's position, and minus the other's."""
    term.joints = select(env, "gripper_joint_names", hearing.joints, may_reorder=False)
    if len(term.joints) > 2 or "clip" in entry:
        raise entry.where.error("is supported for one or two fingers, with no clip")
    scales = entry.numbers("scale", len(term.joints), 1.0)
    term.scale = [scale * sign for scale, sign in zip(scales, (1, -1), strict=False)]
