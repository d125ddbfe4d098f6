"""How far apart two sets of feature vectors are. Rows are samples."""

from __future__ import annotations

import numpy as np

from sim2real_ros.inputs.errors import InputError
from sim2real_ros.robot.quantities import Array

MMD_SAMPLES = 2000  # of each set; the cost is quadratic
_BLOCK = 64  # rows of the kernel matrix at a time, so that they stay in the processor's cache


def frechet_distance(a: Array, b: Array) -> float:
    """‖μa − μb‖² + tr(Σa + Σb − 2(Σa Σb)^½): squared, as the Fréchet inception distance is reported."""
    a, b = _checked(a, b)
    # With Σ = RᵀR, the trace of the root is the sum of the singular values of Ra Rbᵀ, at any rank.
    first, second = (np.asarray(np.linalg.qr(x - x.mean(axis=0), "r")) / np.sqrt(len(x) - 1) for x in (a, b))
    root = np.linalg.svd(first @ second.T, compute_uv=False).sum()
    means = np.sum((a.mean(axis=0) - b.mean(axis=0)) ** 2)
    return max(float(means + np.sum(first**2) + np.sum(second**2) - 2 * root), 0.0)


def mmd(a: Array, b: Array, bandwidth: float | None = None) -> float:
    """The unbiased estimate of MMD² under the kernel exp(−‖x − y‖² / 2·bandwidth²).

    The bandwidth defaults to the median distance between samples. For two draws from one distribution
    the result scatters around zero, to either side.
    """
    a, b = _checked(a, b)
    random = np.random.default_rng(0)
    a, b = (
        x[random.choice(len(x), MMD_SAMPLES, replace=False)] if len(x) > MMD_SAMPLES else x for x in (a, b)
    )
    a, b = a - a.mean(axis=0), b - a.mean(axis=0)
    if bandwidth is None:
        sample = np.concatenate([a, b])[:: -(-(len(a) + len(b)) // 1000)]
        squared = _squared_distances(sample, sample)
        apart = squared[squared > 1e-12 * np.sum(sample**2, axis=1).max()]
        bandwidth = float(np.sqrt(np.median(apart))) if len(apart) else 1.0
    m = len(a)
    n = len(b)
    return (
        (_kernel_sum(a, a, bandwidth) - m) / (m * (m - 1))
        + (_kernel_sum(b, b, bandwidth) - n) / (n * (n - 1))
        - 2 * _kernel_sum(a, b, bandwidth) / (m * n)
    )


def standardized(a: Array, b: Array) -> tuple[Array, Array]:
    """Each feature in units of its deviation over both sets, so that no unit outweighs another."""
    a, b = _checked(a, b)
    both = np.concatenate([a, b])
    scale = both.std(axis=0)
    scale[scale <= 1e-9 * np.abs(both).max(axis=0)] = 1.0
    return a / scale, b / scale


def _kernel_sum(a: Array, b: Array, bandwidth: float) -> float:
    blocks = (_squared_distances(a[k : k + _BLOCK], b) for k in range(0, len(a), _BLOCK))
    return float(sum(np.exp(block / (-2 * bandwidth**2), out=block).sum() for block in blocks))


def _squared_distances(a: Array, b: Array) -> Array:
    squared = -2 * a @ b.T
    squared += np.sum(a**2, axis=1)[:, None]
    squared += np.einsum("ij,ij->i", b, b)
    return np.maximum(squared, 0.0, out=squared)


def _checked(a: Array, b: Array) -> tuple[Array, Array]:
    sets = [np.asarray(x, dtype=np.float64) for x in (a, b)]
    if any(x.ndim == 0 or len(x) < 2 or not x.size for x in sets):
        raise InputError("each set of features needs at least two samples")
    a, b = (x.reshape(len(x), -1) for x in sets)
    if a.shape[1] != b.shape[1]:
        raise InputError(f"one set has {a.shape[1]} features to a sample, and the other {b.shape[1]}")
    if not ((np.abs(a) < 1e100).all() and (np.abs(b) < 1e100).all()):
        raise InputError("the features hold a value that is not finite")
    return a, b
