"""The logs of a single-process loop. It writes them itself, in place of the logger."""

from __future__ import annotations

import time
from pathlib import Path

from sim2real_ros.control.lease import Lease
from sim2real_ros.deployment.fingerprint import fingerprint
from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.record.events import Event
from sim2real_ros.record.frame_messages import FrameEncoder, FrameToLog
from sim2real_ros.record.header import describe_deployment, describe_run
from sim2real_ros.record.header_fields import RunHeader
from sim2real_ros.record.writer import RunWriter, record_run
from sim2real_ros.sim.physics import Physics


def lockstep_header(deployment: Deployment, lease: Lease, physics: Physics) -> RunHeader:
    """Return the header of the lease's run, on the simulator's clock."""
    return {
        **describe_deployment(deployment, fingerprint(deployment)),
        **describe_run(deployment, lease.run, lease.mode),
        "clock": "lockstep",
        "clock_offset": 0.0,
        "started": time.time(),
        "simulator": physics.release,
        "simulator_step": physics.step_size,
        "ledger": lease.ledger,
    }


class LockstepLogs:
    """Passes each event and record to the log of its run, if that has one. Two are open at a switch."""

    def __init__(self) -> None:
        self.writers: dict[int, RunWriter] = {}  # by run
        self._encoders: dict[int, FrameEncoder] = {}  # by run

    def open(self, path: Path, deployment: Deployment, lease: Lease, physics: Physics) -> None:
        """Begin the log of the lease's run, of the policy that `deployment` describes."""
        self.writers[lease.run] = RunWriter(
            path, lockstep_header(deployment, lease, physics), deployment.text
        )
        self._encoders[lease.run] = FrameEncoder(deployment.settings.runtime.preview_budget)

    def event(self, event: Event) -> None:
        """Write an event."""
        if event["run"] in self.writers:
            self.writers[event["run"]].event(event)

    def record(self, source: str, data: bytes) -> None:
        """Write a policy cycle or a supervisor step."""
        if self.writers and (writer := self.writers.get(record_run(data))):
            writer.record(source, data)

    def frame(self, item: FrameToLog) -> None:
        """Write a camera's frame."""
        if item.run in self.writers and (data := self._encoders[item.run].encode(item)):
            self.writers[item.run].frame(data)

    def close(self, run: int) -> None:
        """Finish the log of `run`, if it has one."""
        if run in self.writers:
            self._encoders.pop(run, None)
            self.writers.pop(run).close({})
