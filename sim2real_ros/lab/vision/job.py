"""All that one training starts from, read and checked before the long work begins."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from sim2real_ros.camera.settings import CameraSettings
from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.lab.vision.real_images import RealSet
from sim2real_ros.lab.vision.record import Record
from sim2real_ros.lab.vision.scene import TrainingScene
from sim2real_ros.lab.vision.task import VisionRecipe


@dataclass(frozen=True, eq=False)
class Job:
    """A scene or a trained stage to start from, and the real images to use."""

    name: str  # of the camera and the stage in a deployment
    scene: TrainingScene
    camera: CameraSettings
    recipe: VisionRecipe
    deployment: Deployment | None = None  # to add the stage to
    trained: tuple[Path, Record] | None = None  # the folder to go on from, and its record
    unlabelled: RealSet | None = None
    labelled: RealSet | None = None
    scoring: RealSet | None = None
    warnings: list[str] = field(default_factory=list)
