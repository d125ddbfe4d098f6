"""Put a log's frames back into a policy's camera, as each cycle found them."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from sim2real_ros.camera.feed import CameraFeed
from sim2real_ros.camera.frame import Frame, Pixels
from sim2real_ros.inputs.errors import Where
from sim2real_ros.record.cycles import frame_fields
from sim2real_ros.record.frames import read_frames
from sim2real_ros.record.header import describe_camera
from sim2real_ros.record.reader import RunLog

AlterFrame = Callable[[str, Pixels], Pixels]  # takes a camera's name and a kept frame, and returns another


class CameraReplay:
    """Streams one camera's frames into its feed. It holds no more of them than the feed's history does."""

    def __init__(self, log: RunLog, name: str, feed: CameraFeed, alter: AlterFrame | None = None) -> None:
        """Raise InputError unless the log's frames were kept as the feed's camera keeps them."""
        _check_camera(log, name, feed)
        self._name = name
        self._feed = feed
        self._alter = alter
        self._is_complete = log.complete
        self._rows = np.hstack([log.policy[field] for field in frame_fields(name)])
        self._frames = read_frames(log.path, name, until_damage=True)
        self._next = next(self._frames, None)
        self._stand_ins: list[Frame] = []  # for frames in the history that the log does not hold exactly
        width, height = feed.settings.kept_size
        is_color = feed.settings.type == "color"
        self._pixels: Pixels = (
            np.zeros((height, width, 3), np.uint8) if is_color else np.zeros((height, width), np.float32)
        )

    def show(self, row: int) -> bool:
        """Give the feed the frame that was newest at a cycle. Return False if the log broke off before it.

        Where the log lacks a frame, the last one stands in for it.
        """
        number, stamp, received = self._rows[row].tolist()
        feed = self._feed
        if math.isnan(number) or (feed.newest is not None and feed.newest.number == number):
            return True
        while self._next is not None and self._next.number < number:
            self._next = next(self._frames, None)
        if self._next is None and not self._is_complete:
            return False
        exact = False
        if self._next is not None and self._next.number == number:
            exact = self._next.exact
            self._pixels = self._next.pixels
        pixels = self._pixels if self._alter is None else self._alter(self._name, self._pixels)
        feed.newest = Frame(int(number), stamp, received, pixels)
        if not exact:
            self._stand_ins.append(feed.newest)
        return True

    def read_a_stand_in(self) -> bool:
        """Return whether, since the last call, a network was first given a frame that is not the run's own."""
        feed = self._feed
        was_read = any(frame in feed.read for frame in self._stand_ins)
        self._stand_ins = [frame for frame in self._stand_ins if frame not in feed.read and feed.holds(frame)]
        return was_read


def _check_camera(log: RunLog, name: str, feed: CameraFeed) -> None:
    logged = log.header.get("cameras", {}).get(name)
    if logged is None:
        raise Where(log.path).error(f"has no frames of the camera {name}, which the deployment needs")
    wanted = describe_camera(feed.settings)
    if any(logged[key] != wanted[key] for key in ("type", "size", "kept_by")):
        raise Where(log.path).error(
            f"holds the frames of the camera {name} as its own run cropped and resized them. The deployment "
            "must have the same `type`, `size` and `missing`, and the same crops and resizes first in `steps`"
        )
