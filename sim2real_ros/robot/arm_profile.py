"""What is known of one model of arm: its joints, its maker's limits, and the settings that suit its driver."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class EachJoint:
    """In a profile's settings, a per-joint value: one number for each of the profile's joints, or one for all."""

    values: float | tuple[float, ...]


class ArmJoints:
    """In a profile's settings, the list of the arm's joints under the deployment's names for them."""


@dataclass(frozen=True)
class ArmProfile:
    """A model of arm. Limits are in SI units, in the order of `joints`, and narrow those of a description."""

    name: str
    joints: tuple[str, ...]  # as its driver names them
    velocity: tuple[float, ...]
    effort: tuple[float, ...]
    # Defaults, nested as in a deployment file. They may hold `EachJoint` values and the class `ArmJoints`.
    settings: dict[str, Any]
    notes: tuple[str, ...]  # sentences that give each figure's source
    lower: tuple[float, ...] | None = None
    upper: tuple[float, ...] | None = None
