"""The types of a model's inputs, and which numbers each can hold."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

TYPES: dict[str, Any] = {
    "tensor(float)": np.float32,
    "tensor(double)": np.float64,
    "tensor(float16)": np.float16,
    "tensor(bool)": np.bool_,
    **{
        f"tensor({sign}int{bits})": np.dtype(f"{sign}int{bits}").type
        for sign in ("", "u")
        for bits in (8, 16, 32, 64)
    },
}
_LARGEST_EXACT = 2**53 - 1  # terms are float64, which may have rounded a larger whole number
_ROUNDING = 1e-9  # a scale can leave this much: 0.1 × 30 is not quite 3


def is_float(dtype: np.dtype[Any]) -> bool:
    """Return whether the type is floating point, and not a bool or an integer."""
    return dtype.kind == "f"


def value_range(dtype: np.dtype[Any]) -> tuple[float, float]:
    """Return the lowest and the highest value that an input of this type can be given."""
    if is_float(dtype):
        largest = float(np.finfo(dtype).max)
        return -largest, largest
    if dtype.kind == "b":
        return 0, 1
    return max(np.iinfo(dtype).min, -_LARGEST_EXACT), min(np.iinfo(dtype).max, _LARGEST_EXACT)


def describe_type(dtype: np.dtype[Any]) -> str:
    """Return the type's name and the values that it takes, for an error."""
    low, high = value_range(dtype)
    if is_float(dtype):
        return f"{dtype}, which takes numbers up to ±{high:g}"
    if dtype.kind == "b":
        return "bool, which takes 0 or 1"
    return f"{dtype}, which takes whole numbers from {low} to {high}"


class CheckedInput:
    """An input of a narrower type than the numbers that it is given."""

    def __init__(self, buffer: NDArray[Any]) -> None:
        self._buffer = buffer
        self._low, self._high = value_range(buffer.dtype)
        self._whole = not is_float(buffer.dtype)

    def write(self, values: NDArray[Any]) -> int:
        """Fill the input. Return the index of the first value that it cannot hold, or −1.

        Such a value is never cast: zero stands in for it, and the caller must discard the model's result.
        """
        nearest = np.rint(values) if self._whole else values
        fits = (self._low <= nearest) & (nearest <= self._high)  # NaN fails both
        if self._whole:
            fits &= (nearest - _ROUNDING <= values) & (values <= nearest + _ROUNDING)
        self._buffer[...] = np.where(fits, nearest, 0)
        return -1 if fits.all() else int(fits.argmin())
