"""An even choice from a series that is too long to take whole."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray


def spread_indices(count: int, most: int) -> NDArray[Any]:
    """Return all of `count` indices, or `most` of them at even steps from the first to the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)
