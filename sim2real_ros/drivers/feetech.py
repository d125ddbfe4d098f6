"""Drive a bus of Feetech STS servos on a serial port, such as the SO-101's. See docs/how-to/so101.md."""

from __future__ import annotations

import math
import statistics
from collections import deque

import numpy as np

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.drivers import feetech_registers as registers
from sim2real_ros.drivers.feetech_bus import cycle_time, load_library
from sim2real_ros.drivers.feetech_calibration import TICK, Servo, feetech_settings, plan_servos
from sim2real_ros.drivers.feetech_health import ServoHealth
from sim2real_ros.drivers.feetech_link import FeetechLink
from sim2real_ros.drivers.feetech_registers import State
from sim2real_ros.drivers.interface import Driver
from sim2real_ros.drivers.port import Port
from sim2real_ros.robot.command import POSITION, VELOCITY, new_command
from sim2real_ros.robot.quantities import Array

_SLOW_PERIOD = 0.1  # s between reports of temperature and voltage
_MOST_SAG = 0.06 / TICK  # ticks between a goal and a servo that its load alone may explain; ours
_BUS_SHARE = 0.7  # of a period that the packets may fill; ours


def checked_servos(deployment: Deployment) -> list[Servo]:
    """Return the policy's servos, or raise InputError if the deployment asks what they cannot do."""
    settings = deployment.settings
    driver = settings.robot.driver
    bus = feetech_settings(deployment)
    assert driver is not None and bus is not None
    where = deployment.where
    policy = settings.policy
    if settings.safety.safe_state.kind == "damp":
        raise (where / "safety.safe_state").error("a Feetech servo cannot damp. Use hold.")
    if {policy.action.type, *policy.action.types.values()} & {"velocity", "effort"}:
        raise (where / "policy.action").error("must give positions, which are all that a Feetech servo takes")
    if "effort" in deployment.limits.needs or settings.robot.motors.current_from == "effort":
        raise (where / "robot.driver").error(
            "a Feetech servo measures no effort, so neither the policy nor robot.motors.current_from can use it"
        )
    if driver.outputs or driver.state_topic or driver.current or driver.temperature or driver.effort_is:
        raise (where / "robot.driver").error(
            "commands, state_topic, current, temperature and effort_is: the Feetech driver takes none of these"
        )
    servos = plan_servos(deployment)
    shortest = cycle_time(len(servos), registers.STATE[1], 2, bus.baud_rate) / _BUS_SHARE
    if driver.period < shortest:
        raise (where / "robot.driver.period").error(
            f"must be at least {math.ceil(shortest * 1e4) / 1e4:g} s for {len(servos)} servos at {bus.baud_rate} baud"
        )
    return servos


