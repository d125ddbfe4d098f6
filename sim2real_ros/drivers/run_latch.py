"""Which runs' commands the motors still take. The drivers and the simulated robot share it."""

from __future__ import annotations

from sim2real_ros.control.lease import Lease
from sim2real_ros.safety.authority import Mode, Phase, Posture

_NO_RUN = -1


class RunLatch:
    """Bars the commands of a run that the deadman has ended, or that a later run has followed."""

    def __init__(self, first: int = 0) -> None:
        self._earliest_allowed = first
        self._last_obeyed = _NO_RUN
        self._last_ended = _NO_RUN  # the latest run that the gate manager has closed
        self.mode = Mode.POWERED  # of the latest lease; its envelope bounds the speed of smoothed targets

    @property
    def run_ended(self) -> bool:
        """Return whether the commands are those of a run that has ended, and so are its safe state."""
        return 0 <= self._last_obeyed <= self._last_ended

    def hear(self, lease: Lease) -> None:
        """Learn from the gate manager's lease which runs have ended."""
        self.mode = lease.mode
        if lease.posture != Posture.NONE:  # the supervisor may still hold the robot up, or be laying it down
            return
        if lease.phase in (Phase.CLOSE, Phase.IDLE):
            self._last_ended = lease.run
        else:
            self._last_ended = lease.run - 1

    def admits(self, run: int) -> bool:
        """Return whether a command of `run` may reach the motors. If so, bar every earlier run from now on."""
        if run < self._earliest_allowed:
            return False
        self._earliest_allowed = run
        self._last_obeyed = run
        return True

    def trip(self) -> None:
        """Bar the run that was last obeyed, which the deadman has ended."""
        self._earliest_allowed = max(self._earliest_allowed, self._last_obeyed + 1)

    def problem(self, lease: Lease) -> str:
        """Return why the lease's commands do not reach the motors, or ''. A stop's ramp is part of its run."""
        needs_motors = lease.mode != Mode.SHADOW and lease.phase in (Phase.PREPARE, Phase.RUN, Phase.STOP)
        if not needs_motors or lease.run >= self._earliest_allowed:
            return ""
        if lease.run == self._last_obeyed and lease.phase != Phase.PREPARE:
            return "Its deadman has tripped: commands came too late."
        return f"It has already seen run {max(self._last_obeyed, lease.run)}. Restart it with the new ledger."
