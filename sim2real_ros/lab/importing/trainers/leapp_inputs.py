"""The terms that feed a LEAPP bundle's inputs. Its graph does all scaling and keeps all history, so they are raw."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from sim2real_ros.inputs.errors import InputError
from sim2real_ros.lab.importing.section import Section
from sim2real_ros.lab.importing.statements import Hearing
from sim2real_ros.lab.importing.trained_terms import TrainedTerm, translate
from sim2real_ros.lab.importing.trainers.isaac_terms import state_command
from sim2real_ros.lab.importing.trainers.leapp_bundle import Tensor
from sim2real_ros.policy.contract import POSE_SIZE, QUATERNION_PLACES

_AT_THE_CENTRE_OF_MASS = {
    **dict.fromkeys(("root_lin_vel_b", "root_com_lin_vel_b"), "base_lin_vel"),
    **dict.fromkeys(("root_lin_vel_w", "root_com_lin_vel_w"), "world_lin_vel"),
}
# By the property of the robot that Isaac Lab read. A kind alone does not tell the base's axes from the world's.
_BY_PROPERTY = {
    "joint_pos": "joint_pos",
    "joint_vel": "joint_vel",
    "applied_torque": "joint_effort",
    "projected_gravity_b": "projected_gravity",
    "root_link_lin_vel_b": "base_lin_vel",
    "root_link_lin_vel_w": "world_lin_vel",
    **dict.fromkeys(("root_quat_w", "root_link_quat_w"), "base_orientation"),
    **dict.fromkeys(("root_ang_vel_b", "root_link_ang_vel_b", "root_com_ang_vel_b"), "base_ang_vel"),
    **dict.fromkeys(("root_ang_vel_w", "root_link_ang_vel_w", "root_com_ang_vel_w"), "world_ang_vel"),
    **_AT_THE_CENTRE_OF_MASS,
}
JOINT_KINDS = {
    f"{prefix}joint/{quantity}": term
    for prefix in ("state/", "")
    for quantity, term in (("position", "joint_pos"), ("velocity", "joint_vel"), ("effort", "joint_effort"))
}
# As isaac_ros_deploy feeds them, from the IMU and from odometry.
_BODY_KINDS = {
    "state/body/rotation": "base_orientation",
    "state/body/angular_velocity": "base_ang_vel",
    "state/body/linear_velocity": "base_lin_vel",
}
_VECTORS = ("projected_gravity", "base_ang_vel", "base_lin_vel", "world_ang_vel", "world_lin_vel")
_VELOCITY_KINDS = ("command/body/velocity", "frame/twist")
_POSE_KINDS = ("command/body/pose", "frame/pose")
# The place in a velocity goal of each part of a twist. A goal has none of the parts marked None, so they are zero.
_TWIST = {
    **dict.fromkeys(("lin_vel_x", "lin_x", "x"), 0),
    **dict.fromkeys(("lin_vel_y", "lin_y", "y"), 1),
    **dict.fromkeys(("ang_vel_z", "ang_z", "angular_z"), 2),
    **dict.fromkeys(
        ("lin_vel_z", "lin_z", "z", "ang_vel_x", "ang_x", "angular_x", "ang_vel_y", "ang_y", "angular_y")
    ),
}


def known_term(tensor: Tensor, robot: str) -> str:
    """Return the term that the bundle's own words call for, or ''. `robot` is its name in Isaac Lab's scene."""
    is_setpoint = tensor.entry.get("is_setpoint", bool, False)
    if tensor.connection.startswith("command:"):
        return "goal"
    if tensor.connection:
        return _BY_PROPERTY.get(tensor.connection.removeprefix(f"state:{robot}:"), "")
    if is_setpoint or tensor.kind.startswith("command/"):
        return "goal" if tensor.kind in (*_VELOCITY_KINDS, *_POSE_KINDS) else ""
    return JOINT_KINDS.get(tensor.kind) or _BODY_KINDS.get(tensor.kind, "")


def joints_of(hearing: Hearing, tensor: Tensor) -> list[str]:
    """Return the joint of each of a tensor's values. With no names, they are all the joints, in the policy's order."""
    labels = tensor.labels()
    if labels is not None:
        return hearing.source.named(labels, tensor.entry.where)
    note = "The bundle does not name its joints. Assumed: its inputs and outputs all have the same order."
    if note not in hearing.draft.warnings:
        hearing.draft.warnings.append(note)
    return hearing.joints


def input_terms(hearing: Hearing, tensor: Tensor, robot: str) -> list[TrainedTerm]:
    """Return the terms that feed one of the bundle's inputs. Raise InputError if nothing says what it holds."""
    known = known_term(tensor, robot)
    chosen = tensor.name in hearing.source.answers.terms
    if not (known or chosen):
        raise _unknown(tensor)
    term = translate(hearing, tensor.name, {tensor.name: known}, tensor.entry.where)
    if not chosen:
        _check_meaning(hearing, tensor, known)
    if term.kind == "goal":
        return _goal_terms(hearing, tensor, term)
    if term.reads_joints:
        term.joints = joints_of(hearing, tensor)
    elif term.kind == "base_orientation":
        _state_order(hearing, tensor, tensor.labels())
    elif term.kind in _VECTORS and _axes(tensor.labels() or "xyz") != "xyz":
        raise tensor.entry.where.error(f"'{tensor.name}' is not in the order x, y, z, which is not supported")
    return [term]


