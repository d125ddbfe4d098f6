"""Fit the contract to the robot's description, where training's model had another base or reversed some joints."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from sim2real_ros.inputs.errors import InputError, Where, suggest
from sim2real_ros.lab.importing.draft import Draft, Term, shaped
from sim2real_ros.lab.importing.draft_safety import is_mobile
from sim2real_ros.lab.importing.source import TrainerFiles
from sim2real_ros.robot.roots import IMU_TERMS, joints_to, other_base

_SIGNED_TERMS = ("joint_pos", "joint_pos_rel", "joint_vel", "joint_effort")
# These read the same whichever link is the base, and whichever way a joint turns.
_UNCHANGED_TERMS = (
    *("goal", "last_action", "gait_phase", "constant", "first_step", "progress"),
    *("array", "image", "stage_output"),
)


def base_question(source: TrainerFiles, draft: Draft) -> str:
    """Return what the user must still say about the base of training's model, or ''."""
    robot = source.robot
    answers = source.answers
    link = answers.base_link
    if link is not None and link not in robot.named_frames:
        raise InputError(
            f"--base-link: {robot.path.name} has no link '{link}'. {suggest(link, robot.named_frames)}"
        )
    lines = []
    if link is None and is_mobile(draft, robot):
        link = other_base(robot, draft.joints)
        if link is not None:
            lines.append(
                f"The policy's joints are in an order that a simulator gives if the model's base is {link}, and the "
                f"base of {robot.path.name} is {robot.base}. No file says which link's rotation the policy observes. "
                f"Pass --base-link {link}, or --base-link {robot.base} if the order was chosen by hand."
            )
    between = [] if link is None else [joint for joint in joints_to(robot, link) if joint in draft.joints]
    if between and answers.reversed_joints is None:
        lines.append(
            f"With {link} as its base, training's model may count the joints from there to {robot.base} the other way "
            "round, and no file says whether it does. Look for signs in the authors' deployment code. Pass "
            f"--reversed-joints {','.join(between)} or some of them, or --reversed-joints none."
        )
    return "\n".join(lines)


def fit_to_description(source: TrainerFiles, draft: Draft) -> None:
    """Have the policy observe training's base, and count the reversed joints as training did."""
    robot = source.robot
    link = source.answers.base_link
    moves_base = link is not None and link != robot.base
    given = source.answers.reversed_joints
    reversed_joints = source.named(given, Where("--reversed-joints")) if given else []
    if not moves_base and not reversed_joints:
        return
    flag = "--base-link" if moves_base else "--reversed-joints"
    if not isinstance(draft.values["policy.observations"], list):
        raise InputError(f"{flag}: in a template, give the terms their params.frame and a negative scale.")
    if {"policy.action.ik", "policy.action.binary"} & draft.values.keys():
        raise InputError(f"{flag} is not supported with an IK or binary action.")
    for joint in reversed_joints:
        if joint not in draft.joints:
            raise InputError(f"--reversed-joints: {joint} is not among the policy's joints.")
    for key in [key for key in draft.values if key.endswith(".observations")]:
        terms = draft.values[key]
        for term in terms:
            _check_supported(term, link if moves_base else None, reversed_joints)
        if moves_base:
            terms = [_on_link(term, str(link)) for term in terms]
        draft.values[key] = [_with_signs(term, draft, reversed_joints) for term in terms]
    if moves_base:
        draft.warnings.append(
            f"--base-link: the policy observes the rotation of {link}, which is computed from the IMU and the joints "
            f"between them. If your IMU is not on {robot.base}, set robot.imu.frame."
        )
    if reversed_joints:
        _reverse_pose_and_action(draft, reversed_joints)
        draft.warnings.append(
            f"--reversed-joints: {', '.join(reversed_joints)} have negative scales in the joints' terms and in the "
            f"action. Every position in this file is counted as in {robot.path.name}."
        )


def _check_supported(term: Term, link: str | None, reversed_joints: Sequence[str]) -> None:
    kind = term["term"]
    if kind in (*IMU_TERMS, *_SIGNED_TERMS, *_UNCHANGED_TERMS):
        return
    if link is not None:
        raise InputError(
            f"--base-link: the term {kind} cannot be moved to {link}. Give --robot training's model."
        )
    if reversed_joints and not kind.startswith(("base_", "world_")):
        raise InputError(f"--reversed-joints is not supported with the term {kind}.")


def _on_link(term: Term, link: str) -> Term:
    if term["term"] not in IMU_TERMS:
        return term
    return term | {"params": {"frame": link, **term.get("params", {})}}


def _with_signs(term: Term, draft: Draft, reversed_joints: Collection[str]) -> Term:
    """Return a term with the scale of each reversed joint negated."""
    joints = term.get("params", {}).get("joints", draft.joints)
    if term["term"] not in _SIGNED_TERMS or not any(joint in reversed_joints for joint in joints):
        return term
    low, high = term.get("clip", (-1, 1))
    if low != -high:
        raise InputError(f"--reversed-joints: {term['term']} has a clip that is not the same on both sides.")
    scales = term.get("scale", 1.0)
    if not isinstance(scales, list):
        scales = [scales] * len(joints)
    if len(scales) != len(joints):
        raise InputError(f"The scale of {term['term']} has {len(scales)} values for {len(joints)} joints.")
    unscaled = {key: value for key, value in term.items() if key != "scale"}
    return shaped(unscaled, _negated(scales, joints, reversed_joints))


def _reverse_pose_and_action(draft: Draft, reversed_joints: Collection[str]) -> None:
    driven = draft.values.get("policy.action.joints", draft.joints)
    for key, joints in (
        ("policy.default_pose", draft.joints),
        ("policy.action.scale", driven),
        ("policy.action.offset", driven),
    ):
        if key in draft.values:
            by_joint = draft.by_joint(key)
            values = _negated([by_joint[joint] for joint in joints], joints, reversed_joints)
            draft.set_by_joint(
                key, values, f"{draft.notes[key]}, with the signs of --reversed-joints", joints
            )
    clip = draft.values.get("policy.action.target_clip")
    if clip is not None:
        draft.values["policy.action.target_clip"] = {
            end: {joint: value for joint, value in clip[end].items() if joint not in reversed_joints}
            | {joint: -value for joint, value in clip[other].items() if joint in reversed_joints}
            for end, other in (("min", "max"), ("max", "min"))
        }


def _negated(values: Sequence[float], joints: Sequence[str], chosen: Collection[str]) -> list[float]:
    return [-value if joint in chosen else value for joint, value in zip(joints, values, strict=True)]
