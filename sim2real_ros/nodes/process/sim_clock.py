"""An outside simulator's /clock, and timers that follow it."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

from sim2real_ros.wire.cdr import Cursor, decoder

CLOCK_TOPIC = "/clock"
# s of real time. While the clock is slow or paused, each timer still runs this often, with no time passing.
# So every process goes on sending its status, and one that dies is missed.
IDLE_PERIOD = 0.1
_ROUNDING = 1e-6  # s


@decoder
def decode_clock(data: bytes) -> float:
    """Return the time in a rosgraph_msgs/Clock, in s."""
    return Cursor(data).time()


@dataclass
class _Timer:
    period: float  # s of simulated time
    callback: Callable[[], object]
    due_at: float = 0.0
    ran_at: float = -math.inf  # in real time


class SimClock:
    """Give it each message of CLOCK_TOPIC in `hear`, and call `idle` twice per IDLE_PERIOD."""

    def __init__(self, longest_step: float, real_clock: Callable[[], float] = time.monotonic) -> None:
        """A clock that never steps by `longest_step` seconds or less is too coarse to run by."""
        self.stamp = 0.0  # s: the simulator's time
        self.time = 0.0  # s: the same, but it never goes back
        self._longest_step = longest_step
        self._real_clock = real_clock
        self._timers: list[_Timer] = []
        self._heard = False
        self._shortest_step = math.inf
        self._offset = 0.0  # s by which the simulator's time has gone back

    def every(self, period: float, callback: Callable[[], object]) -> None:
        """Call `callback` once per `period` seconds of simulated time, and at most once per step of the clock."""
        self._timers.append(_Timer(period, callback))

    def problem(self) -> str:
        """Return why no run can go by this clock, or ''."""
        if self._offset:  # processes that start from now on would count from another zero
            return f"The time on {CLOCK_TOPIC} went back. Restart the stack after a reset of the simulator."
        if self._shortest_step == math.inf:
            return (
                f"No time passes on {CLOCK_TOPIC}, which runtime.use_sim_time follows. Start the simulator."
            )
        if self._shortest_step > self._longest_step + _ROUNDING:
            return (
                f"The time on {CLOCK_TOPIC} steps by {self._shortest_step:.3g} s, and must step by "
                f"{self._longest_step:g} s or less. Have the simulator publish it more often."
            )
        return ""

    def hear(self, data: bytes) -> None:
        """Take the simulator's time, and run the timers that are due."""
        stamp = decode_clock(data)
        step = stamp - self.stamp
        if self._heard and step < 0:
            self._offset -= step
        elif self._heard and step > 0:
            self._shortest_step = min(self._shortest_step, step)
        self._heard = True
        self.stamp = stamp
        self.time = max(self.time, stamp + self._offset)
        for timer in self._timers:
            if self.time >= timer.due_at - _ROUNDING:
                timer.due_at += timer.period
                if timer.due_at <= self.time:  # it does not make up for the calls that it missed
                    timer.due_at = self.time + timer.period
                self._run(timer)

    def idle(self) -> None:
        """Run the timers that the simulator has kept waiting in real time."""
        for timer in self._timers:
            if self._real_clock() - timer.ran_at >= timer.period + IDLE_PERIOD:
                self._run(timer)

    def _run(self, timer: _Timer) -> None:
        timer.ran_at = self._real_clock()
        timer.callback()
