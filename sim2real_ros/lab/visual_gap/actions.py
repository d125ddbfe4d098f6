"""Whether a policy's actions care: how far they move, against how much they vary within the real set."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from sim2real_ros.camera.frame import Pixels
from sim2real_ros.lab.figures.spread import spread_indices
from sim2real_ros.lab.visual_gap.difference import Difference, Sets
from sim2real_ros.lab.visual_gap.estimates import LEAST_IMAGES
from sim2real_ros.lab.visual_gap.samples import Sample
from sim2real_ros.lab.visual_gap.separation import CONFIDENCE, LEAST_REAL, random_halves
from sim2real_ros.lab.visual_gap.still_policy import StillPolicy
from sim2real_ros.robot.quantities import Array

_MOST_SHOWN = 24  # pictures of each set
_MOST_CHANGED = 8  # pictures that each difference is tried on
_MATTERS = 0.25  # of a target's variation within the real set
_ROUNDING = 1e-12
_NEGLIGIBLE = {"rad": 1e-3, "m": 2e-4, "rad/s": 0.01, "m/s": 2e-3, "N·m": 0.01, "N": 0.1}


@dataclass(frozen=True, eq=False)
class Shift:
    """How far each target moves, as an RMS in its own unit."""

    moves: Array
    limits: Array  # over which a move counts
    is_sure: bool = True  # there were enough images

    @property
    def cares(self) -> bool | None:
        """Return whether any target moves beyond its limit, or None if that cannot be told."""
        return bool((self.moves > self.limits).any()) if self.is_sure else None

    @property
    def worst(self) -> int:
        """Return the index of the target that moves most for its limit."""
        return int(np.argmax(self.moves / self.limits))


@dataclass(frozen=True, eq=False)
class ActionGap:
    """What the gap does to a policy's targets."""

    camera: str
    units: Mapping[str, str]  # of each target, in the order of every array here
    variation: Array  # the standard deviation within the real set
    between_sets: Shift
    by_difference: Mapping[str, Shift]

    @property
    def ignores_images(self) -> bool:
        """Return whether every image gave the same targets."""
        shifts = [self.between_sets, *self.by_difference.values()]
        return bool(np.max([self.variation, *(shift.moves for shift in shifts)]) < _ROUNDING)

    @property
    def cares(self) -> bool | None:
        """Return whether any shift counts, or None if that cannot be told."""
        found = {shift.cares for shift in (self.between_sets, *self.by_difference.values())}
        if True in found:
            return True
        return None if None in found else False


def action_gap(
    policy: StillPolicy,
    samples: tuple[Sample, Sample],
    sets: Sets,
    differences: Mapping[str, Difference],
    is_kept: bool,
    progress: Callable[[str], None],
) -> ActionGap:
    """Show the policy both samples, and then `sets` with and without each difference that was found."""

    def shown(pictures: list[Pixels], what: str) -> Array:
        progress(f"running the policy on {len(pictures)} images: {what}")
        return np.array([policy.targets(pixels, is_kept) for pixels in pictures])

    simulated = shown(_spread(samples[0].pictures, _MOST_SHOWN), "simulated")
    real = shown(_spread(samples[1].pictures, _MOST_SHOWN), "real")
    variation = np.sqrt(real.var(axis=0, ddof=min(len(real) - 1, 1)).mean(axis=0))
    limits = np.maximum(_MATTERS * variation, [_NEGLIGIBLE[unit] for unit in policy.units.values()])
    between = _between_sets(simulated, real, limits, [len(sample.features) for sample in samples])
    by_difference = {}
    unchanged: dict[bool, Array] = {}
    for name, difference in differences.items():
        if difference.change is None:
            continue
        side = difference.changes_real
        pictures = _spread(sets.real if side else sets.simulated, _MOST_CHANGED)
        if side not in unchanged:
            unchanged[side] = shown(pictures, "unchanged")
        moves = shown(list(map(difference.change, pictures)), name.replace("_", " ")) - unchanged[side]
        by_difference[name] = Shift(_rms(moves), limits, is_sure=len(real) >= LEAST_IMAGES)
    return ActionGap(policy.camera, policy.units, variation, between, by_difference)


def _between_sets(simulated: Array, real: Array, limits: Array, independent: list[int]) -> Shift:
    """Return the shift between the sets. Its limits are raised to what halves of the real set reach by chance."""
    moves = _distribution_shift(simulated, real)
    if min(len(simulated), len(real)) < LEAST_IMAGES:
        return Shift(moves, limits, is_sure=False)
    if (moves <= limits).all():
        return Shift(moves, limits)
    apart = real[spread_indices(len(real), independent[1])]
    if independent[0] < LEAST_IMAGES or len(apart) < LEAST_REAL:
        return Shift(moves, limits, is_sure=False)
    halves = random_halves(len(apart), min(len(simulated), independent[0], len(apart) // 2))
    by_chance = [np.max(_distribution_shift(apart[one], apart[other]) / limits) for one, other in halves]
    return Shift(moves, limits * max(np.quantile(by_chance, CONFIDENCE), 1))


def _distribution_shift(first: Array, second: Array) -> Array:
    """Return the RMS distance between the quantiles of two sets of (images, steps, targets): Wasserstein's."""
    count = min(len(first), len(second))
    shares = (np.arange(count) + 0.5) / count
    one, other = (np.quantile(targets, shares, axis=0, method="hazen") for targets in (first, second))
    return _rms(one - other)


def _rms(moves: Array) -> Array:
    return np.sqrt(np.mean(moves**2, axis=(0, 1)))


def _spread(pictures: list[Pixels], most: int) -> list[Pixels]:
    return [pictures[index] for index in spread_indices(len(pictures), most)]
