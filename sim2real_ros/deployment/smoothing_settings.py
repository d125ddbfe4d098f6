"""`robot.driver.smoothing`: the limits within which a position target moves between commands."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated

from sim2real_ros.inputs.typed import Range
from sim2real_ros.robot.quantities import PositivePerJoint


@dataclass(frozen=True)
class SmoothingSettings:
    """Per-joint limits, in SI units."""

    velocity: PositivePerJoint | None = None  # the mode's envelope bounds it too
    acceleration: PositivePerJoint | None = None  # default: max_acceleration, or full speed in 2.5 ms
    jerk: PositivePerJoint | None = None  # default: max_jerk, if a limits file has it
    end_deceleration: PositivePerJoint | None = None  # toward an end of the range; default: the acceleration
    ramp: Annotated[float, Range(0, 0.1)] | None = None  # s from one command to the next
