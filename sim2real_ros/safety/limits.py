"""Every number that the supervisor works with, resolved per joint."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.robot.band import Band, clip
from sim2real_ros.robot.command import EFFORT, KD, KP, POSITION, VELOCITY, nearest_turn, new_command
from sim2real_ros.robot.estimator import EstimatorModel
from sim2real_ros.robot.motors import Motors
from sim2real_ros.robot.quantities import Array
from sim2real_ros.robot.state import SOURCE_OF
from sim2real_ros.safety.authority import Mode
from sim2real_ros.safety.collisions import CollisionModel
from sim2real_ros.safety.posture_settings import PostureSettings
from sim2real_ros.safety.saturation import Envelope
from sim2real_ros.safety.settings import SafetySettings
from sim2real_ros.safety.smoothing import Smoothing
from sim2real_ros.safety.zones import Zone

RUNAWAY_FACTOR = 10  # a request for more than this many times the velocity or effort limit is a runaway
_LATENCY_PERIODS = 2  # policy periods that a request may take


@dataclass(frozen=True)
class TemperatureLevels:
    """The temperature interlock. Levels have shape (joints,), in °C."""

    warn: Array
    derate: Array  # from here to `trip`, the effort limit falls
    trip: Array
    reset: Array  # a run may begin only below this
    sensor: bool  # whether measured temperatures count
    model: bool  # whether the winding model counts
    horizon: float  # s: warn when the model sees a trip within this time


@dataclass(frozen=True)
class Postures:
    """The poses of a legged robot outside its policy, in rad, and the gains that hold them. Shape (joints,)."""

    settings: PostureSettings
    standing: Array
    lying: Array | None  # None for a robot that rests on a gantry
    kp: Array  # 0 for a wheel
    kd: Array


@dataclass(frozen=True)
class SafetyLimits:
    """The `safety` section, resolved against the robot and the policy.

    Arrays have shape (joints,), in the order of `joints`. Positions are in rad or m, and efforts in N·m or N.
    """

    settings: SafetySettings
    joints: tuple[str, ...]

    floating: bool  # the base is free
    default_pose: Array  # the policy's

    # The joints themselves.
    continuous: Array  # 1 for a joint that turns without end
    length_scale: Array  # what a radian of tolerance is worth: 1, or 0.1 m for a slide
    lower: Array  # the ends of the joint's own range
    upper: Array
    position_tolerance: Array  # how far past the range a joint may be measured
    runaway: Array  # how far past the range a target may be requested

    # The bounds on a command, by mode.
    tethered: Envelope
    powered: Envelope

    # The safe state.
    safe_kp: Array  # 0 for a joint that only damps
    safe_kd: Array
    grips: NDArray[np.bool_]  # a hold keeps their whole effort, blocked or not
    servos: NDArray[np.bool_]  # the hardware follows a target with gains of its own
    hold_inside: NDArray[np.bool_]  # even a hold's target must stay in the range
    brakes_carry_load: bool  # braking for the end of the range allows for what a held joint carries

    # Timing, in s.
    times_overspeed: bool  # a mild overspeed counts in every state, and not only in those of the steps
    policy_period: float
    command_period: float
    command_timeout: float
    deadman_timeout: float

    # What must be measured.
    needs: frozenset[str]  # the fields of the state that the policy or an interlock reads
    task_needs: frozenset[str]  # those that judge the task
    observation_names: tuple[str, ...]

    # Further interlocks. None stands for one that is off.
    motors: Motors
    temperature: TemperatureLevels | None
    tracking: Array | None  # the largest position error; infinite for a joint that is not checked
    oscillation: Array | None  # the speed over which a swing counts
    zones: tuple[Zone, ...]

    first_task_mode: Mode = Mode.POWERED  # the task is judged from this mode on
    postures: Postures | None = None
    collisions: CollisionModel | None = None
    camera_names: tuple[str, ...] = ()

    # Chunks of actions, in s.
    chunk_lifetime: float = 0.0  # from its observation until a chunk is too old to play
    chunk_cover: float = 0.0  # the longest inference that chunks can cover in the background

    # The base's velocity. With no estimator it comes from odometry.
    estimator: EstimatorModel | None = None
    estimate_modes: frozenset[Mode] = frozenset()  # those in which the policy or the task reads the estimate

    # Position servos.
    smoothing: Smoothing | None = None
    # Those that stop the run if they do not follow.
    followers: NDArray[np.bool_] = field(default_factory=lambda: np.zeros(1, dtype=bool))

    @property
    def stiff(self) -> NDArray[np.bool_]:
        """Return the position servos that keep their target whatever the load."""
        return self.powered.stiff

    @property
    def smoothed(self) -> NDArray[np.bool_]:
        """Return the joints whose target the driver smooths."""
        return np.zeros(len(self.joints), dtype=bool) if self.smoothing is None else self.smoothing.joints

    def target_speed(self, mode: int) -> Array:
        """Return how fast a smoothed target may move in `mode`, in rad/s or m/s.

        A ramp that is shorter than the command period must be that much faster than the slew limit.
        """
        envelope = self.envelope(mode)
        haste = 1.0
        if self.smoothing is not None:
            haste = max(self.command_period / max(self.smoothing.ramp, self.smoothing.period), 1.0)
        return np.minimum(envelope.velocity, envelope.slew * haste)

    def envelope(self, mode: int) -> Envelope:
        """Return the bounds on a command in `mode`. A shadow run has the powered ones."""
        return self.tethered if mode == Mode.TETHERED else self.powered

    @functools.cached_property
    def max_latency(self) -> float:
        """Return how long a request may take from its measurement, in s. A later one is dropped."""
        return min(_LATENCY_PERIODS * self.policy_period, self.command_timeout)

    @property
    def max_observation_age(self) -> float:
        """Return how old the joint state that an action was computed from may be, in s. An older one is dropped."""
        return self.chunk_lifetime + self.max_latency

    def needs_in(self, mode: int) -> frozenset[str]:
        """Return the fields of the state that a run in `mode` cannot do without."""
        if mode >= self.first_task_mode:
            return self.needs | self.task_needs
        return self.needs

    def measured(self, fields: frozenset[str]) -> frozenset[str]:
        """Return the fields that sensors must report for `fields` to be known."""
        return fields if self.estimator is None else self.estimator.measured(fields)

    def reason_for(self, source: int) -> str:
        """Return why a run needs the data of `source`, as a clause."""
        if any(SOURCE_OF[field] == source for field in self.needs):
            return "the policy or an interlock needs it"
        if self.first_task_mode == Mode.TETHERED:
            return "gates.task needs it to judge a tethered or powered run"
        return "gates.task needs it to judge a powered run"

    def plausible(self, position: Array, velocity: Array) -> NDArray[np.bool_]:
        """Return which joints read as finite, and within their range and its tolerance."""
        low = self.lower - self.position_tolerance
        high = self.upper + self.position_tolerance
        finite = np.isfinite(position) & np.isfinite(velocity)
        return finite & (low <= position) & (position <= high)

    def plausible_motion(self) -> Band:
        """Return the bounds within which every joint is `plausible`, on the position over the velocity."""
        unbounded = np.full(len(self.joints), math.inf)
        low = np.array([self.lower - self.position_tolerance, -unbounded])
        high = np.array([self.upper + self.position_tolerance, unbounded])
        return Band(low, high)

    def in_nearest_turn(self, position: Array, reference: Array) -> Array:
        """Return `position`, with each continuous joint moved by whole turns to lie nearest to `reference`."""
        return np.where(self.continuous, nearest_turn(position, reference), position)

    @functools.cached_property
    def plain_requests(self) -> Band:
        """Return the bounds within which a request is surely finite and no runaway, with shape (5, joints).

        No target of a continuous joint is within them, since its range depends on where the joint is.
        """
        high = np.full_like(new_command(len(self.joints)), math.inf)
        high[VELOCITY] = RUNAWAY_FACTOR * self.powered.velocity
        high[EFFORT] = RUNAWAY_FACTOR * self.powered.effort
        low = -high
        low[POSITION] = np.where(self.continuous, math.inf, self.lower)
        high[POSITION] = self.upper
        return Band(low, high)

    def safe_command(self, position: Array, load: Array | float = 0.0) -> Array:
        """Return the command that keeps the effort `load` on joints at `position`, with shape (5, joints).

        This is the one rule for a hold's target. It has the safe gains, no velocity and no feedforward, and:

            target = position + load / safe_kp

        A joint that only damps gets its own position. The joints of `hold_inside` have theirs kept in the range.
        """
        count = len(self.joints)
        deflection = np.divide(load, self.safe_kp, out=np.zeros(count), where=self.safe_kp > 0)
        target = position + deflection

        range_low = np.minimum(self.lower, self.powered.lower)
        range_high = np.maximum(self.upper, self.powered.upper)
        # Where the joint already stands is never out of bounds, or the hold would move it.
        low = np.minimum(range_low, position)
        high = np.maximum(range_high, position)

        command = new_command(count)
        command[POSITION] = np.where(self.hold_inside, clip(target, low, high), target)
        command[KP] = self.safe_kp
        command[KD] = self.safe_kd
        return command

    def hold_effort(self, target: Array, position: Array) -> Array:
        """Return the effort of a hold's spring, safe_kp · (target − position). It is the inverse of `safe_command`."""
        return self.safe_kp * (target - position)
