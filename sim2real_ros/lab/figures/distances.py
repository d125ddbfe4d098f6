"""Distances between two sets of feature vectors. Each set is (samples, features)."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.inputs.errors import InputError
from sim2real_ros.robot.quantities import Array

MMD_SAMPLES = 2000  # of each set; the cost is quadratic
_BANDWIDTH_SAMPLES = 1000  # of both sets together, from which the median distance is taken
_BLOCK = 64  # rows of the kernel matrix at a time, so that they stay in the processor's cache


def frechet_distance(a: Array, b: Array) -> float:
    """Return the squared Fréchet distance between Gaussians fitted to the two sets.

        ‖μa − μb‖² + tr(Σa + Σb − 2(Σa Σb)^½)

    It is squared because the Fréchet inception distance is reported so.
    """
    a, b = _checked(a, b)
    # With Σ = RᵀR, the trace of the root is the sum of the singular values of Ra Rbᵀ, at any rank.
    first = _covariance_factor(a)
    second = _covariance_factor(b)
    root = np.linalg.svd(first @ second.T, compute_uv=False).sum()
    means = np.sum((a.mean(axis=0) - b.mean(axis=0)) ** 2)
    return max(float(means + np.sum(first**2) + np.sum(second**2) - 2 * root), 0.0)


def mmd(a: Array, b: Array, bandwidth: float | None = None) -> float:
    """Return the unbiased estimate of the squared maximum mean discrepancy, MMD².

    The kernel is exp(−‖x − y‖² / 2·bandwidth²), and the bandwidth defaults to the median distance between
    samples. For two draws from one distribution the result scatters around zero, to either side.
    """
    a, b = _checked(a, b)
    random = np.random.default_rng(0)
    a = _subsampled(a, random)
    b = _subsampled(b, random)
    origin = a.mean(axis=0)
    a = a - origin
    b = b - origin
    if bandwidth is None:
        bandwidth = _median_distance(np.concatenate([a, b]))
    m = len(a)
    n = len(b)
    within_a = (_kernel_sum(a, a, bandwidth) - m) / (m * (m - 1))
    within_b = (_kernel_sum(b, b, bandwidth) - n) / (n * (n - 1))
    between = 2 * _kernel_sum(a, b, bandwidth) / (m * n)
    return within_a + within_b - between


def kid(a: Array, b: Array) -> float:
    """Return the kernel inception distance: the unbiased MMD² under the kernel (x·y / features + 1)³."""
    a, b = _checked(a, b)
    random = np.random.default_rng(0)
    a = _subsampled(a, random)
    both = np.concatenate([a, _subsampled(b, random)])
    with np.errstate(over="ignore", invalid="ignore"):  # features far from an encoder's scale give NaN
        return unbiased_mmd(kid_kernel(both), np.arange(len(a)), np.arange(len(a), len(both)))


def kid_kernel(samples: Array) -> Array:
    """Return KID's kernel between each two samples."""
    kernel = samples @ samples.T / samples.shape[1] + 1
    return kernel * kernel * kernel


def unbiased_mmd(kernel: Array, first: NDArray[Any], second: NDArray[Any]) -> float:
    """Return the unbiased MMD² between two sets of a kernel matrix's rows."""

    def within(rows: NDArray[Any]) -> float:
        block = kernel[np.ix_(rows, rows)]
        return float(block.sum() - block.trace()) / (len(rows) * (len(rows) - 1))

    return within(first) + within(second) - 2 * float(kernel[np.ix_(first, second)].mean())


def standardized(a: Array, b: Array) -> tuple[Array, Array]:
    """Return both sets with each feature divided by its deviation over both, so that no unit outweighs another."""
    a, b = _checked(a, b)
    both = np.concatenate([a, b])
    scale = both.std(axis=0)
    scale[scale <= 1e-9 * np.abs(both).max(axis=0)] = 1.0
    return a / scale, b / scale


def _covariance_factor(samples: Array) -> Array:
    """Return R, such that the samples' covariance is RᵀR."""
    centred = samples - samples.mean(axis=0)
    return np.asarray(np.linalg.qr(centred, "r")) / np.sqrt(len(samples) - 1)


def _subsampled(samples: Array, random: np.random.Generator) -> Array:
    if len(samples) <= MMD_SAMPLES:
        return samples
    return samples[random.choice(len(samples), MMD_SAMPLES, replace=False)]


def _median_distance(samples: Array) -> float:
    """Return the median distance between samples that differ, or 1 if none do."""
    stride = math.ceil(len(samples) / _BANDWIDTH_SAMPLES)
    subset = samples[::stride]
    squared = _squared_distances(subset, subset)
    rounding = 1e-12 * np.sum(subset**2, axis=1).max()
    apart = squared[squared > rounding]
    return float(np.sqrt(np.median(apart))) if len(apart) else 1.0


def _kernel_sum(a: Array, b: Array, bandwidth: float) -> float:
    blocks = (_squared_distances(a[k : k + _BLOCK], b) for k in range(0, len(a), _BLOCK))
    return float(sum(np.exp(block / (-2 * bandwidth**2), out=block).sum() for block in blocks))


def _squared_distances(a: Array, b: Array) -> Array:
    squared = -2 * a @ b.T
    squared += np.sum(a**2, axis=1)[:, None]
    squared += np.einsum("ij,ij->i", b, b)
    return np.maximum(squared, 0.0, out=squared)


def _checked(a: Array, b: Array) -> tuple[Array, Array]:
    a = np.asarray(a, dtype=np.float64)
    b = np.asarray(b, dtype=np.float64)
    if any(x.ndim == 0 or len(x) < 2 or not x.size for x in (a, b)):
        raise InputError("each set of features needs at least two samples")
    a = a.reshape(len(a), -1)
    b = b.reshape(len(b), -1)
    if a.shape[1] != b.shape[1]:
        raise InputError(f"one set has {a.shape[1]} features to a sample, and the other {b.shape[1]}")
    if not ((np.abs(a) < 1e100).all() and (np.abs(b) < 1e100).all()):
        raise InputError("the features hold a value that is not finite")
    return a, b
