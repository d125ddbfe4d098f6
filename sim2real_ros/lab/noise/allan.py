"""The overlapping Allan deviation of a signal at rest, and the noise terms that explain it."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass

import numpy as np

from sim2real_ros.logs.recording import Series
from sim2real_ros.robot.quantities import Array

MIN_SAMPLES = 32
FLICKER_FLOOR = math.sqrt(2 * math.log(2) / math.pi)  # the deviation at which 1/f noise of level 1 is flat
_CLUSTERS = 9  # the longest averaging time fits into the log this often
_GAP = 20  # periods; no average spans a longer time without samples

# σ²(τ) is a sum of coefficients times these powers of τ.
_SHORT = -2
_WHITE = -1
_FLICKER = 0
_WALK = 1
_RAMP = 2
_MARKOV = 3  # not a power: a bias that wanders and returns, which makes a hump
_TERM_PENALTY = 6.0  # the deviance that a term must save to be kept
# White noise is always expected. A hump can mimic the scatter of any other term, so it must save more.
_TERM_WEIGHTS = {_WHITE: 0, _MARKOV: 4}


@dataclass(frozen=True)
class Allan:
    """A signal's Allan deviation at each averaging time `tau`, and its noise terms. U is the signal's unit."""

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
    markov_deviation: float | None  # U: of a first-order Gauss–Markov bias
    markov_time: float | None  # s: its correlation time, to the nearest half octave
    fits: bool  # False if these terms do not describe the curve, as with motion or vibration


def allan(series: Series) -> Allan | None:
    """Return the Allan deviation of a signal at rest, or None if it has too few samples.

    Nothing is interpolated, since that would smooth the noise.
    """
    fresh = np.append(True, (np.diff(series.time) > 0) | (np.diff(series.values) != 0))
    time = series.time[fresh]
    values = series.values[fresh]
    if len(time) < MIN_SAMPLES or time[0] == time[-1]:
        return None
    steps = np.diff(time)
    gaps = steps > _GAP * series.period
    period = _nominal_period(steps[~gaps])
    stretches = np.split(values - values[0], np.flatnonzero(gaps) + 1)
    longest = min(len(values) // _CLUSTERS, max(map(len, stretches)) // 2)
    if longest < 2:
        return None
    half_octaves = np.arange(0, math.log2(longest) + 1e-9, 0.5)
    sizes = np.unique(np.rint(2**half_octaves).astype(int))
    variance, terms = overlapping_variance(stretches, sizes)
    tau = sizes * period
    freedom = np.maximum(terms / sizes, 1.0)
    if not variance.all():  # a constant, or a pattern that cancels exactly
        variance = np.maximum(variance, variance.max() * 1e-24)
    first, found, markov_time = _fit(tau, variance, freedom) if variance.any() else (0, {}, math.nan)
    fitted = np.zeros(len(tau))
    for term, coefficient in found.items():
        fitted += coefficient * _shape(term, tau, markov_time)
    misfit = np.abs(np.log(fitted[first:] / variance[first:])) if found else 0.0
    scatter = np.sqrt(2 / freedom)  # the relative standard error of each variance
    # Of the low points, take one that is well measured: the plain minimum would favour scatter.
    upper_estimate = variance * (1 + 1.5 * scatter)
    floor = first + int(np.argmin(upper_estimate[first:]))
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
        markov_deviation=math.sqrt(found[_MARKOV]) if _MARKOV in found else None,
        markov_time=markov_time if _MARKOV in found else None,
        fits=bool(np.all(misfit < 0.4 + 3 * scatter[first:])),
    )


def overlapping_variance(stretches: list[Array], sizes: np.ndarray) -> tuple[Array, Array]:
    """Return the Allan variance for each averaging size in samples, and how many differences it rests on.

    The variance is half the mean squared difference of adjacent averages. No average spans two `stretches`.
    """
    total = np.zeros(len(sizes))
    terms = np.zeros(len(sizes))
    for values in stretches:
        summed = np.append(0.0, np.cumsum(values - values.mean()))
        for index, size in enumerate(sizes[2 * sizes <= len(values)]):
            second = summed[2 * size :] - 2 * summed[size:-size] + summed[: -2 * size]
            total[index] += second @ second / (2.0 * size**2)
            terms[index] += len(second)
    return total / terms, terms


def _nominal_period(steps: Array) -> float:
    """Return the sensor's own period if the log has merely lost some samples, and otherwise the mean step."""
    ratio = steps / np.median(steps[steps > 0])
    whole = np.rint(ratio)
    if np.mean((np.abs(ratio - whole) < 0.25) & (whole > 0)) > 0.9:
        return float(steps.sum() / np.maximum(whole, 1).sum())
    return float(steps.mean())


