"""Made-up frames of a moving camera, in colour and in depth."""

import cv2
import numpy as np


def room(size=(64, 48), shift=0, seed=0):
    """Coloured boxes on a shaded, grainy wall, seen `shift` pixels further to the right."""
    rng = np.random.default_rng(seed)
    width, height = size
    wide = width + 100
    wall = cv2.resize(rng.uniform(60, 200, (3, 5, 3)), (wide, height), interpolation=cv2.INTER_CUBIC)
    for _ in range(30):
        left, top = rng.integers(wide), rng.integers(height)
        wall[top : top + rng.integers(3, height // 3), left : left + rng.integers(3, width // 3)] = (
            rng.uniform(20, 235, 3)
        )
    wall += rng.normal(0, 12, wall.shape)
    return wall[:, shift : shift + width].clip(0, 255).astype(np.uint8)


def stairs(size=(64, 48), shift=0):
    """Depths from 0.2 to 4.2 m with boxes in them, and a patch that was not measured."""
    slope = np.linspace(3.2, 0.2, size[1])[:, None]
    depths = (slope + room(size, shift)[..., 0] / 255).astype(np.float32)
    depths[size[1] * 3 // 4 :][:3, size[0] // 2 :][:, :4] = 0
    return depths


def with_noise(pixels, sigma, rng):
    """The frame as a sensor gives it. `sigma` is in grey levels, or in m."""
    noisy = pixels + rng.normal(0, sigma, pixels.shape)
    return np.rint(noisy).clip(0, 255).astype(np.uint8) if pixels.ndim == 3 else noisy.astype(np.float32)
