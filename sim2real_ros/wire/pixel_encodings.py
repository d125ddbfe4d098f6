"""The encodings of `sensor_msgs/image_encodings.hpp` that are read, and how each becomes RGB or depths in m."""

from __future__ import annotations

from typing import Literal, NamedTuple

import numpy as np

from sim2real_ros.camera.frame import Pixels
from sim2real_ros.inputs.errors import require

Kind = Literal["color", "gray", "depth"]
_MILLIMETRES = np.float32(1000)  # in a metre


class Encoding(NamedTuple):
    """How an image stores a pixel."""

    kind: Kind
    value_type: str  # NumPy's code, without the byte order
    channels: int
    conversion: str = ""  # OpenCV's name for the conversion to RGB, if it needs one


# OpenCV names a Bayer pattern from the second pixel of its second row, and ROS from the first of its first.
_BAYER = {"rggb": "BG", "bggr": "RG", "gbrg": "GR", "grbg": "GB"}
_UYVY = Encoding("color", "u1", 2, "COLOR_YUV2RGB_UYVY")
_YUYV = Encoding("color", "u1", 2, "COLOR_YUV2RGB_YUY2")

ENCODINGS = {
    "rgb8": Encoding("color", "u1", 3),
    "bgr8": Encoding("color", "u1", 3, "COLOR_BGR2RGB"),
    "rgba8": Encoding("color", "u1", 4, "COLOR_RGBA2RGB"),
    "bgra8": Encoding("color", "u1", 4, "COLOR_BGRA2RGB"),
    "uyvy": _UYVY,
    "yuv422": _UYVY,
    "yuyv": _YUYV,
    "yuv422_yuy2": _YUYV,
    **{f"bayer_{ros}8": Encoding("color", "u1", 1, f"COLOR_Bayer{own}2RGB") for ros, own in _BAYER.items()},
    "mono8": Encoding("gray", "u1", 1, "COLOR_GRAY2RGB"),
    "8UC1": Encoding("gray", "u1", 1, "COLOR_GRAY2RGB"),
    "16UC1": Encoding("depth", "u2", 1),
    "mono16": Encoding("depth", "u2", 1),
    "32FC1": Encoding("depth", "f4", 1),
}


def encoding_named(name: str) -> Encoding:
    """Return the encoding that ROS calls `name`. Raise ValueError if it is not read."""
    if name == "8UC3":
        raise ValueError("its encoding 8UC3 does not give the order of the colours. Send rgb8 or bgr8")
    if name not in ENCODINGS:
        raise ValueError(f"its encoding is {name[:40]!r}, and not one of {', '.join(ENCODINGS)}")
    return ENCODINGS[name]


def to_pixels(encoding: Encoding, stored: Pixels) -> Pixels:
    """Return an image's values as RGB, or as depths in m. The result may be `stored` itself."""
    if encoding.kind == "depth":
        depths = stored.astype(np.float32, copy=False)
        return depths / _MILLIMETRES if encoding.value_type == "u2" else depths
    if not encoding.conversion:
        return stored
    cv2 = require("cv2", "camera")
    height, width = stored.shape[:2]
    wrong_size = f"its encoding cannot have the size {width}×{height}"
    if encoding in (_UYVY, _YUYV) and width % 2:  # pixels come in pairs, which OpenCV 4.6 does not check
        raise ValueError(wrong_size)
    try:
        return cv2.cvtColor(stored, getattr(cv2, encoding.conversion))
    except cv2.error as error:
        raise ValueError(wrong_size) from error


def to_millimetres(depths: Pixels) -> Pixels:
    """Return depths in m as `16UC1` stores them. One that is unmeasured, or too far to store, becomes zero."""
    millimetres = np.rint(depths * _MILLIMETRES)
    fits = (millimetres > 0) & (millimetres <= np.iinfo(np.uint16).max)
    return np.where(fits, millimetres, 0).astype("<u2")
