"""A camera's CameraInfo, against the ideal camera that a simulator or a contract has."""

from __future__ import annotations

import math

from sim2real_ros.camera.settings import CameraSettings
from sim2real_ros.doctor.survey import Diagnosis, Survey
from sim2real_ros.wire.camera_info import CameraInfo, decode_camera_info, info_topic

# These four are ours. Two units of one model differ by about half as much.
_FOV_TOLERANCE = 2.0  # degrees
_CENTRE_TOLERANCE = 3.0  # degrees between the optical axis and the picture's centre
_ASPECT_TOLERANCE = 0.03  # between the two focal lengths
_DISTORTION_TOLERANCE = 0.05  # of a corner's distance from the centre


def check_intrinsics(name: str, settings: CameraSettings, survey: Survey, diagnosis: Diagnosis) -> None:
    """Add findings about a camera's calibration. Without a `vertical_fov`, nothing says what training's lens was."""
    key = f"policy.cameras.{name}"
    topic = survey.resolve(info_topic(survey.resolve(settings.topic)))
    if not survey.messages[topic]:
        diagnosis.unchecked.append(f"The lens of the camera {name}: no CameraInfo came on {topic}.")
        return
    info = decode_camera_info(survey.messages[topic][-1][1])
    fov = info.vertical_fov
    calibrate = "Calibrate it with camera_calibration, at the size that it sends."
    if fov is None or info.horizontal_fov is None or not math.isfinite(info.cx + info.cy):
        if settings.vertical_fov is None:
            diagnosis.unchecked.append(f"The lens of the camera {name}: it is not calibrated.")
        else:
            problem = f"{topic} has no focal length, so its field of view cannot be compared with training's."
            diagnosis.add("uncalibrated", problem, calibrate)
        return
    if info.size != settings.size:
        sizes = ("{}×{}".format(*size) for size in (info.size, settings.size))
        diagnosis.add("intrinsics", "{} is for frames of {}, and not {}.".format(topic, *sizes), calibrate)
        return
    if settings.vertical_fov is None:
        diagnosis.unchecked.append(
            f"Whether the {fov:.1f}° vertical field of view of the camera {name} is training's. Set {key}.vertical_fov."
        )
        return
    if abs(fov - settings.vertical_fov) > _FOV_TOLERANCE:
        problem = (
            f"The camera {name} sees {fov:.1f}° vertically, and training's saw {settings.vertical_fov:g}°."
        )
        diagnosis.add("field of view", problem, _fov_fix(info, settings.vertical_fov, key))
    _check_projection(name, info, diagnosis)
    if "rect" not in settings.topic.rpartition("/image")[2]:  # a CameraInfo's distortion is the raw image's
        _check_distortion(name, info, diagnosis)


def _fov_fix(info: CameraInfo, trained: float, key: str) -> str:
    width, height = info.size
    share = 2 * info.fy * math.tan(math.radians(trained) / 2) / height
    if share > 1:
        return "Use a wider lens or another of the camera's modes, or train with this field of view."
    kept_width = round(share * width)
    kept_height = round(share * height)
    left = (width - kept_width) // 2
    top = (height - kept_height) // 2
    return (
        f"Begin {key}.steps with `crop: {{left: {left}, top: {top}, width: {kept_width}, height: {kept_height}}}` "
        f"and `resize: [{width}, {height}]`, and set its vertical_fov to {info.vertical_fov:.1f}. "
        "Or train with this field of view."
    )


def _check_projection(name: str, info: CameraInfo, diagnosis: Diagnosis) -> None:
    width, height = info.size
    right = info.cx - (width - 1) / 2
    down = info.cy - (height - 1) / 2
    angle = math.degrees(math.atan(math.hypot(right / info.fx, down / info.fy)))
    if angle > _CENTRE_TOLERANCE:
        problem = (
            f"The principal point of the camera {name} is at ({info.cx:.0f}, {info.cy:.0f}), "
            f"which is {angle:.1f}° from the picture's centre."
        )
        fix = "Calibrate it again. If that is right, crop about that point, or randomize the camera's pose by as much."
        diagnosis.add("principal point", problem, fix)
    if abs(info.fx / info.fy - 1) > _ASPECT_TOLERANCE:
        problem = (
            f"The pixels of the camera {name} are not square: fx is {info.fx:.1f}, and fy is {info.fy:.1f}."
        )
        diagnosis.add(
            "intrinsics", problem, "Use a mode that does not stretch the picture, or calibrate it again."
        )


def _check_distortion(name: str, info: CameraInfo, diagnosis: Diagnosis) -> None:
    width, height = info.size
    radius = math.hypot(width / 2 / info.fx, height / 2 / info.fy)  # of a corner, on the plane at 1
    shift = _radial_shift(info, radius)
    if shift is None:
        diagnosis.unchecked.append(
            f"The distortion of the camera {name}, whose model is {info.distortion_model:.40}."
        )
    elif not shift <= _DISTORTION_TOLERANCE:
        problem = (
            f"The lens of the camera {name} moves the picture's corners by {shift:.0%} of their distance."
        )
        fix = "Unless training saw this lens, read a rectified topic, such as image_proc's image_rect."
        diagnosis.add("distortion", problem, fix)


def _radial_shift(info: CameraInfo, radius: float) -> float | None:
    """Return the share by which the lens changes a radius, by OpenCV's models. Return None for another."""
    k = [*info.distortion, *[0.0] * 8]
    if info.distortion_model == "equidistant":
        angle = math.atan(radius)
        return abs(angle * _series(k[:4], angle) / radius - 1)
    if info.distortion_model in ("plumb_bob", "rational_polynomial") or not any(k):
        below = _series(k[5:8], radius)
        return abs(_series([k[0], k[1], k[4]], radius) / below - 1) if below else math.inf
    return None


def _series(coefficients: list[float], x: float) -> float:
    """Return 1 + k1·x² + k2·x⁴ + …"""
    total = 0.0
    for coefficient in reversed(coefficients):
        total = (total + coefficient) * x * x
    return 1 + total
