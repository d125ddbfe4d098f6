"""sensor_msgs/CameraInfo."""

from __future__ import annotations

import math
from dataclasses import dataclass

from sim2real_ros.wire.cdr import Cursor, Template, decoder

CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
_TRANSPORTS = ("/compressed", "/compressedDepth")


@dataclass(frozen=True)
class CameraInfo:
    """The intrinsics of the frames that a camera sends, in pixels. The first pixel's centre is at 0, 0."""

    size: tuple[int, int]  # width, height
    fx: float  # zero if the camera is not calibrated
    fy: float
    cx: float
    cy: float
    distortion: tuple[float, ...] = (0.0,) * 5
    distortion_model: str = "plumb_bob"

    @classmethod
    def pinhole(cls, size: tuple[int, int], vertical_fov: float) -> CameraInfo:
        """Return the intrinsics of an ideal camera with square pixels. `vertical_fov` is in degrees."""
        width, height = size
        focal_length = height / 2 / math.tan(math.radians(vertical_fov) / 2)
        return cls(size, focal_length, focal_length, (width - 1) / 2, (height - 1) / 2)

    @property
    def vertical_fov(self) -> float | None:
        """Return the vertical field of view in degrees, or None if the camera is not calibrated."""
        return _field_of_view(self.size[1], self.fy)

    @property
    def horizontal_fov(self) -> float | None:
        """Return the horizontal field of view in degrees, or None if the camera is not calibrated."""
        return _field_of_view(self.size[0], self.fx)


def _field_of_view(pixels: int, focal_length: float) -> float | None:
    if not 0 < focal_length < math.inf:
        return None
    return math.degrees(2 * math.atan(pixels / 2 / focal_length))


def info_topic(image_topic: str) -> str:
    """Return the topic `camera_info` beside an image's topic, where image_transport publishes it."""
    for transport in _TRANSPORTS:
        image_topic = image_topic.removesuffix(transport)
    namespace, slash, _ = image_topic.rpartition("/")
    return f"{namespace}{slash}camera_info"


def encode_camera_info(stamp: float, info: CameraInfo, frame_id: str = "") -> bytes:
    """Return the CameraInfo of a single camera, with no binning and no region of interest."""
    template = Template()
    template.header(frame_id)
    template.stamp(stamp)
    template.count(info.size[1])
    template.count(info.size[0])
    template.string(info.distortion_model)
    distortion = template.doubles(len(info.distortion))
    intrinsic = template.doubles(9, counted=False)
    rectification = template.doubles(9, counted=False)
    projection = template.doubles(12, counted=False)
    template.data += bytes(6 * 4 + 1)  # the binning and the region
    template.view(distortion)[:] = info.distortion
    template.view(intrinsic)[:] = info.fx, 0, info.cx, 0, info.fy, info.cy, 0, 0, 1
    template.view(rectification)[::4] = 1
    template.view(projection)[:] = info.fx, 0, info.cx, 0, 0, info.fy, info.cy, 0, 0, 0, 1, 0
    return bytes(template.data)


@decoder
def decode_camera_info(data: bytes) -> CameraInfo:
    """Return a CameraInfo's intrinsics, after its region of interest and its binning."""
    cursor = Cursor(data)
    cursor.time()
    cursor.string()
    height = cursor.count()
    width = cursor.count()
    model = cursor.string()
    distortion = tuple(cursor.doubles().tolist())
    fx, _, cx, _, fy, cy, *_ = cursor.doubles(9).tolist()
    cursor.doubles(9 + 12)  # the rectification and the projection
    binning_x = cursor.count() or 1
    binning_y = cursor.count() or 1
    left = cursor.count()
    top = cursor.count()
    height = cursor.count() or height
    width = cursor.count() or width
    return CameraInfo(
        size=(width // binning_x, height // binning_y),
        fx=fx / binning_x,
        fy=fy / binning_y,
        cx=(cx - left) / binning_x,
        cy=(cy - top) / binning_y,
        distortion=distortion,
        distortion_model=model,
    )
