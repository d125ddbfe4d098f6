"""In what two sets of pictures differ. Each difference is taken out before the next is measured."""

from __future__ import annotations

import numpy as np

from sim2real_ros.camera.frame import Pixels
from sim2real_ros.lab.visual_gap.blur import blur_difference, blur_estimate
from sim2real_ros.lab.visual_gap.changes import Size, reduced_size, resized, size_of
from sim2real_ros.lab.visual_gap.depth import holes_difference, range_difference
from sim2real_ros.lab.visual_gap.difference import Difference, Sets
from sim2real_ros.lab.visual_gap.estimates import LEAST_IMAGES
from sim2real_ros.lab.visual_gap.framing import Lens, framing_difference, shared_view
from sim2real_ros.lab.visual_gap.noise import Noise, noise_difference
from sim2real_ros.lab.visual_gap.tone import tone_differences

_LONGEST = 960  # pixels: a larger picture is reduced before it is compared
_LEAST_SIDE = 16  # pixels, for blur and noise


def usual_size(pictures: list[Pixels]) -> Size:
    """Return the size of the picture whose area is the median."""
    return size_of(sorted(pictures, key=np.size)[len(pictures) // 2])


def at_one_size(simulated: list[Pixels], real: list[Pixels]) -> Sets:
    """Return both sets at the smaller one's size, since enlarging a picture would blur it."""
    width, height = map(min, usual_size(simulated), usual_size(real))
    size = reduced_size((width, height), _LONGEST)
    return Sets([resized(each, size) for each in simulated], [resized(each, size) for each in real])


def find_differences(sets: Sets, simulated: Lens, real: Lens) -> dict[str, Difference]:
    """Return a verdict on each property, by its name."""
    is_depth = sets.real[0].ndim == 2
    names = ("range", "holes") if is_depth else ("exposure", "color")
    framing = framing_difference(sets, simulated, real)
    if min(map(len, sets)) < LEAST_IMAGES:
        too_few = Difference("cannot tell", f"each set needs {LEAST_IMAGES} different images")
        return {**dict.fromkeys((*names, "blur", "noise"), too_few), "field_of_view": framing}
    shared = shared_view(sets, framing)
    if is_depth:
        first = range_difference(shared)
        second = holes_difference(shared)
        evened = second.evened(first.evened(shared))
    else:
        first, second, evened = tone_differences(shared)
    if min(size_of(evened.real[0])) < _LEAST_SIDE:
        blur = noise = Difference("cannot tell", f"the pictures need {_LEAST_SIDE} pixels on each side")
    else:
        blur, noise = _blur_and_noise(sets, evened)
    return {names[0]: first, names[1]: second, "blur": blur, "noise": noise, "field_of_view": framing}


def _blur_and_noise(sets: Sets, evened: Sets) -> tuple[Difference, Difference]:
    """Return what shows both as the pictures were taken and once they are evened, since either can mislead.

    An enlarged crop, say, is blurrier until the other set is enlarged too, and a longer lens is sharper only then.
    """
    as_taken = Noise(sets)
    estimates = [blur_estimate(as_taken.difference().evened(sets))]
    if evened is not sets:
        estimates.append(blur_estimate(Noise(evened).difference().evened(evened)))
    blur = blur_difference(estimates)
    return blur, noise_difference(as_taken, blur.evened(evened))
