"""Unitree's low-level interface. The motors run the PD law themselves."""

from __future__ import annotations

import math

from sim2real_ros.drivers.interface import Driver
from sim2real_ros.drivers.port import Port
from sim2real_ros.drivers.unitree_messages import Go, Hg, handset
from sim2real_ros.robot.quantities import Array
from sim2real_ros.wire.joystick import JOY, encode_joy

SLOW_PERIOD = 0.02  # s between reports of temperature, voltage and the handset


class UnitreeDriver(Driver):
    def __init__(self, port: Port) -> None:
        super().__init__(port)
        settings, where = port.settings, port.deployment.where / "robot.driver.slots"
        self._family = family = Go() if settings.type == "unitree_go" else Hg()
        self._slots: list[int] = []
        for name, known_as in zip(port.deployment.joints, port.joints, strict=True):
            # A map of slots is another robot's, where the usual numbers would be wrong.
            slot = settings.slots.get(name) if settings.slots else family.usual_slots.get(known_as)
            if slot is None or slot >= family.slots or slot in self._slots:
                raise where.error(f"{name} needs a motor number of its own, from 0 to {family.slots - 1}")
            self._slots.append(slot)
        self._tick, self._slow_at = 0, -math.inf
        self._machine: int | None = None
        self._publish, _ = port.bus.publisher(settings.outputs[0].topic, f"{settings.type}/msg/LowCmd")
        self._joy = (
            port.bus.publisher(settings.remote_topic, JOY)[0]
            if settings.remote_topic and port.publishes
            else None
        )
        port.bus.subscribe_sensor(settings.states, f"{settings.type}/msg/LowState", self._receive, 1)

    def write(self, command: Array) -> None:
        if self._machine is not None:
            self._publish(self._family.encode(self._slots, command, self._machine))

    def _receive(self, data: bytes) -> None:
        port, state = self.port, self._family.decode(data)
        if state.tick and state.tick == self._tick:  # no news. Some simulators leave it at zero.
            return
        self._tick, self._machine, stamp = state.tick, state.machine, port.bus.stamp_now()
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
