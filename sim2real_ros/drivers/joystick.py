"""Turn a joystick's messages into goals, chords, the e-stop and its heartbeat."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from sim2real_ros.deployment.handset_map import Chord, handset_map
from sim2real_ros.deployment.settings import DeploymentSettings
from sim2real_ros.drivers.bus import Bus
from sim2real_ros.drivers.chords import ChordReader
from sim2real_ros.inputs.errors import Where
from sim2real_ros.robot.quantities import Array
from sim2real_ros.wire.cdr import Malformed
from sim2real_ros.wire.joystick import JOY, NO_HANDSET, decode_joy, decode_joy_frame
from sim2real_ros.wire.plain import GOAL_TYPES, encode_bool, encode_goal

_LONGEST_MOVE = 0.1  # s that one message can move a goal for


class Joystick:
    """Publishes only when the joystick does, so its silence ends the heartbeat and lets the goal expire."""

    def __init__(
        self, settings: DeploymentSettings, bus: Bus, on_chord: Callable[[Chord], object] = lambda _: None
    ) -> None:
        """`on_chord` gets each chord as it is pressed. It runs between two heartbeats, so it must not block."""
        assert settings.joystick is not None
        self._settings = settings.joystick
        self._map = handset_map(settings, Where(settings.name))
        self._chords = ChordReader(self._map, self._settings.enable_button)
        self._on_chord = on_chord
        self._timeout = settings.safety.timeouts.estop
        self._trusts_zeros = self._settings.trust_zeros
        if self._trusts_zeros is None:
            self._trusts_zeros = not self._settings.has_chords
        self._now = bus.now
        estop_topic = self._settings.estop_topic or settings.topics.estops[0]
        self._send_estop, _ = bus.publisher(estop_topic, "std_msgs/msg/Bool")
        self._goal = settings.policy.goal if self._map.sticks else None  # the one that the sticks steer
        if self._goal is not None:
            self._goal_message = settings.topics.goal_message(self._goal.type)
            self._send_goal, _ = bus.publisher(settings.topics.goal, GOAL_TYPES[self._goal_message])
            self._point = np.array(self._goal.initial or [0.0] * self._goal.size)
        self._last_stamp = 0.0
        self.heard_at = -math.inf
        self.zeros_at = -math.inf  # when the robot last said that it hears no handset
        bus.subscribe_sensor(self._settings.topic, JOY, self._on_joy)

    @property
    def held_from_before(self) -> frozenset[str]:
        """The buttons that have been down ever since the handset appeared. They bar every chord but the e-stop."""
        return self._chords.held_from_before

    def _on_joy(self, data: bytes) -> None:
        axes, buttons, stamp = decode_joy(data)
        settings = self._settings
        now = self._now()

        # A press counts whatever else is wrong with the message. A heartbeat needs a sound one.
        pressed = _is_down(buttons, settings.estop_button) or self._chords.estop_is_down(axes, buttons)
        if pressed:
            self._send_estop(encode_bool(True))
        if len(buttons) <= max(settings.estop_button or 0, settings.enable_button or 0):
            raise Malformed(f"the joystick has only {len(buttons)} buttons")
        self._chords.check(axes, buttons)
        if stamp and stamp == self._last_stamp:  # a frozen message is no sign of life
            return
        if not self._trusts_zeros and decode_joy_frame(data) == NO_HANDSET:
            self.zeros_at = now
            self._chords.forget()
            return
        sticks = self._sticks(axes)
        if not pressed:
            self._send_estop(encode_bool(False))

        if settings.enable_button is not None and not buttons[settings.enable_button]:
            sticks[:] = 0.0
        self._steer(sticks, now - self.heard_at)
        if now - self.heard_at > self._timeout:
            self._chords.forget()
        self._last_stamp = stamp
        self.heard_at = now
        chord = self._chords.read(axes, buttons)
        if chord is not None and (chord.action == "estop" or not pressed):
            self._on_chord(chord)

    def _steer(self, sticks: Array, elapsed: float) -> None:
        """Publish the goal. The sticks set a velocity outright, and move any other goal at `joystick.speed`."""
        if self._goal is None:
            return
        low = np.array(self._goal.min)
        high = np.array(self._goal.max)
        if self._goal.type == "velocity":
            full_forward = high.clip(min=0)
            full_backward = -low.clip(max=0)
            values = sticks * np.where(sticks > 0, full_forward, full_backward)
        else:
            moved = sticks * self._settings.speed * min(elapsed, _LONGEST_MOVE)
            self._point = np.clip(self._point + moved, low, high)
            values = self._point
        self._send_goal(encode_goal(self._goal_message, values))

    def _sticks(self, axes: Sequence[float]) -> Array:
        """Return the deflection for each value of the goal, from −1 to 1, with the dead zone cut out."""
        deflection = np.zeros(len(self._map.sticks))
        for index, stick in enumerate(self._map.sticks):
            if stick is None:
                continue
            if stick.axis >= len(axes) or not math.isfinite(axes[stick.axis]):
                raise Malformed(f"the joystick has only {len(axes)} axes, or one is not finite")
            deflection[index] = -axes[stick.axis] if stick.invert else axes[stick.axis]
        deadzone = self._settings.deadzone
        beyond_deadzone = (np.abs(deflection) - deadzone) / (1 - deadzone)
        return np.sign(deflection) * beyond_deadzone.clip(0, 1)


def _is_down(buttons: Sequence[int], number: int | None) -> bool:
    return number is not None and number < len(buttons) and buttons[number] != 0
