"""Hardware that takes one number per joint: ros2_control's forward controllers, and JointState commands."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from sim2real_ros.deployment.driver_settings import FORWARD, Output
from sim2real_ros.drivers.interface import Driver
from sim2real_ros.drivers.port import JOINT_STATE, Port
from sim2real_ros.robot.command import KD, POSITION, pd_effort
from sim2real_ros.robot.quantities import Array
from sim2real_ros.wire.cdr import Template
from sim2real_ros.wire.sensors import JointStateDecoder, JointStateEncoder

ARRAY = "std_msgs/msg/Float64MultiArray"


class SingleInterfaceDriver(Driver):
    """Position: the target. Effort: the PD law, run here. Velocity: that at which the law asks no effort."""

    def __init__(self, port: Port) -> None:
        super().__init__(port)
        envelope = port.deployment.limits.powered
        bounds = np.abs(
            port.calibration.to_hardware(np.array([envelope.velocity, envelope.velocity, envelope.effort]))
        )
        self._bounds = {"velocity": bounds[1], "effort": bounds[2]}
        self._senders = [(output.interface, self._sender(output)) for output in port.settings.outputs]
        self._written = False
        decode = JointStateDecoder().decode

        def receive(data: bytes) -> None:
            names, position, velocity, effort, stamp = decode(data)
            port.report_joints(position, velocity, effort, names, stamp)

        port.bus.subscribe_sensor(port.settings.states, JOINT_STATE, receive)

    def write(self, command: Array) -> None:
        self._written = True
        for interface, send in self._senders:
            send(command[POSITION] if interface == "position" else self._closed_loop(command, str(interface)))

    def keep_safe(self, command: Array) -> None:
        """A position controller keeps its target by itself. Repeated, it would outlive a switch of controllers."""
        for interface, send in self._senders:
            if interface != "position":
                send(self._closed_loop(command, str(interface)))

    def close(self) -> None:
        for interface, send in self._senders:
            if self._written and interface != "position":
                send(np.zeros(len(self.port.joints)))

    def _closed_loop(self, command: Array, interface: str) -> Array:
        position, velocity, _ = self.port.readings
        if not self.port.fresh:  # the law would keep pushing on an error that it cannot see close
            asked = self.port.standing_effort
        elif interface == "effort":
            asked = pd_effort(command, position, velocity)
        else:
            asked = pd_effort(command, position, np.zeros_like(velocity))
        if interface == "velocity":
            asked = np.divide(asked, command[KD], out=np.zeros_like(asked), where=command[KD] > 0)
        return np.clip(asked, -self._bounds[interface], self._bounds[interface])

    def _sender(self, output: Output) -> Callable[[Array], None]:
        port = self.port
        joints = self.port.deployment.joints
        columns = [joints.index(name) for name in port.settings.joints_of(output, joints)]
        if port.settings.type != FORWARD:
            encode = JointStateEncoder(
                [port.joints[column] for column in columns], [str(output.interface)]
            ).encode
            publish, _ = port.bus.publisher(output.topic, JOINT_STATE)
            return lambda values: publish(encode(port.bus.stamp_now(), [values[columns]]))
        template = Template()
        template.count(0)  # no dimensions
        template.count(0)  # and no offset
        data = template.view(template.doubles(len(columns)))
        publish, _ = port.bus.publisher(output.topic, ARRAY)

        def send(values: Array) -> None:
            data[:] = values[columns]
            publish(bytes(template.data))

        return send
