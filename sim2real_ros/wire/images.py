"""sensor_msgs/Image."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.wire.cdr import Cursor, Template, decoder

IMAGE = "sensor_msgs/msg/Image"


def encode_image(stamp: float, pixels: NDArray[Any], frame_id: str = "") -> bytes:
    """Return an Image: `rgb8` of colour pixels, or `32FC1` of depths in m."""
    height, width = pixels.shape[:2]
    template = Template()
    template.header(frame_id)
    template.stamp(stamp)
    template.count(height)
    template.count(width)
    template.string("rgb8" if pixels.ndim == 3 else "32FC1")
    template.data.append(0)  # is_bigendian
    template.count(pixels.nbytes // height)
    template.count(pixels.nbytes)
    return bytes(template.data) + pixels.tobytes()


@decoder
def decode_image(data: bytes) -> tuple[float, NDArray[Any]]:
    """Return an Image's stamp and its pixels, as RGB or as depths in m."""
    cursor = Cursor(data)
    stamp = cursor.time()
    cursor.string()
    height = cursor.count()
    width = cursor.count()
    encoding = cursor.string()
    cursor.at += 1
    cursor.count()
    cursor.count()
    if encoding == "rgb8":
        return stamp, np.frombuffer(data, np.uint8, height * width * 3, cursor.at).reshape(height, width, 3)
    if encoding == "32FC1":
        return stamp, np.frombuffer(data, "<f4", height * width, cursor.at).reshape(height, width)
    raise ValueError(f"its encoding is {encoding}")
