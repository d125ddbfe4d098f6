"""sensor_msgs/Image."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from sim2real_ros.camera.frame import Pixels
from sim2real_ros.camera.settings import MAX_SIDE
from sim2real_ros.wire.cdr import Cursor, Template, decoder
from sim2real_ros.wire.pixel_encodings import Kind, encoding_named, to_millimetres, to_pixels

IMAGE = "sensor_msgs/msg/Image"


@dataclass(frozen=True)
class ImageMessage:
    """What an Image or a CompressedImage says of itself. Nothing is decoded until `pixels` is called."""

    stamp: float  # s: the exposure
    frame_id: str
    encoding: str  # of an Image, or the format of a CompressedImage
    size: tuple[int, int]  # width, height
    kind: Kind
    pixels: Callable[[], Pixels]  # returns RGB, or depths in m. It may raise `Malformed`

    def __post_init__(self) -> None:
        width, height = self.size
        if not (0 < width <= MAX_SIDE and 0 < height <= MAX_SIDE):
            raise ValueError(f"its size is {width}×{height}, and a side must be 1 to {MAX_SIDE} pixels")


def encode_image(
    stamp: float,
    pixels: Pixels,
    frame_id: str = "",
    encoding: Literal["rgb8", "bgr8", "16UC1", "32FC1"] | None = None,
) -> bytes:
    """Return an Image of RGB pixels or of depths in m. The encoding is `rgb8` or `32FC1` unless it is given."""
    if encoding is None:
        encoding = "rgb8" if pixels.ndim == 3 else "32FC1"
    if encoding == "bgr8":
        pixels = pixels[..., ::-1]
    elif encoding == "16UC1":
        pixels = to_millimetres(pixels)
    stored = np.ascontiguousarray(pixels, "<" + encoding_named(encoding).value_type)
    height, width = stored.shape[:2]
    template = Template()
    template.header(frame_id)
    template.stamp(stamp)
    template.count(height)
    template.count(width)
    template.string(encoding)
    template.data.append(0)  # is_bigendian
    template.count(stored.nbytes // height)  # step
    template.count(stored.nbytes)
    return b"".join((template.data, stored.data))


@decoder
def read_image(data: bytes) -> ImageMessage:
    """Return an Image, once its sizes have been checked against each other."""
    cursor = Cursor(data)
    stamp = cursor.time()
    frame_id = cursor.string()
    height = cursor.count()
    width = cursor.count()
    name = cursor.string()
    encoding = encoding_named(name)
    value_type = np.dtype((">" if cursor.byte() else "<") + encoding.value_type)
    step = cursor.count()
    content = cursor.octets()
    row_size = width * encoding.channels * value_type.itemsize
    if step < row_size:
        raise ValueError(f"its step is {step} bytes, and a row of {width} pixels in {name} takes {row_size}")
    if len(content) != step * height:
        raise ValueError(f"it has {len(content)} bytes of data, and not {height} rows of {step}")

    @decoder
    def pixels() -> Pixels:
        rows = np.frombuffer(content, np.uint8).reshape(height, step)[:, :row_size]
        stored = np.ascontiguousarray(rows).view(value_type)
        if encoding.channels > 1:
            stored = stored.reshape(height, width, encoding.channels)
        return to_pixels(encoding, stored)

    return ImageMessage(stamp, frame_id, name, (width, height), encoding.kind, pixels)


def decode_image(data: bytes) -> tuple[float, Pixels]:
    """Return an Image's stamp and its pixels, as RGB or as depths in m."""
    message = read_image(data)
    return message.stamp, message.pixels()
