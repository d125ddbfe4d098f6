"""The policy, the supervisor and a simulated robot in one process, on the simulator's clock.

It issues its own leases in place of the gate manager, so its runs earn no clearance.
"""

from __future__ import annotations

import functools
import math
import time
from collections.abc import Sequence
from pathlib import Path

from sim2real_ros.control.journal import Journal
from sim2real_ros.control.lease import Lease, LeaseWatch
from sim2real_ros.control.policy_loop import PolicyLoop
from sim2real_ros.control.step_schedule import StepSchedule
from sim2real_ros.control.supervisor_loop import SupervisorLoop
from sim2real_ros.deployment.fingerprint import fingerprint
from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.record.cycles import GATES, POLICY, SUPERVISOR
from sim2real_ros.record.events import Event
from sim2real_ros.record.header import describe_deployment, describe_run
from sim2real_ros.record.header_fields import RunHeader
from sim2real_ros.record.writer import RunWriter
from sim2real_ros.robot.quantities import Array
from sim2real_ros.safety.arming import Activity
from sim2real_ros.safety.authority import Mode, Phase
from sim2real_ros.safety.faults import MILD
from sim2real_ros.sim.robot import SimulatedRobot
from sim2real_ros.sim.witness import Witness
from sim2real_ros.wire.commands import Tag

PREPARE_TIME = 0.1  # s that a run spends being prepared, at least
LONGEST_REST = 10.0  # s that a log waits for a stopped robot to come to rest
_ROUNDING = 1e-9  # of a time in s, or of a count of ticks


