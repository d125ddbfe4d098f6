"""What a fit leaves at each joint, and whether that looks like a sensor's noise."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, Literal

from sim2real_ros.robot.quantities import Array

Diagnosis = Literal["explained", "partly", "unexplained"]


@dataclass(frozen=True, eq=False)
class Remainder:
    """One joint's measured minus predicted signal, with the state at each sample, thinned for a plot."""

    is_noise: bool
    excess: float  # the RMS of what is not noise
    noise: float  # the RMS of the noise
    time: Array  # s into the log
    position: Array
    velocity: Array
    load: Array  # the torque that the links need from the joint, in N·m; empty if there is no model
    error: Array
    unit: str = "rad"  # of `excess`, `noise` and `error`
    allowed: float = 0.0  # the largest excess that still counts as noise

    @property
    def accepted(self) -> float:
        """Return the RMS of all that passes for noise."""
        return math.hypot(self.noise, self.excess) if self.is_noise else self.noise

    def as_json(self) -> dict[str, Any]:
        """Return the verdict and the two sizes, without the samples."""
        return {"is_noise": self.is_noise, "excess": self.excess, "noise": self.noise, "unit": self.unit}
