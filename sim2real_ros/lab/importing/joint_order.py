"""Settle the order of the policy's joints, and hold the user's against all that could contradict it."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from sim2real_ros.inputs.errors import InputError, Where
from sim2real_ros.lab.importing.evidence import FLAGS, NO_CHOICE, Evidence, Origin, Reading
from sim2real_ros.lab.importing.source import TrainerFiles
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.unitree_models import toward_base

_OTHER_SIDE = ((r"left", "right"), (r"Left", "Right"), (r"^([FRH])L_", r"\1R_"), (r"^L([FH]?)_", r"R\1_"))
_ASYMMETRY = 0.05  # in rad or N·m/rad, and relative: less is rounding or randomization
Objection = Callable[[Sequence[str]], str]  # says why an order cannot be right, or returns ''


@dataclass
class OrderClues:
    """What the sources say about the joint order."""

    stated: list[Reading] = field(default_factory=list)
    usual: list[Reading] = field(default_factory=list)  # unproven; one with a note is assumed if need be
    confirming: list[list[str]] = field(default_factory=list)  # as `--joint-order`, these agree with `stated`
    objections: list[tuple[Objection, Origin]] = field(default_factory=list)  # to any order
    # Objections that count only if no file states an order.
    guesses_ruled_out: list[tuple[Objection, Origin]] = field(default_factory=list)
    doubts: list[Objection] = field(default_factory=list)  # like those, but unproven, so only noted
    columns: list[tuple[Sequence[float], Origin]] = field(default_factory=list)  # in the policy's order
    sizes: list[tuple[int, Origin]] = field(default_factory=list)
    lacking: str = ""  # why the files do not give it


def settle_order(source: TrainerFiles, evidence: Evidence, clues: OrderClues) -> Reading | None:
    """Return the joint order, or None if nothing gives it. Raise InputError if the clues contradict it."""
    robot = source.robot
    for size, origin in clues.sizes:
        if size > len(robot.joints):
            raise InputError(
                f"{origin.place} has {size} joints, and {robot.path.name} only {len(robot.joints)}. "
                "They are not of the same robot."
            )
    for reading in clues.stated:
        evidence.state("joint_order", reading.value, reading.origin)
    for reading in clues.usual:
        if reading.note:
            evidence.assume("joint_order", reading.value, reading.origin, reading.note)
    given = source.answers.joint_order
    if given is not None:
        _state_given(source, evidence, clues, source.named(given, Where("--joint-order")))
    candidate = evidence.first("joint_order")
    objections = clues.objections + ([] if clues.stated else clues.guesses_ruled_out)
    for objection, origin in objections:
        if candidate and (reason := objection(candidate)):
            evidence.state("joint_order", reason, Origin(NO_CHOICE, origin.place))
    for doubt in clues.doubts:
        if candidate and not clues.stated and (reason := doubt(candidate)):
            evidence.notes.append(reason)
    order = evidence.settle("joint_order")
    evidence.stop_on_disagreement()
    if order is None:
        return None
    for size, origin in clues.sizes:
        if size != len(order.value):
            raise InputError(
                f"{order.origin.place} names {len(order.value)} joints, and {origin.place} has {size}."
            )
    return order


def order_request(robot: Robot, clues: OrderClues) -> InputError:
    """Return the error that asks for `--joint-order`."""
    why = clues.lacking or "The source does not name the joints."
    offer = f"`--joint-order robot` takes the order of {robot.path.name}"
    if any(objection(list(robot.joints)) for objection, _ in clues.guesses_ruled_out):
        offer = f"Training cannot have used the order of {robot.path.name}"
    return InputError(
        f"{why} Pass --joint-order with the names in the policy's order, or a file that lists them. "
        f"{offer}: {','.join(robot.joints)}"
    )


def _state_given(source: TrainerFiles, evidence: Evidence, clues: OrderClues, given: list[str]) -> None:
    if given in clues.confirming and given != clues.stated[0].value:
        evidence.notes.append(
            f"--joint-order only confirms the motors. The policy's order is that of {clues.stated[0].origin.place}."
        )
        return
    evidence.state("joint_order", given, Origin(FLAGS, "--joint-order"))
    if clues.stated:
        return
    for usual in clues.usual:
        if sorted(usual.value) != sorted(given):
            continue
        if reason := _fits_better(source.robot, usual.value, given, clues):
            evidence.state(
                "joint_order", usual.value, Origin(usual.origin.source, f"{usual.origin.place} ({reason})")
            )


def _fits_better(robot: Robot, usual: list[str], given: list[str], clues: OrderClues) -> str:
    """Say what speaks for the usual order and against the given one, or return ''."""
    for values, origin in clues.columns:
        if len(values) != len(given):
            continue
        unlike = unlike_sides(dict(zip(given, values, strict=True)))
        if unlike and not unlike_sides(dict(zip(usual, values, strict=True))):
            return (
                f"--joint-order would give {unlike} in {origin.place}, where this order has both sides alike"
            )
    is_described_order = given == list(robot.joints)
    if is_described_order and against_physx(robot, given) and not against_physx(robot, usual):
        return "this goes level by level as Isaac Lab does, and --joint-order looks like the motors' order"
    return ""


def unlike_sides(values: dict[str, float]) -> str:
    """Describe a left joint and its right twin whose values differ in size, or return ''."""
    for left, (pattern, other) in itertools.product(values, _OTHER_SIDE):
        right = re.sub(pattern, other, left)
        if right not in values:
            continue
        if not math.isclose(abs(values[left]), abs(values[right]), rel_tol=_ASYMMETRY, abs_tol=_ASYMMETRY):
            return f"{left} {values[left]:g} and {right} {values[right]:g}"
    return ""


def against_physx(robot: Robot, order: Sequence[str]) -> str:
    """Say why PhysX cannot have numbered the joints in this order, or return ''.

    It goes through the tree level by level. Training's model may have had another root than the description.
    """
    ends = _ends(robot, order)
    reasons = (_skips_a_sibling(ends, order, root) for root in [robot.base, *robot.frames] if root in ends)
    first = next(reasons, "")
    return first if first and all(reasons) else ""


def against_mujoco(robot: Robot, order: Sequence[str]) -> str:
    """Say why MuJoCo cannot have numbered the joints in this order, or return ''. It goes limb by limb."""
    for earlier, later in itertools.pairwise(order):
        above = [joint for joint, _ in toward_base(robot, later) if joint in order]
        if above and above[0] not in (earlier, *dict(toward_base(robot, earlier))):
            return f"MuJoCo numbers joints limb by limb, so {later} cannot follow {earlier}"
    return ""


def _ends(robot: Robot, order: Sequence[str]) -> dict[str, list[tuple[str, str | None]]]:
    """Return each frame's neighbours, with the joint of `order` between them, or None if there is none."""
    neighbours: dict[str, list[tuple[str, str | None]]] = {name: [] for name in robot.frames}
    for name, frame in robot.frames.items():
        if frame.parent is not None:
            joint = frame.joint if frame.joint in order else None
            neighbours[name].append((frame.parent, joint))
            neighbours[frame.parent].append((name, joint))
    return neighbours


def _skips_a_sibling(ends: dict[str, list[tuple[str, str | None]]], order: Sequence[str], root: str) -> str:
    """Name a joint that comes before one of a level nearer to `root`, or return ''.

    Fixed joints may or may not count as levels, so a joint must be nearer by both counts.
    """
    levels: dict[str, tuple[int, int]] = {}
    reached = {root}
    frontier = [(root, 0, 0)]
    while frontier:
        name, moving, every = frontier.pop()
        for other, joint in ends[name]:
            if other in reached:
                continue
            reached.add(other)
            frontier.append((other, moving + (joint is not None), every + 1))
            if joint is not None:
                levels[joint] = moving, every
    for earlier, later in itertools.combinations([joint for joint in order if joint in levels], 2):
        if all(near < far for near, far in zip(levels[later], levels[earlier], strict=True)):
            return f"PhysX numbers joints level by level, so {later} comes before {earlier}"
    return ""
