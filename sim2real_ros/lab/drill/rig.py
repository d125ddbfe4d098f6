"""The in-process loop, with a hand in every stage."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Callable, Sequence

import numpy as np

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.lab.drill.result import DrillResult, judged, stop_bound, witnessed
from sim2real_ros.robot.command import EFFORT, KD, KP, POSITION, VELOCITY
from sim2real_ros.robot.quantities import Array
from sim2real_ros.safety.arming import Activity
from sim2real_ros.safety.authority import Mode, Phase
from sim2real_ros.safety.faults import Fault, Response
from sim2real_ros.safety.limits import SafetyLimits
from sim2real_ros.sim.lockstep import Lockstep
from sim2real_ros.sim.robot import SimulatedRobot
from sim2real_ros.sim.sensors import Readings
from sim2real_ros.sim.witness import Witness
from sim2real_ros.wire.commands import Tag

WARM_UP = 0.3  # s of healthy running after the blend, before a fault
AFTERMATH = 0.2  # s for which the safe state is watched
LONGEST_WATCH = 2.0  # s that a witness waits for a stopped robot to come to rest


def is_safe(command: Array | None, limits: SafetyLimits) -> bool:
    """Whether a command has the safe state's form. The effort limit may have lowered its gains."""
    if command is None:
        return False
    gains = np.all(command[KP] <= limits.safe_kp) and np.all(command[KD] <= limits.safe_kd)
    return bool(gains and command[KD].all() and not command[VELOCITY].any() and not command[EFFORT].any())


