"""The supervisor's state machine. It sees the lease and the worst response, and nothing else."""

from __future__ import annotations

from enum import IntEnum
from typing import ClassVar

from sim2real_ros.safety.authority import Mode, Phase, Signals
from sim2real_ros.safety.faults import Response


class Activity(IntEnum):
    OFF = 0
    ARMED = 1
    STOPPING = 2


OFF, ARMED, STOPPING = Activity  # plain names, since looking up a member costs as much as a check
_RUN = Phase.RUN
_REFUSE = Response.REFUSE_TO_ARM
_EMERGENCY = Response.EMERGENCY_STOP
_NO_RUN = (0, 0)  # a run and its mode; runs count from 1


class Arming:
    """Each run gets one chance to arm, and only if its preparation was seen.

    So no reset, restart or repeated lease can bring motion back: that takes a new run.
    """

    carried: ClassVar = {
        "activity": "activity",
        "mode": "mode",
        "run": "run",
        "since": "since",
        "prepared": "_prepared",
    }

    def __init__(self, ramp_time: float) -> None:
        self._ramp_time = ramp_time
        self.activity: int = OFF
        self.mode: int = Mode.SHADOW
        self.run = 0  # the last run that had its chance
        self.since = 0.0  # when the activity began
        self._prepared = _NO_RUN

    def would_arm(self, signals: Signals) -> bool:
        """Whether this step is a run's one chance."""
        return (
            self.activity == OFF
            and signals.phase == _RUN
            and signals.run > self.run
            and (signals.run, signals.mode) == self._prepared
        )

    def advance(self, now: float, signals: Signals, response: Response, latched: bool) -> None:
        if self.activity == OFF:
            if signals.phase == Phase.PREPARE:
                self._prepared = signals.run, signals.mode
            elif self.would_arm(signals):
                self.run = signals.run
                self.mode = signals.mode
                if response < _REFUSE and not latched:
                    self.activity = ARMED
                    self.since = now
            else:  # the run was called off, so a late lease cannot begin it
                self._prepared = _NO_RUN
        elif response == _EMERGENCY:
            self.activity = OFF
            self.since = now
        elif self.activity == ARMED:
            leased = signals.phase == _RUN and signals.run == self.run and signals.mode == self.mode
            if response >= _REFUSE or not leased:
                self.activity = STOPPING
                self.since = now
        elif now - self.since >= self._ramp_time:
            self.activity = OFF
            self.since = now