def _unknown(tensor: Tensor) -> InputError:
    stated = " and ".join(filter(None, (tensor.kind, tensor.connection))) or "of no stated kind"
    return tensor.entry.where.error(
        f"the input '{tensor.name}' is {stated}, which no built-in term is known to give. Pass --term "
        f"{tensor.name}=TERM for a built-in term or one from --plugin, or --term {tensor.name}=array:{tensor.size} "
        "to read it from a topic."
    )


def _check_meaning(hearing: Hearing, tensor: Tensor, term: str) -> None:
    """Refuse a kind that contradicts the connection, and note what is assumed about the base's motion."""
    by_kind = JOINT_KINDS.get(tensor.kind)
    if by_kind not in (None, term) and term != "goal":
        raise tensor.entry.where.error(
            f"'{tensor.name}' is {tensor.kind}, and is read from {tensor.connection}"
        )
    if tensor.connection.rpartition(":")[2] in _AT_THE_CENTRE_OF_MASS:
        hearing.draft.warnings.append(
            f"{tensor.name} is the velocity of the base's centre of mass, and is given that of its origin. "
            "If they are far apart, give base_lin_vel an `offset`."
        )
    elif not tensor.connection and tensor.kind in _BODY_KINDS:
        hearing.draft.warnings.append(
            f"{tensor.name} does not say which body or axes it is of. Assumed: the base's, as the term {term}."
        )


def _axes(labels: Sequence[str]) -> str:
    """Return the axis of each label, such as `xyzw` for qx, qy, qz, qw."""
    return "".join(label[-1:] for label in labels).lower()


def _state_order(hearing: Hearing, tensor: Tensor, labels: Sequence[str] | None) -> None:
    if labels is None:
        return
    if _axes(labels) not in QUATERNION_PLACES:
        raise tensor.entry.where.error(
            f"'{tensor.name}' has {', '.join(labels)}, which is no quaternion that is known"
        )
    hearing.evidence.state("quaternion_order", _axes(labels), tensor.entry.origin(remark=f" ({tensor.name})"))


def _goal_terms(hearing: Hearing, tensor: Tensor, term: TrainedTerm) -> list[TrainedTerm]:
    """State what the goal is, and return the terms that show it to this input."""
    origin = tensor.entry.origin(remark=f" ({tensor.name})")
    labels = tensor.labels()
    command = _trained_command(hearing, tensor)
    is_velocity = tensor.kind in _VELOCITY_KINDS or (command is not None and "ranges.lin_vel_x" in command)
    is_pose = tensor.kind in _POSE_KINDS or (command is not None and "ranges.pos_z" in command)
    terms = [term]
    if is_velocity and labels is not None and set(labels) <= _TWIST.keys():
        kind = "velocity"
        terms = _twist_terms([_TWIST[label] for label in labels])
    elif is_velocity and labels is None and tensor.size == 3:
        kind = "velocity"
        hearing.draft.warnings.append(
            f"{tensor.name} does not name its values. Assumed: vx, vy and the yaw rate."
        )
    elif is_pose and tensor.size == POSE_SIZE and _axes((labels or "xyz")[:3]) == "xyz":
        kind = "pose"
        _state_order(hearing, tensor, labels and labels[3:])
    else:
        hearing.evidence.state("goal", f"array:{tensor.size}", origin)
        named = f" ({', '.join(labels)})" if labels else ""
        hearing.draft.warnings.append(
            f"{tensor.name} is not known to be a velocity or a pose, so the goal is an array of its {tensor.size} "
            f"values{named}, which the policy sees as they come. Give policy.goal its `initial`, `min` and `max`."
        )
        return terms
    hearing.evidence.state("goal", kind, origin)
    if command is not None:
        state_command(hearing, term, command)
    return terms


def _trained_command(hearing: Hearing, tensor: Tensor) -> Section | None:
    """Return the settings in `env.yaml` of the command that a tensor was read from, if it has any."""
    env = hearing.source.files.get("env")
    key = f"commands.{tensor.connection.removeprefix('command:')}"
    if env is None or not tensor.connection or f"{key}.ranges" not in env:
        return None
    return env / key


def _twist_terms(places: Sequence[int | None]) -> list[TrainedTerm]:
    if list(places) == [0, 1, 2]:
        return [TrainedTerm("goal")]
    terms = []
    for is_zero, run in itertools.groupby(places, key=lambda place: place is None):
        values = [place or 0 for place in run]
        terms.append(TrainedTerm("constant" if is_zero else "goal", params={"values": values}))
    return terms
