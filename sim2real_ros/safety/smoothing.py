"""Turn a position target's steps into motion within velocity, acceleration and jerk limits.

The driver, the simulators and the supervisor's check of following each run a copy. It has three stages:

1. A goal moves in a straight line to each new target, and takes the ramp's time for that.
2. A point follows the goal as fast as the velocity and acceleration limits allow, and never so fast that it
   could not stop there.
3. The output is the mean of that point's last few positions. A mean keeps both limits, and over a window of
   T seconds it bounds the jerk by 2 · acceleration / T.

The limits hold for backward differences of the output, which is how a robot's controller takes them.
"""

from __future__ import annotations

import math
from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.robot.command import nearest_turn
from sim2real_ros.robot.quantities import Array

SPLINE_REACH = 2  # steps: a target bends a trajectory controller's spline from this long before its own time
_INSIDE = 1 - 1e-6  # of each limit, so that rounding cannot pass it
_ROUNDING = 1e-6  # of a count of steps
_ARRIVED = 1e-12  # rad or m


@dataclass(frozen=True)
class Smoothing:
    """The limits on the smoothed targets. Arrays have shape (joints,), in SI units."""

    joints: NDArray[np.bool_]  # those whose target is smoothed
    period: float  # s between the driver's targets
    ramp: float  # s in which the goal moves to a new target
    window: float  # s over which the output is averaged
    lead: float  # s by which a trajectory controller is sent each target ahead of its time; 0 without one
    velocity: Array
    acceleration: Array
    jerk: Array  # infinite where only the window bounds it
    end_deceleration: Array  # near an end of the range, speed² ≤ 2 · this · the room that is left
    lower: Array
    upper: Array
    continuous: NDArray[np.bool_]

    def saved(self) -> dict[str, Any]:
        """Return the limits as JSON can hold them, with None for what is infinite."""
        saved = {name: np.asarray(value).tolist() for name, value in vars(self).items()}
        for name, each in saved.items():
            if isinstance(each, list):
                saved[name] = [value if math.isfinite(value) else None for value in each]
        return saved

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> Smoothing:
        """Rebuild the limits from what `saved` returned."""
        values = dict(saved)
        for name, each in saved.items():
            if isinstance(each, list):
                unbounded = -math.inf if name == "lower" else math.inf
                values[name] = np.array([unbounded if value is None else value for value in each])
        return cls(**values)


