"""Drive hardware that takes one number per joint: ros2_control's forward controllers, and JointState commands."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from sim2real_ros.deployment.driver_settings import CONTROLLERS, Output
from sim2real_ros.drivers.interface import Driver
from sim2real_ros.drivers.port import JOINT_STATE, Port
from sim2real_ros.robot.command import EFFORT, KD, POSITION, VELOCITY, new_command, pd_effort
from sim2real_ros.robot.quantities import Array
from sim2real_ros.wire.cdr import Template
from sim2real_ros.wire.sensors import JointStateDecoder, JointStateEncoder

ARRAY = "std_msgs/msg/Float64MultiArray"
Sender = Callable[[Array], None]  # takes one value for every joint, and publishes those of its output


class SingleInterfaceDriver(Driver):
    """Turns a command into the one number that each output's interface takes.

    - Position: the target.
    - Effort: the result of the PD law, which runs here.
    - Velocity: the one at which the PD law asks for no effort.
    """

    def __init__(self, port: Port) -> None:
        super().__init__(port)
        envelope = port.deployment.limits.powered
        limits = new_command(len(port.joints))
        limits[VELOCITY] = envelope.velocity
        limits[EFFORT] = envelope.effort
        hardware_limits = np.abs(port.calibration.to_hardware(limits))
        self._limits = {"velocity": hardware_limits[VELOCITY], "effort": hardware_limits[EFFORT]}
        self._senders = [(str(output.interface), self._sender(output)) for output in port.settings.outputs]
        self._written = False
        self._decoder = JointStateDecoder()
        for topic in port.settings.state_topics:
            port.bus.subscribe_sensor(topic, JOINT_STATE, self._on_joint_state)

    def write(self, command: Array) -> None:
        """Publish on every output."""
        self._written = True
        for interface, send in self._senders:
            if interface == "position":
                send(command[POSITION])
            else:
                send(self._closed_loop(command, interface))

    def keep_safe(self, command: Array) -> None:
        """Publish on the velocity and effort outputs only.

        A position controller keeps its target by itself. If repeated, it would outlive a switch of controllers.
        """
        for interface, send in self._senders:
            if interface != "position":
                send(self._closed_loop(command, interface))

    def close(self) -> None:
        """Send zeros on the velocity and effort outputs, unless nothing was ever written."""
        if not self._written:
            return
        for interface, send in self._senders:
            if interface != "position":
                send(np.zeros(len(self.port.joints)))

    def _on_joint_state(self, data: bytes) -> None:
        names, position, velocity, effort, stamp = self._decoder.decode(data)
        self.port.report_joints(position, velocity, effort, names, stamp)

    def _closed_loop(self, command: Array, interface: str) -> Array:
        """Return each joint's effort or velocity, within the powered envelope."""
        position, velocity, _ = self.port.readings
        if not self.port.fresh:  # the law would keep pushing on an error that it cannot see close
            effort = self.port.standing_effort
        elif interface == "effort":
            effort = pd_effort(command, position, velocity)
        else:
            effort = pd_effort(command, position, np.zeros_like(velocity))
        value = effort
        if interface == "velocity":
            value = np.divide(effort, command[KD], out=np.zeros_like(effort), where=command[KD] > 0)
        limit = self._limits[interface]
        return np.clip(value, -limit, limit)

    def _columns(self, output: Output) -> list[int]:
        joints = self.port.deployment.joints
        return [joints.index(name) for name in self.port.settings.joints_of(output, joints)]

    def _sender(self, output: Output) -> Sender:
        columns = self._columns(output)
        if self.port.settings.type in CONTROLLERS:
            return self._array_sender(output, columns)
        return self._joint_state_sender(output, columns)

    def _array_sender(self, output: Output, columns: list[int]) -> Sender:
        template = Template()
        template.count(0)  # no dimensions
        template.count(0)  # and no offset
        data = template.view(template.doubles(len(columns)))
        publish, _ = self.port.bus.publisher(output.topic, ARRAY)

        def send(values: Array) -> None:
            data[:] = values[columns]
            publish(bytes(template.data))

        return send

    def _joint_state_sender(self, output: Output, columns: list[int]) -> Sender:
        bus = self.port.bus
        names = [self.port.joints[column] for column in columns]
        encoder = JointStateEncoder(names, [str(output.interface)])
        publish, _ = bus.publisher(output.topic, JOINT_STATE)

        def send(values: Array) -> None:
            publish(encoder.encode(bus.stamp_now(), [values[columns]]))

        return send
