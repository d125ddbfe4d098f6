"""A deployment in the making: each value with a note on where it came from."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

LARGEST_CLIP = 1e30  # stands for an infinite end
Term = dict[str, Any]


class Hole:
    """A value that only the user can give. The file does not load until they have."""


class Draft:
    """The values of a deployment by dotted key, with notes and warnings. `kind` names the trainer."""

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self.values: dict[str, Any] = {}  # by dotted key, such as `policy.action.scale`
        self.notes: dict[str, str] = {}
        self.warnings: list[str] = []  # conflicts, and what was assumed
        self.limits: dict[str, tuple[dict[str, float], str]] = {}  # training's, with where they stand
        self.not_used: list[str] = []  # keys and files that may bear on the contract, and had no effect
        self.attachments: dict[str, bytes] = {}  # files that go beside the deployment, by their paths from it
        self.motion_seconds: float | None = None  # of the reference motion, if it tracks one
        self.recovers = False  # the policy gets a fallen robot up
        self.untried = ""  # why a simulated run would say nothing about this policy
        self.joints: list[str] = []
        self.motion_lean = 0.0  # rad: the furthest that the motion tilts the base

    def set(self, key: str, value: Any, note: str = "") -> None:
        """Set a value. `note` becomes the comment above it."""
        self.values[key] = value
        if note:
            self.notes[key] = note

    def set_joints(self, joints: Sequence[str], note: str) -> None:
        """Set the policy's joints, in the policy's order."""
        self.joints = list(joints)
        self.set("policy.joints", self.joints, note)

    def set_by_joint(
        self, key: str, values: Sequence[float], note: str, joints: Sequence[str] | None = None
    ) -> None:
        """Set a value for each of `joints` (default: the policy's), or one number if they are all the same.

        They are stored by name, so that the numbers stay with their joints whatever is done to the order.
        """
        joints = self.joints if joints is None else joints
        if len(set(values)) == 1:
            self.set(key, values[0], note)
        else:
            self.set(key, dict(zip(joints, values, strict=True)), note)

    def by_joint(self, key: str) -> dict[str, float]:
        """Return the value at `key` for each joint, by name."""
        value = self.values[key]
        return value if isinstance(value, dict) else dict.fromkeys(self.joints, value)

    def set_bounds(self, key: str, bounds: dict[str, tuple[float, float]], note: str) -> None:
        """Set `min` and `max` from each joint's pair, and leave out the infinite ends."""
        lower = {name: low for name, (low, _) in bounds.items() if math.isfinite(low)}
        upper = {name: high for name, (_, high) in bounds.items() if math.isfinite(high)}
        if lower or upper:
            self.set(key, {"min": lower, "max": upper}, note)

    def set_camera(self, name: str, values: Mapping[str, Any], notes: Mapping[str, str]) -> None:
        """Set an entry of `policy.cameras`. `values` and `notes` go by its keys, and the note of '' heads it."""
        camera = f"policy.cameras.{name}"
        for key, value in values.items():
            self.set(f"{camera}.{key}", value, notes.get(key, ""))
        self.notes[camera] = notes.get("", "")

    def set_images(self, cameras: Mapping[str, str | list[str]], note: str, stage: str | None = None) -> None:
        """Set which cameras feed each image input of the policy's model, or of a stage's."""
        owner = "policy" if stage is None else f"policy.stages.{stage}"
        self.set(f"{owner}.images", dict(cameras), note)  # as one value, since an input's name may hold dots

    def leave_open(self, key: str, request: str) -> None:
        """Leave a hole at `key`, with a comment that asks the user for `request`."""
        self.set(key, Hole(), f"FILL IN: {request}")

    @property
    def holes(self) -> list[str]:
        """The keys that the user must still fill in."""
        return [key for key, value in self.values.items() if isinstance(value, Hole)]

    def uses(self, *names: str) -> bool:
        """Return whether the policy or any of its stages observes a term of any of these names."""
        lists = [terms for key, terms in self.values.items() if key.endswith(".observations")]
        return any(term["term"] in names for terms in lists if isinstance(terms, list) for term in terms)


def shaped(
    term: Term, scale: float | Sequence[float] = 1.0, clip: Sequence[float] | None = None, history: int = 0
) -> Term:
    """Return a copy of `term` with its scale, clip and history. Those that would do nothing are left out."""
    scales = list(scale) if isinstance(scale, Sequence) else [scale]
    term = dict(term)
    if set(scales) - {1.0}:
        term["scale"] = scales[0] if len(set(scales)) == 1 else scales
    if clip is not None and any(map(math.isfinite, clip)):
        term["clip"] = [max(clip[0], -LARGEST_CLIP), min(clip[1], LARGEST_CLIP)]
    if history > 1:
        term["history"] = history
    return term