class Smoother:
    """Makes one target for each `period`. Every joint has a value, but only those of `limits.joints` mean anything."""

    def __init__(self, limits: Smoothing, position: Array, period: float | None = None) -> None:
        """Start at rest at `position`. Without a `period`, in s, it steps at the driver's."""
        self._limits = limits
        self.period = period or limits.period
        self._has_continuous_joints = bool(limits.continuous.any())
        self._slows_for_ends = bool((limits.end_deceleration < limits.acceleration).any())
        # From here on, a velocity is a distance per step, and an acceleration is that per step.
        self._most_change = limits.acceleration * self.period**2 * _INSIDE
        self._end_change = limits.end_deceleration * self.period**2
        self.limit_speed(limits.velocity)

        self._target = position.copy()
        self._ramp_steps = max(round(limits.ramp / self.period), 1)
        self._ramp_steps_left = 0
        self._goal = position.copy()
        self._point = position.copy()
        self._stride = np.zeros_like(position)  # of the point, at its last step
        length = max(math.ceil(limits.window / self.period - _ROUNDING), 1)
        self._recent = np.tile(position, (length, 1))  # a ring of the point's positions
        self._steps = 0
        self._steps_at_target = length + 1
        self._time_owed = 0.0  # s
        on_the_way = round(limits.lead / self.period)
        self._sent = deque([position.copy()] * (on_the_way + 1), on_the_way + 1)
        self.position = position.copy()
        self.velocity = np.zeros_like(position)

    @property
    def at_rest(self) -> bool:
        """Return whether the output has reached the target, and stands."""
        return self._steps_at_target > len(self._recent)

    def limit_speed(self, velocity: Array) -> None:
        """Keep under `velocity` too, which is the envelope's. A faster joint slows down within its limits."""
        self._longest_stride = np.minimum(velocity, self._limits.velocity) * self.period * _INSIDE

    def aim(self, target: Array) -> None:
        """Move toward this finite target from now on. A continuous joint takes the shorter way."""
        if self._has_continuous_joints:
            target = np.where(self._limits.continuous, nearest_turn(target, self._point), target)
        target = np.where(self._limits.joints, target, self._target)
        if (target != self._target).any():
            self._target = target
            self._ramp_steps_left = self._ramp_steps
            self._steps_at_target = 0

    def brake(self) -> None:
        """Aim at the nearest place where the output can come to rest."""
        self.aim(self.way_to_rest()[-1])
        self._ramp_steps_left = 1

    def way_to_rest(self) -> Array:
        """Return the positions of the next steps if they were all `braking`, up to and including three at rest."""
        length = len(self._recent)
        speed = np.abs(self._stride)
        count = math.ceil((speed / self._most_change).max()) + length + 2
        speeds = np.maximum(speed - np.arange(1, count + 1)[:, None] * self._most_change, 0.0)
        ahead = np.cumsum(np.copysign(speeds, self._stride), axis=0)
        behind = np.roll(self._recent, -self._steps, axis=0) - self._point  # the oldest first
        sums = np.cumsum(np.vstack([behind, ahead]), axis=0)
        way = self._point + (sums[length:] - sums[:-length]) / length
        way[-3:] = self._point + ahead[-1]
        return way

    def step(self, braking: bool = False) -> None:
        """Advance `position` and `velocity` by one period. While `braking`, the target does not count."""
        if self.at_rest:
            return
        if braking:
            self._take_stride(np.zeros_like(self._stride))
        else:
            self._move_goal()
            self._move_point()
        self._recent[self._steps % len(self._recent)] = self._point
        self._steps += 1
        # Taken from the point, so that a ring of equal positions gives that very position.
        position = self._point + (self._recent - self._point).sum(axis=0) / len(self._recent)
        self.velocity = (position - self.position) / self.period
        self.position = position

    def advance(self, seconds: float) -> Array:
        """Pass `seconds` of time, and return the target that the robot has in the middle of them."""
        self._time_owed += seconds
        steps = math.ceil((self._time_owed - seconds / 2) / self.period - _ROUNDING)
        self._time_owed -= steps * self.period
        for _ in range(steps):
            self.step()
            self._sent.append(self.position)
        return self._sent[0]

    def _move_goal(self) -> None:
        if self._ramp_steps_left > 1:
            self._goal = self._goal + (self._target - self._goal) / self._ramp_steps_left
            self._ramp_steps_left -= 1
        else:
            self._goal = self._target

    def _move_point(self) -> None:
        gap = self._goal - self._point
        speed = np.minimum(_stride_that_stops_within(np.abs(gap), self._most_change), self._longest_stride)
        if self._slows_for_ends:
            room = np.where(gap > 0, self._limits.upper - self._point, self._point - self._limits.lower)
            room = np.clip(room, np.abs(gap), 1e6)  # a target past the end is reached too
            speed = np.minimum(speed, _stride_that_stops_within(room, self._end_change))
        self._take_stride(np.copysign(speed, gap))

        moves = np.abs(gap).max() > _ARRIVED or np.abs(self._stride).max() > _ARRIVED
        if moves or self._goal is not self._target:
            self._steps_at_target = 0
        else:
            self._point = self._target.copy()
            self._stride[:] = 0.0
            self._steps_at_target += 1

    def _take_stride(self, wanted: Array) -> None:
        change = np.minimum(np.maximum(wanted - self._stride, -self._most_change), self._most_change)
        self._stride = self._stride + change
        self._point = self._point + self._stride


def _stride_that_stops_within(distance: Array, change: Array) -> Array:
    """Return the longest stride s for which s + (s − change) + (s − 2 · change) + … is `distance`."""
    later_strides = np.floor(np.sqrt(0.25 + 2 * distance / change) - 0.5)
    return distance / (later_strides + 1) + change * later_strides / 2
