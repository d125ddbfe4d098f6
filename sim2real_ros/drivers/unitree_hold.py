"""Hold the motors outside the policy, such as a humanoid's waist and arms under a policy for its legs."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from sim2real_ros.deployment.driver_settings import HeldMotor
from sim2real_ros.robot.command import KD, KP, POSITION, new_command
from sim2real_ros.robot.quantities import Array
from sim2real_ros.safety.shaping import smoothstep

TRAVEL_TIME = 2.0  # s from where a motor stands to its position, as in unitree_rl_gym's deploy_real.py


class HeldMotors:
    """Moves them to their positions, and holds them there.

    Their stiffness follows that of the policy's joints, so they go to damping with those on any stop.
    """

    def __init__(self, motors: Sequence[HeldMotor], policy_kp: Array, longest_pause: float) -> None:
        """`policy_kp` is in the hardware's units. After `longest_pause` s with no command, they start anew."""
        self._position = np.array([motor.position for motor in motors])
        self._kp = np.array([motor.kp for motor in motors])
        self._kd = np.array([motor.kd for motor in motors])
        self._stop_kd = np.array([motor.stop_kd for motor in motors])
        self._policy_kp = policy_kp
        self._longest_pause = longest_pause
        self._origin = self._position.copy()  # where their travel began
        self._began = -math.inf  # and when
        self._stiff_at = -math.inf  # the time of the last command with a spring

    def command(self, now: float, joints_kp: Array, measured: Array) -> Array:
        """Return their command, to go beside one that gives the policy's joints `joints_kp`.

        `measured` is their position.
        """
        has_spring = self._policy_kp > 0
        share_of_policy_kp = joints_kp[has_spring] / self._policy_kp[has_spring]
        stiffness = min(float(share_of_policy_kp.max()), 1.0)
        starting = now - self._stiff_at > self._longest_pause
        start_is_unknown = starting and not np.isfinite(measured).all()
        command = new_command(len(measured))
        if stiffness <= 0 or start_is_unknown:
            self._stiff_at = -math.inf
            command[KD] = self._stop_kd
            return command

        if starting:
            self._origin = measured.copy()
            self._began = now
        self._stiff_at = now
        travelled = smoothstep((now - self._began) / TRAVEL_TIME)
        command[POSITION] = self._origin + travelled * (self._position - self._origin)
        command[KP] = stiffness * self._kp
        command[KD] = self._stop_kd + stiffness * (self._kd - self._stop_kd)
        return command
