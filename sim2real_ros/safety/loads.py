"""What each joint carries, told apart from what it pushes against."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.robot.quantities import Array
from sim2real_ros.safety.limits import SafetyLimits

# Distances are in rad. A slide takes a tenth of each, in m: see `SafetyLimits.length_scale`.
PLAY = 0.002  # of position, which an encoder's noise stays within
STILL_SPEED = 0.02  # per second
MOVING_AVERAGE = 0.15  # s over which a moving joint's acceleration is averaged out of its effort
STILL_AVERAGE = 0.04  # s, for a joint at rest, where only noise is left
FREE_STIFFNESS = 2.0  # times kp: a joint that moves less than this allows has met something
UNEXPLAINED_PUSH = 0.15  # of the effort limit
STALL_PUSH = 0.9  # of the effort limit
LEAST_RELIEF = 0.05  # of the effort limit
START_TIME = 0.2  # s after the blend, in which a policy may take up the weight without moving


class LoadEstimate:
    """Follows the effort that the commands ask of each joint, in N·m or N.

    A weight moves the joint when it is put on, and changes only as the pose does. A block lets the effort
    grow while the joint stands. So besides the effort's mean, this keeps two efforts that may change only
    as far as the joint has moved.
    """

    def __init__(self, limits: SafetyLimits, position: Array, load: Array) -> None:
        """`load` is what the joints are known to carry at the start."""
        self._limits = limits
        self._grace = limits.settings.blend_time + START_TIME  # s that are left of it
        self._play = PLAY * limits.length_scale
        self._still_speed = STILL_SPEED * limits.length_scale
        self._stiffness = FREE_STIFFNESS * limits.powered.kp
        # No arm's weight changes by more than its motor's limit over a radian.
        self._weight_slope = limits.powered.effort / limits.length_scale
        # Row i: the most that joint i's load changes as each other joint moves. Of two joints, the weight that
        # couples them hangs on both, so the weaker motor bounds it.
        work = limits.powered.effort * limits.length_scale
        others = 1 - np.eye(len(work))
        self._coupling = (
            others * np.minimum.outer(work, work) / np.outer(limits.length_scale, limits.length_scale)
        )
        self._position = position.copy()  # trails the joint by the play
        self._speed = np.zeros_like(load)
        self._velocity = np.zeros_like(load)  # averaged as the effort is, so that the two keep in step
        self._effort = load.copy()  # the last that was seen
        self.mean = load.copy()
        self._explained = load.copy()  # by how far the joint has moved, at its own stiffness
        self._weight = load.copy()  # explained by the pose alone, or by a load that pushed the joint back
        self._advance = np.zeros_like(load)  # how far the joint has gone since its effort parted from that

    @property
    def still(self) -> NDArray[np.bool_]:
        return self._speed < self._still_speed

    @property
    def at_rest(self) -> bool:
        """Whether every joint is still, and has had the time to take up its weight."""
        return self._grace <= 0 and bool(self.still.all())

    def observe(self, dt: float, effort: Array, position: Array) -> None:
        """Take the effort that is asked at this position, `dt` seconds after the last. All must be finite."""
        self._grace -= dt
        trailing = np.clip(self._position, position - self._play, position + self._play)
        step = trailing - self._position
        self._position = trailing
        moved = np.abs(step)
        self._speed += _share(dt, STILL_AVERAGE) * (moved / dt - self._speed)

        self._velocity += _share(dt, MOVING_AVERAGE) * (step / dt - self._velocity)
        share = np.where(self.still, _share(dt, STILL_AVERAGE), _share(dt, MOVING_AVERAGE))
        mean_change = share * (effort - self.mean)
        self.mean += mean_change

        self._explained += self._due_to_others(effort - self._effort, moved)
        self._explained = _toward(self._explained, effort, self._stiffness * moved)
        if self._grace > 0:
            self._explained = effort.copy()
        self._effort = effort.copy()

        self._follow_weight(dt, mean_change, moved)

    def speed_gained(self, velocity: Array) -> Array:
        """How much faster each joint moves than it did on average. `mean` holds the effort that this took."""
        return np.clip(velocity - self._velocity, np.minimum(velocity, 0), np.maximum(velocity, 0))

    @property
    def stalled(self) -> bool:
        """Whether a joint that is no grip stands against something that its motion does not explain."""
        limit = self._limits.powered.effort
        slack = np.maximum(UNEXPLAINED_PUSH * limit, 2 * self._stiffness * self._play)
        pushing = (np.abs(self.mean - self._explained) > slack) | (np.abs(self.mean) > STALL_PUSH * limit)
        return bool((pushing & self.still & ~self._limits.grips).any())

    def to_hold(self, blocked: bool) -> Array:
        """The effort that a hold should keep.

        A contact loads every joint above it, so a `blocked` robot has them all relieved, except for the grips.
        """
        if not blocked:
            return self.mean.copy()
        limit = self._limits.powered.effort
        relieved = (np.abs(self.mean - self._weight) > LEAST_RELIEF * limit) & ~self._limits.grips
        return np.where(relieved, self._weight, self.mean)

    def _follow_weight(self, dt: float, mean_change: Array, moved: Array) -> None:
        mean_step = self._velocity * dt
        coupled = self._coupling @ np.abs(mean_step)
        self._weight += np.clip(mean_change, -coupled, coupled)
        gap = self.mean - self._weight
        agrees = np.abs(gap) <= LEAST_RELIEF * self._limits.powered.effort
        self._advance = np.where(agrees, 0.0, self._advance + mean_step)
        # A rebound from an obstacle also moves a joint back, but by less than it had advanced into it.
        pushed_back = (mean_step * gap < 0) & (self._advance * gap <= 0)
        most = self._weight_slope * moved + self._stiffness * np.where(pushed_back, np.abs(mean_step), 0.0)
        self._weight = _toward(self._weight, self.mean, most)

    def _due_to_others(self, change: Array, moved: Array) -> Array:
        """As much of each joint's `change` of effort as the motion of the other joints could have caused."""
        turned = moved / self._limits.length_scale
        most = self._limits.powered.effort * (turned.sum() - turned)
        return np.clip(change, -most, most)


def _share(dt: float, time_constant: float) -> float:
    """How much of the way a first-order filter goes in `dt`."""
    return -math.expm1(-dt / time_constant)


def _toward(value: Array, goal: Array, most: Array) -> Array:
    return np.clip(goal, value - most, value + most)
