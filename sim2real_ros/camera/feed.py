"""A camera's frames as the policy's steps saw them, and the array that a network makes of them."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.camera.frame import Frame
from sim2real_ros.camera.settings import CameraSettings
from sim2real_ros.camera.steps import finish

View = tuple[Frame | None, ...]  # the frames of one input, in the network's order; None stands for zeros


class CameraFeed:
    """Remembers which frame was the newest at each policy step. Set `newest`, and `advance` once a step."""

    def __init__(self, settings: CameraSettings) -> None:
        self.settings = settings
        self.newest: Frame | None = None
        self._lags = settings.history.lags
        self._past: deque[Frame | None] = deque(maxlen=max(self._lags) + 1)  # newest first

    def reset(self) -> None:
        """Clear the history, ready for a new run. The newest frame stays."""
        self._past.clear()

    def advance(self) -> None:
        """Add the newest frame to the history."""
        self._past.appendleft(self.newest)

    def view(self) -> View:
        """Return the frames that a network is given at this step. Another thread may read them."""
        past = self._past
        before_first = past[-1] if past and self.settings.history.fill == "first" else None
        return tuple(past[lag] if lag < len(past) else before_first for lag in self._lags)


def image_values(settings: CameraSettings, view: Sequence[Frame | None]) -> NDArray[np.float32]:
    """Return the frames of a view as one array, whose shape is `settings.shape`."""
    values = np.zeros(settings.shape, np.float32)
    by_frame = values.transpose([settings.layout.index(axis) for axis in "thwc"])
    for target, frame in zip(by_frame, view, strict=True):
        if frame is not None:
            target[...] = finish(settings, frame.pixels)
    return values