class Rig(Lockstep):
    def __init__(
        self,
        deployment: Deployment,
        robot: SimulatedRobot,
        goal: Sequence[float] | None,
        logged: bool = False,
    ) -> None:
        super().__init__(deployment, robot, logged)
        self.goal = goal
        self.limits = deployment.limits
        self.seen: dict[Fault, float] = {}  # when each was first found in a run
        self.dead: set[str] = set()  # of: gates, operator, policy, supervisor
        self.tamper: Callable[[Readings], object] | None = None
        self.twist: Callable[[Tag, Array], Tag | None] | None = None  # changes a request in place
        self.stamp_shift = 0.0
        self._slow: tuple[Array | None, float | None] = None, None
        self._still: Readings | None = None
        self.witness = Witness(deployment)

    def warm_up(self) -> Rig:
        self.start(Mode.POWERED)
        self.wait(self.deployment.settings.policy.start_delay + self.limits.settings.blend_time + WARM_UP)
        return self

    def stand_still(self) -> Rig:
        """From now on the robot reads as at rest and is asked to stay so, and a drill scripts the rest."""
        still = self._still = self.robot.read()
        assert still.joints is not None
        still.joints[1:] = 0
        still.imu = still.imu and (still.imu[0], (0.0, 0.0, 0.0), still.imu[2])
        still.odometry = still.odometry and (*still.odometry[:2], (0.0, 0.0, 0.0), (0.0, 0.0, 0.0))
        still.temperature, still.voltage = self._slow
        still.current = None if still.current is None else still.current * 0
        return self

    def heal(self) -> None:
        self.tamper = self.twist = None
        self.dead.clear()
        self.supervisor.signals.competitors = 0

    def stamp(self) -> float:
        return self.now() + self.stamp_shift

    def sense(self) -> None:
        readings = self.robot.read() if self._still is None else copy.deepcopy(self._still)
        if self._still is not None and readings.joints is not None:
            readings.joints[0] += 1e-9 * (self.robot.ticks % 2)  # as the last bit of a living encoder
        elif readings.temperature is not None:
            self._slow = readings.temperature.copy(), readings.voltage
        if self.tamper is not None:
            self.tamper(readings)
        readings.deliver(self.assembler, self.stamp(), self.now())

    def renew(self) -> None:
        if "gates" not in self.dead:
            super().renew()

    def operate(self) -> None:
        if "operator" not in self.dead:
            super().operate()
        elif self.goal is not None and self.policy.goals is not None:
            self.policy.goals.hear(self.goal, self.now())

    def decide(self) -> None:
        if "policy" not in self.dead:
            super().decide()

    def request(self, stamp: float, tag: Tag, command: Array) -> None:
        command = command.copy()
        if self._still is not None and self._still.joints is not None:
            command = self.policy.runner.actions.rest.copy()
            tag = tag._replace(outside=-1)
            command[POSITION] = self._still.joints[0]
        if self.twist is not None and tag.cycle >= 0:
            tag = self.twist(tag, command) or tag
        super().request(stamp, tag, command)

    def supervise(self) -> None:
        if "supervisor" not in self.dead:
            running = self.supervisor.arming.activity != Activity.OFF
            super().supervise()
            for finding in self.supervisor.findings if running else ():
                self.seen.setdefault(finding.fault, self.now())

    def advance(self) -> None:
        if self._still is None:
            super().advance()
            if self.phase != Phase.PREPARE:
                self.robot.show(self.witness)
        else:
            self.robot.ticks += 1

    def come_to_rest(self, seconds: float = LONGEST_WATCH) -> None:
        end = self.now() + seconds
        while not self.witness.at_rest and self.now() < end:
            self.tick()

    def witnessed(self, result: DrillResult, fault_at: int) -> DrillResult:
        """Let the robot come to rest, and judge what it did since the witness's mark `fault_at`."""
        self.come_to_rest()
        breaches = self.witness.breaches()
        if not self.deployment.robot.floating and self.limits.settings.safe_state.kind == "hold":
            breaches += self.witness.trespasses(self.robot.physics)
        return witnessed(result, self.witness.travel(fault_at), breaches)

    def at_motors(self) -> Array | None:
        return self.robot.command_in_force()

    def expect_stop(self, name: str, fault: Fault, detection: float = 0.0) -> DrillResult:
        """The fault is in place. See it stop the robot in time, latch, and stay stopped through a reset."""
        expected = f"{fault.response.label}: {fault.label}"
        bound = stop_bound(self.limits, detection, fault.response)
        if not self.armed:
            return judged(
                name, expected, f"tripped before the drill: {' '.join(self.supervisor.obstacles())}"
            )
        start = self.now()
        ramped = False
        fault_at = self.witness.mark()
        while self.now() - start <= 2 * bound + 1 and self.supervisor.arming.activity != Activity.OFF:
            if self.armed:
                self.witness.mark()
            self.tick()
            ramped = ramped or self.supervisor.arming.activity == Activity.STOPPING
        if self.supervisor.arming.activity != Activity.OFF:
            return judged(name, expected, "no stop")
        seconds = self.guard.stepped_at - start
        cause = fault.label if fault.label in self.supervisor.latched else ", ".join(self.supervisor.latched)
        actual = f"{(Response.CONTROLLED_STOP if ramped else Response.EMERGENCY_STOP).label}: {cause}"
        result = judged(name, expected, self._aftermath() or actual, seconds, bound)
        return self.witnessed(result, fault_at) if self._still is None else result

    def expect_to_go_on(self, name: str, seconds: float, fault: Fault | None = None) -> DrillResult:
        expected = "runs on" if fault is None else f"{fault.response.label}: {fault.label}"
        self.wait(seconds)
        if not self.armed:
            return judged(name, expected, f"stopped: {', '.join(self.supervisor.latched)}")
        return judged(name, expected, expected if fault is None or fault in self.seen else "runs on")

    def expect_refusal(self, name: str, fault: Fault) -> DrillResult:
        armed = self.start(Mode.POWERED)
        found = {finding.fault for finding in self.supervisor.findings}
        cause = fault.label if fault in found else ", ".join(sorted(other.label for other in found))
        moved = armed or self.at_motors() is not None
        return judged(name, f"refuse to arm: {fault.label}", "armed" if moved else f"refuse to arm: {cause}")

    def _aftermath(self) -> str:
        """What was wrong after the stop, if anything. The lease still says to run."""
        self.wait(AFTERMATH)
        if not is_safe(self.at_motors(), self.limits):
            return "the motors are not in the safe state"
        if not self.supervisor.latched:
            return "the stop did not latch"
        self.heal()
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

    def fresh(self, logged: bool = False) -> Rig:
        return Rig(self.deployment, self.robot, self.goal, logged)

    def running(self) -> Rig:
        return self.fresh().warm_up()

    def still(self) -> Rig:
        rig = self.running().stand_still()
        rig.wait(0.1)
        return rig
