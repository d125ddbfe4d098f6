"""The depth terms of InstinctLab, an extension of Isaac Lab, and the cameras that its `env.yaml` describes."""

from __future__ import annotations

import math
from typing import Any

from transforms3d.euler import quat2euler

from sim2real_ros.lab.importing.camera_answers import CameraKeys, checked_keys
from sim2real_ros.lab.importing.evidence import Reading
from sim2real_ros.lab.importing.section import Section
from sim2real_ros.lab.importing.statements import Hearing
from sim2real_ros.lab.importing.trained_terms import TrainedTerm
from sim2real_ros.lab.importing.trainers.isaac_names import short_name
from sim2real_ros.robot.quantities import NonNegative, Positive, Vector

IMAGE_TERMS = {"delayed_visualizable_image": "image", "visualizable_image": "image"}
_DEPTH = "distance_to_image_plane"
# These only add noise or delay in training, which a real camera brings by itself.
_NOISE = (
    *("depth_contour_noise", "depth_artifact_noise", "depth_stero_noise", "depth_sky_artifact_noise"),
    *("random_gaussian_noise", "range_based_gaussian_noise", "stereo_too_close_noise"),
    *("LatencyNoiseModel", "SensorDeadNoiseModel"),
)
Size = tuple[int, int]


def read_image_term(hearing: Hearing, term: TrainedTerm, entry: Section, env: Section | None = None) -> None:
    """Give `term` what its parameters say of its camera, and what `env` says if the term is of that file."""
    data_type = entry.get("params.data_type", str, "")
    if data_type.startswith("distance_to_camera"):
        raise (entry.where / "params.data_type").error(
            "is the length of each ray. Only depth along the camera's axis is supported."
        )
    if data_type.startswith(_DEPTH):
        _add(term, {"type": "depth"}, entry, "params.data_type")
    key = f"scene.{entry.get('params.sensor_cfg.name', str, 'camera')}"
    sensor = env / key if env is not None and f"{key}.noise_pipeline" in env else None
    if sensor is not None and data_type.startswith(_DEPTH):
        _read_sensor(hearing, term, sensor, data_type)
        _set_mount(hearing, term, sensor)
    _read_history(hearing, term, entry, sensor)
    entry.set_aside("params.delayed_frame_ranges", "the frames of delay that training drew")


def _add(term: TrainedTerm, keys: CameraKeys, section: Section, path: str) -> None:
    for key, value in checked_keys(keys, section.where / path).items():
        term.camera[key] = Reading(value, section.origin(path))


def _read_history(hearing: Hearing, term: TrainedTerm, entry: Section, sensor: Section | None) -> None:
    """Read which past frames the term picks. It counts the sensor's frames, where we count the policy's steps."""
    skip = max(entry.get("params.history_skip_frames", int, 1), 1)
    data_type = entry.get("params.data_type", str, "")
    if "params.num_output_frames" in entry:
        length = max(entry.get("params.num_output_frames", int), 1)
    elif not data_type.endswith("_history"):
        return
    elif sensor is None:
        if "env" not in hearing.source.files:
            raise entry.where.error("does not say how many frames it holds. Import the folder with env.yaml.")
        return
    else:
        oldest = sensor.get(f"data_histories.{data_type.removesuffix('_history')}", int) - 1
        if oldest % skip:
            raise entry.where.error("leaves out the newest frame, which is not supported")
        length = oldest // skip + 1
    if sensor is not None:
        period = hearing.evidence.first("period")
        steps = max(sensor.get("update_period", NonNegative, 0.0) / period, 1)
        if not math.isclose(steps, round(steps)):
            raise (sensor.where / "update_period").error("is not a whole number of the policy's periods")
        skip *= round(steps)
    elif "env" in hearing.source.files:
        return
    elif length > 1:
        hearing.draft.warnings.append(
            f"Assumed: training's camera made a frame at each of the policy's steps, so the {length} frames of "
            f"{term.name} are {skip} steps apart. env.yaml would settle it."
        )
    _add(term, {"history": {"length": length, "every": skip}}, entry, "params")


