"""The operator's input and services, in the policy's process."""

from __future__ import annotations

import functools
import typing
from typing import Any

from sim2real_ros.control.teleop_loop import TeleopLoop
from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.deployment.teleop_settings import Act
from sim2real_ros.nodes.process import names
from sim2real_ros.nodes.process.host import Host
from sim2real_ros.teleop.gamepad import Gamepad
from sim2real_ros.wire.cdr import decoder
from sim2real_ros.wire.joystick import JOY, decode_joy
from sim2real_ros.wire.sensors import JointStateDecoder

SERVICES = {act: f"teleop/{act}" for act in typing.get_args(Act)}
_MAX_SOURCES = 256  # whose last stamps are kept. Each list of joint names counts as one source.


class TeleopPort:
    """Connects a `TeleopLoop` to the operator's joint topic, gamepad and services."""

    def __init__(self, host: Host, deployment: Deployment, loop: TeleopLoop) -> None:
        from std_srvs.srv import Trigger  # here, so that a missing ROS is reported by `graph`

        settings = deployment.settings.teleop
        assert settings is not None
        self._now = host.now
        self._loop = loop
        self._decoder = JointStateDecoder()
        self._last_stamps: dict[object, float] = {}  # by source
        host.subscribe_sensor(settings.topic, names.JOINT_STATE, self._on_joints)
        if settings.gamepad is not None:
            speeds = dict(zip(deployment.joints, loop.handover.steering.speed.tolist(), strict=True))
            self._gamepad = Gamepad(settings.gamepad, speeds)
            self._gamepad_joints = tuple(settings.gamepad.axes)
            host.subscribe_sensor(settings.gamepad.topic, JOY, self._on_gamepad)
        for act, name in SERVICES.items():
            host.graph.serve(name, Trigger, functools.partial(self._serve, act))

    def _serve(self, act: Act, _: Any, response: Any) -> Any:
        response.success, response.message = self._loop.act(act, self._now())
        return response

    @decoder
    def _on_joints(self, data: bytes) -> None:
        joints, position, velocity, _, stamp = self._decoder.decode(data)
        if self._is_new(joints, stamp):
            self._loop.hear(joints, position, velocity, self._now())

    def _on_gamepad(self, data: bytes) -> None:
        # `decoder` blames an error on the message. An error in `act` is our own, so it is not wrapped.
        axes, buttons, stamp = decode_joy(data)
        for act in decoder(self._gamepad.pressed)(buttons):
            done, sentence = self._loop.act(act, self._now())
            if not done:
                print(f"{act} was refused: {sentence}", flush=True)
        if self._gamepad_joints and self._is_new(JOY, stamp):
            velocities = self._gamepad.velocities(axes)
            decoder(self._loop.hear)(self._gamepad_joints, (), velocities, self._now())

    def _is_new(self, source: object, stamp: float) -> bool:
        """Return whether a message renews the input. If it repeats the last stamp, its source has frozen."""
        if len(self._last_stamps) > _MAX_SOURCES:
            self._last_stamps.clear()
        last = self._last_stamps.get(source)
        self._last_stamps[source] = stamp
        is_unstamped = not stamp
        return is_unstamped or stamp != last
