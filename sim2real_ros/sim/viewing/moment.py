"""What the drawing process is told: the robot once, and then each moment. Both are plain data."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

VIEWING = "sim2real_ros.sim.viewing.drawing"  # the module that draws moments
FRAME_RATE = 25  # moments a second


@dataclass(frozen=True)
class Subject:
    """The robot to draw."""

    description: str  # the file's path
    xacro_arguments: dict[str, str | bool | int | float]
    floating: bool
    joints: list[str]  # the policy's
    start: dict[str, float]  # rad or m: where joints are drawn until a moment gives them
    goal: str | None  # its type


@dataclass(frozen=True)
class Moment:
    """One picture's worth of a run. A joint that it leaves out stays where it was."""

    caption: str
    positions: dict[str, list[float]]  # each joint's part of MuJoCo's qpos, by name
    requested: dict[str, float] = field(default_factory=dict)  # the policy's position targets
    base: list[float] | None = None  # position and wxyz, unless the base is fixed or `positions` has it
    grounded: bool = False  # the base's height is unknown, so the lowest point goes on the floor
    goal: list[float] | None = None
    faults: list[str] = field(default_factory=list)


def caption(time: float, mode: str, activity: str, goal: Sequence[float] | None) -> str:
    """Return the line that gives a moment's time in s, its mode, what the supervisor does, and the goal."""
    parts = [f"{time:.2f} s", mode, activity.lower().replace("_", " ")]
    if goal is not None:
        values = ",".join(f"{round(value, 2) + 0.0:g}" for value in goal[:7])  # adding zero turns −0 into 0
        parts.append(f"goal {values}{',...' if len(goal) > 7 else ''}")
    return "   ".join(part for part in parts if part)
