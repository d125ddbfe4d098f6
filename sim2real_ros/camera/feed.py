"""A camera's frames as the policy's steps saw them, and the array that a network makes of them."""

from __future__ import annotations

import weakref
from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.camera.frame import Frame, Pixels
from sim2real_ros.camera.settings import CameraSettings
from sim2real_ros.camera.steps import finish, shrink

View = tuple[Frame | None, ...]  # the frames of one input, in the network's order; None stands for zeros


class CameraFeed:
    """Remembers which frame was the newest at each policy step. Set `newest`, and `advance` once a step."""

    def __init__(self, settings: CameraSettings) -> None:
        self.settings = settings
        self.newest: Frame | None = None
        self.read: weakref.WeakSet[Frame] = weakref.WeakSet()  # those that `view` has given to a network
        self._lags = settings.history.lags
        self._past: deque[Frame | None] = deque(maxlen=max(self._lags) + 1)  # newest first

    def hear(self, pixels: Pixels, stamp: float, now: float) -> None:
        """Make a whole frame the newest, with no check of its health."""
        self.hear_kept(shrink(self.settings, pixels), stamp, now)

    def hear_kept(self, kept: Pixels, stamp: float, now: float) -> None:
        """Make a frame that has been through the shrinking steps the newest."""
        number = self.newest.number + 1 if self.newest else 0
        self.newest = Frame(number, stamp, now, kept)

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
        view = tuple(past[lag] if lag < len(past) else before_first for lag in self._lags)
        self.read.update(frame for frame in view if frame is not None)
        return view

    def holds(self, frame: Frame) -> bool:
        """Return whether a later view may still have this frame."""
        return frame is self.newest or frame in self._past


def image_values(
    settings: CameraSettings, view: Sequence[Frame | None], out: NDArray[Any] | None = None
) -> NDArray[Any]:
    """Return the frames of a view as one array of the shape `settings.shape`. It is `out`, if that is given."""
    values = np.empty(settings.shape, np.float32) if out is None else out
    by_frame = values.transpose([settings.layout.index(axis) for axis in "thwc"])
    for target, frame in zip(by_frame, view, strict=True):
        target[...] = 0 if frame is None else _finished(settings, frame, target)
    return values


def _finished(settings: CameraSettings, frame: Frame, target: NDArray[Any]) -> Pixels:
    """Return the finished frame, laid out in memory as `target` is, so that each later copy is quick."""
    key = (settings.channels, settings.later_steps)
    if key not in frame.finished:
        values = np.empty_like(target, np.float32)
        values[...] = finish(settings, frame.pixels)
        frame.finished[key] = values
    return frame.finished[key]
