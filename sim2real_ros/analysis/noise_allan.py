"""The overlapping Allan deviation of a signal at rest, and the noise terms that explain it."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass

import numpy as np

from sim2real_ros.record.recording import Series
from sim2real_ros.robot.quantities import Array

MIN_SAMPLES = 32
FLICKER_FLOOR = math.sqrt(2 * math.log(2) / math.pi)  # the deviation at which 1/f noise of level 1 is flat
_CLUSTERS = 9  # the longest averaging time fits into the log this often
_GAP = 20  # periods; no average spans a longer silence

# σ²(τ) is a sum of coefficients times these powers of τ.
_SHORT, _WHITE, _FLICKER, _WALK, _RAMP = -2, -1, 0, 1, 2
_PRICE = 6.0  # the deviance that a term must save to be believed


@dataclass(frozen=True)
class Allan:
    """For a signal in unit U."""

    rate: float  # Hz
    tau: Array  # s
    deviation: Array  # U
    fitted: Array  # U; NaN at the averaging times that the fit left out
    freedom: Array  # a low estimate of each point's degrees of freedom
    white_noise_density: float  # U/√Hz: σ = N/√τ
    bias_instability: float  # U: the curve's floor over 0.664
    bias_instability_tau: float  # s
    bias_instability_resolved: bool  # False if the curve still falls at the end: an upper bound
    random_walk: float | None  # U/√s: σ = K·√(τ/3); None if the log does not show any
    drift: float | None  # U/s: σ = R·τ/√2
    fits: bool  # False if these terms do not describe the curve, as with motion or vibration


def allan(series: Series) -> Allan | None:
    """None if there are too few samples. Nothing is interpolated, since that would smooth the noise."""
    fresh = np.append(True, (np.diff(series.time) > 0) | (np.diff(series.values) != 0))
    time, values = series.time[fresh], series.values[fresh]
    if len(time) < MIN_SAMPLES or time[0] == time[-1]:
        return None
    steps = np.diff(time)
    silent = steps > _GAP * series.period
    period = _nominal_period(steps[~silent])
    stretches = np.split(values - values[0], np.flatnonzero(silent) + 1)
    longest = min(len(values) // _CLUSTERS, max(map(len, stretches)) // 2)
    if longest < 2:
        return None
    sizes = np.unique(np.rint(2 ** np.arange(0, math.log2(longest) + 1e-9, 0.5)).astype(int))
    variance, terms = overlapping_variance(stretches, sizes)
    tau, freedom = sizes * period, np.maximum(terms / sizes, 1.0)
    if not variance.all():  # a constant, or a pattern that cancels exactly
        variance = np.maximum(variance, variance.max() * 1e-24)
    first, found = _fit(tau, variance, freedom) if variance.any() else (0, {})
    fitted = sum((value * tau**power for power, value in found.items()), np.zeros(len(tau)))
    misfit = np.abs(np.log(fitted[first:] / variance[first:])) if found else 0.0
    # Of the low points, take one that is well measured: the plain minimum would favour scatter.
    floor = first + int(np.argmin((variance * (1 + 1.5 * np.sqrt(2 / freedom)))[first:]))
    return Allan(
        rate=1 / period,
        tau=tau,
        deviation=np.sqrt(variance),
        fitted=np.sqrt(np.where(np.arange(len(tau)) >= first, fitted, np.nan)),
        freedom=freedom,
        white_noise_density=math.sqrt(found.get(_WHITE, 0.0)),
        bias_instability=math.sqrt(variance[floor]) / FLICKER_FLOOR,
        bias_instability_tau=float(tau[floor]),
        bias_instability_resolved=floor < len(tau) - 1 and any(power >= _FLICKER for power in found),
        random_walk=math.sqrt(3 * found[_WALK]) if _WALK in found else None,
        drift=math.sqrt(2 * found[_RAMP]) if _RAMP in found else None,
        fits=bool(np.all(misfit < 0.4 + 3 * np.sqrt(2 / freedom[first:]))),
    )


def overlapping_variance(stretches: list[Array], sizes: np.ndarray) -> tuple[Array, Array]:
    """Half the mean squared difference of adjacent averages of each size, and the number of differences."""
    total, terms = np.zeros(len(sizes)), np.zeros(len(sizes))
    for values in stretches:
        summed = np.append(0.0, np.cumsum(values - values.mean()))
        for index, size in enumerate(sizes[2 * sizes <= len(values)]):
            second = summed[2 * size :] - 2 * summed[size:-size] + summed[: -2 * size]
            total[index] += second @ second / (2.0 * size**2)
            terms[index] += len(second)
    return total / terms, terms


def _nominal_period(steps: Array) -> float:
    """The sensor's own period, where the log has merely lost some samples; otherwise the mean step."""
    ratio = steps / np.median(steps[steps > 0])
    whole = np.rint(ratio)
    if np.mean((np.abs(ratio - whole) < 0.25) & (whole > 0)) > 0.9:
        return float(steps.sum() / np.maximum(whole, 1).sum())
    return float(steps.mean())


def _fit(tau: Array, variance: Array, freedom: Array) -> tuple[int, dict[int, float]]:
    """The first point used, and the coefficients of the fewest terms that explain the rest."""
    # A sensor's low-pass filter bends the short end down. Once the curve falls as white noise does, what
    # is left of the bend is a negative 1/τ² term.
    slope = np.diff(np.log(variance)) / np.diff(np.log(tau))
    falling = np.flatnonzero((slope < -0.7) & (freedom[1:] >= 100))
    first = int(falling[0]) if len(falling) else 0
    tau, variance, freedom = tau[first:], variance[first:], freedom[first:] / 2  # neighbours overlap
    best: tuple[float, dict[int, float]] = math.inf, {}
    for count in range(min(5, len(tau) - 1)):
        for extra in itertools.combinations((_SHORT, _FLICKER, _WALK, _RAMP), count):
            for powers in ((_WHITE, *extra), extra) if extra and not len(falling) else ((_WHITE, *extra),):
                found = _coefficients(powers, tau, variance, freedom, signed=len(falling) > 0)
                if found is not None and found[0] + _PRICE * count < best[0]:
                    best = found[0] + _PRICE * count, found[1]
    return first, best[1]


def _coefficients(
    powers: tuple[int, ...], tau: Array, variance: Array, freedom: Array, signed: bool
) -> tuple[float, dict[int, float]] | None:
    """The most likely coefficients for χ²-distributed points, with their deviance; None if unphysical."""
    basis, model = tau[:, None] ** np.array(powers, dtype=float), variance
    for _ in range(6):
        weighted = basis * (np.sqrt(freedom) / model)[:, None]
        scale = np.abs(weighted).max(axis=0)
        values = np.linalg.lstsq(weighted / scale, np.sqrt(freedom) * variance / model, rcond=None)[0] / scale
        model = basis @ values
        if (model <= 0).any():
            return None
    if any(
        value <= 0 and not (signed and power == _SHORT) for power, value in zip(powers, values, strict=True)
    ):
        return None
    ratio = variance / model
    return float(freedom @ (ratio - 1 - np.log(ratio))), dict(zip(powers, values.tolist(), strict=True))