class Lockstep:
    """Runs the whole control loop, one state period per `tick`.

    Each stage of a tick is a method, so that a subclass can inject a fault or a delay there.
    """

    def __init__(
        self, deployment: Deployment, robot: SimulatedRobot | None = None, logged: bool = False
    ) -> None:
        """Only a `logged` loop builds the records that a log needs."""
        self.deployment = deployment
        self.robot = robot or SimulatedRobot(deployment)
        self.assembler = deployment.new_assembler()
        self.state = self.assembler.state
        self.goal: Sequence[float] | Array | None = None  # sent to the policy at every tick
        self.events: list[Event] = []  # of the current run
        # The next four go into each lease.
        self.run = 0
        self.mode = Mode.SHADOW
        self.phase = Phase.IDLE
        self.halting = False
        self.leases = LeaseWatch("", deployment.settings.safety.timeouts.lease)
        self.writer: RunWriter | None = None
        self._journal = Journal(GATES, self._event)
        policy_journal = self._new_loop_journal(POLICY, logged)
        supervisor_journal = self._new_loop_journal(SUPERVISOR, logged)
        self.policy = PolicyLoop(
            deployment, self.state, self.leases, policy_journal, self.request, self.now, self.stamp
        )
        self.guard = SupervisorLoop(
            deployment, self.state, self.leases, supervisor_journal, self.actuate, self.stamp
        )
        self.supervisor = self.guard.supervisor
        limits = deployment.limits
        self._step_schedule = StepSchedule(limits.command_period, limits.policy_period, lockstep=True)

    def now(self) -> float:
        """Return the time on the steady clock, in s. Here it is the simulator's."""
        return self.robot.time

    def stamp(self) -> float:
        """Return the time on the clock that stamps messages, in s."""
        return self.robot.time

    @property
    def armed(self) -> bool:
        """Return whether the supervisor is armed."""
        return self.supervisor.arming.activity == Activity.ARMED

    @property
    def stops(self) -> list[str]:
        """Return a sentence for each thing that stopped the run, or kept it from starting."""
        found = [event for event in self.events if event["kind"] in ("fault", "refused")]
        return [event["text"] for event in found if event.get("response") not in MILD]

    def tick(self) -> None:
        """Run every stage once, from the sensors to the physics."""
        self.sense()
        self.renew()
        self.operate()
        self.decide()
        self.supervise()
        self.advance()

    def sense(self) -> None:
        """Read the robot's sensors into `state`."""
        self.robot.read().deliver(self.assembler, self.stamp(), self.now())

    def renew(self) -> None:
        """Issue the next lease, as the gate manager would."""
        serial = self.leases.lease.serial + 1
        lease = Lease(self.run, self.mode, self.phase, serial=serial, halting=self.halting)
        self.leases.hear(lease, self.now())

    def operate(self) -> None:
        """Send the goal and the e-stop's heartbeat, as an operator would."""
        if self.goal is not None and self.policy.goals is not None:
            self.policy.goals.hear(self.goal, self.now())
        for source in range(len(self.deployment.settings.topics.estops)):
            self.guard.estops.hear(source, False, self.now())

    def decide(self) -> None:
        """Step the policy if this is the tick nearest to its due time. Its request goes to `request`."""
        self.policy.poll(self.robot.period / 2)

    def request(self, stamp: float, tag: Tag, command: Array) -> None:
        """Pass the policy's request to the supervisor."""
        if self.guard.hear_request(stamp, tag, command, self.now()):
            self._step_schedule.step_soon()

    def supervise(self) -> None:
        """Step the supervisor if a step is due. Its command goes to `actuate`."""
        now = self.now()
        if self.supervisor.signals.phase != self.phase:
            self._step_schedule.step_soon()
        if self._step_schedule.claim_step(now - self.guard.stepped_at):
            self.guard.step(now)

    def actuate(self, stamp: float, tag: Tag, command: Array) -> None:
        """Pass the supervisor's command to the robot."""
        if tag.run == self.run:  # the robot was put back since any earlier run
            self.robot.command(command)

    def advance(self) -> None:
        """Advance the physics, and so the clock, by one state period."""
        self.robot.advance()

    def wait(self, seconds: float) -> None:
        """Tick until `seconds` of simulated time have passed."""
        ticks = math.ceil(seconds / self.robot.period - _ROUNDING)
        for _ in range(ticks):
            self.tick()

    def start(self, mode: Mode, log: Path | None = None) -> bool:
        """Put the robot at its start and begin a run. Return whether the supervisor armed.

        With `log`, the run is written to that file.
        """
        self.run += 1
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
        """Stop the run in the ordinary way, tick to the end of the ramp, and close the log.

        With `until_rest`, the log goes on until the robot is at rest. Return False if that took too long.
        """
        if self.armed and self.mode != Mode.SHADOW and self.deployment.halt_time:
            self._halt_base()
        reason = "The time was up." if self.armed else "The supervisor stopped."
        self._journal.event("stop", self.now(), text=reason)
        self.phase = Phase.STOP
        self.tick()
        while self.supervisor.arming.activity != Activity.OFF:
            self.tick()
        rested = True
        if until_rest and self.mode != Mode.SHADOW:
            rested = self._wait_for_rest()
        self.phase = Phase.CLOSE
        self.tick()
        self._journal.end(self.now())
        self.phase = Phase.IDLE
        if self.writer is not None:
            self.writer.close({})
            self.writer = None
        return rested

    def _halt_base(self) -> None:
        """Give the policy a goal of zero for the halt time, since a ramp in mid-stride would trip the robot."""
        self._journal.event("halt", self.now(), text="The robot is coming to rest.")
        self.halting = True
        end = self.now() + self.deployment.halt_time
        while self.armed and self.now() < end - _ROUNDING:
            self.tick()

    def _wait_for_rest(self) -> bool:
        witness = Witness(self.deployment)
        end = self.now() + LONGEST_REST
        while self.now() < end:
            self.robot.show(witness)
            if witness.at_rest:
                return True
            self.tick()
        return False

    def _header(self) -> RunHeader:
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

    def _new_loop_journal(self, source: str, logged: bool) -> Journal:
        send_record = functools.partial(self._record, source) if logged else None
        return Journal(source, self._event, send_record)

    def _event(self, event: Event) -> None:
        self.events.append(event)
        if self.writer is not None:
            self.writer.event(event)

    def _record(self, source: str, data: bytes) -> None:
        if self.writer is not None:
            self.writer.record(source, data)
