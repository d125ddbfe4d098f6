"""The step of an encoder or converter, from the values that it reports."""

from __future__ import annotations

import numpy as np

from sim2real_ros.robot.quantities import Array

# The least mean of cos(2π·gap/step) over the gaps between levels. Rounding in a text file keeps it below 1.
_COHERENCE = 0.8


def quantization_step(values: Array) -> float | None:
    """Return the spacing of the lattice that the values lie on, or None if they show none."""
    levels = np.unique(values)
    gaps = np.diff(levels)
    gaps = gaps[gaps > 1e-12 * np.abs(levels).max()]
    # A few levels prove a lattice only if the signal keeps returning to them.
    if not len(gaps) or (len(gaps) < 20 and len(values) < 5 * (len(gaps) + 1)):
        return None
    for share in (0.0, 0.02, 0.2):  # a few stray values would make the very smallest gap too small
        small = np.quantile(gaps, share, method="lower")
        step = float(np.mean(gaps[(gaps >= small) & (gaps < 1.5 * small)]))
        # Refine the step on ever longer gaps, each of which is a whole number of steps.
        for reach in (3, 10, 100):
            near = gaps[(gaps > step / 2) & (gaps < (reach + 0.5) * step)]
            step = float(near.sum() / np.rint(near / step).sum())
        coherence = np.cos(2 * np.pi * gaps / step).mean()
        if 2 * len(near) >= len(gaps) and coherence > _COHERENCE:
            return step
    return None
