"""The interlock on a position servo that does not follow its target."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.robot.band import clip
from sim2real_ros.robot.quantities import Array
from sim2real_ros.safety.limits import SafetyLimits
from sim2real_ros.safety.smoothing import Smoother

# Distances are in rad. A slide takes a tenth of each, in m: see `SafetyLimits.length_scale`.
STIFF_ERROR = 0.05  # how far a stiff servo may be from where its target has lately been
STANDING = 0.005  # a joint that has moved less than this stands
IGNORED = 0.1  # how far the target of a standing joint may move on, or lie away from it
SAG_SHARE = 0.5  # of its effort limit, by which a load may keep a standing spring off its target
LAG = 0.15  # s by which a joint may trail its smoothed target


class Following:
    """Tells which servos are off the course that the driver gives them. It is made anew at each arming.

    The supervisor's target runs ahead of the driver's, by as much as smoothing takes. So this smooths it too.
    """

    def __init__(
        self, limits: SafetyLimits, now: float, position: Array, target: Array, speed: Array
    ) -> None:
        """Start with the robot at rest at `position`, under `target`. `speed` is the most that targets may have."""
        self._limits = limits
        self._checked_at = now
        self._smoother: Smoother | None = None
        if limits.smoothing is not None:
            self._smoother = Smoother(limits.smoothing, target, limits.command_period)
            self._smoother.limit_speed(speed)
        self._recent = np.tile(target, (math.ceil(LAG / limits.command_period) + 1, 1))  # a ring of targets
        self._target = target.copy()  # the driver's
        self._stood_at = position.copy()
        self._target_then = target.copy()  # when the joint came to stand
        self.moved = np.zeros(len(position), dtype=bool)  # from where it stood, at the last check

        scale = limits.length_scale
        envelope = limits.powered
        sag = np.divide(envelope.effort, envelope.kp, out=np.zeros_like(scale), where=envelope.kp > 0)
        self._most_error = np.where(limits.stiff, STIFF_ERROR * scale, math.inf)
        self._most_standing_error = np.maximum(IGNORED * scale, SAG_SHARE * sag)

    def error(self, now: float, position: Array, target: Array) -> Array:
        """Take the supervisor's target. Return how far each joint is from where the driver's has lately been."""
        if self._smoother is not None:
            self._smoother.aim(target)
            smoothed = self._smoother.advance(min(now - self._checked_at, self._limits.deadman_timeout))
            target = np.where(self._limits.smoothed, smoothed, target)
        self._checked_at = now
        self._target = target
        self._recent[int(now / self._limits.command_period + 0.5) % len(self._recent)] = target
        nearest = clip(position, self._recent.min(axis=0), self._recent.max(axis=0))
        return np.abs(position - nearest)

    def off_course(
        self, position: Array, error: Array, at_effort_limit: NDArray[np.bool_]
    ) -> NDArray[np.bool_]:
        """Return which of the joints that must follow do not. Call it after `error`, with its result."""
        scale = self._limits.length_scale
        moved = np.abs(position - self._stood_at) > STANDING * scale
        self.moved = moved
        self._stood_at[moved] = position[moved]
        self._target_then[moved] = self._target[moved]

        target_moved_on = np.abs(self._target - self._target_then) > IGNORED * scale
        left_behind = target_moved_on & (error > IGNORED * scale)
        stalls = ~moved & (left_behind | at_effort_limit | (error > self._most_standing_error))
        return self._limits.followers & (stalls | (error > self._most_error))
