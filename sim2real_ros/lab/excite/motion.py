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
_GOLDEN_SHARE = 0.382  # of a cycle between neighbouring joints' chirps, so that no two are in phase
_DYNAMIC_SHARE = 0.5  # of the room, for chirps and multisines: a resonance overshoots its command


@dataclass(frozen=True)
class Room:
    """The travel, speed and acceleration that each joint may use, in rad or m and s.

    `below` and `above` are distances from the centre pose. Both are zero for a joint that is to stay still.
    """

    below: Array
    above: Array
    velocity: Array
    acceleration: Array


@dataclass(frozen=True)
class Motion:
    """A table of position targets, as offsets from the centre pose, with one row every `period` seconds."""

    period: float
    offsets: Array  # (steps, joints)
    parts: list[tuple[str, float, float]]  # each one's name, start and end

    @property
    def duration(self) -> float:
        """Return the motion's length in seconds."""
        return len(self.offsets) * self.period


def design(
    room: Room, period: float, parts: Sequence[str], seconds: float, highest: float, seed: int
) -> Motion:
    """Return a motion made of the named `parts`, each between two half-second rests.

    `seconds` is the length of the bias, chirp and multisine parts, and `highest` their top frequency in Hz.
    """
    designer = _PartDesigner(room, period, seconds, highest, np.random.default_rng(seed))
    designers: dict[str, Callable[[], Array]] = {name: getattr(designer, name) for name in PARTS}
    pieces = []
    spans = []
    start = 0
    for name in parts:
        pieces.append(np.concatenate([designer.still(0.5), designers[name](), designer.still(0.5)]))
        spans.append((name, start * period, (start + len(pieces[-1])) * period))
        start += len(pieces[-1])
    return Motion(period, np.concatenate(pieces), spans)


class _PartDesigner:
    """Designs the parts of a motion. Each of `PARTS` is a method that returns (steps, joints) offsets."""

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
        """Rest, to show sensor offsets and noise."""
        return self.still(self._seconds)

    def poses(self) -> Array:
        """Hold poses, to show gravity and compliance. Each is reached from both sides, so that friction cancels."""
        levels = np.array([self._random.permutation(np.linspace(0.1, 0.9, 4)) for _ in range(self._joints)]).T
        pieces = []
        here = np.zeros(self._joints)
        for level in levels:
            for side, hold in ((-0.1, 0.0), (0.0, 1.0), (0.1, 0.0), (0.0, 1.0)):
                there = self._offset_at(level + side)
                pieces += [self._move(here, there, 0.4), self.still(hold) + there]
                here = there
        return np.concatenate([*pieces, self._move(here, 0 * here, 0.4)])

    def sweeps(self) -> Array:
        """Go there and back at three steady speeds, to show friction and backlash. Neighbours move oppositely."""
        odd = (np.arange(self._joints) % 2).astype(np.float64)
        near = self._offset_at(odd)
        far = self._offset_at(1 - odd)
        pieces = [self._move(0 * near, near, 1.0)]
        least = self._ramp_time(far - near)
        for share in (0.4, 0.2, 0.1):
            out = self._ramp(near, far, max(self._seconds, 10 * least) * share)
            pieces += [out, self.still(0.3) + far, out[::-1], self.still(0.3) + near]
        return np.concatenate([*pieces, self._move(near, 0 * near, 1.0)])

    def chirp(self) -> Array:
        """Sweep the frequency exponentially, to show delay, lag and inertia. The amplitude falls as limits require."""
        growth = math.log(self._highest / LOWEST_FREQUENCY) / self._seconds
        rate = math.tau * LOWEST_FREQUENCY * np.exp(growth * self._time)
        limits = (self._half + 1e-12, self._room.velocity / rate, self._room.acceleration / rate**2)
        amplitude = sum(limit**-4.0 for limit in limits) ** -0.25  # the least of them, without corners
        phases = math.tau * _GOLDEN_SHARE * np.arange(self._joints)
        return self._fit_to_room(amplitude * np.sin(rate / growth + phases))

    def multisine(self) -> Array:
        """Sum sines, to show everything at once. Joints get different frequencies, to tell their effects apart."""
        moving = np.flatnonzero(self._half > 0)
        lines = np.geomspace(2 * LOWEST_FREQUENCY, self._highest, 8 * len(moving))
        waves = np.zeros((len(self._time), self._joints))
        for place, joint in enumerate(moving):
            frequency = lines[place :: len(moving)]
            phases = self._random.uniform(0, math.tau, len(frequency))
            amplitudes = 1 / np.hypot(1, frequency)
            waves[:, joint] = np.sin(math.tau * frequency * self._time + phases) @ amplitudes
        return self._fit_to_room(waves)

    def _offset_at(self, share: Array) -> Array:
        """Return the offset at this share of the way from the room's lower end to its upper end."""
        return -self._room.below + share * (self._room.below + self._room.above)

    def _fit_to_room(self, waves: Array) -> Array:
        """Fade the waves in and out, and scale them to be as large as the room allows."""
        edge = np.minimum(self._time, self._seconds - self._time) / min(1.0, self._seconds / 4)
        waves = np.pad(waves * _smooth_step(edge.clip(0, 1)), ((1, 1), (0, 0)))
        limits = (self._half, self._room.velocity * self._period, self._room.acceleration * self._period**2)
        # The differences of order 0, 1 and 2 are position, velocity and acceleration, per step.
        peaks = [np.abs(np.diff(waves, order, axis=0)).max(axis=0) for order in range(3)]
        scale = np.min([limit / (peak + 1e-30) for limit, peak in zip(limits, peaks, strict=True)], axis=0)
        there = self._move(0 * self._middle, self._middle, 0.0)
        return np.concatenate([there, self._middle + scale * waves, there[::-1]])

    def _move(self, start: Array, end: Array, least: float) -> Array:
        """Return a minimum-jerk move that lasts at least `least` seconds, and longer if the limits require.

        Its peak speed is 15/8 of distance over time, and its peak acceleration 10/√3 of distance over time².
        """
        distance = np.abs(end - start)
        time_for_speed = 15 / 8 * distance / self._room.velocity
        time_for_acceleration = np.sqrt(5.78 * distance / self._room.acceleration)
        seconds = max(least, np.max([time_for_speed, time_for_acceleration]))
        return start + (end - start) * _smooth_step(self._progress(seconds))

    def _ramp(self, start: Array, end: Array, seconds: float) -> Array:
        """Return a move whose speed is steady for the middle four fifths of its time."""
        share = self._progress(seconds)
        speed = _smooth_step((np.minimum(share, 1 - share) * 10).clip(0, 1))
        return start + (end - start) * np.cumsum(speed, axis=0) / speed.sum()

    def _ramp_time(self, distance: Array) -> float:
        """Return the shortest time in which `_ramp` keeps to the limits, plus 5%."""
        peak_travel = (
            np.abs(distance) / 0.9
        )  # the peak speed times the time: the mean speed is 0.9 of the peak
        time_for_speed = peak_travel / self._room.velocity
        time_for_acceleration = np.sqrt(peak_travel * 15 / 8 * 10 / self._room.acceleration)
        return float(np.max([time_for_speed, time_for_acceleration]) * 1.05)

    def _progress(self, seconds: float) -> Array:
        """Return (steps, 1) values that rise evenly from 0 to 1 over `seconds`."""
        return np.linspace(0, 1, max(math.ceil(seconds / self._period), 2) + 1)[:, None]


def _smooth_step(x: Array) -> Array:
    """Return the minimum-jerk curve, which goes from 0 to 1 as x does."""
    return x**3 * (10 - 15 * x + 6 * x**2)
