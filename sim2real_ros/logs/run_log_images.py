"""The cameras of one of our own run logs."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping
from pathlib import Path

from mcap.records import Attachment

from sim2real_ros.camera.settings import CameraSettings
from sim2real_ros.deployment.settings import parse_settings
from sim2real_ros.inputs.errors import Where, require
from sim2real_ros.logs.image_set import ImageSet, Picture
from sim2real_ros.record.container import checked_records
from sim2real_ros.record.frames import read_frames
from sim2real_ros.record.writer import DEPLOYMENT


def run_log_cameras(path: Path) -> list[ImageSet]:
    """Return a set for each camera that has frames. They are as the camera's shrinking steps left them."""
    require("cv2", "camera")
    are_exact: dict[str, list[bool]] = {}
    for frame in read_frames(path):
        are_exact.setdefault(frame.camera, []).append(frame.exact)
    if not are_exact:
        raise Where(path).error("is a run log with no frames")
    settings = _logged_cameras(path)
    cameras = []
    for name, exact in are_exact.items():
        previews = frozenset(index for index, is_exact in enumerate(exact) if not is_exact)
        read = functools.partial(_pictures, path, name)
        cameras.append(
            ImageSet(path, name, settings[name].type, len(exact), read, [], settings[name], previews)
        )
    return cameras


def _logged_cameras(path: Path) -> Mapping[str, CameraSettings]:
    for record in checked_records(path):
        if isinstance(record, Attachment) and record.name == DEPLOYMENT:
            return parse_settings(record.data.decode(), path).policy.cameras
    raise Where(path).error("is damaged: its deployment file is missing")


def _pictures(path: Path, name: str, indices: list[int]) -> Iterator[Picture]:
    left = set(indices)
    for index, frame in enumerate(read_frames(path, name)):
        if not left:
            return
        if index in left:
            left.remove(index)
            yield Picture(f"frame {frame.number}", frame.pixels, frame.stamp)
