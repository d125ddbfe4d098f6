"""The supervisor's state machine. It sees the lease and the worst response, and nothing else.

From      To        When
OFF       ARMED     a prepared run begins, with no latched stop and no fault that bars arming
ARMED     ARMED     a prepared run takes over, with another policy
ARMED     STOPPING  the lease ends, or a fault calls for a controlled stop
STOPPING  OFF       the ramp is over
any       OFF       a fault calls for an emergency stop

`posture_arming` adds the transitions of a robot that stands up and lies down.
"""

from __future__ import annotations

from enum import IntEnum
from typing import ClassVar

from sim2real_ros.safety.authority import Mode, Phase, Signals
from sim2real_ros.safety.faults import Response


class Activity(IntEnum):
    """What the supervisor is doing: keeping the safe state, following the policy, ramping down, or a posture."""

    OFF = 0
    ARMED = 1
    STOPPING = 2
    STANDING_UP = 3
    STANDING = 4
    SETTLING = 5  # from the policy's last command to standing
    LYING_DOWN = 6


# Plain names, since a step compares with them many times, and looking up a member costs as much as a check.
OFF = Activity.OFF
ARMED = Activity.ARMED
STOPPING = Activity.STOPPING
STANDING = Activity.STANDING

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
        self.refused = False  # the last step turned a run's request to move down
        self._prepared = _NO_RUN

    def would_arm(self, signals: Signals) -> bool:
        """Return whether this step is a run's one chance to arm."""
        is_new_run = signals.run > self.run
        if not is_new_run or signals.phase != Phase.RUN:
            return False
        prepared = (signals.next_run, signals.next_mode) if self.activity == ARMED else self._prepared
        return (signals.run, signals.mode) == prepared and self._may_begin_here(signals)

    def advance(self, now: float, signals: Signals, response: Response, latched: bool) -> None:
        """Make at most one transition.

        `response` is the most severe of the present faults'. `latched` says that a stop awaits a reset.
        """
        activity_before = self.activity
        self.refused = False
        if self.would_arm(signals):
            # The run has used its chance, whether or not it arms.
            self.run = signals.run
            self.mode = signals.mode
            self._begin(now, signals, allowed=response < Response.REFUSE_TO_ARM and not latched)
        else:
            self._note_preparation(signals)

        if self.activity == OFF or self.activity != activity_before:
            return
        if response == Response.EMERGENCY_STOP:
            self._enter(OFF, now)
        else:
            self._advance_while_on(now, signals, response, latched)

    def _may_begin_here(self, signals: Signals) -> bool:
        if self.activity == ARMED:  # the motors pass from policy to policy, never to or from a shadow run
            return Mode.SHADOW not in (self.mode, signals.mode)
        return self.activity == OFF

    def _note_preparation(self, signals: Signals) -> None:
        if signals.phase == Phase.PREPARE and self.activity != ARMED and self._may_begin_here(signals):
            self._prepared = (signals.run, signals.mode)
        else:
            # The run was called off, so a late lease cannot begin it.
            self._prepared = _NO_RUN

    def _begin(self, now: float, signals: Signals, allowed: bool) -> None:
        self.refused = not allowed
        if allowed:
            self._enter(ARMED, now)

    def _advance_while_on(self, now: float, signals: Signals, response: Response, latched: bool) -> None:
        if self.activity == STOPPING:
            if now - self.since >= self._ramp_time:
                self._enter(OFF, now)
        elif response >= Response.REFUSE_TO_ARM or self.refused or not self._lets_policy_go_on(signals):
            self._stop_policy(now, signals, latched)

    def _is_leased(self, signals: Signals) -> bool:
        return signals.phase == Phase.RUN and signals.run == self.run and signals.mode == self.mode

    def _lets_policy_go_on(self, signals: Signals) -> bool:
        return self._is_leased(signals)

    def _stop_policy(self, now: float, signals: Signals, latched: bool) -> None:
        self._enter(STOPPING, now)

    def _enter(self, activity: Activity, now: float) -> None:
        self.activity = activity
        self.since = now
