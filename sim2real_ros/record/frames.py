"""Stream the cameras' frames out of a run's log, one at a time."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from mcap import records

from sim2real_ros.camera.frame import Pixels
from sim2real_ros.inputs.errors import Where, suggest
from sim2real_ros.record.container import CutShort, Damage, checked_records
from sim2real_ros.record.frame_messages import frame_topic, read_tag
from sim2real_ros.record.reader import read_header
from sim2real_ros.wire.cdr import Malformed
from sim2real_ros.wire.compressed_images import read_compressed
from sim2real_ros.wire.images import ImageMessage, read_image


@dataclass(frozen=True)
class LoggedFrame:
    """A frame in a log, as the camera's first crops and resizes left it."""

    path: Path  # of the log
    camera: str
    number: int
    stamp: float  # s: its exposure
    exact: bool  # a network read it. Any other frame is a preview: a JPEG, or depths to the millimetre
    message: ImageMessage = field(repr=False)

    @property
    def pixels(self) -> Pixels:
        """Decode the frame, and return RGB or depths in m."""
        try:
            return self.message.pixels()
        except Malformed as error:
            raise _bad_frame(self.path, self.camera, error) from error


def read_frames(path: Path, camera: str | None = None, until_damage: bool = False) -> Iterator[LoggedFrame]:
    """Yield the frames of one camera, or of all. Each camera's come in the order of their numbers.

    A log that is cut short is read as far as it goes. A damaged one raises InputError, unless `until_damage`.
    """
    cameras = read_header(path).get("cameras", {})
    if camera is not None and camera not in cameras:
        raise Where(path).error(f"has no camera '{camera}'. {suggest(camera, cameras)}")
    names = {frame_topic(name, cameras[name]["type"]): name for name in cameras if camera in (None, name)}
    last_numbers = dict.fromkeys(cameras, -1)
    for name, data in _messages(path, names, until_damage):
        try:
            tag = read_tag(data)
            message = read_compressed(data) if cameras[name]["type"] == "color" else read_image(data)
            if list(message.size) != cameras[name]["size"]:
                raise Malformed("its size is not the one in the log's header")
        except Malformed as error:
            raise _bad_frame(path, name, error) from error
        if tag.number > last_numbers[name]:  # the network may repeat a message
            last_numbers[name] = tag.number
            yield LoggedFrame(path, name, tag.number, message.stamp, tag.exact, message)


def _messages(path: Path, names: dict[str, str], until_damage: bool) -> Iterator[tuple[str, bytes]]:
    """Yield each message on the topics of `names`, with its camera's name."""
    by_channel = {}
    try:
        for record in checked_records(path) if names else ():
            if isinstance(record, records.Channel) and record.topic in names:
                by_channel[record.id] = names[record.topic]
            elif isinstance(record, records.Message) and record.channel_id in by_channel:
                yield by_channel[record.channel_id], record.data
    except Damage as damage:
        if not (until_damage or isinstance(damage, CutShort)):
            raise Where(path).error(str(damage)) from damage


def _bad_frame(path: Path, camera: str, error: Malformed) -> Exception:
    return Where(path).error(f"has a frame of the camera {camera} that cannot be read: {error}")
