"""A gamepad's sticks as joint velocities, and its buttons as the operator's actions."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from sim2real_ros.deployment.teleop_settings import Act, GamepadSettings


class Gamepad:
    """Translates a gamepad's messages by the deployment's `teleop.gamepad` settings."""

    def __init__(self, settings: GamepadSettings, speeds: Mapping[str, float]) -> None:
        """`speeds` gives each joint's velocity at full deflection, in rad/s or m/s."""
        self._settings = settings
        self._speeds = speeds
        self._held = set(settings.buttons)  # so a button that is down from the start does nothing

    def pressed(self, buttons: Sequence[int]) -> list[Act]:
        """Return the actions whose buttons went down since the last message.

        While the button to take over is held, the one to hand back does nothing.
        """
        highest_index = max(self._settings.buttons.values(), default=-1)
        if len(buttons) <= highest_index:
            raise ValueError(f"the gamepad has only {len(buttons)} buttons")
        held = {act for act, index in self._settings.buttons.items() if buttons[index]}
        newly_held = held - self._held
        self._held = held
        if "take_over" in held:
            newly_held.discard("hand_back")
        return sorted(newly_held)

    def velocities(self, axes: Sequence[float]) -> list[float]:
        """Return a velocity for each joint of the settings' axes, in their order.

        An axis that the gamepad lacks, or that is not finite, gives NaN.
        """
        velocities = []
        for joint, binding in self._settings.axes.items():
            deflection = axes[binding.axis] if binding.axis < len(axes) else math.nan
            if binding.invert:
                deflection = -deflection
            velocities.append(self._share_of_speed(deflection) * self._speeds[joint])
        return velocities

    def _share_of_speed(self, deflection: float) -> float:
        """Return a value from −1 to 1, which leaves zero at the edge of the dead zone."""
        if not math.isfinite(deflection):
            return math.nan
        deadzone = self._settings.deadzone
        if abs(deflection) <= deadzone:
            return 0.0
        share = (abs(deflection) - deadzone) / (1 - deadzone)
        return math.copysign(min(share, 1.0), deflection)
