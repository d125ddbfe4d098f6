"""Takes the cameras' frames as they arrive, and says when a camera cannot be trusted."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from sim2real_ros.camera.feed import CameraFeed
from sim2real_ros.camera.frame import Frame, Pixels
from sim2real_ros.camera.steps import shrink


class CameraFault(NamedTuple):
    """Why the policy must not step on a camera's frames."""

    label: str  # such as `stale_camera`
    text: str


class CameraKeeper:
    """Keeps the newest frame of each camera in its feed."""

    def __init__(self, feeds: Mapping[str, CameraFeed]) -> None:
        self._feeds = feeds

    def hear(self, topic: str, pixels: Pixels, stamp: float, now: float) -> None:
        """Give a whole frame to each camera that reads `topic`. `stamp` is the time of its exposure."""
        for feed in self._feeds.values():
            if feed.settings.topic == topic:
                number = feed.newest.number + 1 if feed.newest else 0
                feed.newest = Frame(number, stamp, now, shrink(feed.settings, pixels))

    def fault(self, now: float, stamp_now: float) -> CameraFault | None:
        """Return why the policy cannot step, or None if every camera is sound."""
        for name, feed in self._feeds.items():
            frame = feed.newest
            limit = feed.settings.max_age
            if frame is None:
                cause = f"no frame has arrived on {feed.settings.topic}"
            elif not (now - frame.received <= limit and stamp_now - frame.stamp <= limit):
                cause = f"its last frame is over {limit:g} s old"
            else:
                continue
            return CameraFault(
                "stale_camera", f"The policy sends no request without the camera {name}: {cause}."
            )
        return None
