"""What one whole frame shows of its camera's health. It reads at most about 160×120 of the pixels."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from sim2real_ros.camera.frame import Pixels, measured
from sim2real_ros.camera.settings import CameraHealth

_SAMPLE_SIZE = (160, 120)  # width, height
_GRID_SIZE = (32, 24)  # of the cells whose mean brightness is compared, so that noise averages out
_LEAST_SIDE = 8  # pixels: a smaller picture has no room for an edge
_NOISE_ALLOWANCE = 6.0  # the largest of 700 normal values is about five times their median size
_NOISE_BLOTCHES = 1.5  # neighbouring pixels share some noise, so it averages out this much less
_MEDIAN_BEND = 1.652  # the median size of normal noise's second difference, in standard deviations
_SENSOR_NOISE = (1.5, 20.0)  # grey levels: less is a simulator's clean render, and more is texture
_BRIGHTEST_COVER = 150.0  # grey level: automatic exposure lifts a covered lens to mid-grey at most
_OFF_PLANE = 0.005  # m by which a depth differs from the plane of its neighbours, beyond rounding to mm
_LEAST_RELIEF = 0.01  # m between the nearest and the farthest depth of a picture that shows anything

# What must change this picture, if its camera is live.
Cause = Literal["joints", "tilt", "nothing"]


class Defect(NamedTuple):
    """Why a frame must not reach a network."""

    label: str  # of the fault that it becomes if it lasts, such as `black_camera`
    text: str  # what follows "The camera NAME" in a sentence


@dataclass(frozen=True, eq=False)
class Picture:
    """The result of looking at one frame."""

    defect: Defect | None
    sample: Pixels  # float32: a grid of its grey levels, or of its depths with zero for the unmeasured
    changes_with: Cause


def look_at(pixels: Pixels, health: CameraHealth, is_rendered: bool = False) -> Picture:
    """Return whether a whole frame is black or covered, and what would change it.

    A frame that `is_rendered` by a simulator may be of a plain, dim surface, so without noise it is no cover.
    """
    height, width = pixels.shape[:2]
    columns = max(width // _SAMPLE_SIZE[0], 1)
    rows = max(height // _SAMPLE_SIZE[1], 1)
    sample = np.ascontiguousarray(pixels[::rows, ::columns])
    return _look_at_color(sample, health, is_rendered) if pixels.ndim == 3 else _look_at_depth(sample, health)


def _look_at_color(sample: Pixels, health: CameraHealth, is_rendered: bool) -> Picture:
    import cv2

    grey = cv2.cvtColor(sample, cv2.COLOR_RGB2GRAY)
    levels = grey.astype(np.float32)
    height, width = grey.shape
    without_hot_pixels = cv2.medianBlur(grey, 3).astype(np.float32)
    grid_size = (min(width, _GRID_SIZE[0]), min(height, _GRID_SIZE[1]))
    cells = cv2.resize(without_hot_pixels, grid_size, interpolation=cv2.INTER_AREA)

    if cells.max() < health.black:
        text = (
            f"is black: its brightest part is {cells.max():.0f} of 255, under {health.black:g}. "
            "Check its cap, its exposure and the lights."
        )
        return Picture(Defect("black_camera", text), levels, "nothing")
    if min(width, height) < _LEAST_SIDE:
        return Picture(None, levels, "nothing")

    neighbours = (cells[:-2, 1:-1] + cells[2:, 1:-1] + cells[1:-1, :-2] + cells[1:-1, 2:]) / 4
    contrast = np.abs(cells[1:-1, 1:-1] - neighbours)
    noise = float(np.median(np.abs(np.diff(levels[::4], 2, axis=1)))) / _MEDIAN_BEND
    # Noise makes every cell differ a little. So does gravel, but by more than its pixels' noise explains.
    explained = _NOISE_BLOTCHES * noise * math.sqrt(cells.size / levels.size)
    allowance = _NOISE_ALLOWANCE * min(float(np.median(contrast)), explained)
    has_edge = contrast.max() >= health.detail + allowance or not health.detail
    if has_edge or noise > _SENSOR_NOISE[1]:
        return Picture(None, levels, "joints")

    is_noisy = noise >= _SENSOR_NOISE[0]
    is_flat = np.ptp(cells) < health.detail + 2 * allowance
    brightness = float(cells.mean())
    if brightness < health.dim and (is_noisy or not is_rendered):
        look = f"dim, at {brightness:.0f} of 255, and has no edge"
    elif is_flat and is_noisy and brightness < _BRIGHTEST_COVER:
        look = "nothing but noise"
    else:
        return Picture(None, levels, "joints" if is_noisy else "nothing")
    return Picture(
        Defect("covered_camera", f"is covered: its picture is {look}. Clear its lens."), levels, "nothing"
    )


def _look_at_depth(sample: Pixels, health: CameraHealth) -> Picture:
    """+inf is open space, as REP 117 has it, and no hole."""
    holes = np.isnan(sample) | (sample == 0)
    too_near = (sample < health.near) & ~holes
    known = measured(sample)
    depths = np.where(known, sample, np.float32(0))
    hole_share = np.count_nonzero(holes) / sample.size
    near_share = np.count_nonzero(too_near) / sample.size

    if hole_share + near_share <= health.holes:
        return Picture(None, depths, _what_changes_depths(depths, known))
    if holes.all():
        defect = Defect(
            "black_camera", "is black: it measures no depth at all. Check its lens and its projector."
        )
    else:
        text = (
            f"is covered: {hole_share:.0%} of its picture is holes, and {near_share:.0%} is nearer than "
            f"{health.near:g} m. Clear its lens."
        )
        defect = Defect("covered_camera", text)
    return Picture(defect, depths, "nothing")


def _what_changes_depths(depths: Pixels, known: Pixels) -> Cause:
    """A flat floor looks the same from anywhere above it, and open space from anywhere at all."""
    seen = depths[known]
    if not seen.size or np.ptp(seen) < _LEAST_RELIEF:
        return "nothing"
    # Along a row of pixels, a plane's inverse depth is a straight line.
    with np.errstate(all="ignore"):
        inverse = 1 / depths
        on_plane = 2 / (inverse[:, :-2] + inverse[:, 2:])
    whole = known[:, :-2] & known[:, 1:-1] & known[:, 2:]
    has_relief = (whole & (np.abs(on_plane - depths[:, 1:-1]) > _OFF_PLANE)).any()
    return "joints" if has_relief else "tilt"
