"""A trainer's action terms, each of some joints: how they are stated, and the one action that they make."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sim2real_ros.inputs.errors import InputError, Where
from sim2real_ros.inputs.typed import parse
from sim2real_ros.lab.importing.draft_groups import set_groups
from sim2real_ros.lab.importing.evidence import Origin, Reading
from sim2real_ros.lab.importing.facts import FACTS, NO_CLIP, Agreement
from sim2real_ros.lab.importing.section import Section
from sim2real_ros.lab.importing.statements import Hearing

FROM_MEASURED = "increment from the measured position"
FROM_TARGET = "increment from the last target"
IK = "differential IK"
BINARY = "binary position"
BINARY_VELOCITY = "binary velocity"
GROUP_TYPES = {IK: "position", BINARY: "position", BINARY_VELOCITY: "velocity"}  # of their targets
_INCREMENTS = {FROM_MEASURED: "measured", FROM_TARGET: "target"}
_BY_JOINT = ("action_type", "action_scale", "action_offset", "action_clip", "target_clip", "action_groups")


class Bound(float):
    """One end of a clip, which may be infinite."""

    @classmethod
    def from_data(cls, data: Any, where: Where) -> float:
        """Parse a number, and let infinity through."""
        return data if data in (math.inf, -math.inf) else parse(float, data, where)


@dataclass(frozen=True)
class ActionPart:
    """One of a trainer's action terms. `scale` and `offset` follow `joints`."""

    type: str  # position, velocity, effort, FROM_MEASURED, FROM_TARGET or one of GROUP_TYPES
    joints: Sequence[str]
    scale: Sequence[float]
    offset: Sequence[float | None]  # None: the default pose, which this source does not give
    clip: dict[str, tuple[float, float]] = field(default_factory=dict)  # of the target
    group: dict[str, Any] | None = None  # the keys of an IK or binary action


def state_action(hearing: Hearing, parts: Sequence[ActionPart], section: Section) -> None:
    """State the action that the trainer's terms make, in their order."""
    if not parts:
        raise section.where.error("has no action term")
    joints = [name for part in parts for name in part.joints]
    if shared := [name for name in joints if joints.count(name) > 1]:
        raise section.where.error(f"has two terms for {shared[0]}, which is not supported")
    columns: dict[str, list[Any]] = {
        "action_type": [part.type for part in parts for _ in part.joints],
        "action_scale": [scale for part in parts for scale in part.scale],
        "action_offset": [offset for part in parts for offset in part.offset],
        "target_clip": [part.clip.get(name, NO_CLIP) for part in parts for name in part.joints],
    }
    hearing.evidence.state("action_order", joints, section.origin())
    for fact, values in columns.items():
        stated = {name: value for name, value in zip(joints, values, strict=True) if value is not None}
        hearing.evidence.state(fact, stated, section.origin())
    groups = {part.joints[0]: part.group for part in parts if part.group is not None}
    hearing.evidence.state("action_groups", groups, section.origin())


def state_position_action(hearing: Hearing, scale: Mapping[str, float], origin: Origin) -> None:
    """State the usual action of the joints in `scale`: target = default pose + scale × action."""
    hearing.evidence.state("action_order", list(scale), origin)
    hearing.evidence.state("action_type", dict.fromkeys(scale, "position"), origin)
    hearing.evidence.state("action_scale", dict(scale), origin)


def settle_action(hearing: Hearing, order: Reading) -> dict[str, Reading]:
    """Return the settled facts of the action, each for the joints of `order`. One that nothing gave is absent."""
    settled = {"action_order": order}
    for fact in _BY_JOINT:
        if reading := hearing.evidence.settle(fact):
            driven = {name: reading.value[name] for name in order.value if name in reading.value}
            settled[fact] = Reading(driven, reading.origin)
    return settled


def set_action(hearing: Hearing, settled: Mapping[str, Reading], pose: Reading) -> None:
    """Set the draft's `policy.action`."""
    draft = hearing.draft
    joints = settled["action_order"].value
    for fact in ("action_type", "action_scale"):
        if fact not in settled or len(settled[fact].value) < len(joints):
            raise hearing.evidence.request(
                fact, f"Nothing gives {FACTS[fact].subject} for every driven joint."
            )
    _set_types(hearing, settled["action_type"])
    if joints != draft.joints:
        held = len(joints) < len(draft.joints)
        draft.set("policy.action.joints", joints, "The other joints hold the default pose." if held else "")
    if "action_groups" in settled:
        set_groups(hearing, settled["action_groups"])
    types = {name: kind for name, kind in settled["action_type"].value.items() if kind not in GROUP_TYPES}
    scale = settled["action_scale"]
    if types:
        scales = [scale.value[name] for name in types]
        draft.set_by_joint("policy.action.scale", scales, scale.origin.place, list(types))
    if types and "action_offset" in settled:
        _set_offset(hearing, settled["action_offset"], types, pose)
    if "target_clip" in settled:
        clip = settled["target_clip"]
        draft.set_bounds("policy.action.target_clip", clip.value, clip.origin.place)
    if "action_clip" in settled:
        _set_output_clip(hearing, settled["action_clip"])


def _set_types(hearing: Hearing, reading: Reading) -> None:
    draft = hearing.draft
    starts = {_INCREMENTS[kind] for kind in reading.value.values() if kind in _INCREMENTS}
    if len(starts) > 1:
        raise InputError(f"{reading.origin.place} mixes two kinds of increment, which is not supported.")
    ours = GROUP_TYPES | dict.fromkeys(_INCREMENTS, "position_increment")
    types = {name: ours.get(kind, kind) for name, kind in reading.value.items()}
    first = next(iter(types.values()))
    draft.set("policy.action.type", first, reading.origin.place)
    if others := {name: kind for name, kind in types.items() if kind != first}:
        draft.set("policy.action.types", others)
    if starts:
        draft.set("policy.action.increment_from", starts.pop())


def _set_offset(hearing: Hearing, offset: Reading, types: Mapping[str, str], pose: Reading) -> None:
    usual = [pose.value[name] if kind == "position" else 0.0 for name, kind in types.items()]
    offsets = [offset.value.get(name, centre) for name, centre in zip(types, usual, strict=True)]
    near = FACTS["action_offset"].compare(offsets, usual) is not Agreement.DIFFERENT
    is_the_pose_shortened = near and offset.origin.source != pose.origin.source
    if offsets != usual and not is_the_pose_shortened:
        note = f"{offset.origin.place}. Not the default pose."
        hearing.draft.set_by_joint("policy.action.offset", offsets, note, list(types))
    if any(offsets) and not near:
        name, value, centre = max(
            zip(types, offsets, usual, strict=True), key=lambda row: abs(row[1] - row[2])
        )
        hearing.draft.warnings.append(
            f"An action of zero asks for {value:g} at {name}, from {offset.origin.place}. That is not its default "
            f"pose of {centre:g}. Check that both are of this training run."
        )


def _set_output_clip(hearing: Hearing, clip: Reading) -> None:
    draft = hearing.draft
    ranges = set(clip.value.values())
    if ranges == {NO_CLIP}:
        return
    draft.set_bounds("policy.action.clip", clip.value, clip.origin.place)
    if len(ranges) == 1 and all(map(math.isfinite, *ranges)):
        low, high = ranges.pop()
        draft.set("policy.action.clip", high if low == -high else [low, high])
    if "policy.action.feed_back" not in draft.values:
        draft.set("policy.action.feed_back", "clipped")
