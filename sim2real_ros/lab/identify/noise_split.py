"""Test whether what a fit leaves looks like a sensor's noise.

A sensor's noise is white, or white through a short filter. Either has power at high frequencies, where a robot
hardly moves. So the noise is fitted there, and whatever stands above it at any frequency is the excess.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from sim2real_ros.inputs.errors import require
from sim2real_ros.lab.identify.least_squares import FLOOR, Fit
from sim2real_ros.lab.identify.motion import fft
from sim2real_ros.lab.identify.position_problem import PositionProblem
from sim2real_ros.lab.identify.problem import FEWEST_FITTED, Problem, rms
from sim2real_ros.lab.identify.remainder import Diagnosis, Remainder
from sim2real_ros.lab.noise.quantization import quantization_step
from sim2real_ros.robot.quantities import Array

optimize = require("scipy.optimize", "analysis")

_HIGH_BAND = 12.0  # Hz: the noise is fitted above this, or in the upper half of a slow log's spectrum
_MEMORIES = (0.3, 0.5, 0.65, 0.75, 0.8, 0.85, 0.9)  # correlations of neighbouring samples that are tried
_LONGEST_MEMORY = 0.07  # s
_AS_LIKELY = 6.0  # in χ²: a model of the noise that fits this nearly as well as the best is admitted too
_SIGNIFICANT = 3.0  # standard deviations of a band's power
_ECHO_MARGIN = 1.5  # one draw of noise measures its echo only roughly
_NUMERICAL_SHARE = 0.01  # of what the fit explains: what its own approximations can leave
_PLOTTED = 1500  # samples


class Split(NamedTuple):
    """A residual's two parts."""

    excess: float  # the RMS of what is not noise
    noise: float  # the RMS of the rest
    spectrum: Array  # the noise's power at each term of the cosine transform


def split_noise(residual: Array, period: float) -> Split:
    """Split evenly spaced samples, `period` seconds apart, into noise and what stands above it."""
    count = len(residual)
    power = fft.dct(residual, norm="ortho") ** 2
    first_high = min(round(2 * _HIGH_BAND * period * count), count // 2)
    low_edges = np.unique(np.geomspace(3, max(first_high, 3), 8).astype(int))[:-1]
    high_edges = np.unique(np.geomspace(max(first_high, 3), count, 9).astype(int))[:-1]
    edges = np.concatenate([[0], low_edges, high_edges])
    widths = np.diff(edges, append=count)
    measured = np.add.reduceat(power, edges) / widths + 1e-30
    high = edges >= high_edges[0]
    spread = np.sqrt(2 / widths)
    cosines = np.cos(np.pi * np.arange(count) / count)
    longest = math.exp(-period / _LONGEST_MEMORY)
    models = []
    for memory in np.minimum(_MEMORIES, longest):
        filtered = np.add.reduceat(1 / (1 - 2 * memory * cosines + memory**2), edges) / widths
        shapes = np.column_stack([np.ones(len(edges)), filtered])
        relative = shapes[high] * measured[high].mean() / (measured * spread)[high, None]
        amounts, misfit = optimize.nnls(relative, 1 / spread[high])
        noise = shapes @ amounts * measured[high].mean()
        above = measured > noise * (1 + _SIGNIFICANT * spread)
        excess = float(widths[above] @ (measured - noise)[above]) / count
        split = Split(math.sqrt(excess), math.sqrt(max(power.mean() - excess, 0.0)), np.repeat(noise, widths))
        models.append((misfit**2, split))
    least_misfit = min(misfit for misfit, _ in models)
    admitted = [split for misfit, split in models if misfit <= least_misfit + _AS_LIKELY]
    return min(admitted, key=lambda split: split.excess)


def measure_remainders(problem: Problem, fit: Fit) -> dict[str, Remainder]:
    """Return what `fit` leaves at each joint that has enough samples, the largest excess first."""
    joints = [joint for joint, samples in enumerate(problem.measured) if len(samples) >= FEWEST_FITTED]
    orders = {joint: np.argsort(problem.times[joint]) for joint in joints}
    sizes = {}
    for joint, order in orders.items():
        period = float(np.median(np.diff(problem.times[joint][order])))
        stride = max(round(problem.smoothing / period), 1)
        residual = np.nan_to_num(fit.residuals[joint][order][::stride], nan=1e6, posinf=1e6, neginf=-1e6)
        sizes[joint] = split_noise(residual, stride * period)
    echoes = _echoes(problem, fit, sizes)
    remainders = {}
    for joint in sorted(joints, key=lambda joint: -sizes[joint].excess):
        excess, noise, _ = sizes[joint]
        allowed = _allowance(problem, fit, joint, noise, echoes[joint])
        shown = orders[joint][:: math.ceil(len(orders[joint]) / _PLOTTED)]
        position, velocity, load = problem.states(joint, fit.vector)
        remainders[problem.joints[joint]] = Remainder(
            is_noise=excess <= allowed,
            excess=excess,
            noise=noise,
            time=problem.times[joint][shown],
            position=position[shown],
            velocity=velocity[shown],
            load=load[shown] if len(load) else load,
            error=fit.residuals[joint][shown],
            unit=problem.unit,
            allowed=allowed,
        )
    return remainders


def diagnosis_of(remainders: dict[str, Remainder]) -> Diagnosis:
    """Return whether the remainder looks like noise at every joint, at some, or at none."""
    verdicts = [remainder.is_noise for remainder in remainders.values()]
    if not any(verdicts):
        return "unexplained"
    return "explained" if all(verdicts) else "partly"


def _echoes(problem: Problem, fit: Fit, splits: dict[int, Split]) -> Array:
    """Return the RMS by which the sensors' noise moves each joint's prediction.

    A prediction starts from measured positions, and takes the other joints' motion from them. So noise like
    theirs is added once more, and the change is measured.
    """
    if not isinstance(problem, PositionProblem):
        return np.zeros(len(problem.joints))
    random = np.random.default_rng(0)
    noise = np.zeros_like(problem.positions)
    for joint, split in splits.items():
        samples = fft.idct(
            np.sqrt(split.spectrum) * random.standard_normal(len(split.spectrum)), norm="ortho"
        )
        noise[:, joint] = np.interp(problem.node_times, np.sort(problem.times[joint]), samples)
    noisier = problem.with_noise(noise, fit.vector)
    changes = [noisier.residual(joint, fit.vector) - residual for joint, residual in enumerate(fit.residuals)]
    return np.nan_to_num([rms(change) for change in changes])


def _allowance(problem: Problem, fit: Fit, joint: int, noise: float, echo: float) -> float:
    """Return the largest excess that a sound explanation can leave at this joint."""
    explained = rms(np.nan_to_num(problem.residual(joint, problem.start) - fit.residuals[joint]))
    return math.hypot(
        problem.resolution(joint, fit.vector),
        _ECHO_MARGIN * echo,
        _NUMERICAL_SHARE * min(explained, float(np.std(problem.measured[joint]))),
        _held_rounding(problem.measured[joint], noise),
        math.sqrt(FLOOR),
    )


def _held_rounding(measured: Array, noise: float) -> float:
    """Return the RMS of an encoder's rounding that does not average out, because the reading stays on one step."""
    step = quantization_step(measured) or 0.0
    staying = float(np.mean((measured[4:] == measured[:-4]) & (measured[2:-2] == measured[4:])))
    return 0.5 * step * math.sqrt(staying) if noise < step else 0.0
