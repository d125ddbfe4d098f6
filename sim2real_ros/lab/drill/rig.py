"""The in-process loop of the drills, in which a fault can be injected at every stage."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Callable, Sequence

import numpy as np

from sim2real_ros.camera.frame import Pixels
from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.deployment.policies import NamedPolicy
from sim2real_ros.deployment.simulation_settings import Start
from sim2real_ros.lab.drill import posture_breaches
from sim2real_ros.lab.drill.result import (
    DrillResult,
    add_witness_findings,
    judge_response,
    lies_down,
    stop_bound,
)
from sim2real_ros.robot.command import EFFORT, KD, KP, POSITION, VELOCITY
from sim2real_ros.robot.quantities import GRAVITY, Array
from sim2real_ros.robot.rotations import unrotate
from sim2real_ros.safety.arming import Activity
from sim2real_ros.safety.authority import Mode, Phase, Posture
from sim2real_ros.safety.faults import Fault, Response
from sim2real_ros.safety.limits import SafetyLimits
from sim2real_ros.sim.lockstep import PREPARE_TIME, Lockstep
from sim2real_ros.sim.robot import SimulatedRobot
from sim2real_ros.sim.sensors import Readings
from sim2real_ros.sim.witness import Sight, Witness
from sim2real_ros.wire.commands import Tag

WARM_UP = 0.3  # s of healthy running after the blend, before a fault
AFTERMATH = 0.2  # s for which the safe state is watched
LONGEST_WATCH = 2.0  # s that a witness waits for a stopped robot to come to rest


def is_safe(command: Array | None, limits: SafetyLimits) -> bool:
    """Return whether a command has the safe state's form. The effort limit may have lowered its gains."""
    if command is None:
        return False
    gains = np.all(command[KP] <= limits.safe_kp) and np.all(command[KD] <= limits.safe_kd)
    return bool(gains and command[KD].all() and not command[VELOCITY].any() and not command[EFFORT].any())


