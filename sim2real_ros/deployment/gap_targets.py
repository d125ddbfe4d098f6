"""The figures of a gap that have targets."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated

from sim2real_ros.inputs.typed import Range

_Positive = Annotated[float, Range(0, above=True)]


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

    def met(self, name: str, value: float | None) -> bool | None:
        """Return whether a figure meets its target, or None if it has no target or was not measured."""
        target = getattr(self, name)
        if target is None or value is None:
            return None
        return bool(value > target if name == "force_correlation" else value < target)
