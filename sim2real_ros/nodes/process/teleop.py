"""The operator's input and services, in the policy's process."""

from __future__ import annotations

import functools
import typing
from typing import Any

from sim2real_ros.control.teleop_desk import TeleopDesk
from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.deployment.teleop_settings import Act
from sim2real_ros.nodes.process import names
from sim2real_ros.nodes.process.host import Host
from sim2real_ros.teleop.gamepad import Gamepad
from sim2real_ros.wire.cdr import decoder
from sim2real_ros.wire.joystick import JOY, decode_joy
from sim2real_ros.wire.sensors import JointStateDecoder

SERVICES = {act: f"teleop/{act}" for act in typing.get_args(Act)}


class TeleopPort:
    """A message that repeats the last one's stamp renews nothing: its source has frozen."""

    def __init__(self, host: Host, deployment: Deployment, desk: TeleopDesk) -> None:
        from std_srvs.srv import Trigger  # here, so that a missing ROS is reported by `graph`

        settings = deployment.settings.teleop
        assert settings is not None
        self._now = host.now
        self._desk = desk
        self._decoder = JointStateDecoder()
        self._stamps: dict[object, float] = {}
        host.subscribe_sensor(settings.topic, names.JOINT_STATE, self._hear_joints)
        if settings.gamepad is not None:
            speeds = dict(zip(deployment.joints, desk.handover.steering.speed.tolist(), strict=True))
            self._gamepad = Gamepad(settings.gamepad, speeds)
            self._jogged = tuple(settings.gamepad.axes)
            host.subscribe_sensor(settings.gamepad.topic, JOY, self._hear_gamepad)
        for act, name in SERVICES.items():
            host.node.create_service(Trigger, name, functools.partial(self._serve, act))

    def _serve(self, act: Act, _: Any, response: Any) -> Any:
        response.success, response.message = self._desk.act(act, self._now())
        return response

    @decoder
    def _hear_joints(self, data: bytes) -> None:
        joints, position, velocity, _, stamp = self._decoder.decode(data)
        if self._is_new(joints, stamp):
            self._desk.hear(joints, position, velocity, self._now())

    def _hear_gamepad(self, data: bytes) -> None:
        axes, buttons, stamp = decode_joy(data)
        for act in decoder(self._gamepad.pressed)(buttons):
            done, sentence = self._desk.act(act, self._now())
            if not done:
                print(f"{act} was refused: {sentence}", flush=True)
        if self._jogged and self._is_new(JOY, stamp):
            decoder(self._desk.hear)(self._jogged, (), self._gamepad.velocities(axes), self._now())

    def _is_new(self, source: object, stamp: float) -> bool:
        if len(self._stamps) > 256:
            self._stamps.clear()
        last = self._stamps.get(source)
        self._stamps[source] = stamp
        return not stamp or stamp != last