class Rig(Lockstep):
    """A lockstep loop with hooks for faults.

    Add a role to `dead` to silence it. Set `alter_readings` or `alter_request` to change what passes.
    """

    def __init__(
        self,
        deployment: Deployment,
        robot: SimulatedRobot,
        goal: Sequence[float] | None,
        logged: bool = False,
        policies: dict[str, NamedPolicy] | None = None,
    ) -> None:
        super().__init__(deployment, robot, logged, policies)
        self.goal = goal
        self.limits = deployment.limits
        self.seen: dict[Fault, float] = {}  # when each was first found in a run
        self.dead: set[str] = set()  # of: gates, operator, policy, supervisor
        self.alter_readings: Callable[[Readings], object] | None = None
        self.alter_request: Callable[[Tag, Array], Tag | None] | None = None  # changes a request in place
        self.stamp_shift = 0.0
        self.frames: dict[str, Pixels] = {}  # the last of each camera, by its topic
        self._last_temperature: Array | None = None  # these two come only now and then
        self._last_voltage: float | None = None
        self._still: Readings | None = None
        self.witness = Witness(deployment)
        self.activities: list[int] = []  # the supervisor's, at each of the witness's states

    def warm_up(self) -> Rig:
        """Start a powered run, wait until it is past its blend, and return the rig."""
        self.start(Mode.POWERED)
        self.wait(
            self.deployment.settings.policy.first_action_time + self.limits.settings.blend_time + WARM_UP
        )
        return self

    def ask_to_stand(self, mode: Mode) -> None:
        """Begin a run that asks for standing, whatever its mode and policy, and that does not go on by itself."""
        self.run += 1
        self.mode = mode
        self.phase = Phase.PREPARE
        self.posture = Posture.STANDING
        self.halting = False
        self._place_robot(self.activity == Activity.STANDING)
        self.wait(max(PREPARE_TIME, self.limits.policy_period + self.robot.cameras.warm_up))
        self.phase = Phase.RUN
        self.tick()

    def why_stopped(self) -> str:
        """Return what stopped the run or kept it from starting, in sentences."""
        return " ".join(self.stops or self.supervisor.obstacles())

    def stand_still(self) -> Rig:
        """Make the robot read as at rest and be asked to stay so, and return the rig.

        The physics stops, and a drill scripts the readings from here on.
        """
        still = self.robot.read()
        assert still.joints is not None
        still.joints[VELOCITY] = 0
        still.joints[EFFORT] = 0
        zero = (0.0, 0.0, 0.0)
        if still.imu is not None:
            orientation, _, _ = still.imu
            still.imu = (orientation, zero, unrotate(orientation, (0.0, 0.0, GRAVITY)))
        if still.odometry is not None:
            position, orientation, _, _ = still.odometry
            still.odometry = (position, orientation, zero, zero)
        still.temperature = self._last_temperature
        still.voltage = self._last_voltage
        if still.current is not None:
            still.current = still.current * 0
        self._still = still
        return self

    def clear_faults(self) -> None:
        """Remove every injected fault."""
        self.alter_readings = None
        self.alter_request = None
        self.dead.clear()
        self.robot.cameras.set_fault(None, "none")
        self.supervisor.signals.competitors = 0

    def stamp(self) -> float:
        """Return the time that the sensors put on their readings, in s."""
        return self.now() + self.stamp_shift

    def sense(self) -> None:
        """Deliver the robot's readings, or the scripted ones, through `alter_readings`."""
        readings = self.robot.read() if self._still is None else copy.deepcopy(self._still)
        if self._still is not None and readings.joints is not None:
            # A working encoder's last bits flicker, however many ticks lie between the supervisor's steps.
            readings.joints[POSITION] += 1e-11 * (self.robot.ticks % 101)
        elif readings.temperature is not None:
            self._last_temperature = readings.temperature.copy()
            self._last_voltage = readings.voltage
        if self.alter_readings is not None:
            self.alter_readings(readings)
        readings.deliver(self.assembler, self.stamp(), self.now())

    def see(self, topic: str, pixels: Pixels, stamp: float) -> None:
        """Pass a frame on, and keep it."""
        self.frames[topic] = pixels
        super().see(topic, pixels, stamp)

    def renew(self) -> None:
        """Renew the lease, unless the gate manager is dead."""
        if "gates" not in self.dead:
            super().renew()

    def operate(self) -> None:
        """Send the goal, and the e-stop's heartbeat unless the operator is dead."""
        if "operator" not in self.dead:
            super().operate()
        elif self.goal is not None and self.policy.goals is not None:
            self.policy.goals.hear(self.goal, self.now())

    def decide(self) -> None:
        """Step the policy, unless it is dead."""
        if "policy" not in self.dead:
            super().decide()

    def request(self, stamp: float, tag: Tag, command: Array) -> None:
        """Pass a copy of the policy's request to the supervisor, through `alter_request`."""
        command = command.copy()
        if self._still is not None and self._still.joints is not None:
            command = self.policy.runner.actions.rest.copy()
            tag = tag._replace(outside=-1)
            command[POSITION] = self._still.joints[POSITION]
        if self.alter_request is not None and tag.cycle >= 0:
            tag = self.alter_request(tag, command) or tag
        super().request(stamp, tag, command)

    def supervise(self) -> None:
        """Step the supervisor unless it is dead, and note when each fault is first found."""
        if "supervisor" not in self.dead:
            running = self.supervisor.arming.activity != Activity.OFF
            super().supervise()
            if running:
                for finding in self.supervisor.findings:
                    self.seen.setdefault(finding.fault, self.now())

    def advance(self) -> None:
        """Step the physics and show it to the witness, or only the clock if the readings are scripted."""
        if self._still is None:
            super().advance()
            if self.phase != Phase.PREPARE:
                self.robot.show(self.witness)
                self.activities.append(self.activity)
        else:
            self.robot.ticks += 1

    def come_to_rest(self, seconds: float = LONGEST_WATCH) -> None:
        """Tick until the witness sees the robot at rest, for at most `seconds`."""
        end = self.now() + seconds
        while not self.witness.at_rest and self.now() < end:
            self.tick()

    def tick_while(self, *activities: Activity, seconds: float) -> None:
        """Tick while the supervisor does one of these things, for at most `seconds`."""
        end = self.now() + seconds
        while self.activity in activities and self.now() < end:
            self.tick()

    def sights_in(self, activity: Activity, since: int) -> list[Sight]:
        """Return the true states from the witness's mark `since` on, in which the supervisor did this."""
        pairs = zip(self.witness.since(since), self.activities[since:], strict=True)
        return [sight for sight, then in pairs if then == activity]

    def way_down_breaches(self, since: int) -> list[str]:
        """Describe how the robot failed to lie down gently before it was let go, since the witness's mark."""
        lying_down = self.sights_in(Activity.LYING_DOWN, since)
        return posture_breaches.of_way_down(self.limits, self.mode, self.witness.since(since), lying_down)

    def judge_motion(self, result: DrillResult, fault_at: int, controlled: bool = False) -> DrillResult:
        """Let the robot come to rest, and judge what it did since the witness's mark `fault_at`.

        In a `controlled` stop, a robot that can lie down must have done so.
        """
        self.come_to_rest()
        breaches = self.witness.breaches()
        if controlled and lies_down(self.limits):
            breaches += self.way_down_breaches(fault_at)
        if not self.deployment.robot.floating and self.limits.settings.safe_state.kind == "hold":
            breaches += self.witness.trespasses(self.robot.physics)
        return add_witness_findings(result, self.witness.travel(fault_at), breaches)

    def at_motors(self) -> Array | None:
        """Return the command that the motors follow, or None if there is none."""
        return self.robot.command_in_force()

    def expect_stop(self, name: str, fault: Fault, detection: float = 0.0) -> DrillResult:
        """Judge whether the injected fault stops the robot in time, latches, and keeps it stopped after a reset.

        `detection` is the time that the supervisor may take to notice the fault, in s.
        """
        expected = f"{fault.response.label}: {fault.label}"
        bound = stop_bound(self.limits, detection, fault.response)
        if not self.armed:
            return judge_response(
                name, expected, f"tripped before the drill: {' '.join(self.supervisor.obstacles())}"
            )
        start = self.now()
        ramped = False
        fault_at = self.witness.mark_start()
        while self.now() - start <= 2 * bound + 1 and self.supervisor.arming.activity != Activity.OFF:
            if self.armed:
                self.witness.mark_start()
            self.tick()
            ramped = ramped or self.supervisor.arming.activity == Activity.STOPPING
        if self.supervisor.arming.activity != Activity.OFF:
            return judge_response(name, expected, "no stop")
        seconds = self.guard.stepped_at - start
        cause = fault.label if fault.label in self.supervisor.latched else ", ".join(self.supervisor.latched)
        response = Response.CONTROLLED_STOP if ramped else Response.EMERGENCY_STOP
        actual = f"{response.label}: {cause}"
        result = judge_response(name, expected, self._check_after_stop() or actual, seconds, bound)
        if self._still is not None:
            return result
        return self.judge_motion(result, fault_at, fault.response == Response.CONTROLLED_STOP)

    def expect_to_go_on(self, name: str, seconds: float, fault: Fault | None = None) -> DrillResult:
        """Judge whether the run goes on for `seconds`, and reports `fault` if one is given."""
        expected = "runs on" if fault is None else f"{fault.response.label}: {fault.label}"
        self.wait(seconds)
        if not self.armed:
            return judge_response(name, expected, f"stopped: {', '.join(self.supervisor.latched)}")
        if fault is not None and fault not in self.seen:
            return judge_response(name, expected, "runs on")
        return judge_response(name, expected, expected)

    def expect_refusal(self, name: str, fault: Fault) -> DrillResult:
        """Judge whether a powered start is refused because of `fault`."""
        armed = self.start(Mode.POWERED)
        found = {finding.fault for finding in self.supervisor.findings}
        cause = fault.label if fault in found else ", ".join(sorted(other.label for other in found))
        moved = armed or self.at_motors() is not None
        return judge_response(
            name, f"refuse to arm: {fault.label}", "armed" if moved else f"refuse to arm: {cause}"
        )

    def _check_after_stop(self) -> str:
        """Return what was wrong after the stop, or ''. The lease still says to run."""
        self.wait(AFTERMATH)
        if not is_safe(self.at_motors(), self.limits):
            return "the motors are not in the safe state"
        if not self.supervisor.latched:
            return "the stop did not latch"
        self.clear_faults()
        self.wait(self.limits.settings.timeouts.estop + AFTERMATH)
        self.guard.reset(self.now())
        self.wait(AFTERMATH)
        moving = self.supervisor.arming.activity != Activity.OFF or not is_safe(self.at_motors(), self.limits)
        return "motion restarted after a reset" if moving else ""


@dataclasses.dataclass(frozen=True)
class Stage:
    """What every in-process drill starts from. The simulator is opened once, and reset for each."""

    deployment: Deployment
    robot: SimulatedRobot
    goal: Sequence[float] | None
    policies: dict[str, NamedPolicy] | None = None  # all of the deployment's, for the drills of a switch

    def standing_height(self) -> float:
        """Return the height of a floating base when the robot is put on its feet, in m. It resets the simulator."""
        self.robot.start = "standing"
        self.robot.reset(tethered=False)
        return float(self.robot.physics.frame(self.deployment.robot.base).position[2])

    def fresh(self, logged: bool = False, start: Start = "standing") -> Rig:
        """Return a rig that has not started. Its robot will start like this, whatever `simulation.start` says."""
        self.robot.start = start
        return Rig(self.deployment, self.robot, self.goal, logged, self.policies)

    def running(self) -> Rig:
        """Return a rig in a healthy powered run, past its blend."""
        return self.fresh().warm_up()

    def still(self) -> Rig:
        """Return a running rig whose readings are scripted, with the robot at rest."""
        rig = self.running().stand_still()
        rig.wait(0.1)
        return rig
