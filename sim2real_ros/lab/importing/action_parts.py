"""Join a trainer's action terms, each of some joints, into one action."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from sim2real_ros.inputs.errors import Where
from sim2real_ros.inputs.typed import parse
from sim2real_ros.lab.importing.draft import Draft
from sim2real_ros.lab.importing.section import Section


class Bound(float):
    """One end of a clip, which may be infinite."""

    @classmethod
    def from_data(cls, data: Any, where: Where) -> float:
        """Parse a number, and let infinity through."""
        return data if data in (math.inf, -math.inf) else parse(float, data, where)


@dataclass(frozen=True)
class ActionPart:
    """One of a trainer's action terms. `scale` and `offset` follow `joints`."""

    type: str
    joints: Sequence[str]
    scale: Sequence[float]
    offset: Sequence[float]
    clip: dict[str, tuple[float, float]] = field(default_factory=dict)  # of the target


def set_action(draft: Draft, parts: Sequence[ActionPart], section: Section) -> None:
    """Set the draft's `policy.action` from the trainer's terms, in their order."""
    if not parts:
        raise section.where.error("has no action term")
    note = section.cite()
    joints = [name for part in parts for name in part.joints]
    draft.set("policy.action.type", parts[0].type, note)
    others = {name: part.type for part in parts if part.type != parts[0].type for name in part.joints}
    if others:
        draft.set("policy.action.types", others)
    if joints != draft.joints:
        held = len(joints) < len(draft.joints)
        held_note = "The other joints hold the default pose." if held else ""
        draft.set("policy.action.joints", joints, held_note)
    if any(part.type == "position_increment" for part in parts):
        draft.set("policy.action.increment_from", "measured")
    draft.set_by_joint("policy.action.scale", [x for part in parts for x in part.scale], "", joints)
    pose = draft.by_joint("policy.default_pose")
    usual = [pose[name] if part.type == "position" else 0.0 for part in parts for name in part.joints]
    offsets = [x for part in parts for x in part.offset]
    if offsets != usual:
        draft.set_by_joint("policy.action.offset", offsets, "Not the default pose.", joints)
    clips = {name: ends for part in parts for name, ends in part.clip.items()}
    draft.set_bounds("policy.action.target_clip", clips, "")
