"""A robot as its URDF or MJCF file describes it: joints, their limits, and the tree of frames."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np
from transforms3d.quaternions import quat2mat

from sim2real_ros.inputs.errors import Where, suggest
from sim2real_ros.robot.quantities import Array, Vector
from sim2real_ros.robot.shapes import Shape

NO_RANGE = (
    "has a range of no width, which is what a URDF's <limit> means without lower and upper. "
    "Give the range in robot.limits, or make the joint's type continuous if it turns without end"
)
Quaternion = tuple[float, float, float, float]


@dataclass(frozen=True)
class Joint:
    """One degree of freedom, in rad or m. A limit that the files do not give is infinite."""

    name: str
    kind: Literal["revolute", "continuous", "prismatic"]
    axis: Vector = (0.0, 0.0, 1.0)
    lower: float = -math.inf
    upper: float = math.inf
    velocity: float = math.inf
    effort: float = math.inf
    acceleration: float = math.inf
    damping: float = 0.0  # passive, N·m·s/rad
    reference: float = 0.0  # the position at which the joint's frame is not displaced
    jerk: float = math.inf

    @property
    def span(self) -> tuple[float, float]:
        """Return the range, or one turn of it near zero if it is longer."""
        if self.kind == "prismatic" and math.isfinite(self.upper - self.lower):
            return self.lower, self.upper
        low = max(self.lower, min(-math.pi, self.upper - 2 * math.pi))
        return low, min(self.upper, low + 2 * math.pi)

    def check(self, where: Where) -> None:
        """Raise if the position limits are in the wrong order, or another limit is not above zero."""
        if not self.lower <= self.upper:
            raise where.error(f"its lower limit {self.lower:g} is above its upper limit {self.upper:g}")
        for name in ("velocity", "effort", "acceleration", "jerk"):
            if not getattr(self, name) > 0:
                raise where.error(f"its {name} limit must be above 0, not {getattr(self, name):g}")


@dataclass(frozen=True)
class Mimic:
    """Ties a joint to another: its position is `multiplier` times that of `leader`, plus `offset`."""

    leader: str
    multiplier: float = 1.0
    offset: float = 0.0


@dataclass(frozen=True)
class Frame:
    """A link or site: placed in its parent, then moved by its joint, if it has one."""

    parent: str | None
    position: Vector = (0.0, 0.0, 0.0)
    orientation: Quaternion = (1.0, 0.0, 0.0, 0.0)
    joint: str | None = None

    def placement(self) -> Array:
        """Return the frame's homogeneous transform in its parent, before its joint moves it."""
        transform = np.eye(4)
        transform[:3, :3] = quat2mat(self.orientation)
        transform[:3, 3] = self.position
        return transform


@dataclass(frozen=True)
class Robot:
    """A robot's joints, its tree of frames and its named poses."""

    name: str
    path: Path = field(compare=False)
    joints: dict[str, Joint]
    frames: dict[str, Frame]
    base: str  # the frame that poses are given in: the floating body, or else the root
    floating: bool  # the file itself gives the base a free joint
    keyframes: dict[str, dict[str, float]] = field(default_factory=dict)
    xacro_arguments: Mapping[str, str | bool | int | float] = field(default_factory=dict, compare=False)
    mimics: dict[str, Mimic] = field(default_factory=dict)  # by the joint that follows
    shapes: tuple[Shape, ...] = field(default=(), compare=False, repr=False)
    scene: str | None = None  # the frame that holds scenery and loose objects beside the robot, if any does
    includes: tuple[str, ...] = field(
        default=(), compare=False
    )  # the names of the files that a scene includes

    @property
    def named_frames(self) -> list[str]:
        """Return the frames that the file itself names. Those that a reader adds have a `#` in their names."""
        return [name for name in self.frames if "#" not in name]

    def links_below(self, joints: Collection[str]) -> list[str]:
        """Return the named frames that any of these joints moves."""
        moved = []
        for name in self.named_frames:
            frame = self.frames[name]
            while frame.joint not in joints and frame.parent is not None:
                frame = self.frames[frame.parent]
            if frame.joint in joints:
                moved.append(name)
        return moved

    def joint(self, name: str, where: Where) -> Joint:
        """Return the joint of this name, or raise an error that suggests the nearest."""
        if name not in self.joints:
            raise where.error(f"{self.path.name} has no joint '{name}'. {suggest(name, self.joints)}")
        return self.joints[name]


def unit(vector: list[float], where: Where) -> Array:
    """Return `vector` scaled to a length of 1. Raise if it has no direction."""
    length = math.hypot(*vector)
    if not 1e-9 < length < math.inf:
        raise where.error(f"{vector} has no direction")
    return np.array(vector) / length
