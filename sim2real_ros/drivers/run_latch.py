"""Which runs' commands the motors still take. The drivers and the simulated robot share it."""

from __future__ import annotations

from sim2real_ros.control.lease import Lease
from sim2real_ros.safety.authority import Mode, Phase


class RunLatch:
    """Runs only go forward: one that the deadman ended, or that a later one followed, stays over."""

    def __init__(self, first: int = 0) -> None:
        self._first = first  # the earliest run that is still obeyed
        self._last = -1  # that was obeyed
        self._ended = -1  # the latest that the gate manager has closed

    @property
    def resting(self) -> bool:
        """The commands are those of a run that has ended, so they are its safe state."""
        return 0 <= self._last <= self._ended

    def hear(self, lease: Lease) -> None:
        self._ended = lease.run if lease.phase in (Phase.CLOSE, Phase.IDLE) else lease.run - 1

    def admits(self, run: int) -> bool:
        """Ask for each command."""
        if run < self._first:
            return False
        self._first = self._last = run
        return True

    def trip(self) -> None:
        """The deadman has ended the run that was last obeyed."""
        self._first = max(self._first, self._last + 1)

    def problem(self, lease: Lease) -> str:
        """Why the lease's commands do not reach the motors. The ramp of a stop is part of its run."""
        wanted = lease.mode != Mode.SHADOW and lease.phase in (Phase.PREPARE, Phase.RUN, Phase.STOP)
        if not wanted or lease.run >= self._first:
            return ""
        if lease.run == self._last and lease.phase != Phase.PREPARE:
            return "Its deadman has tripped: commands came too late."
        return f"It has already seen run {max(self._last, lease.run)}. Restart it with the new ledger."
