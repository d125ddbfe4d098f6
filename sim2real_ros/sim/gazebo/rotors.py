"""Armature for an engine that has none: a rotor on each joint, geared to it by a stiff spring and damper."""

from __future__ import annotations

import numpy as np

from sim2real_ros.robot.quantities import Array

# In units of the step and the two bodies' reduced inertia: well damped, and stable with coupled joints.
_STIFFNESS = 0.15
_DAMPING = 0.45


class Rotors:
    """Simulates the rotors that the motors drive. Below about 1/(20·step) Hz, rotor and link move as one."""

    def __init__(self, armature: Array, link_inertia: Array, step: float) -> None:
        self._geared = armature > 0
        self._step = step
        self._armature = np.where(self._geared, armature, 1.0)
        self._link_share = link_inertia / (link_inertia + armature)
        self._gain = armature * self._link_share / step
        self._velocity = np.zeros_like(armature)
        self._spring = np.zeros_like(armature)

    def reset(self) -> None:
        """Bring the rotors to rest, with their springs relaxed."""
        self._velocity[:] = 0.0
        self._spring[:] = 0.0

    def transmit(self, effort: Array, velocity: Array) -> Array:
        """Step the rotors, and return the effort that reaches the links.

        Each link gets at once the share that accelerates it together with its rotor.
        """
        slip = self._gain * (self._velocity - velocity)
        self._spring += _STIFFNESS * slip
        passed = self._link_share * effort + self._spring + _DAMPING * slip
        self._velocity += self._geared * (effort - passed) * self._step / self._armature
        return passed
