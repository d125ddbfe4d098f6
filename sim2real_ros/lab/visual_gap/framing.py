"""The field of view: from intrinsics, or else from pictures that show the same scene from the same place."""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple

import cv2
import numpy as np

from sim2real_ros.camera.frame import Pixels
from sim2real_ros.lab.figures.spread import spread_indices
from sim2real_ros.lab.visual_gap.changes import middle, resized, size_of
from sim2real_ros.lab.visual_gap.difference import Difference, Sets, overall
from sim2real_ros.lab.visual_gap.estimates import LEAST_IMAGES, Estimate, mean_difference
from sim2real_ros.robot.quantities import Array

_TOLERANCE = math.log(1.03)
_PAIRS = 8  # of pictures that are matched
_SIDES = (320, 200)  # pixels: the longer side, as they are matched. The smaller one hides blur and noise
_LEAST_MATCHES = 12
_LEAST_AGREEING = 0.6  # of the matches. A camera that moved shifts near things more than far ones
_LEAST_COVERED = 0.15  # of the picture, by the matches that agree
_MOST_MOVED = 0.04  # the turn in rad, and the middle's shift as a share of the picture
_AXES = ("zoom_across", "zoom_down")


class Lens(NamedTuple):
    """What is known of a set's camera."""

    vertical_fov: float | None  # degrees
    aspect: float  # width over height

    @property
    def spans(self) -> Array:
        """Return the tangents of half its horizontal and its vertical field of view."""
        assert self.vertical_fov is not None
        return math.tan(math.radians(self.vertical_fov) / 2) * np.array([self.aspect, 1])

    def __str__(self) -> str:
        return "{:.1f}°×{:.1f}°".format(*np.degrees(2 * np.arctan(self.spans)))


def framing_difference(sets: Sets, simulated: Lens, real: Lens) -> Difference:
    """Return the difference in the field of view. A zoom is how much larger the real set shows the scene."""
    if simulated.vertical_fov is not None and real.vertical_fov is not None:
        logs = [Estimate(log, log, log) for log in np.log(simulated.spans / real.spans).tolist()]
        return _difference(logs, f"{real} against {simulated}, by the intrinsics")
    matched = _matched_zooms(sets)
    if len(matched) < LEAST_IMAGES:
        lacking = [name for name, lens in (("simulated", simulated), ("real", real)) if not lens.vertical_fov]
        why = f"there are no intrinsics for the {' or the '.join(lacking)} set"
        if sets.real[0].ndim == 3:
            why += ", and too few pictures show the same scene from the same place"
        return Difference("cannot tell", f"{why}. Give --vertical-fov")
    logs = [mean_difference(np.zeros(len(matched)), axis) for axis in np.log(matched).T]
    return _difference(logs, "by the pictures, so a camera that moved along its axis could also cause it")


def shared_view(sets: Sets, framing: Difference) -> Sets:
    """Return the part of the scene that both sets show, enlarged to the pictures' size."""
    if framing.verdict != "differs":
        return sets
    across, down = (framing.measures[axis].value for axis in _AXES)
    simulated = [_zoomed(each, [across, down]) for each in sets.simulated]
    return Sets(simulated, [_zoomed(each, [1 / across, 1 / down]) for each in sets.real])


def _difference(logs: list[Estimate], source: str) -> Difference:
    verdict = overall(log.verdict(_TOLERANCE) for log in logs)
    zooms = {axis: log.mapped(math.exp) for axis, log in zip(_AXES, logs, strict=True)}
    if verdict == "cannot tell":
        return Difference(verdict, "the pictures disagree on how large the scene looks", zooms)
    if verdict == "same":
        return Difference(verdict, source.partition(", so")[0], zooms)
    across, down = (zoom.value for zoom in zooms.values())
    wider = max(logs, key=lambda log: abs(log.value)).value < 0
    text = f"{'wider' if wider else 'narrower'} (zoom ×{across:.2f} across and ×{down:.2f} down), {source}"
    change = functools.partial(_zoomed, zoom=[1 / across, 1 / down] if wider else [across, down])
    return Difference(verdict, text, zooms, change, changes_real=wider)


def _zoomed(pixels: Pixels, zoom: list[float]) -> Pixels:
    return resized(middle(pixels, zoom), size_of(pixels))


def _matched_zooms(sets: Sets) -> list[Array]:
    """Return the zoom of each of a few pairs of pictures, but for those that a zoom alone does not explain."""
    count = min(len(sets.simulated), len(sets.real), _PAIRS)
    if sets.real[0].ndim == 2 or count < LEAST_IMAGES:
        return []
    simulated, real = ([one[index] for index in spread_indices(len(one), count)] for one in sets)
    zooms = []
    for pair in zip(simulated, real, strict=True):
        tries = (_matched_zoom(*pair, side) for side in _SIDES)
        zooms.append(next((zoom for zoom in tries if zoom is not None), None))
    return [zoom for zoom in zooms if zoom is not None]


def _matched_zoom(simulated: Pixels, real: Pixels, longer_side: int) -> Array | None:
    scale = longer_side / max(size_of(real))
    width, height = (max(round(side * scale), 1) for side in size_of(real))
    before, after = _matches(resized(simulated, (width, height)), resized(real, (width, height)))
    if len(before) < _LEAST_MATCHES:
        return None
    affine, fits = cv2.estimateAffine2D(before, after, ransacReprojThreshold=1.5)
    if affine is None or fits.sum() < max(_LEAST_MATCHES, _LEAST_AGREEING * len(before)):
        return None
    covered = max(cv2.contourArea(cv2.convexHull(points[fits.ravel() > 0])) for points in (before, after))
    centre = np.array([width, height]) / 2
    shift = (affine @ [*centre, 1] - centre) / (width, height)
    moved = np.abs([*shift, affine[0, 1], affine[1, 0]]).max()
    zoom = affine.diagonal()
    if covered < _LEAST_COVERED * width * height or moved > _MOST_MOVED or zoom.min() <= 0:
        return None
    return np.array(zoom)


def _matches(first: Pixels, second: Pixels) -> tuple[Any, Any]:
    """Return where the two pictures show the same corners, by SIFT and Lowe's ratio test."""
    sift = cv2.SIFT.create(nfeatures=600, contrastThreshold=0.01)
    found = []
    for pixels in (first, second):
        gray = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
        found.append(sift.detectAndCompute(cv2.normalize(gray, gray, 0, 255, cv2.NORM_MINMAX), None))
    (first_points, first_looks), (second_points, second_looks) = found
    if min(len(first_points), len(second_points)) < _LEAST_MATCHES:
        return [], []
    candidates = cv2.BFMatcher().knnMatch(first_looks, second_looks, k=2)
    clear = [best for best, next_best in candidates if best.distance < 0.75 * next_best.distance]
    before = np.array([first_points[match.queryIdx].pt for match in clear], np.float32)
    after = np.array([second_points[match.trainIdx].pt for match in clear], np.float32)
    return before, after
