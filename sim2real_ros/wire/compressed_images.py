"""sensor_msgs/CompressedImage, as image_transport's `compressed` and `compressedDepth` write it."""

from __future__ import annotations

import io
import struct
from typing import Any

import numpy as np

from sim2real_ros.camera.frame import Pixels
from sim2real_ros.inputs.errors import require
from sim2real_ros.wire.cdr import Cursor, Malformed, Template, decoder
from sim2real_ros.wire.images import ImageMessage
from sim2real_ros.wire.pixel_encodings import ENCODINGS, Encoding, to_millimetres, to_pixels

COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
_DEPTH_HEADER = struct.Struct("<iff")  # a code, then A and B: a 32FC1 depth is A / (stored value − B)
_FILE_FORMATS = ("JPEG", "PNG", "TIFF")
_COLOR_ENCODINGS = {f"{order}{bits}" for order in ("rgb", "bgr", "rgba", "bgra") for bits in (8, 16)}
# By Pillow's mode. Before its version 10.3, a PNG of 16 bits is `I`.
_ENCODING_OF_MODE = {
    "RGB": "rgb8",
    "RGBA": "rgba8",
    "L": "mono8",
    "I;16": "16UC1",
    "I": "16UC1",
    "F": "32FC1",
}


def encode_compressed(stamp: float, pixels: Pixels, frame_id: str = "", quality: int | None = 95) -> bytes:
    """Return a CompressedImage. RGB becomes a JPEG, or with no `quality` a PNG. Depths become a PNG in mm."""
    cv2 = require("cv2", "camera")
    prefix = b""
    if pixels.ndim == 2:
        description = "16UC1; compressedDepth png"
        prefix = _DEPTH_HEADER.pack(0, 0, 0)
        _, file = cv2.imencode(".png", to_millimetres(pixels))
    elif quality is None:
        description = "rgb8; png compressed bgr8"
        _, file = cv2.imencode(".png", cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR))
    else:
        description = "rgb8; jpeg compressed bgr8"
        _, file = cv2.imencode(
            ".jpg", cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, quality]
        )
    template = Template()
    template.header(frame_id)
    template.stamp(stamp)
    template.string(description)
    template.count(len(prefix) + file.size)
    return b"".join((template.data, prefix, file.data))


@decoder
def read_compressed(data: bytes) -> ImageMessage:
    """Return a CompressedImage. Its size comes from the header of the file in it."""
    cursor = Cursor(data)
    stamp = cursor.time()
    frame_id = cursor.string()
    description = cursor.string()
    content = cursor.octets()
    original, _, codec = description.partition(";")
    inverse_depth = None
    if "compressedDepth" in codec:
        if "rvl" in codec:
            raise ValueError("it is compressed by RVL. Set the publisher's compressedDepth format to png")
        if original == "32FC1":
            inverse_depth = _DEPTH_HEADER.unpack_from(content)[1:]
        content = content[_DEPTH_HEADER.size :]
    file = _open(content, description)
    encoding = _encoding(file.mode, original, codec)

    @decoder
    def pixels() -> Pixels:
        try:
            stored = np.asarray(file)
        except Exception as error:  # Pillow's exceptions share no base class
            raise Malformed(f"its {file.format} data is damaged: {error}") from error
        if inverse_depth is not None and encoding.kind == "depth":
            return _from_inverse(stored, *inverse_depth)
        return to_pixels(encoding, stored)

    return ImageMessage(stamp, frame_id, description, file.size, encoding.kind, pixels)


def _open(content: memoryview, description: str) -> Any:
    pillow = require("PIL.Image", "camera")
    try:
        return pillow.open(io.BytesIO(content), formats=_FILE_FORMATS)
    except Exception as error:
        raise Malformed(
            f"its format is {description[:60]!r}, and its {len(content)} bytes of data "
            "are no JPEG, PNG or TIFF of a usable size"
        ) from error


def _encoding(mode: str, original: str, codec: str) -> Encoding:
    """Return the encoding of a file's values. `original` and `codec` are the two halves of the message's format."""
    if mode not in _ENCODING_OF_MODE:
        raise ValueError(f"its pixels are of the kind {mode}, and not RGB, grey or depth")
    name = _ENCODING_OF_MODE[mode]
    if name == "mono8" and original.startswith("bayer") and original in ENCODINGS and "mono" not in codec:
        return ENCODINGS[original]  # the mosaic was compressed as it was
    # OpenCV wrote the file, and took the channels for BGR. The codec's last word says what they really were.
    order = codec.partition("compressed")[2].strip() or original
    if codec and order in _COLOR_ENCODINGS and order.startswith("rgb"):
        name = name.replace("rgb", "bgr")
    return ENCODINGS[name]


def _from_inverse(stored: Pixels, scale: float, offset: float) -> Pixels:
    with np.errstate(all="ignore"):
        depths = np.float32(scale) / (stored.astype(np.float32) - np.float32(offset))
    depths[stored == 0] = np.nan
    return depths
