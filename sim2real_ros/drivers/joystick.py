"""A joystick as the source of goals, the e-stop and its heartbeat."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from sim2real_ros.deployment.settings import DeploymentSettings
from sim2real_ros.drivers.interface import Bus
from sim2real_ros.robot.quantities import Array
from sim2real_ros.wire.cdr import Malformed
from sim2real_ros.wire.joystick import JOY, decode_joy
from sim2real_ros.wire.plain import GOAL_TYPES, encode_bool, encode_goal

_LONGEST_MOVE = 0.1  # s that one message can move a goal for


class Joystick:
    """Speaks only when the joystick does, so its silence ends the heartbeat and lets the goal expire."""

    def __init__(self, settings: DeploymentSettings, bus: Bus) -> None:
        assert settings.joystick is not None
        self._settings = settings.joystick
        self._goal = settings.policy.goal
        self._now = bus.now
        self._estop, _ = bus.publisher(
            self._settings.estop_topic or settings.topics.estops[0], "std_msgs/msg/Bool"
        )
        if self._goal is not None and self._settings.axes:
            self._send_goal, _ = bus.publisher(settings.topics.goal, GOAL_TYPES[self._goal.type])
            self._point = np.array(self._goal.initial or [0.0] * self._goal.size)
        self._stamp = 0.0
        self.heard_at = -math.inf
        bus.subscribe_sensor(self._settings.topic, JOY, self._hear)

    def _hear(self, data: bytes) -> None:
        (axes, buttons, stamp), settings, now = decode_joy(data), self._settings, self._now()
        if len(buttons) > settings.estop_button and buttons[settings.estop_button]:
            self._estop(encode_bool(True))
        if len(buttons) <= max(settings.estop_button, settings.enable_button or 0):
            raise Malformed(f"the joystick has only {len(buttons)} buttons")
        if stamp and stamp == self._stamp:  # a frozen message is no sign of life
            return
        sticks = self._sticks(axes)
        if not buttons[settings.estop_button]:
            self._estop(encode_bool(False))
        if settings.enable_button is not None and not buttons[settings.enable_button]:
            sticks[:] = 0.0
        if self._goal is not None and settings.axes:
            low = np.array(self._goal.min)
            high = np.array(self._goal.max)
            if self._goal.type == "velocity":
                values = sticks * np.where(sticks > 0, high.clip(min=0), -low.clip(max=0))
            else:
                moved = sticks * settings.speed * min(now - self.heard_at, _LONGEST_MOVE)
                values = self._point = np.clip(self._point + moved, low, high)
            self._send_goal(encode_goal(self._goal.type, values))
        self._stamp = stamp
        self.heard_at = now

    def _sticks(self, axes: Sequence[float]) -> Array:
        """From −1 to 1, with the dead zone cut out."""
        used = self._settings.axes
        deadzone = self._settings.deadzone
        if any(
            axis is not None and not (axis.axis < len(axes) and math.isfinite(axes[axis.axis]))
            for axis in used
        ):
            raise Malformed(f"the joystick has only {len(axes)} axes, or one is not finite")
        raw = np.array(
            [0.0 if axis is None else axes[axis.axis] * (-1 if axis.invert else 1) for axis in used]
        )
        return np.sign(raw) * ((np.abs(raw) - deadzone) / (1 - deadzone)).clip(0, 1)
