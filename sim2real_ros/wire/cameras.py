"""The messages on a camera's topic, which are Images or CompressedImages as its settings say."""

from __future__ import annotations

from sim2real_ros.camera.frame import Pixels
from sim2real_ros.camera.settings import CameraSettings
from sim2real_ros.wire.cdr import Malformed
from sim2real_ros.wire.compressed_images import COMPRESSED_IMAGE, encode_compressed, read_compressed
from sim2real_ros.wire.images import IMAGE, ImageMessage, encode_image, read_image


def frame_type(settings: CameraSettings) -> str:
    """Return the type of the camera's topic."""
    return COMPRESSED_IMAGE if settings.compressed else IMAGE


def encode_frame(settings: CameraSettings, stamp: float, pixels: Pixels, frame_id: str = "") -> bytes:
    """Return a whole frame as the camera would send it."""
    encode = encode_compressed if settings.compressed else encode_image
    return encode(stamp, pixels, frame_id)


def read_frame(settings: CameraSettings, data: bytes) -> ImageMessage:
    """Return a message of the camera's topic, whether or not it fits the settings."""
    return read_compressed(data) if settings.compressed else read_image(data)


def decode_frame(settings: CameraSettings, data: bytes) -> tuple[float, Pixels]:
    """Return a frame's stamp and pixels. Raise `Malformed`, before decoding, if its size or type is wrong."""
    message = read_frame(settings, data)
    if message.size != settings.size:
        found, wanted = ("{}×{}".format(*size) for size in (message.size, settings.size))
        raise Malformed(f"its size is {found}, and the camera's `size` is {wanted}")
    if (message.kind == "depth") != (settings.type == "depth"):
        raise Malformed(
            f"it holds {message.kind} ({message.encoding[:60]}), and the camera's `type` is {settings.type}"
        )
    return message.stamp, message.pixels()
