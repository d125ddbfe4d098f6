"""The goal that the policy is given: bounded, and never older than its timeout."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from sim2real_ros.policy.contract import GoalSettings
from sim2real_ros.robot.quantities import Array


class GoalKeeper:
    def __init__(self, settings: GoalSettings) -> None:
        self._settings = settings
        self._low = np.array(settings.min or [-math.inf] * settings.size)
        self._high = np.array(settings.max or [math.inf] * settings.size)
        self._goal = np.zeros(settings.size)
        self._time = -math.inf
        self._initial = False

    def begin_run(self, now: float) -> None:
        """A goal from before the run counts only if it is still fresh."""
        self._initial = self._settings.initial is not None and not self._fresh(now)
        if self._settings.initial is not None and self._initial:
            self._goal = np.clip(self._settings.initial, self._low, self._high)

    def hear(self, values: Sequence[float] | Array, now: float) -> bool:
        """Take a goal. One of the wrong size or not finite is refused, and voids the last."""
        sound = len(values) == self._settings.size and all(map(math.isfinite, values))
        self._initial, self._time = False, now if sound else -math.inf
        if sound:
            self._goal = np.minimum(np.maximum(values, self._low), self._high)
        return sound

    def current(self, now: float) -> Array | None:
        return self._goal if self._initial or self._fresh(now) else None

    def _fresh(self, now: float) -> bool:
        return now - self._time <= self._settings.timeout
