"""Give position servos one smoothed target in each of the driver's periods."""

from __future__ import annotations

import math

import numpy as np

from sim2real_ros.robot.command import POSITION, VELOCITY
from sim2real_ros.robot.quantities import Array
from sim2real_ros.safety.limits import SafetyLimits
from sim2real_ros.safety.smoothing import Smoother

# In rad, or a tenth of it in m. A robot that is further from where we left it was moved by another.
MOVED = 0.002


class SmoothedTargets:
    """Replaces the servos' targets in a command. All values are in the joints' units.

    It makes at most one step for each call, however late that is. So a stalled driver slows the robot, and
    never makes it jump.
    """

    def __init__(self, limits: SafetyLimits) -> None:
        assert limits.smoothing is not None
        self._limits = limits
        self._smoothing = limits.smoothing
        self.smoother: Smoother | None = None
        self._due = -math.inf
        self._left_at: Array | None = None  # where the robot was when the writing paused

    @property
    def at_rest(self) -> bool:
        """Return whether the smoothed targets have reached the last command's."""
        return self.smoother is None or self.smoother.at_rest

    def is_due(self, now: float) -> bool:
        """Return whether the time has come for the next target."""
        return now >= self._due - self._smoothing.period / 2

    def pause(self, measured: Array) -> None:
        """Note that no more targets are written, so that others may move the robot."""
        if self._left_at is None:
            self._left_at = measured.copy()

    def smoothed(self, now: float, command: Array, measured: Array, mode: int) -> Array | None:
        """Return `command` with the servos' present targets and their velocities, after a step if one is due.

        Return None while there is no `measured` position to start from.
        """
        smoother = self._resumed(measured, command[POSITION])
        if smoother is None:
            return None
        smoother.limit_speed(self._limits.target_speed(mode))
        smoother.aim(command[POSITION])
        self._step(smoother, now)
        return self.with_targets(command)

    def with_targets(self, command: Array) -> Array:
        """Return `command` with the servos' present targets and their velocities."""
        assert self.smoother is not None
        smoothed = self._smoothing.joints
        command = command.copy()
        command[POSITION, smoothed] = self.smoother.position[smoothed]
        command[VELOCITY, smoothed] = self.smoother.velocity[smoothed]
        return command

    def _new_smoother(self, position: Array) -> Smoother:
        return Smoother(self._smoothing, position)

    def _step(self, smoother: Smoother, now: float) -> None:
        if self.is_due(now):
            smoother.step()
            self._due = max(self._due, now) + smoother.period

    def _resumed(self, measured: Array, target: Array) -> Smoother | None:
        """Return the smoother. It goes on from our last target, unless the robot has left that.

        A soft servo moves when its load changes, and the supervisor then still asks for that last target.
        """
        if self.smoother is not None and self._left_at is None:
            return self.smoother
        smoothed = self._smoothing.joints
        if not np.isfinite(measured[smoothed]).all():
            return None
        goes_on = False
        if self.smoother is not None and self._left_at is not None and self.at_rest:
            goes_on = self._is_near(measured, self._left_at) or self._is_near(target, self.smoother.position)
        if not goes_on:
            self.smoother = self._new_smoother(np.nan_to_num(measured))
        self._left_at = None
        return self.smoother

    def _is_near(self, position: Array, other: Array) -> bool:
        position = self._limits.in_nearest_turn(position, other)
        near = np.abs(position - other) <= MOVED * self._limits.length_scale
        return bool(near[self._smoothing.joints].all())
