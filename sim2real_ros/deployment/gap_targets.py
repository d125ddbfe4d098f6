"""The figures of a gap that have targets."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Annotated

from sim2real_ros.inputs.typed import Range

_Positive = Annotated[float, Range(0, above=True)]
_OF_A_WALK = (
    "torque_error",
    "load_error",
    "velocity_tracking",
    "velocity_tracking_gap",
    "slip",
    "slip_gap",
    "cost_of_transport",
    "cost_of_transport_gap",
)


@dataclass(frozen=True)
class GapTargets:
    """Targets for the figures of a sim-to-real gap.

    A figure must be strictly on the good side of its target. None sets no target.
    """

    end_effector_rmse: _Positive | None = 0.010  # m
    final_positioning: _Positive | None = 0.005  # m
    force_correlation: Annotated[float, Range(-1, 1)] | None = 0.95  # the one lower bound
    timing_difference: _Positive | None = 0.03  # of the reference's time
    success_gap: _Positive | None = 0.05  # of all trials
    position_rmse: _Positive | None = None  # rad
    velocity_rmse: _Positive | None = None  # rad/s
    current_rmse: _Positive | None = None  # A
    force_magnitude_rmse: _Positive | None = None  # N
    force_direction: _Positive | None = None  # rad
    frechet_distance: _Positive | None = None
    mmd: _Positive | None = None
    torque_error: _Positive | None = 0.1  # of the legs' torque
    load_error: _Positive | None = 0.1  # of the weight over the motors' strength
    velocity_tracking: _Positive | None = None  # m/s
    velocity_tracking_gap: _Positive | None = 0.05  # m/s
    slip: _Positive | None = None  # m/s
    slip_gap: _Positive | None = 0.05  # m/s
    cost_of_transport: _Positive | None = None
    cost_of_transport_gap: _Positive | None = 0.2  # of the simulation's

    def names(self, walks: bool) -> list[str]:
        """Return the figures of a run that `walks` or not, and any other that was given a target of its own."""
        names = []
        for field in fields(self):
            applies = field.name == "success_gap" or (field.name in _OF_A_WALK) == walks
            if applies or getattr(self, field.name) not in (None, field.default):
                names.append(field.name)
        return names

    def met(self, name: str, value: float | None) -> bool | None:
        """Return whether a figure meets its target, or None if it has no target or was not measured."""
        target = getattr(self, name)
        if target is None or value is None:
            return None
        return bool(value > target if name == "force_correlation" else value < target)
