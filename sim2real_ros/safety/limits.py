"""Every number that the supervisor works with, resolved per joint."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.robot.band import Band
from sim2real_ros.robot.command import EFFORT, KD, KP, POSITION, VELOCITY, new_command
from sim2real_ros.robot.motors import Motors
from sim2real_ros.robot.quantities import Array
from sim2real_ros.robot.state import SOURCE_OF
from sim2real_ros.safety.authority import Mode
from sim2real_ros.safety.saturation import Envelope
from sim2real_ros.safety.settings import SafetySettings
from sim2real_ros.safety.zones import Zone

RUNAWAY_FACTOR = 10  # times the velocity or effort limit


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
    length_scale: Array  # what a radian of tolerance is worth: 1, or 0.1 m for a slide
    lower: Array  # the joints' own range
    upper: Array
    position_tolerance: Array
    runaway: Array
    tethered: Envelope
    powered: Envelope
    safe_kp: Array
    safe_kd: Array
    grips: NDArray[np.bool_]  # a hold keeps their whole effort, blocked or not
    servos: NDArray[np.bool_]  # the hardware follows a target with gains of its own
    hold_inside: NDArray[np.bool_]  # even a hold's target must stay in the range
    brakes_carry_load: bool  # braking for the end of the range allows for what a held joint carries
    policy_period: float
    command_period: float
    command_timeout: float
    deadman_timeout: float
    needs: frozenset[str]  # the fields of the state that the policy or an interlock reads
    task_needs: frozenset[str]  # those that judge the task of a powered run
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

    def needs_in(self, mode: int) -> frozenset[str]:
        """The fields of the state that a run in `mode` cannot do without."""
        return self.needs | self.task_needs if mode == Mode.POWERED else self.needs

    def reason_for(self, source: int) -> str:
        """Why a run needs the data of `source`, as a clause."""
        if any(SOURCE_OF[field] == source for field in self.needs):
            return "the policy or an interlock needs it"
        return "gates.task needs it to judge a powered run"

    def plausible(self, position: Array, velocity: Array) -> NDArray[np.bool_]:
        """Which joints read as finite, and within their range and its tolerance."""
        low = self.lower - self.position_tolerance
        high = self.upper + self.position_tolerance
        return np.isfinite(position) & np.isfinite(velocity) & (low <= position) & (position <= high)

    @functools.cached_property
    def plain_requests(self) -> Band:
        """A request within these bounds is finite and no runaway. No target of a continuous joint is."""
        high = new_command(len(self.joints)) + math.inf
        high[VELOCITY] = RUNAWAY_FACTOR * self.powered.velocity
        high[EFFORT] = RUNAWAY_FACTOR * self.powered.effort
        low = -high
        low[POSITION] = np.where(self.continuous, math.inf, self.lower)
        high[POSITION] = self.upper
        return Band(low, high)

    def safe_command(self, position: Array, load: Array | float = 0.0) -> Array:
        """The safe gains, with the target at which a joint at `position` gives the effort `load`."""
        stretch = np.divide(load, self.safe_kp, out=np.zeros(len(self.joints)), where=self.safe_kp > 0)
        # Where the joint already stands is never out of bounds, or the hold would move it.
        low = np.minimum(np.minimum(self.lower, self.powered.lower), position)
        high = np.maximum(np.maximum(self.upper, self.powered.upper), position)
        target = position + stretch
        command = new_command(len(self.joints))
        command[POSITION] = np.where(self.hold_inside, np.clip(target, low, high), target)
        command[KP] = self.safe_kp
        command[KD] = self.safe_kd
        return command
