"""Blur: how soft the strongest edges are, as the Gaussian blur that would make up the difference."""

from __future__ import annotations

import functools
import math

import cv2
import numpy as np

from sim2real_ros.camera.frame import Pixels, measured
from sim2real_ros.lab.figures.spread import spread_indices
from sim2real_ros.lab.visual_gap.changes import blurred, smoothed
from sim2real_ros.lab.visual_gap.difference import TOO_VARIED, Difference, Sets
from sim2real_ros.lab.visual_gap.estimates import Estimate, mean_difference
from sim2real_ros.robot.quantities import Array

_TOLERANCE = 0.6  # pixels; resampling alone can add 0.5
_FINE = 1.0  # pixels: the two scales at which an edge's slope is taken
_COARSE = 2.5
_EDGES = 0.02  # the share of the pixels that is taken for edges
_TRIED = (0.6, 0.85, 1.2, 1.7, 2.4, 3.4, 4.8, 6.8, 9.6)  # pixels of blur
_TRIED_ON = 5  # pictures


def blur_estimate(sets: Sets) -> Estimate:
    """Return the σ, in pixels, that makes the simulated set as soft as the real one. It is negative if sharper."""
    simulated = _softness(sets.simulated)
    real = _softness(sets.real)
    rise = mean_difference(simulated, real)
    if not math.isfinite(rise.high):
        return rise
    sharper, before = (sets.simulated, simulated) if rise.value > 0 else (sets.real, real)
    with_edges = np.flatnonzero(np.isfinite(before))
    chosen = with_edges[spread_indices(len(with_edges), _TRIED_ON)]
    farthest = max(-rise.low, rise.high)
    rises = [0.0]
    for sigma in _TRIED:
        after = _softness([blurred(sharper[index], sigma) for index in chosen])
        rises.append(max(float(np.nan_to_num(after - before[chosen]).mean()), rises[-1] + 1e-9))
        if rises[-1] > farthest:
            break
    variances = np.square([0, *_TRIED][: len(rises)])  # which add up, where σ does not
    return rise.mapped(lambda each: math.copysign(math.sqrt(np.interp(abs(each), rises, variances)), each))


def blur_difference(estimates: list[Estimate]) -> Difference:
    """Return the difference that every estimate shows: the smallest, or none if they disagree on the direction."""
    sigma = min(estimates, key=lambda each: abs(each.value))
    verdict = sigma.verdict(_TOLERANCE)
    if verdict == "differs" and any(each.value * sigma.value < 0 for each in estimates):
        return Difference("cannot tell", "the other differences could cause what is seen", {"sigma": sigma})
    if verdict != "differs":
        why = TOO_VARIED if math.isfinite(sigma.high) else "too few pictures have edges"
        return Difference(verdict, "" if verdict == "same" else why, {"sigma": sigma})
    size = abs(sigma.value)
    amount = f"over {_TRIED[-1]:g}" if size >= _TRIED[-1] else f"{size:.1f}"
    text = f"{'blurrier' if sigma.value > 0 else 'sharper'} (by a Gaussian of σ {amount} pixels)"
    change = functools.partial(blurred, sigma=size)
    return Difference(verdict, text, {"sigma": sigma}, change, changes_real=sigma.value < 0)


def _softness(pictures: list[Pixels]) -> Array:
    return np.array(list(map(_edge_softness, pictures)))


def _edge_softness(pixels: Pixels) -> float:
    """Return the logarithm of the edges' coarse slope over their fine one, or NaN for a picture with no edge.

    A gain cancels. Noise nearly does, since the fine slope is taken along the coarse one's direction.
    """
    known = measured(pixels) if pixels.ndim == 2 else None
    values = pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32)
    coarse = _slopes(smoothed(values, _COARSE, known))
    fine = _slopes(smoothed(values, _FINE, known))
    strength = coarse[0] ** 2 + coarse[1] ** 2
    if known is not None:
        strength *= cv2.erode(known.view(np.uint8), np.ones((3, 3), np.uint8))
    edges = np.flatnonzero(strength >= np.quantile(strength[::3, ::3], 1 - _EDGES))
    along = sum(one.take(edges) * other.take(edges) for one, other in zip(coarse, fine, strict=True))
    weights = strength.take(edges).astype(float)
    agreement = float(weights @ along)
    if agreement <= 1e-12:
        return math.nan
    return math.log(weights @ weights / agreement)


def _slopes(values: Pixels) -> tuple[Pixels, Pixels]:
    return cv2.Sobel(values, -1, 1, 0, ksize=1), cv2.Sobel(values, -1, 0, 1, ksize=1)
