"""Exposure and colour.

A gain for each channel, a contrast and a saturation are fitted together, so that neither passes for another.
Clipping and greying cannot be undone. So each is applied to the set that has less of it, until the sets agree.
"""

from __future__ import annotations

import functools
import math

import cv2
import numpy as np
from scipy.optimize import least_squares

from sim2real_ros.camera.frame import Pixels
from sim2real_ros.lab.visual_gap.changes import LUMA, resized, tone_matrix, toned
from sim2real_ros.lab.visual_gap.difference import TOO_VARIED, Difference, Sets, overall
from sim2real_ros.lab.visual_gap.estimates import Estimate, mean_difference
from sim2real_ros.robot.quantities import Array

# The least ratio that counts as a difference, and the words for the real set when it has more and less.
_MEASURES = {
    "gain": (1.08, "brighter", "darker"),
    "contrast": (1.15, "more contrast", "less contrast"),
    "red": (1.05, "more red against green", "less red against green"),
    "blue": (1.05, "more blue against green", "less blue against green"),
    "saturation": (1.15, "more saturated", "less saturated"),
}
_THUMBNAIL = (96, 72)
_CELLS = (12, 9)  # each averages enough pixels that blur and noise leave it alone
_LARGEST = 6.0  # of a fitted logarithm
_PULL = 1e-3  # toward no change, which decides what black or grey pictures cannot
_DARK = 4.0  # levels, added so that ratios of black stay finite
_MOST_BLOWN = 0.4  # the share of values that one set may have clipped beyond the other's
_FLAT = 0.02  # the same, for relative contrast and chroma


def tone_differences(sets: Sets) -> tuple[Difference, Difference, Sets]:
    """Return the differences in exposure and in colour, and the sets without any that there may be."""
    simulated = _Thumbnails(sets.simulated)
    real = _Thumbnails(sets.real)
    if simulated.is_blank or real.is_blank:
        return (
            _blank_difference(simulated, real),
            Difference("cannot tell", "a set is all black or white"),
            sets,
        )
    logs, simulated_logs, real_logs = _fitted(simulated, real)
    weights = {
        "gain": [*LUMA, 0, 0],
        "contrast": [0, 0, 0, 1, 0],
        "red": [1, -1, 0, 0, 0],
        "blue": [0, -1, 1, 0, 0],
        "saturation": [0, 0, 0, 0, 1],
    }
    found = {
        name: mean_difference(simulated_logs @ row, real_logs @ row).moved_to(float(logs @ row))
        for name, row in weights.items()
    }
    # A gain on one channel is a colour cast, though it changes the luma.
    gain = float(np.median([0, found["gain"].value, np.median(logs[:3])]))
    found["gain"] = found["gain"].moved_to(gain)
    exposure_matrix = tone_matrix(np.full(3, math.exp(gain)), math.exp(logs[3]), pivot=simulated.pivot)
    color_matrix = tone_matrix(np.exp(logs[:3] - gain), saturation=math.exp(logs[4]))
    exposure = _difference({name: found[name] for name in ("gain", "contrast")}, exposure_matrix)
    color = _difference({name: found[name] for name in ("red", "blue", "saturation")}, color_matrix)
    if exposure.verdict == "differs" and abs(real.blown - simulated.blown) > _MOST_BLOWN:
        color = Difference("cannot tell", "too much of the brighter set is clipped")
    if overall([exposure.verdict, color.verdict]) != "same":
        sets = sets.changed(functools.partial(toned, matrix=simulated.matrix(logs)), real=False)
        sets = sets.changed(functools.partial(toned, matrix=real.matrix(-logs)), real=True)
    return exposure, color, sets


