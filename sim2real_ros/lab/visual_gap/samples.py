"""What is taken from a set of images in one pass: the features of many, and the pixels of a few."""

from __future__ import annotations

import hashlib
import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from sim2real_ros.camera.frame import Pixels, measured
from sim2real_ros.camera.settings import CameraSettings
from sim2real_ros.camera.steps import shrink
from sim2real_ros.lab.figures.spread import spread_indices
from sim2real_ros.lab.visual_gap.changes import reduced_size, resized, size_of
from sim2real_ros.lab.visual_gap.encoders import Encoder
from sim2real_ros.lab.visual_gap.estimates import independent_rows
from sim2real_ros.lab.visual_gap.framing import Lens
from sim2real_ros.lab.visual_gap.separation import LEAST_REAL
from sim2real_ros.logs.image_set import ImageSet, Picture
from sim2real_ros.robot.quantities import Array

_MOST_HELD = 48  # pictures of a set that stay in memory
_LONGEST_HELD = 1280  # pixels
_PROGRESS_EVERY = 50  # images
_HALF_GREY = 1.5  # m: the depth that an encoder is shown halfway between white and the farthest grey
_FARTHEST_GREY = 32  # so that a hole, which is black, differs from a far wall


@dataclass(frozen=True, eq=False)
class Sample:
    """A set's sample."""

    features: Array  # of the images that are independent
    names: list[str]  # of those images
    pictures: list[Pixels]  # evenly spread over the set
    lens: Lens
    notes: list[str]


def take_sample(
    images: ImageSet,
    encoder: Encoder,
    most: int,
    kept_as: CameraSettings | None,
    progress: Callable[[str], None],
) -> Sample:
    """Read up to `most` images, evenly spread. With `kept_as`, they are shrunk as that camera's frames are."""
    notes: list[str] = []
    chosen = _chosen(images, most, notes)
    features = []
    names: list[str] = []
    lenses = []
    held: list[Pixels] = []
    held_every = 1
    for index, picture in enumerate(_distinct(images, chosen, notes)):
        if index % _PROGRESS_EVERY == 0:
            progress(f"{images.path}: image {index + 1} of {len(chosen)}")
        pixels = _as_compared(picture.pixels, images, kept_as)
        features.append(encoder.features([pixels if pixels.ndim == 3 else depth_as_grey(pixels)])[0])
        names.append(picture.name)
        width, height = images.shrunk_by.size if images.shrunk_by else size_of(picture.pixels)
        lenses.append(Lens(picture.vertical_fov, width / height))
        if index % held_every == 0:
            held.append(pixels)
        if len(held) > _MOST_HELD:
            held = held[::2]
            held_every *= 2
    rows = independent_rows(np.array(features))
    if len(rows) < len(features):
        notes.append(
            f"{images.path}: neighbouring images are alike, so {len(rows)} of {len(features)} count as independent"
        )
    independent = [names[row] for row in rows]
    return Sample(np.array(features)[rows], independent, held, _usual_lens(lenses), [*images.notes, *notes])


def depth_as_grey(depths: Pixels) -> Pixels:
    """Return depths as RGB for an encoder, on one scale for every set: near is white, and a hole is black."""
    known = measured(depths)
    nearness = _HALF_GREY / (_HALF_GREY + np.where(known, depths, 0))
    grey = known * (_FARTHEST_GREY + (255 - _FARTHEST_GREY) * nearness)
    return np.dstack([grey.round().astype(np.uint8)] * 3)


def _chosen(images: ImageSet, most: int, notes: list[str]) -> list[int]:
    usable = [index for index in range(len(images)) if index not in images.previews]
    if images.previews and len(usable) >= LEAST_REAL:
        notes.append(
            f"{images.path}: left out {len(images.previews)} previews, which compression has changed"
        )
    elif images.previews:
        usable = list(range(len(images)))
        notes.append(
            f"{images.path}: {len(images.previews)} frames are compressed previews, which hide noise"
        )
    if len(usable) > most:
        notes.append(f"{images.path}: read {most} of {len(usable)} images, evenly spread")
    return [usable[index] for index in spread_indices(len(usable), most)]


def _distinct(images: ImageSet, indices: list[int], notes: list[str]) -> Iterator[Picture]:
    seen = set()
    copies = 0
    for picture in images.pictures(indices):
        digest = hashlib.sha256(picture.pixels.tobytes()).digest()
        if digest in seen:
            copies += 1
        else:
            seen.add(digest)
            yield picture
    if copies:
        notes.append(f"{images.path}: left out {copies} exact copies of other images")


def _as_compared(pixels: Pixels, images: ImageSet, kept_as: CameraSettings | None) -> Pixels:
    if kept_as is None:
        return resized(pixels, reduced_size(size_of(pixels), _LONGEST_HELD))
    if images.shrunk_by is None:
        pixels = shrink(kept_as, resized(pixels, kept_as.size))
    if pixels.ndim == 3:
        return pixels
    missing = np.float32((images.shrunk_by or kept_as).missing)
    return np.where(pixels == missing, np.float32(0), pixels)


def _usual_lens(lenses: list[Lens]) -> Lens:
    """Return the median lens. Its field of view is known only if that of most images is."""
    known = sorted(lens for lens in lenses if lens.vertical_fov is not None)
    if 2 * len(known) > len(lenses):
        return known[len(known) // 2]
    return Lens(None, statistics.median_low(lens.aspect for lens in lenses))
