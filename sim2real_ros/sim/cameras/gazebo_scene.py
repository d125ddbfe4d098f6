"""The SDF that Gazebo's cameras need: a model for each camera, and the robot as they are to see it."""

from __future__ import annotations

import copy
import math
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement

from sim2real_ros.inputs.errors import Where, suggest
from sim2real_ros.inputs.xml_file import numbers
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.sdf_poses import Poses, inverse, text_of
from sim2real_ros.sim.cameras.optics import Pose, mount_pose
from sim2real_ros.sim.cameras.plan import CameraPlan
from sim2real_ros.sim.gazebo.editing import put, remove
from sim2real_ros.wire.camera_info import CameraInfo

_CAMERA_TYPES = ("camera", "depth", "depth_camera", "rgbd", "rgbd_camera")
_SDF_FOV = "1.047"  # rad from side to side, of a camera that gives none
_NEAR = 0.01  # m. Nothing nearer or farther is drawn.
_FAR = 200.0
_SLATE = "0.4 0.5 0.65 1"  # of a shape that has no colour


class GazeboMount(NamedTuple):
    """A camera on the robot, or in the world."""

    frame: str | None  # that carries it; None is the world
    offset: Pose
    lens: CameraInfo


def find_mount(model: Element, robot: Robot, plan: CameraPlan, is_alone: bool) -> GazeboMount:
    """Return the plan's camera. One that `is_alone` takes the robot's only camera, whatever that is called."""
    frame = plan.settings.frame
    if frame is not None:
        if frame != "world" and frame not in robot.frames:
            raise (plan.where / "frame").error(
                f"the robot has no link '{frame}'. {suggest(frame, robot.named_frames)}"
            )
        return GazeboMount(
            None if frame == "world" else frame, mount_pose(plan.settings), plan.mounted_lens()
        )
    sensors = [
        (link, sensor)
        for link in model.findall("link")
        for sensor in link.findall("sensor")
        if sensor.get("type") in _CAMERA_TYPES
    ]
    link, sensor = sensors[plan.chosen_camera([sensor.get("name", "") for _, sensor in sensors], is_alone)]
    where = Where(robot.path)
    name = link.get("name", "")
    poses = Poses(model, where)
    offset = inverse(poses.of(name)) @ poses.placed(sensor, name)
    [across] = numbers(text_of(sensor, "camera/horizontal_fov", _SDF_FOV), 1, where / "horizontal_fov")
    width, height = plan.contract.size
    vertical_fov = plan.settings.vertical_fov or math.degrees(
        2 * math.atan(math.tan(across / 2) * height / width)
    )
    return GazeboMount(
        name, Pose(offset[:3, 3], offset[:3, :3]), CameraInfo.pinhole((width, height), vertical_fov)
    )


def camera_name(plan: CameraPlan) -> str:
    """Return the name of a camera's model, which is also its topic."""
    return f"sim2real_camera_{plan.name}"


def camera_model(plan: CameraPlan, lens: CameraInfo) -> Element:
    """Return a <model> that is nothing but this camera."""
    model = Element("model", name=camera_name(plan))
    link = SubElement(model, "link", name="camera")
    sensor = SubElement(link, "sensor", name="camera", type="depth_camera" if plan.is_depth else "camera")
    width, height = lens.size
    values = {
        "topic": camera_name(plan),
        "camera/horizontal_fov": 2 * math.atan(width / 2 / lens.fx),
        "camera/image/width": width,
        "camera/image/height": height,
        "camera/image/format": "R_FLOAT32" if plan.is_depth else "R8G8B8",
        "camera/image/anti_aliasing": 4 if plan.settings.quality == "full" else 0,
        "camera/clip/near": _NEAR,
        "camera/clip/far": _FAR,
    }
    for path, value in values.items():
        put(sensor, path, value)
    return model


def seen_robot(model: Element, is_seen: bool) -> Element:
    """Return a copy of the robot with no sensors. A link that has no visual shows its collision shapes."""
    model = copy.deepcopy(model)
    remove(model, "link/sensor")
    for link in model.findall("link"):
        for collision in [] if link.findall("visual") else link.findall("collision"):
            visual = SubElement(link, "visual", name=f"{collision.get('name')}_seen")
            visual.extend([*collision.findall("pose"), *collision.findall("geometry")])
            put(visual, "material/ambient", _SLATE)
            put(visual, "material/diffuse", _SLATE)
    if not is_seen:
        remove(model, "link/visual")
    return model
