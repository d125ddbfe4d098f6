"""The `gates` section of a deployment: what a run must show, and who may approve."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from sim2real_ros.deployment.gap_targets import GapTargets
from sim2real_ros.inputs.errors import Where
from sim2real_ros.inputs.typed import Range
from sim2real_ros.robot.quantities import (
    Count,
    Fraction,
    FractionPerJoint,
    NonNegative,
    PerJoint,
    Positive,
    PositivePerJoint,
    per_joint,
)

TRACKING_ERROR = 0.35  # rad or m RMS
SATURATION = 0.25  # of the steps


@dataclass(frozen=True)
class Criteria:
    """Bounds on one run. `null` turns one off. Those marked so do not apply in shadow."""

    min_duration: Positive = 2.0  # s
    max_rate_error: Fraction | None = 0.05  # of the policy's mean rate
    max_late_cycles: Fraction | None = 0.05  # share that came over half a period late, or were dropped
    max_latency: Positive | None = None  # s from state to command, 95th percentile; default: one period
    max_state_age: Positive | None = None  # s, 95th percentile; default: two periods
    max_outside_range: Fraction | None = 0.05  # share of cycles outside the reference range
    max_saturation: FractionPerJoint | None = field(default=PerJoint(SATURATION))  # of steps; not in shadow
    max_tracking_error: PositivePerJoint | None = field(default=PerJoint(TRACKING_ERROR))  # not in shadow
    max_current: Fraction | None = 0.95  # of the peak current; not in shadow
    max_load: Fraction | None = 0.7  # of the I²t budget; not in shadow
    min_heat_margin: NonNegative | None = 10.0  # K under the trip level; not in shadow

    def resolved(self, joints: tuple[str, ...], squeezing: ArrayLike = False) -> dict[str, Any]:
        """Return the bounds for these joints as plain data, as a log holds them.

        A joint that a map leaves out keeps the default. A joint that is `squeezing` works at its effort limit, so
        by default it may be saturated throughout.
        """
        errors = None
        if self.max_tracking_error is not None:
            errors = self.max_tracking_error.resolve(joints, TRACKING_ERROR).tolist()
        saturation = self._saturation(joints, squeezing)
        return {**vars(self), "max_tracking_error": errors, "max_saturation": saturation}

    def _saturation(self, joints: tuple[str, ...], squeezing: ArrayLike) -> float | list[float] | None:
        """Return the share of steps for which each joint may be saturated, as one number if all are equal."""
        if self.max_saturation is None:
            return None
        shares = np.broadcast_to(np.where(squeezing, 1.0, SATURATION), len(joints))
        if self.max_saturation != PerJoint(SATURATION):
            shares = per_joint(self.max_saturation, joints, shares)
        if len(set(shares)) > 1:
            return [float(share) for share in shares]
        return float(shares[0])


@dataclass(frozen=True)
class TaskSettings:
    """What a powered run must achieve."""

    type: Literal["velocity", "reach"]
    tolerance: Positive  # m/s of mean planar error, or m at the end of the run
    frame: str | None = None  # the link or site that reaches
    yaw_tolerance: Positive = 0.3  # rad/s

    def validate(self, where: Where) -> None:
        """Require a frame for a reach task, and refuse one for any other."""
        if (self.type == "reach") != (self.frame is not None):
            raise (where / "frame").error("a reach task needs it, and no other task takes it")


@dataclass(frozen=True)
class Checks:
    """Evidence besides runs that each promotion needs, by the name of the check."""

    tethered: tuple[str, ...] = ("drill",)
    powered: tuple[str, ...] = ()

    def validate(self, where: Where) -> None:
        """Refuse a name that no check could have."""
        for gate, names in vars(self).items():
            for name in names:
                if not re.fullmatch(r"\w[\w-]{0,63}", name):
                    raise (where / gate).error(f"'{name[:80]}' is not the name of a check, such as drill")


@dataclass(frozen=True)
class ApprovalSettings:
    """How many operators must approve a promotion, with which keys, and how long an approval lasts."""

    operators: Annotated[int, Range(1, 10)] = 1  # different people per promotion
    valid_hours: Positive | None = None
    keys: dict[str, str] = field(default_factory=dict)  # operator to Ed25519 public key, in hex

    def validate(self, where: Where) -> None:
        """Refuse malformed keys, shared keys, and fewer keys than a promotion needs."""
        for name, key in self.keys.items():
            if len(key) != 64 or not set(key) <= set("0123456789abcdef"):
                raise (where / "keys" / name).error(
                    "must be the 64 hex digits that `sim2real keygen` printed"
                )
        if len(set(self.keys.values())) < len(self.keys):
            raise (where / "keys").error("gives two operators the same key")
        if 0 < len(self.keys) < self.operators:
            raise (where / "keys").error(f"lists {len(self.keys)}, and each promotion needs {self.operators}")


@dataclass(frozen=True)
class GateSettings:
    """What each promotion needs: passing runs, checks and approvals."""

    runs: Count = 5  # consecutive passes for a promotion
    run_seconds: Positive | None = None  # a run ends by itself after this long
    shadow: Criteria = Criteria()
    tethered: Criteria = Criteria()
    powered: Criteria = Criteria()
    task: TaskSettings | None = None
    checks: Checks = Checks()
    latency_margin: Annotated[float, Range(1, 100)] | None = 2.0  # the multiple of it to survive
    gap: GapTargets = GapTargets()  # what the check `gap` must show
    approval: ApprovalSettings = ApprovalSettings()
