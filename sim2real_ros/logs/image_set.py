"""A set of images from one camera, whatever holds them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from sim2real_ros.camera.frame import Kind, Pixels, kind_of
from sim2real_ros.camera.settings import CameraSettings
from sim2real_ros.inputs.errors import Where

MAX_IMAGES = 200_000  # in one set


@dataclass(frozen=True, eq=False)
class Picture:
    """One image, upright, with what its source says of it."""

    name: str  # a file's path within its folder, or a frame's number
    pixels: Pixels
    stamp: float | None = None  # s: its exposure
    vertical_fov: float | None = None  # degrees


@dataclass(frozen=True, eq=False)
class ImageSet:
    """Images that are decoded only as they are asked for. Their sizes may differ."""

    path: Path
    camera: str  # its topic or name, or '' for a folder
    kind: Kind
    count: int
    read: Callable[[list[int]], Iterator[Picture]]  # takes rising indices
    notes: list[str] = field(default_factory=list)  # what was left out; reading may add to them
    shrunk_by: CameraSettings | None = None  # a run log's frames have been through its shrinking steps
    previews: frozenset[int] = frozenset()  # the frames that a run log kept with some loss

    def __post_init__(self) -> None:
        if self.count > MAX_IMAGES:
            raise Where(self.path).error(f"holds {self.count} images, over the limit of {MAX_IMAGES}")

    @property
    def names(self) -> list[str]:
        """Return what a user may call its camera."""
        return [self.camera, self.shrunk_by.topic] if self.shrunk_by else [self.camera]

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[Picture]:
        return self.pictures(range(self.count))

    def pictures(self, indices: Iterable[int]) -> Iterator[Picture]:
        """Yield these images in the set's order, each once. One that is damaged is left out, with a note."""
        wanted = sorted(set(map(int, indices)))
        found = False
        for picture in self.read(wanted):
            if kind_of(picture.pixels) != self.kind:
                add_note(self.notes, f"{self.path}: left out {picture.name}, which is no {self.kind} image")
                continue
            found = True
            yield picture
        if wanted and not found:
            raise Where(self.path).error(" ".join(["has no image that can be read.", *self.notes[-1:]]))


def field_of_view(height: float, focal_length: float) -> float | None:
    """Return the angle that `height` spans, in degrees, or None if a length is unknown. Both share a unit."""
    if not (0 < height < math.inf and 0 < focal_length < math.inf):
        return None
    return math.degrees(2 * math.atan(height / (2 * focal_length)))


def add_note(notes: list[str], note: str) -> None:
    """Add a note once, however often the set is read."""
    if note not in notes:
        notes.append(note)
