"""A gamepad's sticks as joint velocities, and its buttons as the operator's acts."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from sim2real_ros.deployment.teleop_settings import Act, GamepadSettings


class Gamepad:
    def __init__(self, settings: GamepadSettings, speeds: Mapping[str, float]) -> None:
        self._settings = settings
        self._speeds = speeds
        self._held = set(settings.buttons)  # so a button that is down from the start does nothing

    def pressed(self, buttons: Sequence[int]) -> list[Act]:
        """The acts whose buttons went down since the last message. Taking over beats handing back."""
        if len(buttons) <= max(self._settings.buttons.values(), default=-1):
            raise ValueError(f"the gamepad has only {len(buttons)} buttons")
        held = {act for act, index in self._settings.buttons.items() if buttons[index]}
        new = held - self._held
        self._held = held
        return sorted(act for act in new if act != "hand_back" or "take_over" not in held)

    def velocities(self, axes: Sequence[float]) -> list[float]:
        """In the order of the settings' axes. An axis that the gamepad lacks gives NaN."""
        deadzone = self._settings.deadzone
        velocities = []
        for joint, used in self._settings.axes.items():
            value = axes[used.axis] * (-1 if used.invert else 1) if used.axis < len(axes) else math.nan
            share = min(max(abs(value) - deadzone, 0.0) / (1 - deadzone), 1.0)
            velocities.append(math.copysign(share, value) * self._speeds[joint] + (value - value))
        return velocities
