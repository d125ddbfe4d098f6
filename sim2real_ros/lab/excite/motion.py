"""The motions that make a robot's parameters visible, as offsets from a centre pose.

Every part starts and ends at rest at the centre, so parts can be left out or repeated.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from sim2real_ros.robot.quantities import Array

PARTS = ("bias", "poses", "sweeps", "chirp", "multisine")
LOWEST_FREQUENCY = 0.1  # Hz
_DYNAMIC_SHARE = 0.5  # of the room, for chirps and multisines: a resonance overshoots its command


@dataclass(frozen=True)
class Room:
    """What each joint may use, in rad or m and s. A joint that is to stay still has no room either way."""

    below: Array
    above: Array
    velocity: Array
    acceleration: Array


@dataclass(frozen=True)
class Motion:
    period: float
    offsets: Array  # (steps, joints)
    parts: list[tuple[str, float, float]]  # each one's name, start and end

    @property
    def duration(self) -> float:
        return len(self.offsets) * self.period


def design(
    room: Room, period: float, parts: Sequence[str], seconds: float, highest: float, seed: int
) -> Motion:
    """`seconds` is the length of the bias, chirp and multisine parts, and `highest` their top frequency."""
    maker = _Maker(room, period, seconds, highest, np.random.default_rng(seed))
    makers: dict[str, Callable[[], Array]] = {name: getattr(maker, name) for name in PARTS}
    pieces = []
    spans = []
    start = 0
    for name in parts:
        pieces.append(np.concatenate([maker.still(0.5), makers[name](), maker.still(0.5)]))
        spans.append((name, start * period, (start + len(pieces[-1])) * period))
        start += len(pieces[-1])
    return Motion(period, np.concatenate(pieces), spans)


class _Maker:
    def __init__(
        self, room: Room, period: float, seconds: float, highest: float, random: np.random.Generator
    ) -> None:
        self._room = room
        self._period = period
        self._highest = highest
        self._random = random
        self._time = np.arange(round(seconds / period) + 1)[:, None] * period
        self._seconds = float(self._time[-1, 0])
        self._joints = len(room.below)
        # A joint that rests near a limit swings about a point further in.
        self._half = (room.above + room.below) / 2 * _DYNAMIC_SHARE
        self._middle = np.clip(0.0, self._half - room.below, room.above - self._half)

    def still(self, seconds: float) -> Array:
        return np.zeros((math.ceil(seconds / self._period), self._joints))

    def bias(self) -> Array:
        """Sensor offsets and noise."""
        return self.still(self._seconds)

    def poses(self) -> Array:
        """Gravity and compliance. Each pose is reached from both sides, so that friction cancels."""
        levels = np.array([self._random.permutation(np.linspace(0.1, 0.9, 4)) for _ in range(self._joints)]).T
        pieces = []
        here = np.zeros(self._joints)
        for level in levels:
            for side, hold in ((-0.1, 0.0), (0.0, 1.0), (0.1, 0.0), (0.0, 1.0)):
                there = self._across(level + side)
                pieces += [self._move(here, there, 0.4), self.still(hold) + there]
                here = there
        return np.concatenate([*pieces, self._move(here, 0 * here, 0.4)])

    def sweeps(self) -> Array:
        """Friction and backlash: there and back at three steady speeds, neighbours in opposite directions."""
        odd = (np.arange(self._joints) % 2).astype(np.float64)
        near = self._across(odd)
        far = self._across(1 - odd)
        pieces = [self._move(0 * near, near, 1.0)]
        least = self._ramp_time(far - near)
        for share in (0.4, 0.2, 0.1):
            out = self._ramp(near, far, max(self._seconds, 10 * least) * share)
            pieces += [out, self.still(0.3) + far, out[::-1], self.still(0.3) + near]
        return np.concatenate([*pieces, self._move(near, 0 * near, 1.0)])

    def chirp(self) -> Array:
        """Delay, lag and inertia: an exponential sweep, whose amplitude falls as the limits require."""
        growth = math.log(self._highest / LOWEST_FREQUENCY) / self._seconds
        rate = math.tau * LOWEST_FREQUENCY * np.exp(growth * self._time)
        limits = (self._half + 1e-12, self._room.velocity / rate, self._room.acceleration / rate**2)
        amplitude = sum(limit**-4.0 for limit in limits) ** -0.25  # the least of them, without corners
        return self._swing(amplitude * np.sin(rate / growth + math.tau * 0.382 * np.arange(self._joints)))

    def multisine(self) -> Array:
        """Everything at once. Joints have different frequencies, so that their effects can be told apart."""
        moving = np.flatnonzero(self._half > 0)
        lines = np.geomspace(2 * LOWEST_FREQUENCY, self._highest, 8 * len(moving))
        waves = np.zeros((len(self._time), self._joints))
        for place, joint in enumerate(moving):
            frequency = lines[place :: len(moving)]
            phases = self._random.uniform(0, math.tau, len(frequency))
            waves[:, joint] = np.sin(math.tau * frequency * self._time + phases) @ (
                1 / np.hypot(1, frequency)
            )
        return self._swing(waves)

    def _across(self, share: Array) -> Array:
        return -self._room.below + share * (self._room.below + self._room.above)

    def _swing(self, waves: Array) -> Array:
        """Faded in and out, and as large as the room allows."""
        edge = np.minimum(self._time, self._seconds - self._time) / min(1.0, self._seconds / 4)
        waves = np.pad(waves * _smooth_step(edge.clip(0, 1)), ((1, 1), (0, 0)))
        limits = (self._half, self._room.velocity * self._period, self._room.acceleration * self._period**2)
        scale = np.min(
            [
                limit / (np.abs(np.diff(waves, order, axis=0)).max(axis=0) + 1e-30)
                for order, limit in enumerate(limits)
            ],
            axis=0,
        )
        there = self._move(0 * self._middle, self._middle, 0.0)
        return np.concatenate([there, self._middle + scale * waves, there[::-1]])

    def _move(self, start: Array, end: Array, least: float) -> Array:
        """Minimum jerk, whose peaks are 15/8 and 10/√3 of distance over time and over time squared."""
        distance = np.abs(end - start)
        needs = 15 / 8 * distance / self._room.velocity, np.sqrt(5.78 * distance / self._room.acceleration)
        return start + (end - start) * _smooth_step(self._shares(max(least, np.max(needs))))

    def _ramp(self, start: Array, end: Array, seconds: float) -> Array:
        """A steady speed for the middle four fifths."""
        share = self._shares(seconds)
        speed = _smooth_step((np.minimum(share, 1 - share) * 10).clip(0, 1))
        return start + (end - start) * np.cumsum(speed, axis=0) / speed.sum()

    def _ramp_time(self, distance: Array) -> float:
        speed = np.abs(distance) / 0.9
        return float(
            np.max([speed / self._room.velocity, np.sqrt(speed * 15 / 8 * 10 / self._room.acceleration)])
            * 1.05
        )

    def _shares(self, seconds: float) -> Array:
        return np.linspace(0, 1, max(math.ceil(seconds / self._period), 2) + 1)[:, None]


def _smooth_step(x: Array) -> Array:
    return x**3 * (10 - 15 * x + 6 * x**2)
