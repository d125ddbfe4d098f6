"""A kept frame as a message of the run's log: lossless if a network read it, and otherwise a preview."""

from __future__ import annotations

import re
from typing import NamedTuple

from sim2real_ros.camera.frame import Frame, kind_of
from sim2real_ros.wire.cdr import Cursor, decoder
from sim2real_ros.wire.compressed_images import COMPRESSED_IMAGE, encode_compressed
from sim2real_ros.wire.images import IMAGE, encode_image

FRAMES = "frames"  # the event that counts each camera's frames, at the end of a run
FRAME_TYPES = {"color": COMPRESSED_IMAGE, "depth": IMAGE}  # by the camera's type
_TAG = re.compile(r"run=(\d+) camera=(\w+) number=(\d+) received=(\S+) exact=([01])")
_SAVED_TIME = 1.0  # s of the budget that previews can save up
_QUALITY = 90  # of a JPEG preview
_THRIFTY_QUALITY = 50  # once half of the savings are spent


def frame_topic(camera: str, camera_type: str) -> str:
    """Return the topic of a camera's frames in a log."""
    return f"/cameras/{camera}/image" + ("/compressed" if camera_type == "color" else "")


class FrameTag(NamedTuple):
    """What a logged frame's `frame_id` says."""

    run: int
    camera: str
    number: int
    received: float  # s, on the steady clock
    exact: bool

    def __str__(self) -> str:
        return "run={} camera={} number={} received={:.6f} exact={:d}".format(*self)


@decoder
def read_tag(data: bytes) -> FrameTag:
    """Return the tag of a logged frame."""
    cursor = Cursor(data)
    cursor.time()
    match = _TAG.fullmatch(cursor.string())
    if match is None:
        raise ValueError("it is not a frame of a run")
    run, camera, number, received, exact = match.groups()
    return FrameTag(int(run), camera, int(number), float(received), exact == "1")


class FrameToLog(NamedTuple):
    """A frame on its way to a run's log."""

    run: int
    camera: str
    frame: Frame
    exact: bool  # a network read it, so a replay needs every bit

    @property
    def camera_type(self) -> str:
        """Return `color` or `depth`."""
        return kind_of(self.frame.pixels)


class _Allowance:
    """The bytes that one camera's previews may still take: a token bucket, which one frame can overdraw."""

    def __init__(self, rate: float) -> None:
        self._rate = rate  # bytes/s
        self.most = rate * _SAVED_TIME
        self.left = self.most
        self._time = 0.0

    def refill(self, now: float) -> None:
        self.left = min(self.left + self._rate * max(now - self._time, 0), self.most)
        self._time = now


class FrameEncoder:
    """Encodes frames for the log, and keeps each camera's previews within a budget."""

    def __init__(self, preview_budget: float) -> None:
        """`preview_budget` is in MB a minute, for each camera."""
        self._rate = preview_budget * 1e6 / 60  # bytes/s
        self._allowances: dict[str, _Allowance] = {}

    def encode(self, item: FrameToLog) -> bytes | None:
        """Return the frame's message, or None for a preview that is over the budget."""
        frame = item.frame
        is_color = item.camera_type == "color"
        tag = str(FrameTag(item.run, item.camera, frame.number, frame.received, item.exact))
        if item.exact and is_color:
            return encode_compressed(frame.stamp, frame.pixels, tag, quality=None)
        if item.exact:
            return encode_image(frame.stamp, frame.pixels, tag, "32FC1")

        allowance = self._allowances.setdefault(item.camera, _Allowance(self._rate))
        allowance.refill(frame.received)
        if allowance.left <= 0:
            return None
        if is_color:
            quality = _QUALITY if allowance.left > allowance.most / 2 else _THRIFTY_QUALITY
            data = encode_compressed(frame.stamp, frame.pixels, tag, quality)
        else:
            data = encode_image(frame.stamp, frame.pixels, tag, "16UC1")
        allowance.left -= len(data)
        return data