def _read_sensor(hearing: Hearing, term: TrainedTerm, sensor: Section, data_type: str) -> None:
    pattern = sensor / "pattern_cfg"
    size = pattern.get("width", int), pattern.get("height", int)
    _add(term, {"size": list(size)}, sensor, "pattern_cfg")
    square_pixels = pattern.get("horizontal_aperture", Positive) * size[1] / size[0]
    aperture = pattern.get("vertical_aperture", Positive, square_pixels)
    angle = 2 * math.atan(aperture / 2 / pattern.get("focal_length", Positive))
    _add(term, {"vertical_fov": round(math.degrees(angle), 3)}, sensor, "pattern_cfg")
    beyond = sensor.get("depth_clipping_behavior", str, "none")
    if beyond != "none":
        missing = sensor.get("max_distance", Positive) if beyond == "max" else 0.0
        _add(term, {"missing": missing}, sensor, "depth_clipping_behavior")
    steps = _pipeline(hearing, sensor / "noise_pipeline", size) if "_noised" in data_type else []
    if steps is not None:
        _add(term, {"steps": steps}, sensor, "noise_pipeline")


def _set_mount(hearing: Hearing, term: TrainedTerm, sensor: Section) -> None:
    """Put the simulated camera where training's was, if the description has that link."""
    link = sensor.get("prim_path", str, "").rpartition("/")[2]
    order = hearing.evidence.first("quaternion_order")
    convention = sensor.peek("offset.convention")
    if link not in hearing.source.robot.frames or order is None or convention not in ("world", "ros"):
        return
    rotation = sensor.get("offset.rot", tuple[float, float, float, float])
    rpy = quat2euler([rotation[order.index(part)] for part in "wxyz"])
    mount = {
        "frame": link,
        "position": [round(value, 5) for value in sensor.get("offset.pos", Vector)],
        "rpy": [round(angle, 5) for angle in rpy],
        "optical": sensor.get("offset.convention", str) == "ros",
    }
    hearing.draft.set(f"simulation.cameras.{term.camera_name}", mount, sensor.cite("offset"))


def _pipeline(hearing: Hearing, pipeline: Section, size: Size) -> list[dict[str, Any]] | None:
    """Return our steps for a noise pipeline, or None if it holds a function that has none."""
    steps: list[dict[str, Any]] = []
    for name, entry in pipeline.maps():
        function = short_name(entry, "func")
        if function == "crop_and_resize":
            cropping, size = _crop_and_resize(entry, size)
            steps += cropping
        elif function == "gaussian_blur_noise":
            steps.append(
                {"blur": {"size": entry.get("kernel_size", int), "sigma": entry.get("sigma", Positive)}}
            )
        elif function == "depth_normalization":
            steps += _normalization(entry)
        elif function in _NOISE:
            pipeline.set_aside(name, "training's noise")
        else:
            hearing.draft.warnings.append(
                f"{entry.cite('func')} is {function}, which no step of a camera does. So the steps are not imported."
            )
            return None
    return steps


def _crop_and_resize(entry: Section, size: Size) -> tuple[list[dict[str, Any]], Size]:
    top, bottom, left, right = entry.get("crop_region", tuple[int, int, int, int])
    size = size[0] - left - right, size[1] - top - bottom
    steps: list[dict[str, Any]] = [{"crop": {"left": left, "top": top, "width": size[0], "height": size[1]}}]
    if "resize_shape" in entry:
        rows, columns = entry.get("resize_shape", tuple[int, int])
        size = columns, rows
        steps.append({"resize": {"size": list(size)}})
    return steps, size


def _normalization(entry: Section) -> list[dict[str, Any]]:
    near, far = entry.get("depth_range", tuple[float, float])
    steps: list[dict[str, Any]] = [{"clip": [near, far]}]
    if entry.get("normalize", bool, True):
        low, high = entry.get("output_range", tuple[float, float])
        if low >= high or near >= far:
            raise entry.where.error("needs ranges that go from low to high")
        divide = (far - near) / (high - low)
        steps.append({"normalize": {"divide": divide, "mean": near / divide - low}})
    return steps