class FeetechDriver(Driver):
    """Sends each servo its goal position. It never switches torque off, and never writes the EEPROM.

    A goal also switches a servo's torque on: Feetech's own examples move one with nothing else. So a servo that
    has been lost or gone limp gets no goal until the run is over, or it would leap back to the run's target.
    The port is first opened by `poll`.
    """

    def __init__(self, port: Port) -> None:
        super().__init__(port)
        deployment = port.deployment
        settings = feetech_settings(deployment)
        assert settings is not None
        self.servos = checked_servos(deployment)
        load_library()
        self.link = FeetechLink(settings, self.servos, deployment.settings.safety.timeouts.state)
        self._health = ServoHealth(self.servos)
        self._zero = np.array([servo.zero for servo in self.servos])
        self._lowest = np.array([servo.calibration.range_min for servo in self.servos])
        self._highest = np.array([servo.calibration.range_max for servo in self.servos])
        self._fastest = self._in_ticks(deployment.limits.powered.velocity)
        self._joining_speed = self._in_ticks(deployment.limits.tethered.velocity) / 2
        # A slower joint may repeat its reading for the whole timeout. With a speed, that would look frozen.
        self._least_speed = 1.5 / deployment.settings.safety.timeouts.state  # ticks/s

        self.states: dict[int, State] = {}  # of the servos that answered the last poll, by their place
        self._celsius: list[deque[int]] = [deque(maxlen=3) for _ in self.servos]
        self._slow_report_at = -math.inf
        self._driven: set[int] = set()  # the servos that this run has switched on
        self._dropped: dict[int, str] = {}  # those of them that get no more goals, and why
        self._goals: dict[int, int] = {}  # as last written
        self._lead_in = np.zeros(len(self.servos))  # ticks that are added to the target, and shrink to none
        self._written_at = -math.inf
        port.problem = self.link.problem

    def poll(self) -> None:
        """Read every servo, and report those whose replies are sound."""
        now = self.port.bus.now()
        self.states = self.link.read(now)
        self._health.judge(self.states, self.link.setups, now)
        self._drop_lost_servos()
        reasons = [self.link.problem, self._health.problem, *self._dropped.values()]
        self.port.problem = " ".join(dict.fromkeys(filter(None, reasons)))
        self.port.warning = self._health.warning
        if self.states:
            self._report(now)

    def write(self, command: Array) -> None:
        """Send the targets to the servos that answered the last poll. A run's first switches their torque on."""
        now = self.port.bus.now()
        target = command[POSITION] / TICK + self._zero
        step = self._joining_speed * min(now - self._written_at, self.port.settings.period)
        self._lead_in -= np.clip(self._lead_in, -step, step)
        self._written_at = now

        listening = [index for index in self.states if index not in self._dropped]
        joining = [index for index in listening if index not in self._driven]
        if joining and not self.port.problem:
            self._switch_on(joining, target, now)
        goals = np.clip(np.rint(target + self._lead_in), self._lowest, self._highest)
        sent = {index: int(goals[index]) for index in listening if index in self._driven}
        self._goals.update(sent)
        packets = {index: registers.encode_goal(goal) for index, goal in sent.items()}
        self.link.write(now, registers.GOAL_POSITION, packets)

    def keep_safe(self, command: Array) -> None:
        """Send nothing, since a servo keeps its goal by itself. The next `write` is a new run's."""
        self._driven.clear()
        self._dropped.clear()

    def close(self) -> None:
        """Close the port. The servos go on holding their goals, or the arm would fall."""
        self.link.close()

    def _in_ticks(self, speeds: Array) -> Array:
        """Return the joints' speeds in ticks/s."""
        command = new_command(len(speeds))
        command[VELOCITY] = speeds
        return np.abs(self.port.calibration.to_hardware(command)[VELOCITY]) / TICK

    def _drop_lost_servos(self) -> None:
        """Stop the goals of each servo that they could switch on again. An overloaded one needs them to let go."""
        for index in sorted(self._driven - self._dropped.keys()):
            servo = self.servos[index]
            state = self.states.get(index)
            if self.link.problem:
                self._dropped[index] = "The servos were lost during the run, and get no more goals in it."
            elif state is not None and state.errors & ~registers.OVERLOAD:
                self._dropped[index] = f"{servo} gets no more goals in this run."
            elif state is not None and not state.torque_on:
                self._dropped[index] = f"{servo} has gone limp. It may have lost power."

    def _switch_on(self, joining: list[int], target: Array, now: float) -> None:
        """Make each servo's goal the place where it is, and only then switch its torque on."""
        motions = {}
        for index in joining:
            start = self._standing_goal(index)
            gap = start - target[index]
            self._lead_in[index] = gap if abs(gap) > _MOST_SAG else 0.0
            motions[index] = registers.encode_motion(start, self._fastest[index], self.link.setups[index])
        self.link.write(now, registers.ACCELERATION, motions)
        self.link.write(now, registers.TORQUE_ENABLE, dict.fromkeys(joining, b"\x01"))
        self._driven.update(joining)

    def _standing_goal(self, index: int) -> int:
        """Return the goal that leaves a servo where it is. One that already carries a load keeps its own."""
        state = self.states[index]
        is_plausible = state.goal == self._goals.get(index) or abs(state.goal - state.position) <= _MOST_SAG
        goal = state.goal if state.torque_on and is_plausible else state.position
        return int(np.clip(goal, self._lowest[index], self._highest[index]))

    def _report(self, now: float) -> None:
        port = self.port
        states = self.states
        names = [port.joints[index] for index in states]
        port.report_currents([state.amperes for state in states.values()], names)
        for index, state in states.items():
            self._celsius[index].append(state.celsius)
        if now - self._slow_report_at >= _SLOW_PERIOD:
            self._slow_report_at = now
            # The checksum has only 8 bits, and a servo cannot heat and cool again within three readings.
            port.report_temperatures(
                [statistics.median_high(self._celsius[index]) for index in states], names
            )
            port.report_voltage(min(state.volts for state in states.values()))
        position = [(state.position - self._zero[index]) * TICK for index, state in states.items()]
        speed = np.array(
            [state.speed * self.link.setups[index].speed_unit for index, state in states.items()]
        )
        velocity = np.where(np.abs(speed) < self._least_speed, 0.0, speed * TICK)
        port.report_joints(position, velocity, names=names)
