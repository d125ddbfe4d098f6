"""Estimate what each joint carries, and tell that from what it pushes against."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.robot.band import clip
from sim2real_ros.robot.quantities import Array
from sim2real_ros.safety.limits import SafetyLimits
from sim2real_ros.safety.saturation import clip_between_zero_and

# Distances are in rad. A slide takes a tenth of each, in m: see `SafetyLimits.length_scale`.
DEADBAND = 0.002  # of position, which an encoder's noise stays within
STILL_SPEED = 0.02  # per second, under which a joint is still
MOVING_AVERAGE = 0.15  # s over which a moving joint's acceleration is averaged out of its effort
STILL_AVERAGE = 0.04  # s, for a joint at rest, where only noise is left
FREE_STIFFNESS = 2.0  # times kp: a joint that moves less than this allows has met something
UNEXPLAINED_PUSH = 0.15  # of the effort limit: a still joint with more unexplained effort is blocked
STALL_PUSH = 0.9  # of the effort limit: a still joint with more effort is blocked, explained or not
LEAST_RELIEF = 0.05  # of the effort limit: a smaller difference between effort and weight counts as none
START_TIME = 0.2  # s after the blend, in which a policy may take up the weight without moving


class LoadEstimate:
    """Follows the effort that the commands ask of each joint. Arrays have shape (joints,), in SI units.

    A weight moves the joint when it is put on, and changes only as the pose does. An obstacle lets the effort
    grow while the joint stands. To tell the two apart, this keeps three efforts:

    - `mean` is the asked effort, low-pass filtered.
    - `_explained` follows the effort only as far as the joint's motion accounts for it, at the joint's own
      stiffness. A still joint whose `mean` is far from it is blocked.
    - `_weight` follows `mean` only as far as the pose accounts for it, or a load that pushed the joint back.
      A blocked robot is held with this effort, so that it stops pushing.
    """

    def __init__(self, limits: SafetyLimits, position: Array, load: Array) -> None:
        """`load` is what the joints are known to carry at the start."""
        self._limits = limits
        self._deadband = DEADBAND * limits.length_scale
        self._still_speed = STILL_SPEED * limits.length_scale
        self._stiffness = FREE_STIFFNESS * limits.powered.kp
        # No arm's weight changes by more than its motor's limit over a radian.
        self._weight_slope = limits.powered.effort / limits.length_scale
        self._coupling = _weight_coupling(limits)
        self._least_relief = LEAST_RELIEF * limits.powered.effort

        self._start_time_left = limits.settings.blend_time + START_TIME  # s
        self._position = position.copy()  # trails the joint by the deadband
        self._speed = np.zeros_like(load)  # averaged over `STILL_AVERAGE`
        self._velocity = np.zeros_like(load)  # averaged as the effort is, so that the two keep in step
        self._last_effort = load.copy()
        self.mean = load.copy()
        self._explained = load.copy()
        self._weight = load.copy()
        self._advance = np.zeros_like(load)  # how far the joint has gone since `mean` parted from `_weight`

    @property
    def still(self) -> NDArray[np.bool_]:
        """Return which joints are not moving."""
        return self._speed < self._still_speed

    @property
    def at_rest(self) -> bool:
        """Return whether every joint is still, and has had the time to take up its weight."""
        return self._start_time_left <= 0 and bool(self.still.all())

    @property
    def blocked(self) -> bool:
        """Return whether a joint that is no grip stands against something that its motion does not explain."""
        limit = self._limits.powered.effort
        hidden_by_deadband = 2 * self._stiffness * self._deadband
        tolerance = np.maximum(UNEXPLAINED_PUSH * limit, hidden_by_deadband)
        unexplained = np.abs(self.mean - self._explained) > tolerance
        near_limit = np.abs(self.mean) > STALL_PUSH * limit
        blocked = (unexplained | near_limit) & self.still & ~self._limits.grips
        return bool(blocked.any())

    def observe(self, dt: float, effort: Array, position: Array) -> None:
        """Take the effort that is asked at this position, `dt` seconds after the last. All must be finite."""
        self._start_time_left -= dt
        still_gain = _filter_gain(dt, STILL_AVERAGE)
        moving_gain = _filter_gain(dt, MOVING_AVERAGE)

        # How far each joint has moved, with the encoder's noise left out.
        trailing = clip(self._position, position - self._deadband, position + self._deadband)
        step = trailing - self._position
        distance = np.abs(step)
        self._position = trailing
        self._speed += still_gain * (distance / dt - self._speed)
        self._velocity += moving_gain * (step / dt - self._velocity)

        mean_change = np.where(self.still, still_gain, moving_gain) * (effort - self.mean)
        self.mean += mean_change
        self._update_explained(effort, distance)
        self._update_weight(dt, mean_change, distance)

    def speed_gained(self, velocity: Array) -> Array:
        """Return how much faster each joint moves than it did on average, with the sign of `velocity`.

        `mean` includes the effort that this acceleration took.
        """
        return clip_between_zero_and(velocity - self._velocity, velocity)

    def effort_to_hold(self, blocked: bool) -> Array:
        """Return the effort that a hold should keep on each joint.

        A contact loads every joint above it, so a `blocked` robot has them all relieved, except for the grips.
        """
        if not blocked:
            return self.mean.copy()
        pushing = np.abs(self.mean - self._weight) > self._least_relief
        relieved = pushing & ~self._limits.grips
        return np.where(relieved, self._weight, self.mean)

    def _update_explained(self, effort: Array, distance: Array) -> None:
        # First, as much of the change in effort as the motion of the other joints could have caused.
        turned = distance / self._limits.length_scale
        turned_by_others = turned.sum() - turned
        most_from_others = self._limits.powered.effort * turned_by_others
        self._explained += clip(effort - self._last_effort, -most_from_others, most_from_others)
        # Then, as much as the joint's own motion could have.
        self._explained = _move_toward(self._explained, effort, self._stiffness * distance)

        if self._start_time_left > 0:
            self._explained = effort.copy()
        self._last_effort = effort.copy()

    def _update_weight(self, dt: float, mean_change: Array, distance: Array) -> None:
        # First, as much of the change in effort as the motion of the other joints could have caused.
        mean_step = self._velocity * dt
        mean_distance = np.abs(mean_step)
        most_from_others = self._coupling @ mean_distance
        self._weight += clip(mean_change, -most_from_others, most_from_others)

        # A joint that moves against its extra effort is being pushed back by a new load.
        extra_effort = self.mean - self._weight
        agrees = np.abs(extra_effort) <= self._least_relief
        self._advance = np.where(agrees, 0.0, self._advance + mean_step)
        moves_back = mean_step * extra_effort < 0
        # A rebound from an obstacle also moves a joint back, but by less than it had advanced into it.
        behind_its_start = self._advance * extra_effort <= 0
        pushed_back = np.where(moves_back & behind_its_start, mean_distance, 0.0)

        # Then, as much as the joint's own change of pose, and such a load, could have caused.
        most_from_itself = self._weight_slope * distance + self._stiffness * pushed_back
        self._weight = _move_toward(self._weight, self.mean, most_from_itself)


def _weight_coupling(limits: SafetyLimits) -> Array:
    """Return the most that joint i's load changes per unit of joint j's motion, with shape (joints, joints).

    The weight that couples two joints hangs on both, so the weaker motor bounds it. The diagonal is zero.
    """
    work = limits.powered.effort * limits.length_scale
    weaker_work = np.minimum.outer(work, work)
    coupling = weaker_work / np.outer(limits.length_scale, limits.length_scale)
    np.fill_diagonal(coupling, 0.0)
    return coupling


def _filter_gain(dt: float, time_constant: float) -> float:
    """Return how much of the way a first-order filter goes in `dt`: 1 − exp(−dt / time_constant)."""
    return -math.expm1(-dt / time_constant)


def _move_toward(start: Array, goal: Array, most: Array) -> Array:
    """Return `goal`, or the nearest to it that is within `most` of `start`."""
    return clip(goal, start - most, start + most)
