"""Unitree's low-level interface. The motors run the PD law themselves."""

from __future__ import annotations

import math

import numpy as np

from sim2real_ros.drivers.interface import Driver
from sim2real_ros.drivers.port import Port
from sim2real_ros.drivers.unitree_hold import HeldMotors
from sim2real_ros.drivers.unitree_messages import FAMILIES, handset
from sim2real_ros.drivers.unitree_motors import plan_motors
from sim2real_ros.robot.command import KP, POSITION, new_command
from sim2real_ros.robot.quantities import Array
from sim2real_ros.wire.joystick import JOY, encode_joy

SLOW_PERIOD = 0.02  # s between reports of temperature, voltage and the handset


class UnitreeDriver(Driver):
    def __init__(self, port: Port) -> None:
        super().__init__(port)
        settings = port.settings
        self._plan = plan_motors(port.deployment)
        self._family = FAMILIES[settings.type](self._plan.modes)
        self._slots = list(self._plan.slots)
        self._held_slots = list(self._plan.held)
        self._held = HeldMotors(
            list(self._plan.held.values()), _policy_kp(port), port.deployment.limits.deadman_timeout
        )
        self._held_position = np.full(len(self._held_slots), math.nan)
        self._tick = 0
        self._slow_at = -math.inf
        self._machine: int | None = None
        self._publish, _ = port.bus.publisher(settings.outputs[0].topic, f"{settings.type}/msg/LowCmd")
        self._joy = (
            port.bus.publisher(settings.remote_topic, JOY)[0]
            if settings.remote_topic and port.publishes
            else None
        )
        port.bus.subscribe_sensor(settings.states, f"{settings.type}/msg/LowState", self._receive, 1)

    def write(self, command: Array) -> None:
        if self._machine is None:
            return
        if self._held_slots:
            held = self._held.command(self.port.bus.now(), command[KP], self._held_position)
            command = np.hstack([command, held])
        self._publish(self._family.encode(self._slots + self._held_slots, command, self._machine))

    def _receive(self, data: bytes) -> None:
        port = self.port
        state = self._family.decode(data)
        if state.tick and state.tick == self._tick:  # no news. Some simulators leave it at zero.
            return
        self._plan.check_machine(state.machine)
        self._tick = state.tick
        self._machine = state.machine
        self._held_position = state.motors[POSITION, self._held_slots]
        stamp = port.bus.stamp_now()
        position, velocity, effort, temperature, volts = state.motors[:, self._slots]
        if port.bus.now() - self._slow_at >= SLOW_PERIOD - 1e-9:
            self._slow_at = port.bus.now()
            if port.settings.temperature is None:
                port.report_temperatures(temperature)
            port.report_voltage(float(volts.min()))
            if self._joy is not None:
                self._joy(encode_joy(stamp, *handset(state.remote)))
        port.report_imu(state.imu[:4], state.imu[4:7], state.imu[7:], stamp)
        port.report_joints(position, velocity, effort, stamp=stamp)


def _policy_kp(port: Port) -> Array:
    """In the hardware's units."""
    policy = port.deployment.settings.policy
    command = new_command(len(policy.joints))
    command[KP] = policy.kp.resolve(policy.joints)
    return port.calibration.to_hardware(command)[KP]
