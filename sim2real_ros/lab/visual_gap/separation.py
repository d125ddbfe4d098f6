"""The distances between two sets of features, and the floor that chance alone gives."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.lab.figures.distances import frechet_distance, kid, kid_kernel, unbiased_mmd
from sim2real_ros.lab.visual_gap.estimates import LEAST_IMAGES, Estimate, Verdict, half_width
from sim2real_ros.robot.quantities import Array

LEAST_REAL = 2 * LEAST_IMAGES  # since it is halved
CONFIDENCE = 0.95  # of KID's interval, and the share of splits that stay under a floor
_SPLITS = 200
_FRECHET_SPLITS = 40  # each costs a factorization
_BLOCKS = 10  # of the jackknife


@dataclass(frozen=True)
class Floor:
    """What two halves of the real set stay under, in 95% of random splits."""

    kid: float = math.nan
    frechet_distance: float = math.nan
    frechet_distance_between_sets: float = math.nan  # the median at the same count, to hold against the floor
    samples: int = 0  # on each side


@dataclass(frozen=True)
class Separation:
    """How far apart two sets are. A figure that too few samples cannot give is NaN."""

    verdict: Verdict
    kid: Estimate
    frechet_distance: float
    floor: Floor


def separation(simulated: Array, real: Array) -> Separation:
    """Return the distances between independent samples. They differ if KID is over its floor, and surely over 0."""
    if min(len(simulated), len(real)) < 2:
        return Separation("cannot tell", Estimate(math.nan), math.nan, Floor())
    simulated = simulated.astype(float)
    real = real.astype(float)
    estimate = _kid_estimate(simulated, real)
    floor = _floor(simulated, real)
    verdict: Verdict = "same"
    if len(simulated) < LEAST_IMAGES or len(real) < LEAST_REAL:
        verdict = "cannot tell"
    elif estimate.value > floor.kid:
        verdict = "differs" if estimate.low > 0 else "cannot tell"
    return Separation(verdict, estimate, frechet_distance(simulated, real), floor)


def random_halves(
    count: int, size: int, splits: int = _SPLITS
) -> Iterator[tuple[NDArray[Any], NDArray[Any]]]:
    """Yield pairs of `size` indices below `count` that share none. They are the same at every call."""
    random = np.random.default_rng(0)
    for _ in range(splits):
        order = random.permutation(count)
        yield order[:size], order[size : 2 * size]


def _kid_estimate(simulated: Array, real: Array) -> Estimate:
    """Return KID with a jackknife's interval. It leaves out runs of neighbours, which may still be a little alike."""
    value = kid(simulated, real)
    blocks = min(len(simulated), len(real), _BLOCKS)
    if blocks < LEAST_IMAGES:
        return Estimate(value)
    kernel = kid_kernel(np.concatenate([simulated, real]))
    first = np.arange(len(simulated))
    second = len(simulated) + np.arange(len(real))
    variance = 0.0
    for thinned, whole in ((first, second), (second, first)):
        rests = [np.setdiff1d(thinned, block) for block in np.array_split(thinned, blocks)]
        variance += (blocks - 1) * float(np.var([unbiased_mmd(kernel, rest, whole) for rest in rests]))
    width = half_width(variance, blocks - 1, CONFIDENCE)
    excess = _neighbours_excess(kernel, first) + _neighbours_excess(kernel, second)
    return Estimate(value, value - width - max(excess, 0), value + width)


def _neighbours_excess(kernel: Array, rows: NDArray[Any]) -> float:
    """Return how much of a set's mean kernel is owed to the likeness of neighbours, which biases KID upward."""
    block = kernel[np.ix_(rows, rows)]
    return float(block[np.triu_indices_from(block, 1)].mean() - block[np.triu_indices_from(block, 3)].mean())


def _floor(simulated: Array, real: Array) -> Floor:
    size = min(len(simulated), len(real) // 2)
    if size < 2:
        return Floor()
    kernel = kid_kernel(real)
    kids = [unbiased_mmd(kernel, one, other) for one, other in random_halves(len(real), size)]
    random = np.random.default_rng(1)
    within = []
    between = []
    for one, other in random_halves(len(real), size, _FRECHET_SPLITS):
        within.append(frechet_distance(real[one], real[other]))
        between.append(frechet_distance(real[one], random.choice(simulated, size, replace=False)))
    return Floor(
        kid=float(np.quantile(kids, CONFIDENCE)),
        frechet_distance=float(np.quantile(within, CONFIDENCE)),
        frechet_distance_between_sets=float(np.median(between)),
        samples=size,
    )
