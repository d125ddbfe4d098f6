"""`robot.driver.smoothing`: the limits within which a position target moves between commands."""

from __future__ import annotations

from dataclasses import dataclass

from sim2real_ros.robot.quantities import PositivePerJoint


@dataclass(frozen=True)
class SmoothingSettings:
    """Per-joint limits, in SI units."""

    velocity: PositivePerJoint | None = None  # the mode's envelope bounds it too
    acceleration: PositivePerJoint | None = None  # default: max_acceleration, or full speed to rest in 50 ms
    jerk: PositivePerJoint | None = None  # default: max_jerk, or what a ramp over one command period gives
    end_deceleration: PositivePerJoint | None = None  # toward an end of the range; default: the acceleration
