"""Random patterns for the surfaces of a scene: clouds, grain, checks, stripes and spots."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.robot.quantities import Array

SIDE = 128  # pixels


def random_pattern(rng: np.random.Generator) -> NDArray[np.uint8]:
    """Return a square RGB image that tiles. It is white where it leaves a surface's own colour."""
    kinds = (_clouds, _clouds, _grain, _checks, _stripes, _spots)
    shade = kinds[rng.integers(len(kinds))](rng)
    depth = rng.uniform(0.15, 0.9) * (1 - rng.uniform(0, 0.6, 3))
    return np.rint(255 * (1 - shade[..., None] * depth)).astype(np.uint8)


def _clouds(rng: np.random.Generator, stretch: tuple[float, float] = (1.0, 1.0)) -> Array:
    """Return noise from 0 to 1, whose amplitude falls with its frequency."""
    rows = np.fft.fftfreq(SIDE)[:, None] * stretch[0]
    columns = np.fft.rfftfreq(SIDE) * stretch[1]
    amplitude = (np.hypot(rows, columns) + 1 / SIDE) ** -rng.uniform(0.7, 2.5)
    noise = np.fft.irfft2(np.fft.rfft2(rng.normal(size=(SIDE, SIDE))) * amplitude)
    return (noise - noise.min()) / np.ptp(noise)


def _grain(rng: np.random.Generator) -> Array:
    return _clouds(rng, (1.0, 12.0) if rng.integers(2) else (12.0, 1.0))


def _checks(rng: np.random.Generator) -> Array:
    rows, columns = np.indices((SIDE, SIDE)) // 2 ** rng.integers(1, 6)
    return (rows + columns) % 2.0


def _stripes(rng: np.random.Generator) -> Array:
    rows, columns = np.indices((SIDE, SIDE)) / SIDE
    phase = rows * rng.integers(-8, 9) + columns * rng.integers(1, 9)
    return (phase % 1 < rng.uniform(0.1, 0.6)).astype(float)


def _spots(rng: np.random.Generator) -> Array:
    shade = np.full((SIDE, SIDE), rng.uniform(0, 0.6))
    for _ in range(rng.integers(10, 80)):
        top, left = rng.integers(SIDE, size=2)
        height, width = rng.integers(1, 7, size=2)
        shade[top : top + height, left : left + width] = rng.integers(2)
    return shade
