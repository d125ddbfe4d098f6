"""The cameras of a LeRobot policy. Training divides RGB by 255 and normalizes it, and never resizes a frame."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from sim2real_ros.camera.settings import ImageStep
from sim2real_ros.inputs.errors import InputError, Where, suggest
from sim2real_ros.inputs.typed import parse
from sim2real_ros.lab.importing.draft import Draft
from sim2real_ros.lab.importing.source import TrainerFiles
from sim2real_ros.lab.importing.trainers.lerobot_checkpoint import Checkpoint
from sim2real_ros.lab.importing.trainers.lerobot_statistics import Normalization, Scaling
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.loading import read_description
from sim2real_ros.robot.mjcf import expand_includes

_FIXED = ("type", "missing", "history", "layout")  # keys of a camera that the checkpoint settles
_STAND_IN_FOV = 45.0  # degrees
_STAND_IN_PITCH = 0.5  # rad
_STAND_IN_SPACING = 1.2  # rad around the robot, from one camera to the next


def name_cameras(checkpoint: Checkpoint, normalization: Normalization) -> dict[str, str]:
    """Return our name for each camera, by its key. It is the name that the camera had when it was recorded."""
    names: dict[str, str] = {}
    for key in checkpoint.cameras:
        recorded = normalization.renamed_from.get(key, key)
        name = re.sub(r"^observation\.(images?\.)?", "", recorded)
        name = re.sub(r"\W", "_", name, flags=re.ASCII)
        if not name[:1].isalpha():
            name = f"camera_{name}"
        while name in names.values():
            name += "_"
        names[key] = name
    return names


def set_cameras(
    source: TrainerFiles, draft: Draft, checkpoint: Checkpoint, normalization: Normalization, rate: float
) -> None:
    """Set each camera, with what `--cameras` says laid over what the checkpoint does."""
    names = name_cameras(checkpoint, normalization)
    answers = source.answers.cameras
    for name in answers:
        if name not in names.values():
            raise InputError(f"--cameras: the source has no camera '{name}'. {suggest(name, names.values())}")
    for key, name in names.items():
        _, height, width = checkpoint.inputs[key].shape
        given = dict(answers.get(name, {}))
        scaling = normalization.scalings[key]
        _check_given(given, (width, height), Where("--cameras", name))
        steps = [*given.pop("steps", []), {"normalize": _normalize(scaling)}]
        values = {
            "topic": f"{name}/image_raw",
            "size": [width, height],
            "rate": rate,
            **given,
            "steps": steps,
        }
        notes = {"": checkpoint.config.cite(f"input_features.{key}"), "steps": scaling.place}
        draft.set_camera(name, values, notes | dict.fromkeys(given, "--cameras"))
    assumed = [f"{name}/image_raw" for name in names.values() if "topic" not in answers.get(name, {})]
    if assumed:
        draft.warnings.append(
            f"Assumed: the cameras publish on {', '.join(assumed)}. Give your drivers' topics with --cameras, or "
            "in policy.cameras. Each camera must stand as it did in training, which no file records."
        )
    _place_stand_ins(draft, source.robot, list(names.values()))


def _normalize(scaling: Scaling) -> dict[str, Any]:
    step: dict[str, Any] = {"divide": 255}
    if scaling.centre.any() or (scaling.spread != 1).any():
        # The shortest text that gives the same single precision value, in which frames are normalized.
        step["mean"] = [float(str(value)) for value in scaling.centre.astype(np.float32)]
        step["std"] = [float(str(value)) for value in scaling.spread.astype(np.float32)]
    return step


def _check_given(given: Mapping[str, Any], trained: tuple[int, int], where: Where) -> None:
    """Raise InputError unless the user's keys leave a frame as training had it, ready to be normalized."""
    for key in _FIXED:
        if key in given and (key, given[key]) != ("type", "color"):
            raise (where / key).error("is settled by the checkpoint, so leave it out")
    size = tuple(given.get("size", trained))
    for step in parse(tuple[ImageStep, ...], given.get("steps", []), where / "steps"):
        if step.normalize is not None:
            raise (where / "steps").error(
                "must not normalize, since the checkpoint's normalization follows them"
            )
        size = step.size_after((size[0], size[1]))
    if size != trained:
        raise where.error(
            f"gives frames of {size[0]}×{size[1]}, and training had {trained[0]}×{trained[1]}. Run the camera at "
            "that size, or give `steps` that crop and resize its frames to the same view."
        )


def _place_stand_ins(draft: Draft, robot: Robot, names: list[str]) -> None:
    """Give each camera that the description lacks a place in simulation, from which it sees the robot."""
    described = _described_cameras(robot)
    lacking = [name for name in names if name not in described]
    if not lacking or len(names) == len(described) == 1:
        return
    reach = max(_path_length(robot, name) for name in robot.links_below(draft.joints))
    distance = 2 * max(reach, 0.1)
    for index, name in enumerate(lacking):
        bearing = _STAND_IN_SPACING * (index - 0.5)
        level = distance * math.cos(_STAND_IN_PITCH)
        height = distance * math.sin(_STAND_IN_PITCH) + reach / 4
        position = [level * math.cos(bearing), level * math.sin(bearing), height]
        mount: dict[str, Any] = {
            "frame": "world",
            "position": [round(value, 2) for value in position],
            "rpy": [0.0, _STAND_IN_PITCH, round(math.remainder(bearing + math.pi, math.tau), 2)],
        }
        if f"policy.cameras.{name}.vertical_fov" not in draft.values:
            mount["vertical_fov"] = _STAND_IN_FOV
        draft.set(f"simulation.cameras.{name}", mount)
    note = (
        f"{robot.path.name} has no camera named {' or '.join(lacking)}, so simulation.cameras has stand-ins that "
        "look at the robot. They are not where training's were."
    )
    draft.notes["simulation.cameras"] = note
    draft.warnings.append(note)


def _path_length(robot: Robot, name: str) -> float:
    """Return the length of the chain of frames from the root to this one, in m."""
    length = 0.0
    frame = robot.frames[name]
    while frame.parent is not None:
        length += math.hypot(*frame.position)
        frame = robot.frames[frame.parent]
    return length


def _described_cameras(robot: Robot) -> list[str]:
    root = read_description(robot.path, robot.xacro_arguments)
    if root.tag != "mujoco":
        return []
    expand_includes(root, robot.path)
    return [camera.get("name", "") for camera in root.findall("worldbody//camera")]
