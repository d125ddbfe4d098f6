"""The goal that the policy is given: bounded, and never older than its timeout."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from transforms3d.euler import euler2quat

from sim2real_ros.policy.contract import GoalSettings
from sim2real_ros.robot.quantities import Array


def plain_goal(settings: GoalSettings) -> tuple[float, ...]:
    """For a trial that was given none: the initial goal, or else standing still, or the middle of the bounds."""
    if settings.initial:
        return settings.initial
    turn = tuple(euler2quat(*settings.rpy or (0, 0, 0)).tolist()) if settings.type == "pose" else ()
    if settings.type == "velocity" or not (settings.min and settings.max):
        return (0.0,) * (settings.size - len(turn)) + turn
    return (*np.mean([settings.min, settings.max], axis=0).tolist(), *turn)


class GoalKeeper:
    def __init__(self, settings: GoalSettings) -> None:
        self._settings = settings
        self._low, self._high = np.full(settings.size, -math.inf), np.full(settings.size, math.inf)
        for bound, given in ((self._low, settings.min or ()), (self._high, settings.max or ())):
            bound[: len(given)] = given
        self._pose = settings.type == "pose"
        self._goal = np.zeros(settings.size)
        self._time = -math.inf
        self._initial = False

    def begin_run(self, now: float) -> None:
        """A goal from before the run counts only if it is still fresh."""
        self._initial = self._settings.initial is not None and not self._fresh(now)
        if self._settings.initial is not None and self._initial:
            self._goal = self._bounded(self._settings.initial)

    def hear(self, values: Sequence[float] | Array, now: float) -> bool:
        """Take a goal. One of the wrong size or not finite is refused, and voids the last."""
        sound = len(values) == self._settings.size and all(map(math.isfinite, values))
        if sound and self._pose:  # a message whose orientation was never set holds zeros
            sound = 0.9 < math.hypot(*values[3:]) < 1.1
        self._initial, self._time = False, now if sound else -math.inf
        if sound:
            self._goal = self._bounded(values)
        return sound

    def current(self, now: float) -> Array | None:
        return self._goal if self._initial or self._fresh(now) else None

    def _bounded(self, values: Sequence[float] | Array) -> Array:
        goal = np.minimum(np.maximum(values, self._low), self._high)
        if self._pose:
            goal[3:] /= math.hypot(*goal[3:])
        return goal

    def _fresh(self, now: float) -> bool:
        return now - self._time <= self._settings.timeout
