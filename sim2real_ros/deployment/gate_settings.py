"""The `gates` section of a deployment: what a run must show, and who may approve."""

from __future__ import annotations

import dataclasses
import re
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from sim2real_ros.deployment.gap_targets import GapTargets
from sim2real_ros.inputs.errors import Where
from sim2real_ros.inputs.typed import Range
from sim2real_ros.policy.contract import GoalSettings, PolicySettings
from sim2real_ros.policy.goal import value_names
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
from sim2real_ros.safety.authority import Mode

TRACKING_ERROR = 0.35  # rad or m RMS
SATURATION = 0.25  # of the steps


@dataclass(frozen=True)
class Criteria:
    """Bounds on one run. `null` turns one off. Those marked so do not apply in shadow."""

    min_duration: Positive = 2.0  # s
    max_rate_error: Fraction | None = 0.05  # of the policy's mean rate
    max_late_cycles: Fraction | None = 0.05  # share that came over half a period late, or were dropped
    max_latency: Positive | None = None  # s from an observation to its first command, 95th percentile
    max_state_age: Positive | None = None  # s, 95th percentile; default: two periods
    max_outside_range: Fraction | None = 0.05  # share of cycles outside the reference range
    max_saturation: FractionPerJoint | None = field(default=PerJoint(SATURATION))  # of steps; not in shadow
    max_tracking_error: PositivePerJoint | None = field(default=PerJoint(TRACKING_ERROR))  # not in shadow
    max_current: Fraction | None = 0.95  # of the peak current; not in shadow
    max_load: Fraction | None = 0.7  # of the I²t budget; not in shadow
    min_heat_margin: NonNegative | None = 10.0  # K under the trip level; not in shadow
    max_observation_age: Positive | None = None  # s at a command, 95th percentile; see `timing_defaults`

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


def timing_defaults(criteria: Criteria, policy: PolicySettings) -> dict[str, float]:
    """Return the bounds that a policy with chunks or cameras gets where `criteria` gives none, in s.

    Latency may be one period, and in the background also the inference that the queue can cover. An observation
    may be as old as its oldest input is allowed to be, and then grow older by that period and its chunk's life.
    """
    chunk = policy.action.chunk
    period = policy.period
    defaults = {}
    if criteria.max_latency is None and chunk.background:
        defaults["max_latency"] = (chunk.cover + 1) * period
    if criteria.max_observation_age is None and (chunk.lifetime or policy.cameras):
        state_age = criteria.max_state_age or 2 * period
        oldest_input = max([state_age, *(camera.max_age for camera in policy.cameras.values())])
        defaults["max_observation_age"] = (
            oldest_input + (criteria.max_latency or period) + chunk.lifetime * period
        )
    return defaults


@dataclass(frozen=True)
class TaskSettings:
    """What a run must achieve. The log measures a velocity or a reach, and an operator judges any other task."""

    type: Literal["velocity", "reach", "operator"]
    tolerance: NonNegative = 0.0  # m/s of mean planar error, or m at the end of the run
    frame: str | None = None  # the link or site that reaches
    yaw_tolerance: Positive = 0.3  # rad/s
    description: str = ""  # of what an operator should call a success

    def validate(self, where: Where) -> None:
        """Require the keys that the task's type reads, and refuse the others."""
        if (self.type == "reach") != (self.frame is not None):
            raise (where / "frame").error("a reach task needs it, and no other task takes it")
        if self.type == "operator" and self.tolerance:
            raise (where / "tolerance").error("a task that an operator judges has none")
        if self.type != "operator" and not self.tolerance:
            raise (where / "tolerance").error("is required, and must be above 0")


@dataclass(frozen=True)
class EvidenceSettings:
    """What the runs must show of the job itself, and what a clearance then holds for."""

    goal_min: tuple[float, ...] | None = None  # the range of the job's goals; default: that of `policy.goal`
    goal_max: tuple[float, ...] | None = None
    goal_span: Fraction = 0.5  # of the range of each of the goal's values, which a gate's passes must span
    goal_margin: Fraction | None = (
        0.1  # of the policy's range, by which a powered goal may lie past those shown
    )
    min_motion: Positive | None = 0.05  # rad of a joint, a tenth of it in m, or m/s of a walker
    tethered_task: bool = True  # the task is judged in tethered too
    live_sensors: bool = True  # in shadow, the sensors' readings must change
    still_joints: tuple[str, ...] = ()  # whose position need not change in shadow
    max_task_failures: Count | None = 3  # among the last `task_window` powered runs; as many demote
    task_window: Count = 5
    restore: bool = True  # going back to this fingerprint restores its clearance

    def validate(self, where: Where) -> None:
        """Refuse a number of failures that could never be reached."""
        if self.max_task_failures is not None and self.max_task_failures > self.task_window:
            raise (where / "max_task_failures").error(f"must not be above task_window, {self.task_window}")

    def job_goal(self, goal: GoalSettings) -> GoalSettings:
        """Return the policy's goal with the bounds that the runs must cover. They never lie outside its own."""

        def within(bounds: tuple[float, ...] | None) -> tuple[float, ...] | None:
            return bounds and tuple(np.clip(bounds, goal.min or -np.inf, goal.max or np.inf).tolist())

        return dataclasses.replace(
            goal, min=within(self.goal_min or goal.min), max=within(self.goal_max or goal.max)
        )

    def check_goal(self, goal: GoalSettings | None, where: Where) -> None:
        """Refuse a range of goals that does not fit the policy's goal."""
        for name, values in (("goal_min", self.goal_min), ("goal_max", self.goal_max)):
            if values is None:
                continue
            if goal is None:
                raise (where / name).error("the policy takes no goal")
            size = len(value_names(goal))
            if len(values) != size:
                raise (where / name).error(f"must have {size} values, not {len(values)}")
        if self.goal_min and self.goal_max and np.any(np.greater(self.goal_min, self.goal_max)):
            raise (where / "goal_min").error("must not be above goal_max")


@dataclass(frozen=True)
class SuccessSettings:
    """The lower bound on the success rate that each promotion needs, by the mode that it leads to."""

    confidence: Annotated[float, Range(0.5, 0.9999)] = 0.95
    tethered: Annotated[float, Range(0, 0.999)] | None = None  # of the shadow runs
    powered: Annotated[float, Range(0, 0.999)] | None = None  # of the runs with motors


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
    evidence: EvidenceSettings | None = None  # on by default from version 2
    success: SuccessSettings = SuccessSettings()

    @property
    def measured_task(self) -> TaskSettings | None:
        """Return the task, unless only an operator can judge it."""
        return None if self.task is None or self.task.type == "operator" else self.task

    @property
    def first_task_mode(self) -> Mode:
        """Return the lowest mode in which the task is judged."""
        return Mode.TETHERED if self.evidence is not None and self.evidence.tethered_task else Mode.POWERED


def gates_for_another_policy(data: dict[str, Any]) -> dict[str, Any]:
    """Return a deployment's `gates` without what is about its own policy's job: the task and the range of goals."""
    gates = {key: value for key, value in (data.get("gates") or {}).items() if key != "task"}
    if isinstance(gates.get("evidence"), dict):
        kept = gates["evidence"].keys() - {"goal_min", "goal_max"}
        gates["evidence"] = {key: value for key, value in gates["evidence"].items() if key in kept}
    return gates
