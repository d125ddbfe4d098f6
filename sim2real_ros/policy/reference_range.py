"""The range that each observation kept to in training."""

from __future__ import annotations

import math

import numpy as np

from sim2real_ros.inputs.errors import Where
from sim2real_ros.policy.contract import PolicySettings
from sim2real_ros.policy.samples import read_samples
from sim2real_ros.robot.band import Band
from sim2real_ros.robot.quantities import Array

STILL = 1e-6  # a value that moves less than this over all samples never varied


def reference_band(settings: PolicySettings, observation: Array, where: Where) -> Band:
    """Return the band that the observation should stay in. With no range set, it only tests for finite values."""
    bounds = settings.observation_range
    size = observation.size
    low = np.full(size, -math.inf)
    high = np.full(size, math.inf)
    if bounds is not None and bounds.margin is not None and settings.samples is not None:
        seen = read_samples(settings.samples).column("observation", size)
        span = np.ptp(seen, axis=0)
        margin = np.where(span > STILL, bounds.margin * span, math.inf)  # a constant shows no range
        low = seen.min(axis=0) - margin
        high = seen.max(axis=0) + margin
    elif bounds is not None:
        if not len(bounds.min) == len(bounds.max) == size:
            raise where.error(f"min and max need {size} values each, one per observation")
        low = np.array(bounds.min)
        high = np.array(bounds.max)
        if (low > high).any():
            raise where.error("min must not be above max")
    with np.errstate(over="ignore"):
        return Band(low.astype(observation.dtype), high.astype(observation.dtype))
