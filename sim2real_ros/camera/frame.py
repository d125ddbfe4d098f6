"""One frame of a camera."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

# Colour is uint8 of (height, width, 3), in RGB. Depth is float32 of (height, width), in m along the camera's
# axis, and is zero or not finite where the camera measured nothing.
Pixels = NDArray[Any]
Kind = Literal["color", "depth"]


def kind_of(pixels: Pixels) -> Kind:
    """Return whether pixels are colours or depths."""
    return "color" if pixels.ndim == 3 else "depth"


def measured(depths: Pixels) -> NDArray[np.bool_]:
    """Return where a depth camera measured something."""
    return np.isfinite(depths) & (depths > 0)


@dataclass(frozen=True, eq=False)
class Frame:
    """A frame as it is kept and logged, after the camera's shrinking steps. It never changes."""

    number: int  # counts the frames of its camera
    stamp: float  # s: its exposure, on the clock that stamps messages
    received: float  # s, on the steady clock
    pixels: Pixels
    # What its camera's later steps made of it, so that they run once however long a history holds it.
    finished: dict[Any, Pixels] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        self.pixels.flags.writeable = False
