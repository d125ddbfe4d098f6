"""Real images as the network takes them, and the marks by which one is known again."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.camera.frame import Pixels
from sim2real_ros.camera.settings import CameraSettings, ImageStep, Resize
from sim2real_ros.camera.steps import apply_step, shrink
from sim2real_ros.inputs.errors import Where
from sim2real_ros.lab.figures.spread import spread_indices
from sim2real_ros.lab.vision.labels import read_labels
from sim2real_ros.lab.vision.task import Task
from sim2real_ros.logs.image_files import read_image
from sim2real_ros.logs.image_set import ImageSet, Picture, add_note
from sim2real_ros.robot.quantities import Array

MAX_ALIGNED = 500  # images; of more, these are taken evenly
_THUMBNAIL = ImageStep(resize=Resize((32, 24), "area"))
_ALIKE = 4  # of 255: the most by which saving an image again, or at another size, changes its thumbnail


@dataclass(frozen=True, eq=False)
class RealSet:
    """Real images at the size of the network's input."""

    path: Path
    names: list[str]
    images: NDArray[np.uint8]  # (n, height, width, 3)
    positions: Array | None = None  # (n, 3) m


@dataclass(frozen=True)
class SeenImage:
    """A real image that training has used."""

    name: str
    sha256: str  # of its pixels, as the network takes them
    thumbnail: str  # its grey levels, in hex

    @classmethod
    def of(cls, name: str, image: Pixels) -> SeenImage:
        """Return the marks of an image."""
        grey = np.rint(apply_step(_THUMBNAIL, image).mean(axis=2)).astype(np.uint8)
        return cls(name, hashlib.sha256(image.tobytes()).hexdigest(), grey.tobytes().hex())

    def validate(self, where: Where) -> None:
        """Refuse a thumbnail that is not one."""
        if len(self.thumbnail) != 2 * 32 * 24 or self.thumbnail.strip("0123456789abcdef"):
            raise (where / "thumbnail").error("is damaged")


def labelled_images(path: Path, task: Task, camera: CameraSettings) -> RealSet:
    """Return the images of a labels file."""
    labels = read_labels(path, task)
    images = [_shrunk(read_image(label.path).pixels, camera, Where(label.path)) for label in labels]
    positions = np.array([label.position for label in labels])
    return RealSet(path, [label.name for label in labels], np.stack(images), positions)


def unlabelled_images(source: ImageSet, camera: CameraSettings) -> RealSet:
    """Return up to `MAX_ALIGNED` images of a folder or a log."""
    indices = spread_indices(len(source), MAX_ALIGNED)
    pictures = list(shrunk_pictures(source, camera, indices.tolist()))
    images = np.stack([picture.pixels for picture in pictures])
    return RealSet(source.path, [picture.name for picture in pictures], images)


def shrunk_pictures(source: ImageSet, camera: CameraSettings, indices: Sequence[int]) -> Iterator[Picture]:
    """Yield these images of a set, through the camera's shrinking steps."""
    logged = source.shrunk_by
    if logged is not None and not all(step.resize for step in logged.shrinking_steps):
        raise Where(source.path).error(
            "holds cropped or turned frames, and the stage takes them as they are sent"
        )
    if logged is not None and np.less(logged.kept_size, camera.kept_size).any():
        add_note(
            source.notes, f"{source.path}: its frames are smaller than the network's input, and so blurred"
        )
    for picture in source.pictures(indices):
        where = Where(source.path, picture.name)
        yield Picture(
            picture.name,
            _shrunk(picture.pixels, camera, where, logged.size if logged else None),
            picture.stamp,
        )


def marks(images: RealSet) -> tuple[SeenImage, ...]:
    """Return the marks of each image of a set."""
    return tuple(map(SeenImage.of, images.names, images.images))


def check_unseen(scoring: RealSet, seen: Sequence[SeenImage]) -> list[str]:
    """Refuse scoring images that training uses, under whatever name. Return a warning for each that nearly is one."""
    if not seen:
        return []
    by_content = {image.sha256: image.name for image in seen}
    thumbnails = np.stack([_grey_levels(image) for image in seen])
    warnings = []
    for image in marks(scoring):
        if image.sha256 in by_content:
            raise Where(scoring.path).error(
                f"{image.name} is the same image as {by_content[image.sha256]}, which is used to align or "
                "fine-tune. Score on images that training never sees"
            )
        differences = np.abs(thumbnails - _grey_levels(image)).max(axis=1)
        if differences.min() <= _ALIKE:
            warnings.append(
                f"the scoring image {image.name} looks the same as {seen[differences.argmin()].name}, "
                "which is used to align or fine-tune, so the score may flatter the stage"
            )
    return warnings


def _grey_levels(image: SeenImage) -> NDArray[np.int16]:
    return np.frombuffer(bytes.fromhex(image.thumbnail), np.uint8).astype(np.int16)


def _shrunk(
    pixels: Pixels, camera: CameraSettings, where: Where, sent: tuple[int, int] | None = None
) -> Pixels:
    """`sent` is the frame's size as its camera sent it, where a log has resized it since."""
    if pixels.ndim != 3:
        raise where.error("is a depth image, and the stage takes colour")
    width, height = sent or (pixels.shape[1], pixels.shape[0])
    if not math.isclose(width / height, camera.size[0] / camera.size[1], rel_tol=0.01):
        raise where.error(
            f"is {width}×{height}, another shape than the camera's {camera.size[0]}×{camera.size[1]}. "
            "Train with the real camera's --size"
        )
    return shrink(camera, pixels)
