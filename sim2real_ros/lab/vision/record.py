"""The folder of a trained stage, and the record in it of how the stage came about."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from sim2real_ros.camera.settings import CameraSettings
from sim2real_ros.inputs.errors import Where
from sim2real_ros.inputs.files import MEGABYTE, read_text
from sim2real_ros.inputs.typed import Range, parse
from sim2real_ros.lab.train.derived import FILE
from sim2real_ros.lab.vision.real_images import SeenImage
from sim2real_ros.lab.vision.task import Task, VisionRanges, plain

MODEL = "vision.onnx"
WEIGHTS = "vision.safetensors"
ENTRIES = "entries.yaml"
RANGES = "ranges.yaml"
PREVIEW = "renders.png"
RECORD = "training.json"
FILES = (MODEL, WEIGHTS, ENTRIES, RANGES, PREVIEW, FILE, RECORD)
MAX_BYTES = 64 * MEGABYTE

Channels = Annotated[int, Range(1, 2048)]
Depth = Annotated[int, Range(1, 16)]
PhaseKind = Literal["renders", "dann", "mmd", "fine-tuning"]


@dataclass(frozen=True)
class ResNetShape:
    """The part of a `transformers.ResNetConfig` that the network is built from."""

    embedding_size: Channels
    hidden_sizes: tuple[Channels, Channels]
    depths: tuple[Depth, Depth]
    layer_type: Literal["basic", "bottleneck"]
    hidden_act: Literal["relu"]
    downsample_in_first_stage: Literal[False]
    downsample_in_bottleneck: bool


@dataclass(frozen=True)
class Phase:
    """One stretch of training."""

    kind: PhaseKind
    seed: int
    renders: int
    steps: int
    ranges: VisionRanges
    weight: float = 1.0  # of the loss on real images
    real: tuple[SeenImage, ...] = ()


@dataclass(frozen=True)
class Score:
    """The distances, in m, between the stage's answers and the truth, along the axes on which the target moves."""

    images: int
    mean: float
    median: float
    worst: float
    centre: float  # the mean that comes of always answering the region's centre
    unsure: int  # images on which the confidence is under a half
    mean_if_sure: float | None = None  # over the other images


@dataclass(frozen=True)
class Record:
    """What `training.json` holds."""

    version: Literal[1]
    name: str  # of the camera and the stage in a deployment
    task: Task
    camera: CameraSettings
    encoder: str
    resnet: ResNetShape
    phases: tuple[Phase, ...]
    base: str | None = None  # the fingerprint of the deployment that the stage was added to
    on_renders: Score | None = None
    on_real: Score | None = None

    @property
    def seen(self) -> list[SeenImage]:
        """Return every real image that the stage has been aligned to or fine-tuned on."""
        return [image for phase in self.phases for image in phase.real]

    @property
    def text(self) -> str:
        """Return the record as JSON."""
        return json.dumps(plain(self), indent=1) + "\n"

    def validate(self, where: Where) -> None:
        """Refuse a record of no training."""
        if not self.phases:
            raise (where / "phases").error("must not be empty")


def read_record(folder: Path) -> Record:
    """Return the record in the folder of a trained stage."""
    path = folder / RECORD
    if not (path.exists() and (folder / MODEL).exists()):
        raise Where(folder).error(f"lacks {RECORD} or {MODEL}, so `sim2real train vision` did not write it")
    try:
        data = json.loads(read_text(path, MAX_BYTES))
    except (ValueError, RecursionError) as error:
        raise Where(path).error(f"is not valid JSON: {error}") from error
    return parse(Record, data, Where(path))
