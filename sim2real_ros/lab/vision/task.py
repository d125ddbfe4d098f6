"""What a perception stage is to find, how its renders vary, and how it is trained."""

from __future__ import annotations

import dataclasses
import json
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from sim2real_ros.camera.settings import ImageSize
from sim2real_ros.inputs.errors import Where
from sim2real_ros.inputs.typed import Range, parse
from sim2real_ros.inputs.yaml_file import read_yaml
from sim2real_ros.robot.quantities import Vector
from sim2real_ros.sim.mujoco.appearance import AppearanceRanges, Share

AXES = "xyz"
MAX_DISTRACTORS = 100


@dataclass(frozen=True)
class Task:
    """A scene, its camera, and the body to find. Positions are in m, in the frame of the body `frame`."""

    scene: Path
    camera: str
    target: str
    low: Vector  # the corners of the region in which the target may be
    high: Vector
    size: ImageSize = (640, 480)  # of the real camera's frames
    frame: str = "world"
    keyframe: str | None = None
    pose: dict[str, float] = field(default_factory=dict)  # of joints by name, where there is no keyframe
    camera_position: Vector | None = None  # these three replace what the scene says
    look_at: Vector | None = None
    vertical_fov: float | None = None  # degrees

    @property
    def free_axes(self) -> list[int]:
        """Return the axes along which the target moves."""
        return [axis for axis in range(3) if self.high[axis] > self.low[axis]]


@dataclass(frozen=True)
class CameraRanges:
    """How far the real camera may be from the stated one, to each side."""

    position: Annotated[float, Range(0, 10)] = 0.05  # m along each axis
    rotation: Annotated[float, Range(0, 0.5)] = 0.05  # rad about each axis
    zoom: Annotated[float, Range(0, 0.5)] = 0.1  # as a share of the focal length


@dataclass(frozen=True)
class VisionRanges:
    """Everything that differs between two renders, but for the target's position."""

    appearance: AppearanceRanges = AppearanceRanges(
        light=(0.2, 1.3),
        light_tint=0.3,
        light_direction=0.8,
        lamps=0.6,
        color=1.0,
        texture=0.6,
        kept_color=0.35,
    )
    camera: CameraRanges = CameraRanges()
    target_yaw: Annotated[float, Range(0, math.pi)] = math.pi  # rad to each side, about the frame's z
    joints: Annotated[float, Range(0, math.pi)] = 0.1  # rad to each side, for each hinge
    distractors: Annotated[int, Range(0, MAX_DISTRACTORS)] = 30  # the most in one render
    effects: Share = 1.0  # the strength of shading, exposure, white balance, blur and noise


NO_RANDOMIZATION = VisionRanges(AppearanceRanges(), CameraRanges(0.0, 0.0, 0.0), 0.0, 0.0, 0, 0.0)


def plain(settings: Any) -> dict[str, Any]:
    """Return a dataclass as the plain data that `parse` makes it from."""
    return dict(json.loads(json.dumps(dataclasses.asdict(settings), default=str)))


def read_ranges(path: Path) -> VisionRanges:
    """Return the default ranges, with what a YAML file changes."""
    changes = read_yaml(path)
    if isinstance(changes, dict) and isinstance(changes.get("appearance") or {}, dict):
        changes["appearance"] = plain(VisionRanges.appearance) | (changes.get("appearance") or {})
    return parse(VisionRanges, changes, Where(path))


@dataclass(frozen=True)
class VisionRecipe:
    """The settings of one training."""

    encoder: str = "microsoft/resnet-18"
    width: int = 192  # pixels, of the network's input
    renders: int = 5000
    steps: int = 1500
    adapt_steps: int = 200  # of alignment, and again of fine-tuning
    align: Literal["dann", "mmd"] = "mmd"
    align_weight: float = 1.0
    seed: int = 0
