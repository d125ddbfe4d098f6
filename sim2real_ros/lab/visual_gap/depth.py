"""What only depth images differ in: how far things are, and how much was not measured."""

from __future__ import annotations

import functools
import math

import numpy as np

from sim2real_ros.camera.frame import Pixels, measured
from sim2real_ros.lab.visual_gap.changes import with_holes
from sim2real_ros.lab.visual_gap.difference import TOO_VARIED, Difference, Sets
from sim2real_ros.lab.visual_gap.estimates import mean_difference

_RANGE_TOLERANCE = math.log(1.08)
_HOLES_TOLERANCE = 0.02  # of the pixels


def range_difference(sets: Sets) -> Difference:
    """Return the ratio of the median depths. A wrong unit or a wrong mounting shows here."""
    log = mean_difference(*(np.log(list(map(_median_depth, one))) for one in sets))
    ratio = log.mapped(math.exp)
    verdict = log.verdict(_RANGE_TOLERANCE)
    if verdict != "differs":
        return Difference(verdict, "" if verdict == "same" else TOO_VARIED, {"ratio": ratio})
    text = f"{'farther' if ratio.value > 1 else 'nearer'} (×{ratio.value:.3g})"
    return Difference(verdict, text, {"ratio": ratio}, lambda depths: depths * np.float32(ratio.value))


def holes_difference(sets: Sets) -> Difference:
    """Return the difference in the share of pixels that have no depth."""
    simulated, real = (np.array([1 - measured(each).mean() for each in one]) for one in sets)
    rise = mean_difference(simulated, real)
    verdict = rise.verdict(_HOLES_TOLERANCE)
    if verdict != "differs":
        return Difference(verdict, "" if verdict == "same" else TOO_VARIED, {"share": rise})
    word = "more" if rise.value > 0 else "fewer"
    text = f"{word} holes ({real.mean():.1%} of the pixels against {simulated.mean():.1%})"
    share = abs(rise.value) / (1 - min(simulated.mean(), real.mean()))
    change = functools.partial(with_holes, share=share, random=np.random.default_rng(0))
    return Difference(verdict, text, {"share": rise}, change, changes_real=rise.value < 0)


def _median_depth(depths: Pixels) -> float:
    known = depths[measured(depths)]
    return float(np.median(known)) if known.size else math.nan
