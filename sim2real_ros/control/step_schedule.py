"""When the supervisor steps: at once on news, and otherwise once per command period."""

from __future__ import annotations

_ROUNDING = 1e-9  # s

# In real time a timer asks twice per command period. These are the longest waits, in command periods.
# Each lies midway between two of the timer's calls, so that jitter does not change which call steps.
_WAIT_ON_TIMER = 0.75
# Where requests set the pace, the timer must not slip a step in just ahead of each one.
_WAIT_FOR_REQUEST = 1.25


class StepSchedule:
    """Decides when the supervisor steps, for its ROS process and for the in-process loop alike."""

    def __init__(self, command_period: float, policy_period: float, lockstep: bool) -> None:
        """The periods are in s. In `lockstep`, time is exact and the caller asks at every tick."""
        if lockstep:
            self.poll_period = 0.0  # s between the calls of `claim_step`; 0 is every tick
            self._longest_wait = command_period - _ROUNDING
        elif command_period == policy_period:
            self.poll_period = command_period / 2
            self._longest_wait = command_period * _WAIT_FOR_REQUEST
        else:
            self.poll_period = command_period / 2
            self._longest_wait = command_period * _WAIT_ON_TIMER
        self._has_news = False

    def step_soon(self) -> None:
        """Make a step due whatever the time, for a request, an e-stop press, a new phase or a broken limit."""
        self._has_news = True

    def claim_step(self, since_last_step: float) -> bool:
        """Return whether a step is due, `since_last_step` seconds after the last. If so, the caller must step.

        A clock that has gone backward makes a step due too, or the motors would wait until it caught up.
        """
        can_wait = 0 <= since_last_step < self._longest_wait
        if can_wait and not self._has_news:
            return False
        self._has_news = False
        return True
