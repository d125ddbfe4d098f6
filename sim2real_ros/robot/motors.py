"""Motors' electrical and thermal figures, all taken at the joint."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from sim2real_ros.inputs.errors import Where
from sim2real_ros.robot.quantities import Array, PositivePerJoint, per_joint


@dataclass(frozen=True)
class MotorSettings:
    torque_constant: PositivePerJoint | None = None  # N·m/A, gearing included
    current_from: Literal["topic", "effort"] = "topic"
    peak_current: PositivePerJoint | None = None  # A
    rated_current: PositivePerJoint | None = None  # A, for ever
    peak_time: PositivePerJoint | None = None  # s at peak current, from cold; default 2
    resistance: PositivePerJoint | None = None  # Ω, such that heat = resistance·current²
    thermal_resistance: PositivePerJoint | None = None  # K/W, winding to air
    thermal_time_constant: PositivePerJoint | None = None  # s
    ambient: float = 25.0  # °C


@dataclass(frozen=True)
class Motors:
    """Per joint. A figure that the deployment does not give is NaN."""

    torque_constant: Array
    peak_current: Array
    rated_current: Array
    peak_time: Array
    resistance: Array
    thermal_resistance: Array
    thermal_time_constant: Array
    ambient: float

    @classmethod
    def resolve(cls, settings: MotorSettings, joints: Sequence[str], where: Where) -> Motors:
        names = [field.name for field in dataclasses.fields(cls) if field.name != "ambient"]
        values = {
            name: per_joint(getattr(settings, name), joints, 2.0 if name == "peak_time" else math.nan)
            for name in names
        }
        motors = cls(**values, ambient=settings.ambient)
        thermal = np.isnan([motors.resistance, motors.thermal_resistance, motors.thermal_time_constant])
        rules = {
            "rated_current needs a peak_current above it": ~np.isnan(motors.rated_current)
            & ~(motors.peak_current > motors.rated_current),
            "resistance, thermal_resistance and thermal_time_constant go together": thermal.any(axis=0)
            & ~thermal.all(axis=0),
            "current_from: effort needs a torque_constant": np.isnan(motors.torque_constant)
            & (settings.current_from == "effort"),
        }
        for rule, broken in rules.items():
            if broken.any():
                raise where.error(f"{rule} (see {joints[int(broken.argmax())]})")
        return motors

    @property
    def has_thermal_model(self) -> bool:
        return not np.isnan(self.resistance).all()

    def settling_temperature(self, current_squared: Array) -> Array:
        """Where the winding would end up if this current flowed for ever, in °C."""
        return self.ambient + self.thermal_resistance * self.resistance * current_squared

    def heated(self, winding: Array, current_squared: Array, duration: float) -> Array:
        """The winding's temperature after `duration`: the exact step of a first-order model."""
        settling = self.settling_temperature(current_squared)
        return settling + (winding - settling) * np.exp(-duration / self.thermal_time_constant)
