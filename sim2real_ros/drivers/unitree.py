"""Drive a Unitree robot through its low-level interface. The motors run the PD law themselves."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable

import numpy as np

from sim2real_ros.drivers.interface import Driver
from sim2real_ros.drivers.port import Port
from sim2real_ros.drivers.unitree_health import MotorHealth
from sim2real_ros.drivers.unitree_hold import HeldMotors
from sim2real_ros.drivers.unitree_messages import FAMILIES, TEMPERATURE, VOLTS, LowState, handset
from sim2real_ros.drivers.unitree_motors import plan_motors
from sim2real_ros.robot.command import EFFORT, KP, POSITION, VELOCITY, new_command
from sim2real_ros.robot.quantities import Array
from sim2real_ros.wire.joystick import JOY, NO_HANDSET, encode_joy

SLOW_PERIOD = 0.02  # s between reports of temperature, voltage and the handset
_STATE_DEPTH = 4  # states that can wait, so that a short hiccup hides none from the supervisor
_ROUNDING = 1e-9  # s


class UnitreeDriver(Driver):
    """Reads LowState and writes LowCmd, for the policy's motors and for those that `hold` lists."""

    def __init__(self, port: Port) -> None:
        super().__init__(port)
        settings = port.settings
        self._plan = plan_motors(port.deployment)
        self._family = FAMILIES[settings.type](self._plan.modes)
        self._slots = list(self._plan.slots)
        self._held_slots = list(self._plan.held)
        held_motors = list(self._plan.held.values())
        self._held = HeldMotors(held_motors, _policy_kp(port), port.deployment.limits.deadman_timeout)
        self._held_position = [math.nan] * len(self._held_slots)

        # Where the numbers that are read from every state lie among its fields.
        family = self._family
        places = [family.motor_at(slot) + row for row in (POSITION, VELOCITY, EFFORT) for slot in self._slots]
        self._pick_readings = operator.itemgetter(*places)
        self._error_places = [family.error_at(slot) for slot in self._slots + self._held_slots]
        self._held_places = [family.motor_at(slot) for slot in self._held_slots]
        self._foot_places = []
        if family.feet_at is not None:
            self._foot_places = [family.feet_at + foot for foot in self._plan.foot_sensors]

        self._encoded: tuple[bytes, int] | None = None  # the command and the machine in `_message`
        self._message = b""
        self._health = MotorHealth(port.deployment, self._plan)
        self._last_tick = 0
        self._slow_reported_at = -math.inf
        self._machine: int | None = None  # the robot's `mode_machine`; None until its first state
        self._publish, _ = port.bus.publisher(settings.outputs[0].topic, f"{settings.type}/msg/LowCmd")
        self._publish_handset: Callable[[bytes], None] | None = None
        if settings.remote_topic and port.publishes:
            self._publish_handset, _ = port.bus.publisher(settings.remote_topic, JOY)
        depth = _STATE_DEPTH if port.publishes else 1
        port.bus.subscribe_sensor(settings.states, f"{settings.type}/msg/LowState", self._on_low_state, depth)

    def write(self, command: Array) -> None:
        """Publish a LowCmd. Nothing is sent before the first LowState, whose `mode_machine` it must echo."""
        if self._machine is None:
            return
        if self._held_slots:
            held = self._held.command(self.port.bus.now(), command[KP], np.array(self._held_position))
            command = np.hstack([command, held])
        wanted = (command.tobytes(), self._machine)
        if wanted != self._encoded:  # most writes repeat the command in force
            self._encoded = wanted
            self._message = self._family.encode(self._slots + self._held_slots, command, self._machine)
        self._publish(self._message)

    def _on_low_state(self, data: bytes) -> None:
        """Report the IMU, the feet and the joints. The whole state is decoded only now and then, and after them."""
        port = self.port
        family = self._family
        fields = family.unpack(data)
        tick = fields[family.tick_at]
        has_tick = tick != 0  # some simulators leave it at zero
        if has_tick and tick == self._last_tick:
            return
        machine = 0 if family.machine_at is None else fields[family.machine_at]
        if machine != self._machine:
            self._plan.check_machine(machine)
        self._last_tick = tick
        self._machine = machine
        self._held_position = [fields[place] for place in self._held_places]

        stamp = port.bus.stamp_now()
        orientation = fields[family.imu_at : family.imu_at + 4]
        angular_velocity = fields[family.imu_at + 4 : family.imu_at + 7]
        acceleration = fields[family.imu_at + 7 : family.imu_at + 10]
        port.report_imu(orientation, angular_velocity, acceleration, stamp)
        if self._foot_places:
            port.report_foot_forces([fields[place] for place in self._foot_places], stamp)
        port.report_all_joints(np.array(self._pick_readings(fields)).reshape(3, -1), stamp)

        if not port.publishes:  # a backstop judges no health
            return
        now = port.bus.now()
        if any(map(fields.__getitem__, self._error_places)):
            self._health.note_errors(family.decode(data), now)
        if now - self._slow_reported_at >= SLOW_PERIOD - _ROUNDING:
            self._report_slow_readings(family.decode(data), stamp)

    def _report_slow_readings(self, state: LowState, stamp: float) -> None:
        port = self.port
        self._slow_reported_at = port.bus.now()
        self._health.judge(state, port.bus.now())
        port.problem = self._health.problem
        port.warning = self._health.warning

        temperature = state.motors[TEMPERATURE]
        if port.settings.winding_trip is not None and state.casing is not None:
            temperature = state.casing  # the windings have a level of their own
        if port.settings.temperature is None:  # or else the deployment names another source
            port.report_temperatures(temperature[self._slots])
        port.report_voltage(float(state.motors[VOLTS, self._slots].min()))
        if self._publish_handset is not None:
            axes, buttons = handset(state.remote)
            frame = "" if any(state.remote) else NO_HANDSET  # as unitree_sdk2 tells that it is off
            self._publish_handset(encode_joy(stamp, axes, buttons, frame))


def _policy_kp(port: Port) -> Array:
    """Return the policy's own kp, in the hardware's units."""
    policy = port.deployment.settings.policy
    command = new_command(len(policy.joints))
    command[KP] = policy.kp.resolve(policy.joints)
    return port.calibration.to_hardware(command)[KP]
