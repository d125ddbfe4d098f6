"""Every number that the supervisor works with, resolved per joint."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sim2real_ros.robot.command import KD, KP, POSITION, new_command
from sim2real_ros.robot.motors import Motors
from sim2real_ros.robot.quantities import Array
from sim2real_ros.safety.authority import Mode
from sim2real_ros.safety.saturation import Envelope
from sim2real_ros.safety.settings import SafetySettings
from sim2real_ros.safety.zones import Zone


@dataclass(frozen=True)
class TemperatureLevels:
    warn: Array
    derate: Array
    trip: Array
    reset: Array
    sensor: bool
    model: bool
    horizon: float


@dataclass(frozen=True)
class SafetyLimits:
    settings: SafetySettings
    joints: tuple[str, ...]
    continuous: Array  # 1 for a joint that turns without end
    lower: Array  # the joints' own range
    upper: Array
    position_tolerance: Array
    runaway: Array
    tethered: Envelope
    powered: Envelope
    safe_kp: Array
    safe_kd: Array
    policy_period: float
    command_period: float
    command_timeout: float
    deadman_timeout: float
    needs: frozenset[str]  # the fields of the state that the policy or an interlock reads
    observation_names: tuple[str, ...]
    motors: Motors
    temperature: TemperatureLevels | None
    tracking: Array | None
    oscillation: Array | None
    zones: tuple[Zone, ...]

    def envelope(self, mode: int) -> Envelope:
        return self.tethered if mode == Mode.TETHERED else self.powered

    @property
    def max_latency(self) -> float:
        """A request that took longer than this from its measurement is dropped, in s."""
        return min(2 * self.policy_period, self.command_timeout)

    def safe_command(self, position: Array) -> Array:
        command = new_command(len(self.joints))
        command[POSITION] = np.clip(position, self.powered.lower, self.powered.upper)
        command[KP], command[KD] = self.safe_kp, self.safe_kd
        return command
