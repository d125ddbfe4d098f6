"""Noise: how much neighbouring pixels differ where the scene is flat."""

from __future__ import annotations

import functools
import math

import cv2
import numpy as np
from scipy.special import ndtri

from sim2real_ros.camera.frame import Pixels, measured
from sim2real_ros.lab.visual_gap.changes import noisy, smoothed
from sim2real_ros.lab.visual_gap.difference import TOO_VARIED, Difference, Sets
from sim2real_ros.lab.visual_gap.estimates import Estimate, mean_difference
from sim2real_ros.robot.quantities import Array

_LEAST_COLOR = 1.0  # levels of 255
_LEAST_DEPTH = 0.002  # m
_LEAST_SHARE = 0.25  # of the quieter set's noise
_PATCH = 8  # pixels
_FLATTEST = 0.25  # the quantile of the patches that is taken for flat
# What white noise of deviation 1 measures. A Gaussian of one pixel leaves √(1 − 1/π + 1/4π) of it, and
# the lower quartile of a patch's RMS is 0.93 of its mean.
_WHITE = math.sqrt(1 - 1 / math.pi + 1 / (4 * math.pi)) * 0.93
_CLIPPED = 0.1  # the share of black or white pixels above which a patch hides its noise


class Noise:
    """The noise of each picture of both sets, as a standard deviation in levels of 255 or in m."""

    def __init__(self, sets: Sets) -> None:
        self.is_depth = sets.real[0].ndim == 2
        measure = _depth_noise if self.is_depth else _color_noise
        simulated = np.array(list(map(measure, sets.simulated)))
        real = np.array(list(map(measure, sets.real)))
        self.simulated = _mean(simulated)
        self.real = _mean(real)
        self.rise = mean_difference(simulated, real)
        least = _LEAST_DEPTH if self.is_depth else _LEAST_COLOR
        self.verdict = self.rise.verdict(max(least, _LEAST_SHARE * min(self.simulated, self.real)))

    def difference(self) -> Difference:
        """Return the difference as it was measured, whatever caused it."""
        scale, unit = (1000, "mm") if self.is_depth else (1, "levels of 255")
        measures = {
            "rise": self.rise,
            "simulated": Estimate(self.simulated),
            "real": Estimate(self.real),
        }
        if not math.isfinite(self.rise.high):
            return Difference("cannot tell", "too few pictures have parts that are not clipped or missing")
        if self.verdict != "differs":
            return Difference(self.verdict, "" if self.verdict == "same" else TOO_VARIED, measures)
        word = "noisier" if self.rise.value > 0 else "less noisy"
        text = f"{word} ({scale * self.real:.1f} against {scale * self.simulated:.1f} {unit})"
        added = math.sqrt(abs(self.real**2 - self.simulated**2))
        measures["added"] = Estimate(math.copysign(added, self.rise.value))
        change = functools.partial(noisy, deviation=added, random=np.random.default_rng(0))
        return Difference("differs", text, measures, change, changes_real=self.rise.value < 0)


def noise_difference(as_taken: Noise, evened: Sets) -> Difference:
    """Return the difference in noise, if it remains in `evened`, the sets without their other differences.

    Darkening, blurring and magnifying all lessen noise, and that is no second difference.
    """
    found = as_taken.difference()
    if found.verdict != "differs":
        return found
    left = Noise(evened)
    if left.verdict == "differs" and left.rise.value * as_taken.rise.value > 0:
        return found
    return Difference(
        "cannot tell", f"{found.text}, but the other differences could cause that", found.measures
    )


def _color_noise(pixels: Pixels) -> float:
    """Return the noise of the flattest patches. A wide filter is used, since JPEG removes the finest noise."""
    height, width = (side // _PATCH for side in pixels.shape[:2])
    whole = pixels[: height * _PATCH, : width * _PATCH]
    values = whole.astype(np.float32)
    values -= smoothed(values, 1)
    power = cv2.resize(values * values, (width, height), interpolation=cv2.INTER_AREA)
    at_an_end = ((whole == 0) | (whole == 255)).view(np.uint8) * np.uint8(255)
    clear = cv2.resize(at_an_end, (width, height), interpolation=cv2.INTER_AREA) <= 255 * _CLIPPED
    if not clear.any():
        return math.nan
    return math.sqrt(np.quantile(power[clear], _FLATTEST)) / _WHITE


def _depth_noise(depths: Pixels) -> float:
    """Return the noise by the median second difference along rows, to which planes and edges add nothing."""
    known = measured(depths)
    known &= depths < depths.max(where=known, initial=0)  # a simulator's far plane has no noise
    values = np.where(known, depths, np.nan)
    bends = np.abs(np.diff(values, 2, axis=1))
    bends = bends[np.isfinite(bends)]
    if not bends.size:
        return 0.0 if measured(depths).any() else math.nan
    return float(np.median(bends) / (math.sqrt(6) * ndtri(0.75)))


def _mean(values: Array) -> float:
    known = values[np.isfinite(values)]
    return float(known.mean()) if known.size else math.nan
