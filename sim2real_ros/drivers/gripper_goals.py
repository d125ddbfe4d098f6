"""Turn a stream of targets into the few goals that a gripper's action can take, without losing its grip."""

from __future__ import annotations

import math
from collections.abc import Callable

SendGoal = Callable[[float, float], bool]  # takes the position and the most effort; says whether it was sent


class GripperGoals:
    """Sends a goal when the target has moved by over `deadband`, at most once in `period` seconds.

    A gripper that an object has stopped short of its goal squeezes only while that goal stands. So a target
    between the two is not sent. A stop's hold is such a target. One beyond the fingers lets go.
    """

    def __init__(self, max_effort: float, period: float, deadband: float) -> None:
        """Positions and the effort are in the hardware's units."""
        self.send: SendGoal = lambda position, effort: False  # set by the process that can reach the action
        self._max_effort = max_effort
        self._period = period
        self._deadband = deadband
        self._target = math.nan
        self._aimed_at = -math.inf
        self._goal = math.nan  # the last that was sent
        self._sent_at = -math.inf
        self._rest_position = math.nan
        self._rest_began = -math.inf

    @property
    def squeezes(self) -> bool:
        """Return whether the fingers are short of their goal."""
        return abs(self._goal - self._rest_position) > 2 * self._deadband

    def aim(self, now: float, target: float) -> None:
        """Take the newest target. It lapses after two periods, so that none is sent once a run is over."""
        self._target = target
        self._aimed_at = now

    def forget(self) -> None:
        """Drop the target and the goal, which a controller does not keep when it is switched."""
        self._target = math.nan
        self._goal = math.nan

    def step(self, now: float, position: float) -> None:
        """Send a goal if one is due. `position` is the last reading, and `now` is in s."""
        has_lapsed = now - self._aimed_at > 2 * self._period
        if not abs(position - self._rest_position) <= self._deadband:
            self._rest_position = position
            self._rest_began = now
            if has_lapsed:  # someone else may have given it another goal
                self.forget()
        if has_lapsed or math.isnan(self._target) or now - self._sent_at < self._period:
            return
        if abs(self._target - self._goal) <= self._deadband or self._would_loosen(now, position):
            return
        if self.send(self._target, self._max_effort):
            self._goal = self._target
            self._sent_at = now

    def _would_loosen(self, now: float, position: float) -> bool:
        """Return whether the fingers stand short of their goal, and the target lies between them and it."""
        stands = now - self._rest_began >= self._period / 2
        if not (stands and abs(self._goal - position) > self._deadband):
            return False
        towards_goal = math.copysign(1.0, self._goal - position)
        past_fingers = (self._target - position) * towards_goal
        return -self._deadband <= past_fingers <= abs(self._goal - position)
