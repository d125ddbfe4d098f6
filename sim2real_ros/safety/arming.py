"""The supervisor's state machine. It sees the lease and the worst response, and nothing else.

From      To        When
OFF       ARMED     a prepared run begins, with no latched stop and no fault that bars arming
ARMED     STOPPING  the lease ends, or a fault calls for a controlled stop
STOPPING  OFF       the ramp is over
any       OFF       a fault calls for an emergency stop
"""

from __future__ import annotations

from enum import IntEnum
from typing import ClassVar

from sim2real_ros.safety.authority import Mode, Phase, Signals
from sim2real_ros.safety.faults import Response


class Activity(IntEnum):
    """What the supervisor is doing: keeping the safe state, following the policy, or ramping down."""

    OFF = 0
    ARMED = 1
    STOPPING = 2


# Plain names, since a step compares with them many times, and looking up a member costs as much as a check.
OFF = Activity.OFF
ARMED = Activity.ARMED
STOPPING = Activity.STOPPING

_NO_RUN = (0, Mode.SHADOW.value)  # a run and its mode; runs count from 1


class Arming:
    """Gives each run one chance to arm, and only if its preparation was seen.

    So no reset, restart or repeated lease can bring motion back: that takes a new run.
    """

    saved_fields: ClassVar = {
        "activity": "activity",
        "mode": "mode",
        "run": "run",
        "since": "since",
        "prepared": "_prepared",
    }

    def __init__(self, ramp_time: float) -> None:
        """`ramp_time` is how long STOPPING lasts, in s."""
        self._ramp_time = ramp_time
        self.activity: int = OFF
        self.run = 0  # the last run that had its chance
        self.mode: int = Mode.SHADOW  # of that run
        self.since = 0.0  # when the activity began
        self._prepared = _NO_RUN

    def would_arm(self, signals: Signals) -> bool:
        """Return whether this step is a run's one chance to arm."""
        return (
            self.activity == OFF
            and signals.phase == Phase.RUN
            and signals.run > self.run
            and (signals.run, signals.mode) == self._prepared
        )

    def advance(self, now: float, signals: Signals, response: Response, latched: bool) -> None:
        """Make at most one transition.

        `response` is the most severe of the present faults'. `latched` says that an earlier stop awaits a reset.
        """
        if self.activity == OFF:
            self._advance_while_off(now, signals, response, latched)
        elif response == Response.EMERGENCY_STOP:
            self._enter(OFF, now)
        elif self.activity == ARMED:
            same_run = signals.run == self.run and signals.mode == self.mode
            leased = same_run and signals.phase == Phase.RUN
            if response >= Response.REFUSE_TO_ARM or not leased:
                self._enter(STOPPING, now)
        elif now - self.since >= self._ramp_time:
            self._enter(OFF, now)

    def _advance_while_off(self, now: float, signals: Signals, response: Response, latched: bool) -> None:
        if signals.phase == Phase.PREPARE:
            self._prepared = (signals.run, signals.mode)
        elif self.would_arm(signals):
            # The run has used its chance, whether or not it arms.
            self.run = signals.run
            self.mode = signals.mode
            if response < Response.REFUSE_TO_ARM and not latched:
                self._enter(ARMED, now)
        else:
            # The run was called off, so a late lease cannot begin it.
            self._prepared = _NO_RUN

    def _enter(self, activity: Activity, now: float) -> None:
        self.activity = activity
        self.since = now
