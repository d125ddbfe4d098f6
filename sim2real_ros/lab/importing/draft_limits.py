"""The `robot` section of an imported deployment. Every limit names its source, or is asked for."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from sim2real_ros.inputs.errors import InputError
from sim2real_ros.lab.importing.draft import Draft
from sim2real_ros.lab.importing.facts import plain
from sim2real_ros.lab.importing.known_robots import recognize
from sim2real_ros.robot.description import Robot

_NO_LIMIT = 1e5  # trainers write a huge number for "no limit"
_LISTED_JOINTS = 6  # that an error names


@dataclass(frozen=True)
class LimitAnswers:
    """What the user gave for limits that the description lacks."""

    files: tuple[Path, ...] = ()  # joint_limits.yaml, already applied to the robot
    other: Robot | None = None  # another description of the same robot
    velocity: float | None = None
    effort: float | None = None


def set_limits(draft: Draft, robot: Robot, answers: LimitAnswers) -> dict[str, list[float]]:
    """Set the draft's `robot` section, and return the `velocity` and `effort` limits in force."""
    draft.set("robot.description", robot.path, "Gives every limit that is not listed below.")
    if robot.xacro_arguments:
        draft.set("robot.xacro_arguments", dict(robot.xacro_arguments))
    if answers.files:
        draft.set("robot.joint_limits", list(answers.files))
    return {name: _fill(draft, robot, answers, name) for name in ("velocity", "effort")}


def keep_trained_limits(draft: Draft, in_force: Mapping[str, list[float]]) -> None:
    """Bound a legged robot's efforts as training did, and list each other limit of training that differs.

    An arm keeps its own effort limits, since a share of training's may not carry its weight.
    """
    for name, (trained, place) in draft.limits.items():
        own = dict(zip(draft.joints, in_force[name], strict=True))
        differing = {
            joint: limit for joint, limit in trained.items() if 0 < limit < _NO_LIMIT and limit != own[joint]
        }
        lower = {joint: limit for joint, limit in differing.items() if limit < own[joint]}
        if name == "effort" and lower and draft.values["safety.safe_state.kind"] == "damp":
            draft.set(
                "safety.envelopes.powered.effort",
                lower,
                f"{place}: training's, where it is under the robot's.",
            )
            differing = {joint: limit for joint, limit in differing.items() if joint not in lower}
        if not differing:
            continue
        values = set(differing.values())
        listed = plain(values.pop() if len(values) == 1 else differing)
        draft.not_used.append(f"{place}: {name} limit = {listed} (the robot's own holds)")
        joint = max(differing, key=lambda each: abs(math.log(differing[each] / own[each])))
        draft.warnings.append(
            f"Not used: training's {name} limit of {len(differing)} joint(s), from {place}. The robot's own holds, "
            f"such as {own[joint]:g} for {joint}, which trained with {differing[joint]:g}."
        )


def _fill(draft: Draft, robot: Robot, answers: LimitAnswers, name: str) -> list[float]:
    """Take each `name` limit that the description lacks from the first source that has it, and return them all."""
    joints = draft.joints or list(robot.joints)  # a template may not have them yet
    known = recognize(robot)
    sources: list[tuple[Mapping[str, float], str]] = []
    if answers.other is not None:
        described = {joint: getattr(other, name) for joint, other in answers.other.joints.items()}
        sources.append((described, answers.other.path.name))
    if getattr(answers, name) is not None:
        sources.append((dict.fromkeys(joints, getattr(answers, name)), f"--max-{name}"))
    if known is not None:
        origin = f"{known.origin}, since its name and joints are the {known.name}'s"
        sources.append(({joint: known.limit(name, joint) for joint in joints}, origin))
    if name in draft.limits:
        trained, place = draft.limits[name]
        sources.append((trained, f"training ({place}), not the motors' data sheet"))

    limits = {joint: getattr(robot.joints[joint], name) for joint in joints}
    missing = [joint for joint in joints if math.isinf(limits[joint])]
    used = []
    for values, origin in sources:
        unknown = [joint for joint in missing if math.isinf(limits[joint])]
        found = {joint: values[joint] for joint in unknown if 0 < values.get(joint, 0) < _NO_LIMIT}
        limits.update(found)
        if found:
            used.append(origin)
    if getattr(answers, name) is not None and f"--max-{name}" not in used:
        draft.warnings.append(f"Not used: --max-{name}, since each joint has its {name} limit already.")
    lacking = [joint for joint in missing if math.isinf(limits[joint])]
    if lacking and draft.holes:
        draft.leave_open(f"robot.limits.{name}", f"{robot.path.name} gives none for {', '.join(lacking)}")
    elif lacking:
        listed = ", ".join(lacking[:_LISTED_JOINTS])
        if len(lacking) > _LISTED_JOINTS:
            listed += ", …"
        raise InputError(
            f"{robot.path} gives no {name} limit for {listed}. "
            f"Pass --limits with a URDF or a joint_limits.yaml that does, or --max-{name} for all of them."
        )
    elif missing:
        note = f"{robot.path.name} gives no {name} limits. Taken from {' and from '.join(used)}."
        draft.set(f"robot.limits.{name}", {joint: limits[joint] for joint in missing}, note)
        if len(missing) == len(joints):
            draft.set_by_joint(f"robot.limits.{name}", list(limits.values()), note, joints)
        draft.warnings.append(note)
    return [limits[joint] for joint in draft.joints]
