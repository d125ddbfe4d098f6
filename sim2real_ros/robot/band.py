"""Bounds on arrays, quick enough for every control cycle.

On a robot's few numbers, a NumPy call costs far more than its arithmetic, so these make as few as they can.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.robot.quantities import Array


class Band:
    """Lower and upper bounds on an array. NaN and infinity are always outside."""

    def __init__(self, low: Array, high: Array) -> None:
        largest = np.finfo(low.dtype).max
        self.low = np.maximum(low, -largest)
        self.high = np.minimum(high, largest)
        # The values go between their bounds, so that one comparison is low ≤ values and values ≤ high.
        rows = np.array([self.low, np.full_like(self.low, math.nan), self.high])
        self.values = rows[1]  # the last that were tested
        self._lesser = rows[:2].reshape(-1)
        self._greater = rows[1:].reshape(-1)
        self._all_true = np.ones(self._lesser.size, dtype=bool).tobytes()

    def holds(self, values: Array) -> bool:
        """Return whether every value is within its bounds."""
        self.values[...] = values
        return self.holds_its_values()

    def holds_its_values(self) -> bool:
        """Do as `holds`, for a caller that has filled `values` in place."""
        return (self._lesser <= self._greater).tobytes() == self._all_true  # quicker than `all()`

    def outside(self) -> list[int]:
        """Return the indices of the values that failed the last `holds`."""
        inside = (self.low <= self.values) & (self.values <= self.high)
        return list(np.flatnonzero(~inside).tolist())


def all_finite(values: NDArray[Any]) -> bool:
    """Return whether no value is NaN or infinite, as `np.isfinite(values).all()` does."""
    return 0 not in np.isfinite(values).tobytes()


def clip(values: Array, low: Array | float, high: Array | float) -> Array:
    """Return `values` within `low` and `high`, as `np.clip` does. NaN stays NaN."""
    return np.minimum(np.maximum(values, low), high)
