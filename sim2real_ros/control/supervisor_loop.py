"""What reaches the supervisor, when it steps, and what it puts on record."""

from __future__ import annotations

import math
from collections.abc import Callable

from sim2real_ros.control.journal import Journal
from sim2real_ros.control.lease import LeaseWatch
from sim2real_ros.control.policy_loop import SendCommand
from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.record.cycles import SupervisorRecord
from sim2real_ros.record.memory import save_memory
from sim2real_ros.robot.quantities import Array
from sim2real_ros.robot.state import JOINTS, RobotState
from sim2real_ros.safety.arming import Activity
from sim2real_ros.safety.authority import EstopSources, Phase
from sim2real_ros.safety.faults import Fault
from sim2real_ros.safety.supervisor import Supervisor
from sim2real_ros.wire.commands import Tag


class SupervisorLoop:
    def __init__(
        self,
        deployment: Deployment,
        state: RobotState,
        leases: LeaseWatch,
        journal: Journal,
        send: SendCommand,
        stamp_clock: Callable[[], float],
    ) -> None:
        self.supervisor = Supervisor(deployment.limits, state)
        self.estops = EstopSources(
            len(deployment.settings.topics.estops), deployment.settings.safety.timeouts.estop
        )
        self.stepped_at = -math.inf
        self.leaving = False  # the process is shutting down, so whatever the lease says, stop
        self._leases = leases
        self._journal = journal
        self._send = send
        self._stamp_clock = stamp_clock
        self._max_latency = deployment.limits.max_latency
        self._record = SupervisorRecord(self.supervisor)
        self._reported: set[tuple[Fault, str]] = set()

    def hear_request(self, stamp: float, tag: Tag, command: Array, now: float) -> bool:
        """Take a request, unless it is late, repeated, overtaken or for another run. True if taken."""
        supervisor = self.supervisor
        signals = self.supervisor.signals
        if tag.cycle < 0:
            if supervisor.arming.activity != Activity.ARMED:
                signals.policy_time = now
            return False
        if tag.run != self._leases.lease.run or (
            tag.run == signals.request_run and tag.cycle <= signals.cycle
        ):
            return False
        # Both stamps are the driver's, so this holds between machines, and whatever its clock reads.
        if stamp and supervisor.state.stamp[JOINTS] - stamp > self._max_latency + 1e-9:
            return False
        supervisor.request[...] = command
        signals.request_run, signals.cycle, signals.outside, signals.no_goal = tag
        signals.policy_time = now
        return True

    def step(self, now: float) -> None:
        supervisor = self.supervisor
        signals = self.supervisor.signals
        journal = self._journal
        lease = self._leases.lease
        signals.run = lease.run
        signals.mode = lease.mode
        signals.lease_time = self._leases.time
        signals.phase = Phase.STOP if self.leaving and lease.phase == Phase.RUN else lease.phase
        self.estops.report(signals, now)
        before = supervisor.arming.activity
        arming = supervisor.arming.would_arm(signals)
        if arming:
            journal.begin(lease.run)
            journal.event("begin", now, memory=save_memory(supervisor))
            self._reported = set()
        sent = supervisor.step(now)
        if sent:
            cycle = signals.cycle if signals.request_run == supervisor.arming.run else -1
            self._send(self._stamp_clock(), Tag(supervisor.arming.run, cycle), supervisor.applied)
        self.stepped_at = now
        if journal.open:
            self._put_on_record(now, sent, before, arming)

    def reset(self, now: float) -> list[str]:
        """Judged on a fresh step. Returns why not."""
        self.step(now)
        self._journal.event("reset", now, step=self._journal.records)
        return self.supervisor.reset()

    def _put_on_record(self, now: float, sent: bool, before: int, arming: bool) -> None:
        supervisor = self.supervisor
        journal = self._journal
        activity = self.supervisor.arming.activity
        if journal.wants_records:
            journal.record(self._record.encode(journal.run, journal.records, now, self._stamp_clock(), sent))
        if arming and activity == Activity.OFF:
            journal.event("refused", now, text=" ".join(supervisor.obstacles()))
        elif activity != before:
            journal.event("activity", now, text=Activity(activity).name.lower())
        if before != Activity.OFF:
            for finding in supervisor.findings:
                if (finding.fault, finding.subject) not in self._reported and len(self._reported) < 1000:
                    self._reported.add((finding.fault, finding.subject))
                    fault = finding.fault
                    journal.event(
                        "fault", now, fault=fault.label, response=fault.response.label, text=str(finding)
                    )
        over = self._leases.phase(now) not in (Phase.RUN, Phase.STOP) or self._leases.lease.run != journal.run
        if over and activity == Activity.OFF:
            journal.end(now)
