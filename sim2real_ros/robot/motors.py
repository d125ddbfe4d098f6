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

DEFAULT_PEAK_TIME = 2.0  # s


@dataclass(frozen=True)
class MotorSettings:
    """The `robot.motors` section of a deployment: figures from the motors' data sheets."""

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
    """The motors' figures, with one value for each joint. A figure that the deployment does not give is NaN."""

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
        """Resolve the settings for these joints. Raise where figures that go together are incomplete."""
        values = {}
        for field in dataclasses.fields(cls):
            if field.name != "ambient":
                default = DEFAULT_PEAK_TIME if field.name == "peak_time" else math.nan
                values[field.name] = per_joint(getattr(settings, field.name), joints, default)
        motors = cls(**values, ambient=settings.ambient)
        missing = np.isnan([motors.resistance, motors.thermal_resistance, motors.thermal_time_constant])
        partly_thermal = missing.any(axis=0) & ~missing.all(axis=0)
        lacks_peak = ~np.isnan(motors.rated_current) & ~(motors.peak_current > motors.rated_current)
        lacks_constant = np.isnan(motors.torque_constant) & (settings.current_from == "effort")
        rules = {
            "rated_current needs a peak_current above it": lacks_peak,
            "resistance, thermal_resistance and thermal_time_constant go together": partly_thermal,
            "current_from: effort needs a torque_constant": lacks_constant,
        }
        for rule, broken in rules.items():
            if broken.any():
                raise where.error(f"{rule} (see {joints[int(broken.argmax())]})")
        return motors

    @property
    def has_thermal_model(self) -> bool:
        """Return whether any joint has the figures from which to estimate its winding's temperature."""
        return not np.isnan(self.resistance).all()

    def settling_temperature(self, current_squared: Array) -> Array:
        """Return the temperature that the winding would reach if this current flowed for ever, in °C."""
        return self.ambient + self.thermal_resistance * self.resistance * current_squared

    def heated(self, winding: Array, current_squared: Array, duration: float) -> Array:
        """Return the winding's temperature after `duration` seconds, by the exact step of a first-order model."""
        settling = self.settling_temperature(current_squared)
        return settling + (winding - settling) * np.exp(-duration / self.thermal_time_constant)
