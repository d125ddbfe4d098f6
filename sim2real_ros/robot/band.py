"""A bounds test that is quick enough for every control cycle."""

from __future__ import annotations

import numpy as np

from sim2real_ros.robot.quantities import Array


class Band:
    """Lower and upper bounds on an array. NaN and infinity are always outside."""

    def __init__(self, low: Array, high: Array) -> None:
        largest = np.finfo(low.dtype).max
        self.low = np.maximum(low, -largest)
        self.high = np.minimum(high, largest)
        self._inside = np.ones((2, *self.low.shape), dtype=bool)
        self._above, self._below = self._inside
        self._all = self._inside.tobytes()

    def holds(self, values: Array) -> bool:
        """Return whether every value is within its bounds. Comparing bytes is quicker than `all()`."""
        np.greater_equal(values, self.low, self._above)
        np.less_equal(values, self.high, self._below)
        return self._inside.tobytes() == self._all

    def outside(self) -> list[int]:
        """Return the indices of the values that failed the last `holds`."""
        return list(np.flatnonzero(~(self._above & self._below)).tolist())
