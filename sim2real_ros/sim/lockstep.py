"""The policy, the supervisor and a simulated robot in one process, on the simulator's clock.

It issues its own leases in place of the gate manager, so its runs earn no clearance.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from pathlib import Path

from sim2real_ros.camera.frame import Pixels
from sim2real_ros.control.journal import Journal
from sim2real_ros.control.lease import Lease, LeaseWatch
from sim2real_ros.control.policy_loop import PolicyLoop
from sim2real_ros.control.policy_loops import PolicyLoops
from sim2real_ros.control.step_schedule import StepSchedule
from sim2real_ros.control.supervisor_loop import SupervisorLoop
from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.deployment.policies import NamedPolicy
from sim2real_ros.deployment.policy_entries import MAIN
from sim2real_ros.gates.switching import SWITCH_PATIENCE
from sim2real_ros.record.cycles import GATES, POLICY, SUPERVISOR
from sim2real_ros.record.events import Event
from sim2real_ros.robot.quantities import Array
from sim2real_ros.safety.arming import ARMED, Activity
from sim2real_ros.safety.authority import Mode, Phase, Posture
from sim2real_ros.safety.faults import MILD
from sim2real_ros.safety.supervisor import Supervisor
from sim2real_ros.sim.lockstep_logs import LockstepLogs
from sim2real_ros.sim.robot import SimulatedRobot
from sim2real_ros.sim.witness import Witness
from sim2real_ros.wire.commands import Tag

STANDING_TIME = 0.5  # s for which a robot stands before its policy, and before it lies down
PREPARE_TIME = 0.1  # s that a run spends being prepared, at least
LONGEST_REST = 10.0  # s that a log waits for a stopped robot to come to rest
_ROUNDING = 1e-9  # of a time in s, or of a count of ticks


class Lockstep:
    """Runs the whole control loop, one state period per `tick`.

    Each stage of a tick is a method, so that a subclass can inject a fault or a delay there.
    """

    def __init__(
        self,
        deployment: Deployment,
        robot: SimulatedRobot | None = None,
        logged: bool = False,
        policies: dict[str, NamedPolicy] | None = None,
    ) -> None:
        """Only a `logged` loop builds the records that a log needs. Without `policies`, only the main one runs."""
        self.policies = policies or {MAIN: NamedPolicy(deployment)}
        self.deployment = deployment
        self.robot = robot or SimulatedRobot(deployment)
        self.assembler = deployment.new_assembler()
        self.state = self.assembler.state
        self.goal: Sequence[float] | Array | None = None  # sent to the policy at every tick
        self.events: list[Event] = []  # of the current run
        self.stays = False  # a run finds the robot where the last one left it, and not at its start
        self.watchers: list[Callable[[], None]] = []  # each is called after the physics of every tick
        # These go into each lease.
        self.run = 0
        self.mode = Mode.SHADOW
        self.phase = Phase.IDLE
        self.halting = False
        self.policy_name = MAIN
        self.posture = Posture.NONE
        self.upcoming: Lease | None = None

        self.leases = LeaseWatch("", deployment.settings.safety.timeouts.lease)
        self._issued: tuple[Lease, tuple[object, ...]] | None = None  # the last lease, and what went into it
        self._estop_sources = range(len(deployment.settings.topics.estops))
        self.logs = LockstepLogs()
        self._placed_for = 0  # the last run for which the robot was put at its start
        self._last_number = 0  # that a run has used
        self._journal = Journal(GATES, self._event)
        policy_journal = self._new_loop_journal(POLICY, logged)
        supervisor_journal = self._new_loop_journal(SUPERVISOR, logged)
        self.policy_loops = PolicyLoops(
            self.policies, self.state, self.leases, policy_journal, self.request, self.now, self.stamp
        )
        self.guard = SupervisorLoop(
            deployment, self.state, self.leases, supervisor_journal, self.actuate, self.stamp, self.policies
        )
        limits = deployment.limits
        self._step_schedule = StepSchedule(limits.command_period, limits.policy_period, lockstep=True)

    def now(self) -> float:
        """Return the time on the steady clock, in s. Here it is the simulator's."""
        return self.robot.time

    def stamp(self) -> float:
        """Return the time on the clock that stamps messages, in s."""
        return self.robot.time

    @property
    def policy(self) -> PolicyLoop:
        """Return the loop of the policy that has the robot."""
        return self.policy_loops.by_name[self.policy_name]

    @property
    def supervisor(self) -> Supervisor:
        """Return the supervisor that has the robot."""
        return self.guard.supervisor

    @property
    def activity(self) -> int:
        """Return what the supervisor is doing."""
        return self.supervisor.arming.activity

    @property
    def armed(self) -> bool:
        """Return whether the supervisor is armed."""
        return self.guard.supervisor.arming.activity == ARMED

    @property
    def stops(self) -> list[str]:
        """Return a sentence for each thing that stopped the run, or kept it from starting."""
        found = [event for event in self.events if event["kind"] in ("fault", "refused")]
        return [event["text"] for event in found if event.get("response") not in MILD]

    def tick(self) -> None:
        """Run every stage once, from the sensors to the physics."""
        self.sense()
        self.look()
        self.renew()
        self.operate()
        self.decide()
        self.supervise()
        self.advance()

    def sense(self) -> None:
        """Read the robot's sensors into `state`."""
        self.robot.read().deliver(self.assembler, self.stamp(), self.now())

    def look(self) -> None:
        """Give the policies the frames that arrive from the robot's cameras."""
        cameras = self.robot.cameras
        if not cameras.by_name:
            return
        for frame in cameras.read(self.now(), self.stamp()):
            self.see(frame.plan.contract.topic, frame.as_received(), frame.stamp)

    def see(self, topic: str, pixels: Pixels, stamp: float) -> None:
        """Pass one frame to the policies."""
        self.policy_loops.hear_frame(topic, pixels, stamp, self.now())

    def renew(self) -> None:
        """Issue the next lease, as the gate manager would."""
        terms = (self.run, self.mode, self.phase, self.halting, self.policy_name, self.posture, self.upcoming)
        if (self.leases.lease, terms) == self._issued:  # making a lease costs far more than prolonging it
            self.leases.time = self.now()
            return
        serial = self.leases.lease.serial + 1
        lease = Lease(
            self.run,
            self.mode,
            self.phase,
            serial=serial,
            halting=self.halting,
            policy=self.policy_name,
            posture=self.posture,
            upcoming=self.upcoming,
        )
        self.leases.hear(lease, self.now())
        self._issued = (lease, terms)

    def operate(self) -> None:
        """Send the goal and the e-stop's heartbeat, as an operator would."""
        now = self.now()
        if self.goal is not None:
            self.policy_loops.hear_goal(self.goal, now)
        for source in self._estop_sources:
            self.guard.estops.hear(source, False, now)

    def decide(self) -> None:
        """Step the policy if this is the tick nearest to its due time. Its request goes to `request`."""
        self.policy_loops.poll(self.robot.period / 2)

    def request(self, stamp: float, tag: Tag, command: Array) -> None:
        """Pass the policy's request to the supervisor."""
        if self.guard.hear_request(stamp, tag, command, self.now()):
            self._step_schedule.step_soon()

    def supervise(self) -> None:
        """Step the supervisor if a step is due. Its command goes to `actuate`."""
        now = self.now()
        breaks_a_limit = self.guard.hear_state(now)
        if breaks_a_limit or self.supervisor.signals.phase != self.phase:
            self._step_schedule.step_soon()
        if self._step_schedule.claim_step(now - self.guard.stepped_at):
            self.guard.step(now)

    def actuate(self, stamp: float, tag: Tag, command: Array) -> None:
        """Pass the supervisor's command to the robot."""
        if tag.run >= self._placed_for:  # an earlier run's command was for where the robot used to be
            self.robot.command(command)

    def advance(self) -> None:
        """Advance the physics, and so the clock, by one state period."""
        self.robot.advance()
        for watch in self.watchers:
            watch()

    def wait(self, seconds: float) -> None:
        """Tick until `seconds` of simulated time have passed."""
        ticks = math.ceil(seconds / self.robot.period - _ROUNDING)
        for _ in range(ticks):
            self.tick()

    def start(self, mode: Mode, log: Path | None = None, policy: str = MAIN) -> bool:
        """Begin a run of `policy`, and stand the robot up for it if it rests. Return whether the supervisor armed.

        The robot is first put at its start, unless it stands or `stays`. With `log`, the run is written there.
        """
        rises = self.start_standing_up(mode, log, policy)
        if rises:
            self._wait_while(Activity.STANDING_UP)
            if self.activity != Activity.STANDING:
                return False
            self.robot.rig_for("standing")
            self._wait_for_rig(Activity.STANDING)
            self.wait(STANDING_TIME)
            self.posture = Posture.NONE
            self.tick()
        if self.armed and self.deployment.limits.postures is not None:
            self.robot.rig_for("policy")
        return self.armed

    def start_standing_up(self, mode: Mode, log: Path | None = None, policy: str = MAIN) -> bool:
        """Make the first step of `start`. Return whether the robot must stand up before its policy can run."""
        deployment = self.policies[policy].deployment
        stands = self.activity == Activity.STANDING
        self._last_number = max(self._last_number, self.run) + 1
        self.run = self._last_number
        self.mode = mode
        self.phase = Phase.PREPARE
        self.policy_name = policy
        self.events = []
        self.halting = False
        self.robot.expect(mode)
        put_on_its_feet = self._place_robot(stands)
        starts_as_it_is = put_on_its_feet or stands or deployment.settings.safety.start.recovery
        rises = deployment.limits.postures is not None and mode != Mode.SHADOW and not starts_as_it_is
        self.posture = Posture.STANDING if rises or stands else Posture.NONE
        if log is not None:
            self.logs.open(log, deployment, Lease(self.run, mode), self.robot.physics)
        self._journal.begin(self.run)
        self.wait(max(PREPARE_TIME, deployment.limits.policy_period + self.robot.cameras.warm_up))
        self.phase = Phase.RUN
        self.posture = Posture.STANDING if rises else Posture.NONE
        self.tick()
        return rises

    def switch(self, policy: str, log: Path | None = None, patience: float = SWITCH_PATIENCE) -> list[str]:
        """Have `policy` take over in a new run, in the same mode. Return why it could not, or []."""
        self._last_number += 1
        run = self._last_number
        self.upcoming = Lease(run, self.mode, Phase.PREPARE, policy=policy)
        end = self.now() + patience
        is_ready = False
        while self.armed and not is_ready and self.now() < end:
            self.tick()
            is_ready = self.supervisor.signals.next_run == run and not self.policy_loops.switch_obstacles
        self.upcoming = None
        if not self.armed or not is_ready:
            obstacles = self.guard.guards.switch_obstacles + self.policy_loops.switch_obstacles
            return obstacles or ["No policy has the robot."]

        last_run = self.run
        self._journal.event("stop", self.now(), text=f"The policy {policy} takes over.")
        self._journal.end(self.now())
        if log is not None:
            self.logs.open(log, self.policies[policy].deployment, Lease(run, self.mode), self.robot.physics)
        self._journal.begin(run)
        self.run = run
        self.policy_name = policy
        self.events = []
        self.tick()
        self.logs.close(last_run)
        return []

    def finish(self, until_rest: bool = False, keep_standing: bool = False) -> bool:
        """Stop the run in the ordinary way, tick until the robot is passive, and close the log.

        A robot with postures comes to stand, and then lies down unless it is to `keep_standing`.
        With `until_rest`, the log goes on until the robot is at rest. Return False if that took too long.
        """
        if self.armed and self.mode != Mode.SHADOW and self.policies[self.policy_name].deployment.halt_time:
            self._halt_base()
        ends_standing = self._ready_to_stand()
        in_charge = self.armed or self.activity == Activity.STANDING
        reason = "The time was up." if in_charge else "The supervisor stopped."
        self._journal.event("stop", self.now(), text=reason)
        self.phase = Phase.STOP
        self.posture = Posture.STANDING if ends_standing else Posture.NONE
        self.tick()
        self._wait_while(Activity.SETTLING)
        if self.activity == Activity.STANDING:
            self.wait(STANDING_TIME)
        if not keep_standing or self.activity != Activity.STANDING:
            self._lie_down()
        rested = True
        if until_rest and self.mode != Mode.SHADOW:
            rested = self._wait_for_rest()
        self.phase = Phase.CLOSE
        self.tick()
        self._journal.end(self.now())
        self.phase = Phase.IDLE
        self.logs.close(self.run)
        return rested

    def _place_robot(self, stands: bool) -> bool:
        """Put the robot at its start, or leave it where it is. Return whether it was put on its feet."""
        tethered = self.mode == Mode.TETHERED
        if stands or (self.stays and self._placed_for):
            self.robot.carry_on(tethered)
            return False
        self.robot.reset(tethered)
        self._placed_for = self.run
        return self.deployment.limits.postures is None or self.robot.start == "standing"

    def _ready_to_stand(self) -> bool:
        """Return whether the robot can stand without its policy. One that hung on a gantry is first hooked on."""
        postures = self.deployment.limits.postures
        if postures is None or self.mode == Mode.SHADOW:
            return False
        if postures.lying is None and self.robot.start != "hanging":
            return False
        if postures.lying is None and self.armed:
            self.robot.rig_for("supported")
            self._wait_for_rig(Activity.ARMED)
        return True

    def _lie_down(self) -> None:
        if self.activity == Activity.STANDING:
            self.robot.rig_for("resting")
            self._wait_for_rig(Activity.STANDING)
        self.posture = Posture.NONE
        while self.activity != Activity.OFF:
            self.tick()

    def _wait_while(self, activity: Activity) -> None:
        while self.activity == activity:
            self.tick()

    def _wait_for_rig(self, activity: Activity) -> None:
        end = self.now() + LONGEST_REST
        while self.robot.rig_moving and self.activity == activity and self.now() < end:
            self.tick()

    def _halt_base(self) -> None:
        """Give the policy a goal of zero for the halt time, since a ramp in mid-stride would trip the robot."""
        self._journal.event("halt", self.now(), text="The robot is coming to rest.")
        self.halting = True
        end = self.now() + self.policies[self.policy_name].deployment.halt_time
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

    def _new_loop_journal(self, source: str, logged: bool) -> Journal:
        send_record = functools.partial(self.logs.record, source) if logged else None
        return Journal(source, self._event, send_record, self.logs.frame if logged else None)

    def _event(self, event: Event) -> None:
        self.events.append(event)
        self.logs.event(event)
