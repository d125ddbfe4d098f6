"""How a log's clocks are off, how to undo that, and what to call it."""

from __future__ import annotations

import dataclasses
import math
from dataclasses import dataclass

import numpy as np

from sim2real_ros.lab.identify.data_faults.columns import (
    command_columns,
    restamped,
    state_columns,
    with_clock_slowed,
)
from sim2real_ros.lab.identify.data_faults.fault import DataFault
from sim2real_ros.lab.identify.data_faults.tracking import LONGEST_DELAY
from sim2real_ros.logs.recording import Recording
from sim2real_ros.robot.quantities import Array

_JUMP_MARGIN = 0.5  # s left out on each side of where a jump may be
_CANCELLED = 0.03
_ONE_CLOCK = "Stamp commands and readings with one clock, or synchronize the two with chrony or PTP."


@dataclass(frozen=True)
class ClockError:
    """The errors of a log's stamps. The commands' clock is the reference for all but `stretch`."""

    origin: float  # s: the stamp from which `rate` and `stretch` count
    rate: float = 1.0  # seconds on the readings' clock in one second on the commands'
    offset: float = 0.0  # s by which the readings are stamped too late
    jump: float = 0.0  # s by which they are later still after `jump_between`
    jump_between: tuple[float, float] = (math.inf, math.inf)  # on the readings' clock
    stretch: float = 1.0  # seconds on both clocks in one true second

    def later_by(self, seconds: float) -> ClockError:
        """Return the error with the readings stamped too late by `seconds` more."""
        return dataclasses.replace(self, offset=self.offset + seconds)

    def mend(self, log: Recording) -> Recording:
        """Return the log with true stamps. Readings near a jump are left out, as are those with no command."""
        if (self.rate, self.offset, self.jump) != (1, 0, 0):
            commands = [log.columns[name] for name in command_columns(log)]
            last = max(float(series.time[-1]) for series in commands)
            log = restamped(log, state_columns(log), lambda time: self._true_stamps(time, last))
        if self.stretch != 1:
            log = with_clock_slowed(log, log.columns, self.stretch, self.origin)
        return log

    def faults(self, start: float) -> list[DataFault]:
        """Return a fault for each error. `start` is the log's first stamp."""
        found = []
        if self.rate != 1:
            pace = f"{abs(self.rate - 1):.3%} {'faster' if self.rate > 1 else 'slower'}"
            seen = f"The readings' clock runs {pace} than the commands', so the lag between them drifts."
            found.append(DataFault("clock_rate", None, self.rate, "", seen, _ONE_CLOCK))
        # A stretch that cancels the rate says only that the wrong clock is the commands'.
        if self.stretch != 1 and abs(self.stretch * self.rate - 1) > _CANCELLED:
            seen = f"The log's stamps count {self.stretch:.4g} s for each true second."
            remedy = "Give the true `rate` or `time_unit` in the column map, or log the time of each row."
            found.append(DataFault("clock_rate", None, self.stretch, "", seen, remedy))
        if self.offset < 0:
            seen = f"The joints respond before they are commanded, by about {-self.offset:.3f} s."
            found.append(DataFault("clock_offset", None, self.offset, "s", seen, _ONE_CLOCK))
        elif self.offset > 0:
            seen = f"The motion lags its command by about {self.offset:.2f} s, over the {LONGEST_DELAY} s of a delay."
            rivals: tuple[str, ...] = ("a true delay of that length",)
            found.append(DataFault("clock_offset", None, self.offset, "s", seen, _ONE_CLOCK, rivals=rivals))
        if self.jump:
            time = sum(self.jump_between) / 2 - start
            seen = (
                f"The lag of the motion behind its command jumps by {self.jump:+.3f} s at about {time:.1f} s."
            )
            remedy = f"{_ONE_CLOCK} Do not let it be stepped during a run."
            rivals = ("a delay that changes",) if abs(self.jump) < LONGEST_DELAY else ()
            found.append(
                DataFault("clock_offset", None, self.jump, "s", seen, remedy, rivals=rivals, time=time)
            )
        return found

    def _true_stamps(self, time: Array, last_command: float) -> Array:
        first, last = self.jump_between
        stamps = self.origin + (time - self.origin) / self.rate - self.offset - self.jump * (time > first)
        unsure = (time > first - _JUMP_MARGIN) & (time < last + _JUMP_MARGIN + max(self.jump, 0))
        # Where the readings were early, they now run on past the log's last command.
        uncommanded = (stamps > last_command + LONGEST_DELAY / 3) & (stamps > time)
        return np.where(unsure | uncommanded, np.nan, stamps)
