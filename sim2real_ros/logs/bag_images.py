"""The cameras of a ROS bag: its Image and CompressedImage topics."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from sim2real_ros.camera.frame import Kind
from sim2real_ros.inputs.errors import Where, require
from sim2real_ros.logs.bag_messages import standard_types
from sim2real_ros.logs.bag_storage import Topic, messages
from sim2real_ros.logs.image_set import ImageSet, Picture, add_note
from sim2real_ros.wire.camera_info import CAMERA_INFO, decode_camera_info, info_topic
from sim2real_ros.wire.cdr import Malformed
from sim2real_ros.wire.compressed_images import COMPRESSED_IMAGE, read_compressed
from sim2real_ros.wire.images import IMAGE, ImageMessage, read_image

_READERS = {IMAGE: read_image, COMPRESSED_IMAGE: read_compressed}


def bag_cameras(path: Path) -> list[ImageSet]:
    """Return a set for each image topic. The `camera_info` beside a topic gives its field of view."""
    require("cv2", "camera")
    notes: list[str] = []
    counts: Counter[str] = Counter()
    kinds: dict[str, Kind] = {}
    unread: dict[str, str] = {}
    fovs: dict[str, float | None] = {}
    for topic, _, data in messages(path, counts, notes):
        try:
            if _type(topic) in _READERS and topic.name not in kinds:
                kinds[topic.name] = "depth" if _message(topic, data).kind == "depth" else "color"
            elif _type(topic) == CAMERA_INFO and topic.name not in fovs:
                fovs[topic.name] = decode_camera_info(_as_cdr(topic, data)).vertical_fov
        except Malformed as error:
            unread[topic.name] = f"no message on {topic.name} can be read: {error}"
    notes += [why for name, why in unread.items() if name not in kinds and name not in fovs]
    if not kinds:
        listed = ", ".join(sorted(counts)[:12]) or "none"
        raise Where(path).error("; ".join([f"has no images. Its topics are: {listed}", *notes]))
    cameras = []
    for name, kind in sorted(kinds.items()):
        own_notes = [f"{path}: {note}" for note in notes]
        read = functools.partial(_pictures, path, name, fovs.get(info_topic(name)), own_notes)
        cameras.append(ImageSet(path, name, kind, counts[name], read, own_notes))
    return cameras


def _pictures(
    path: Path, name: str, fov: float | None, notes: list[str], indices: list[int]
) -> Iterator[Picture]:
    left = set(indices)
    counts: Counter[str] = Counter()
    for topic, recorded, data in messages(path, counts, []):
        index = counts[name] - 1
        if not left:
            return
        if topic.name != name or index not in left:
            continue
        left.remove(index)
        try:
            message = _message(topic, data)
            pixels = message.pixels()
        except Malformed as error:
            add_note(notes, f"{path}: left out frame {index} of {name}: {error}")
            continue
        yield Picture(f"frame {index}", pixels, message.stamp or recorded * 1e-9, fov)


def _type(topic: Topic) -> str:
    return topic.type if topic.type.count("/") == 2 else topic.type.replace("/", "/msg/")


def _message(topic: Topic, data: bytes) -> ImageMessage:
    return _READERS[_type(topic)](_as_cdr(topic, data))


def _as_cdr(topic: Topic, data: bytes) -> bytes:
    if topic.encoding != "ros1":
        return data
    types = standard_types()
    try:
        return bytes(types.ros1_to_cdr(data, _type(topic)))
    except Exception as error:  # rosbags leaks several kinds on bad bytes
        raise Malformed(f"it is not a {topic.type}") from error
