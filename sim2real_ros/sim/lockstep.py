"""The whole loop in one process, on the simulator's clock. It stands in for the gates, and earns no clearance."""

from __future__ import annotations

import functools
import math
import time
from collections.abc import Sequence
from pathlib import Path

from sim2real_ros.control.journal import Event, Journal
from sim2real_ros.control.lease import Lease, LeaseWatch
from sim2real_ros.control.policy_loop import PolicyLoop
from sim2real_ros.control.supervisor_loop import SupervisorLoop
from sim2real_ros.deployment.fingerprint import fingerprint
from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.record.cycles import GATES, POLICY, SUPERVISOR
from sim2real_ros.record.header import describe_deployment, describe_run
from sim2real_ros.record.writer import RunWriter
from sim2real_ros.robot.quantities import Array
from sim2real_ros.safety.arming import Activity
from sim2real_ros.safety.authority import Mode, Phase
from sim2real_ros.safety.faults import MILD
from sim2real_ros.sim.robot import SimulatedRobot
from sim2real_ros.sim.witness import Witness
from sim2real_ros.wire.commands import Tag

PREPARE_TIME = 0.1  # s
LONGEST_REST = 10.0  # s that a log waits for a stopped robot to come to rest


class Lockstep:
    """Each `tick` is one state period. Each stage is a method, so that a drill can get in between."""

    def __init__(
        self, deployment: Deployment, robot: SimulatedRobot | None = None, logged: bool = False
    ) -> None:
        """Only a `logged` loop builds the records that a log needs."""
        self.deployment = deployment
        self.robot = robot or SimulatedRobot(deployment)
        self.assembler = deployment.new_assembler()
        self.state = self.assembler.state
        self.goal: Sequence[float] | Array | None = None
        self.events: list[Event] = []  # of the current run
        self.run = 0
        self.mode = Mode.SHADOW
        self.phase = Phase.IDLE
        self.halting = False
        self.leases = LeaseWatch("", deployment.settings.safety.timeouts.lease)
        self.writer: RunWriter | None = None
        self._journal = Journal(GATES, self._event)
        journals = [
            Journal(source, self._event, functools.partial(self._record, source) if logged else None)
            for source in (POLICY, SUPERVISOR)
        ]
        self.policy = PolicyLoop(
            deployment, self.state, self.leases, journals[0], self.request, self.now, self.stamp
        )
        self.guard = SupervisorLoop(
            deployment, self.state, self.leases, journals[1], self.actuate, self.stamp
        )
        self.supervisor = self.guard.supervisor
        self._requested = False

    def now(self) -> float:
        return self.robot.time

    def stamp(self) -> float:
        """The clock that stamps messages."""
        return self.robot.time

    @property
    def armed(self) -> bool:
        return self.supervisor.arming.activity == Activity.ARMED

    @property
    def stops(self) -> list[str]:
        """What stopped the run, or kept it from starting."""
        found = [event for event in self.events if event["kind"] in ("fault", "refused")]
        return [event["text"] for event in found if event.get("response") not in MILD]

    def tick(self) -> None:
        self.sense()
        self.renew()
        self.operate()
        self.decide()
        self.supervise()
        self.advance()

    def sense(self) -> None:
        self.robot.read().deliver(self.assembler, self.stamp(), self.now())

    def renew(self) -> None:
        serial = self.leases.lease.serial + 1
        self.leases.hear(
            Lease(self.run, self.mode, self.phase, serial=serial, halting=self.halting), self.now()
        )

    def operate(self) -> None:
        """The operator's side: the goal, and the e-stop's heartbeat."""
        if self.goal is not None and self.policy.goals is not None:
            self.policy.goals.hear(self.goal, self.now())
        for source in range(len(self.deployment.settings.topics.estops)):
            self.guard.estops.hear(source, False, self.now())

    def decide(self) -> None:
        self.policy.poll(self.robot.period / 2)

    def request(self, stamp: float, tag: Tag, command: Array) -> None:
        self._requested |= self.guard.hear_request(stamp, tag, command, self.now())

    def supervise(self) -> None:
        due = self.now() - self.guard.stepped_at >= self.deployment.limits.command_period - 1e-9
        if self._requested or due or self.supervisor.signals.phase != self.phase:
            self._requested = False
            self.guard.step(self.now())

    def actuate(self, stamp: float, tag: Tag, command: Array) -> None:
        if tag.run == self.run:  # the robot was put back since any earlier run
            self.robot.command(command)

    def advance(self) -> None:
        self.robot.advance()

    def wait(self, seconds: float) -> None:
        for _ in range(math.ceil(seconds / self.robot.period - 1e-9)):
            self.tick()

    def start(self, mode: Mode, log: Path | None = None) -> bool:
        """Put the robot at its start and begin a run. False if the supervisor refuses to arm."""
        self.run = self.run + 1
        self.mode = mode
        self.phase = Phase.PREPARE
        self.events = []
        self.halting = False
        self.robot.reset(tethered=mode == Mode.TETHERED)
        if log is not None:
            self.writer = RunWriter(log, self._header(), self.deployment.text)
        self._journal.begin(self.run)
        self.wait(max(PREPARE_TIME, self.deployment.limits.policy_period))
        self.phase = Phase.RUN
        self.tick()
        return self.armed

    def finish(self, until_rest: bool = False) -> bool:
        """An ordinary stop, to the end of its ramp, and the end of the log.

        With `until_rest`, the log goes on until the robot is at rest. False if it was not, in time.
        """
        if self.armed and self.mode != Mode.SHADOW and self.deployment.halt_time:
            self._journal.event("halt", self.now(), text="The robot is coming to rest.")
            self.halting, until = True, self.now() + self.deployment.halt_time
            while self.armed and self.now() < until - 1e-9:
                self.tick()
        self._journal.event(
            "stop", self.now(), text="The time was up." if self.armed else "The supervisor stopped."
        )
        self.phase = Phase.STOP
        self.tick()
        while self.supervisor.arming.activity != Activity.OFF:
            self.tick()
        rested = not until_rest or self.mode == Mode.SHADOW or self._wait_for_rest()
        self.phase = Phase.CLOSE
        self.tick()
        self._journal.end(self.now())
        self.phase = Phase.IDLE
        if self.writer is not None:
            self.writer.close({})
            self.writer = None
        return rested

    def _wait_for_rest(self) -> bool:
        witness = Witness(self.deployment)
        end = self.now() + LONGEST_REST
        while self.now() < end:
            self.robot.show(witness)
            if witness.at_rest:
                return True
            self.tick()
        return False

    def _header(self) -> dict[str, object]:
        return {
            **describe_deployment(self.deployment, fingerprint(self.deployment)),
            **describe_run(self.deployment, self.run, self.mode),
            "clock": "lockstep",
            "clock_offset": 0.0,
            "started": time.time(),
            "simulator": self.robot.physics.release,
            "simulator_step": self.robot.physics.step_size,
            "ledger": "",
        }

    def _event(self, event: Event) -> None:
        self.events.append(event)
        if self.writer is not None:
            self.writer.event(event)

    def _record(self, source: str, data: bytes) -> None:
        if self.writer is not None:
            self.writer.record(source, data)