class _Thumbnails:
    """A set's pictures, small, and one above another. `logs` are those of the other set's ratios to this one."""

    def __init__(self, pictures: list[Pixels]) -> None:
        self._count = len(pictures)
        self._pixels = np.concatenate([resized(each, _THUMBNAIL) for each in pictures]).astype(np.float32)
        self.pivot = float(np.mean(self._pixels @ LUMA))
        self.blown = float(np.mean(self._pixels >= 255 - _DARK))
        self.is_blank = not _DARK / 2 < self.pivot < 255 - _DARK / 2

    def matrix(self, logs: Array) -> Array:
        """Return this set's share of the change: it gains light and contrast, and loses saturation."""
        logs = np.clip(logs, -_LARGEST, _LARGEST)
        raised = np.exp(np.maximum(logs, 0))
        return tone_matrix(raised[:3], raised[3], math.exp(min(logs[4], 0)), self.pivot)

    def statistics(self, logs: Array) -> Array:
        """Return, after that change, the logarithms of each picture's three means, its contrast and its chroma."""
        size = (_CELLS[0], _CELLS[1] * self._count)
        cells = cv2.resize(toned(self._pixels, self.matrix(logs)), size, interpolation=cv2.INTER_AREA)
        values = cells.reshape(self._count, -1, 3).astype(float) + _DARK
        means = values.mean(axis=1)
        relative = values / means[:, None]
        luma = relative @ LUMA
        chroma = np.sqrt(np.mean((relative - luma[..., None]) ** 2, axis=(1, 2)))
        return np.log(np.column_stack([means, np.hypot(luma.std(axis=1), _FLAT), np.hypot(chroma, _FLAT)]))


def _fitted(simulated: _Thumbnails, real: _Thumbnails) -> tuple[Array, Array, Array]:
    """Return the five logarithms, and for each picture of each set what they would be by that picture."""

    def mismatch(logs: Array) -> Array:
        return simulated.statistics(logs).mean(axis=0) - real.statistics(-logs).mean(axis=0) + _PULL * logs

    def slopes(logs: Array) -> Array:
        step = 0.01  # far over float32's rounding
        return np.column_stack(
            [mismatch(logs + move) - mismatch(logs - move) for move in step * np.eye(5)]
        ) / (2 * step)

    fit = least_squares(mismatch, np.zeros(5), slopes, xtol=1e-4, gtol=1e-6, max_nfev=30)
    logs = np.clip(fit.x, -_LARGEST, _LARGEST)
    inverse = np.linalg.pinv(fit.jac).T
    return logs, simulated.statistics(logs) @ inverse, real.statistics(-logs) @ inverse


def _blank_difference(simulated: _Thumbnails, real: _Thumbnails) -> Difference:
    """Return the difference in exposure where a set is black or white, so that no gain fits."""
    ratio = (real.pivot + 1) / (simulated.pivot + 1)
    if simulated.is_blank and real.is_blank and abs(real.pivot - simulated.pivot) <= _DARK:
        return Difference("same")
    text = f"{'brighter' if ratio > 1 else 'darker'} (a mean level of {real.pivot:.0f} against {simulated.pivot:.0f})"
    change = functools.partial(toned, matrix=tone_matrix(np.full(3, ratio)))
    return Difference("differs", text, {"gain": Estimate(ratio)}, change)


def _difference(logs: dict[str, Estimate], matrix: Array) -> Difference:
    verdicts = {name: log.verdict(math.log(_MEASURES[name][0])) for name, log in logs.items()}
    ratios = {name: log.mapped(lambda each: math.exp(min(each, 50))) for name, log in logs.items()}
    verdict = overall(verdicts.values())
    if verdict != "differs":
        return Difference(verdict, "" if verdict == "same" else TOO_VARIED, ratios)
    phrases = []
    for name, ratio in ratios.items():
        _, more, less = _MEASURES[name]
        if verdicts[name] == "differs":
            phrases.append(f"{more if ratio.value > 1 else less} (×{ratio.value:.2f})")
    return Difference(verdict, ", ".join(phrases), ratios, functools.partial(toned, matrix=matrix))