def _shape(term: int, tau: Array, markov_time: float) -> Array:
    """Return one term's Allan variance for a coefficient of 1."""
    if term != _MARKOV:
        return tau ** float(term)
    x = tau / markov_time
    return np.asarray((2 * x + 4 * np.expm1(-x) - np.expm1(-2 * x)) / x**2)


def _fit(tau: Array, variance: Array, freedom: Array) -> tuple[int, dict[int, float], float]:
    """Choose the fewest noise terms that explain the curve.

    Return the index of the first point used, each term's coefficient, and the Gauss–Markov time or NaN.
    """
    # A sensor's low-pass filter bends the short end down. Once the curve falls as white noise does, what
    # is left of the bend is a negative 1/τ² term.
    slope = np.diff(np.log(variance)) / np.diff(np.log(tau))
    falling = np.flatnonzero((slope < -0.7) & (freedom[1:] >= 100))
    white = len(falling) > 0
    first = int(falling[0]) if white else 0
    tau = tau[first:]
    variance = variance[first:]
    freedom = freedom[first:] / 2  # neighbours overlap
    best_score = math.inf
    best_terms: dict[int, float] = {}
    best_markov_time = math.nan
    for terms, markov_time in _candidate_models(tau, white):
        penalty = _TERM_PENALTY * sum(_TERM_WEIGHTS.get(term, 1) for term in terms)
        if penalty >= best_score or len(terms) >= len(tau):
            continue
        basis = np.stack([_shape(term, tau, markov_time) for term in terms], axis=1)
        values, deviance = _coefficients(basis, variance, freedom)
        found = dict(zip(terms, values.tolist(), strict=True))
        physical = all(value > 0 or (white and term == _SHORT) for term, value in found.items())
        if physical and deviance + penalty < best_score:
            best_score = deviance + penalty
            best_terms = found
            best_markov_time = float(markov_time)
    return first, best_terms, best_markov_time


def _candidate_models(tau: Array, white: bool) -> list[tuple[tuple[int, ...], float]]:
    """Return each set of terms to try, with its Gauss–Markov time. If `white`, all include white noise."""
    optional = (_SHORT, _FLICKER, _WALK, _RAMP)
    subsets = [terms for size in range(len(optional) + 1) for terms in itertools.combinations(optional, size)]
    models = [((_WHITE, *terms), math.nan) for terms in subsets]
    if not white:
        models += [(terms, math.nan) for terms in subsets if terms]
    for markov_time in tau[(tau >= 8 * tau[0]) & (tau <= tau[-1] / 4)]:
        models += [((_WHITE, _MARKOV, *more), markov_time) for more in ((), (_SHORT,), (_WALK,))]
    return models


def _coefficients(basis: Array, variance: Array, freedom: Array) -> tuple[Array, float]:
    """Return the most likely coefficients for χ²-distributed points, by reweighting, and their deviance."""
    model = variance
    for _ in range(6):
        weighted = basis * (np.sqrt(freedom) / model)[:, None]
        scale = np.abs(weighted).max(axis=0)
        target = np.sqrt(freedom) * variance / model
        values = np.linalg.lstsq(weighted / scale, target, rcond=None)[0] / scale
        model = basis @ values
        if (model <= 0).any():
            return values, math.inf
    ratio = variance / model
    return values, float(freedom @ (ratio - 1 - np.log(ratio)))
