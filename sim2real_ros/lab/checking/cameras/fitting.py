"""Fit a camera's numbers to a recorded input: its normalization, its clip, its crop and its blur."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from sim2real_ros.camera.settings import Blur, CameraSettings, Crop, ImageStep, Normalize
from sim2real_ros.camera.steps import finish, shrink
from sim2real_ros.lab.checking.cameras.alternatives import (
    Steps,
    before_first,
    of_kind,
    reframed,
    with_step,
    without,
)
from sim2real_ros.lab.checking.cameras.guess import Guess, can_stand_for
from sim2real_ros.lab.checking.cameras.recorded_inputs import RecordedInputs, Values, allowance, by_pixel

_DIGITS = (2, 3, 4, 6)  # to which a fitted number is rounded. People write short ones, so those come first.
_CROP_SHARES = np.arange(1.0, 0.29, -0.025)  # of the largest crop of a shape, that are tried
_LEAST_SATURATED = 0.002  # the share of the values at an extreme that shows a clip
_MOST_MOVES = 40  # of one descent


def fitted_values(evidence: RecordedInputs, guess: Guess) -> Iterator[Guess]:
    """Yield guesses whose normalization, clip or depth of holes is fitted."""
    settings = guess.settings(evidence.name)
    theirs = by_pixel(settings, evidence.theirs[evidence.telling_row])
    shown = [frame is not None for frame in evidence.view(guess, evidence.telling_row)]
    theirs = theirs[shown]

    def ours(candidate: CameraSettings) -> Values:
        values = evidence.ours(guess.with_settings(evidence.name, candidate), evidence.telling_row)
        return by_pixel(candidate, values)[shown]

    unclipped = replace(settings, steps=without(settings.steps, "clip"))
    inside = (theirs > theirs.min()) & (theirs < theirs.max())
    scaled = list(_rescaled(settings, ours(settings), theirs, np.ones_like(inside)))
    scaled_inside = list(_rescaled(settings, ours(unclipped), theirs, inside))
    clipped = [each for base in (settings, *scaled_inside) for each in _reclipped(base, theirs)]
    found = [*scaled, *scaled_inside, *clipped]
    if settings.type == "depth":
        found += _refilled(
            settings, ours(settings), ours(replace(settings, missing=settings.missing + 0.5)), theirs
        )
        found += [
            replace(each, missing=far) for each in clipped for far in _far_limit(each) if settings.missing
        ]
    for candidate in dict.fromkeys(found):
        if candidate != settings and can_stand_for(candidate, settings):
            yield guess.with_settings(evidence.name, candidate, fitted=True)


def fitted_geometry(evidence: RecordedInputs, guess: Guess) -> Iterator[Guess]:
    """Yield guesses whose crop or blur is fitted."""
    settings = guess.settings(evidence.name)
    row = evidence.telling_row

    def descend(start: Steps, moves: Callable[[Steps], Iterable[Steps]]) -> Iterator[Guess]:
        """Take the best move for as long as one helps."""
        costs: dict[Steps, float] = {}

        def cost(steps: Steps) -> float:
            candidate = replace(settings, steps=steps)
            if steps not in costs and can_stand_for(candidate, settings):
                costs[steps] = evidence.judge_row(guess.with_settings(evidence.name, candidate), row).promise
            return costs.get(steps, np.inf)

        best = start
        for _ in range(_MOST_MOVES):
            last = best
            best = min((best, *moves(best)), key=cost)
            if best == last:
                break
        if cost(best) < np.inf:
            yield guess.with_settings(evidence.name, replace(settings, steps=best), fitted=True)

    newest = settings.history.lags.index(0)
    template = _plain(by_pixel(settings, evidence.theirs[row])[newest])
    frame = guess.samples(evidence.samples).frames[evidence.name](row)
    for index in of_kind(settings.steps, "crop"):
        yield from descend(_with_located_crop(settings, index, frame, template), _crop_moves)
    if not of_kind(settings.steps, "pad", "flip", "rotate"):
        whole = _plain(_seen_after(settings, 0, frame))
        yield from descend(reframed(settings, _located_rectangle(whole, template)), _crop_moves)
    if of_kind(settings.steps, "blur"):
        yield from descend(settings.steps, _blur_moves)


def _rounded(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}") + 0.0


def _rescaled(
    settings: CameraSettings, ours: Values, theirs: Values, used: Values
) -> Iterator[CameraSettings]:
    """Yield the settings with a last normalization that takes the `used` values of ours to theirs."""
    slopes = []
    shifts = []
    for channel in range(ours.shape[-1]):
        x = ours[..., channel][used[..., channel]].astype(float)
        y = theirs[..., channel][used[..., channel]].astype(float)
        if x.size < 2 or not np.isfinite(x).all() or not np.ptp(x) > 2 * allowance(settings):
            return
        slope, shift = np.polyfit(x, y, 1)
        if not slope > 1e-9:
            return
        slopes.append(slope)
        shifts.append(shift)
    steps = settings.steps
    last = Normalize(255 if settings.type == "color" else 1, 0.0, 1 / 255 if settings.type == "color" else 1)
    if steps and steps[-1].normalize is not None:
        last = steps[-1].normalize
        steps = steps[:-1]
    std = np.array(last.std) / slopes
    mean = np.array(last.mean) - np.array(shifts) * std
    divide = last.divide
    if settings.type == "depth":  # as people write it: a range to divide by, and then perhaps a shift
        divide *= std[0]
        mean = mean / std
        std = np.ones(1)
    for digits in _DIGITS:
        means = _one_or_each([round(float(each), digits) + 0.0 for each in mean])
        stds = _one_or_each([_rounded(each, digits) for each in std])
        new = ImageStep(normalize=Normalize(_rounded(divide, digits + 1), means, stds))
        yield replace(settings, steps=(*steps, new))


def _one_or_each(values: list[float]) -> float | tuple[float, ...]:
    return values[0] if len(set(values)) == 1 else tuple(values)


def _reclipped(settings: CameraSettings, theirs: Values) -> Iterator[CameraSettings]:
    """Yield the settings with the clip that gives training's extremes."""
    steps = settings.steps
    if not of_kind(steps, "clip"):
        steps = before_first(
            steps, ImageStep(clip=(0.0, 255.0 if settings.type == "color" else 100.0)), "normalize"
        )
    index = of_kind(steps, "clip")[0]
    values = theirs[..., 0]
    ends = list(steps[index].clip or ())
    for side, extreme in enumerate((values.min(), values.max())):
        end = float(extreme)
        for step in reversed(steps[index:]):
            if step.normalize is not None:
                scaling = step.normalize
                end = (end * np.ravel(scaling.std)[0] + np.ravel(scaling.mean)[0]) * scaling.divide
        is_saturated = np.count_nonzero(np.isclose(values, extreme)) > max(_LEAST_SATURATED * values.size, 1)
        is_beyond = end < ends[0] if side == 0 else end > ends[1]
        if is_saturated or is_beyond:
            ends[side] = end
    for digits in _DIGITS:
        low, high = (round(float(end), digits) + 0.0 for end in ends)
        yield replace(settings, steps=with_step(steps, index, ImageStep(clip=(low, high))))


def _far_limit(settings: CameraSettings) -> list[float]:
    return [step.clip[1] for step in settings.steps if step.clip and step.clip[1] > 0]


def _refilled(settings: CameraSettings, ours: Values, deeper: Values, theirs: Values) -> list[CameraSettings]:
    """Return the settings with the fitted depth of a hole. In `deeper`, holes are 0.5 m deeper than in `ours`."""
    response = (deeper - ours).astype(float).ravel()
    if not response.any():
        return []
    missing = settings.missing + 0.5 * float(response @ (theirs - ours).ravel() / (response @ response))
    return [replace(settings, missing=round(missing, digits)) for digits in _DIGITS if missing > 0]


def _plain(values: Values) -> Values:
    """Return a picture as one channel that is the same whatever its normalization and its channels' order."""
    centred = values - values.mean(axis=(0, 1))
    return (centred / np.maximum(centred.std(axis=(0, 1)), 1e-9)).mean(axis=-1).astype(np.float32)


def _seen_after(settings: CameraSettings, count: int, frame: Values) -> Values:
    """Return a frame after the first `count` steps, and after all later ones that move no pixel."""
    rest = without(settings.steps[count:], "crop", "resize", "pad", "flip", "rotate", "blur")
    partial = replace(settings, steps=(*settings.steps[:count], *rest))
    return finish(partial, shrink(partial, frame))


def _best_match(picture: Values, template: Values) -> tuple[float, tuple[int, int]]:
    """Return how well the template matches at its best place in the picture, and that place's left and top."""
    import cv2

    _, score, _, (left, top) = cv2.minMaxLoc(cv2.matchTemplate(picture, template, cv2.TM_CCOEFF_NORMED))
    return score, (left, top)


def _resized(picture: Values, size: tuple[int, int]) -> Values:
    import cv2

    return cv2.resize(picture, size, interpolation=cv2.INTER_AREA)


def _with_located_crop(settings: CameraSettings, index: int, frame: Values, template: Values) -> Steps:
    crop = settings.steps[index].crop
    assert crop is not None
    picture = _plain(_seen_after(settings, index, frame))
    _, (left, top) = _best_match(picture, _resized(template, (crop.width, crop.height)))
    return with_step(settings.steps, index, ImageStep(crop=replace(crop, left=left, top=top)))


def _located_rectangle(picture: Values, template: Values) -> Crop:
    """Return the rectangle of the picture that, resized, is most like the template."""
    height, width = picture.shape
    rows, columns = template.shape
    filling = min(width / columns, height / rows)
    shapes = {(width, height), (filling * columns, filling * rows)}
    sizes = {(round(share * x), round(share * y)) for x, y in shapes for share in _CROP_SHARES}
    if columns <= width and rows <= height:
        sizes.add((columns, rows))
    matches = []
    for size in sorted(size for size in sizes if min(size) > 0):
        scale_x = columns / size[0]
        scale_y = rows / size[1]
        scaled = _resized(picture, (max(round(width * scale_x), columns), max(round(height * scale_y), rows)))
        score, (x, y) = _best_match(scaled, template)
        left = min(round(x / scale_x), width - size[0])
        top = min(round(y / scale_y), height - size[1])
        matches.append((score, Crop(left, top, *size)))
    return max(matches, key=lambda match: match[0])[1]


def _crop_moves(steps: Steps) -> Iterator[Steps]:
    """Yield the steps with a crop moved, or with one or both of its edges along an axis moved."""
    for index in of_kind(steps, "crop"):
        crop = steps[index].crop
        assert crop is not None
        for distance, (near, far) in itertools.product(
            (1, -1, 3, -3, 9, -9), ((1, 0), (0, 1), (1, 1), (1, -1))
        ):
            shift = distance * near
            growth = distance * (far - near)
            moved = (
                replace(crop, left=crop.left + shift, width=crop.width + growth),
                replace(crop, top=crop.top + shift, height=crop.height + growth),
            )
            for each in moved:
                if min(each.width, each.height) > 0:
                    yield with_step(steps, index, ImageStep(crop=each))


def _blur_moves(steps: Steps) -> Iterator[Steps]:
    for index in of_kind(steps, "blur"):
        blur = steps[index].blur
        assert blur is not None
        sizes = [size for size in (blur.size, blur.size - 2, blur.size + 2) if 3 <= size <= 63]
        sigmas = [
            round(blur.sigma + change, 2) for change in (0, 0.3, -0.3, 0.1, -0.1, 0.05, -0.05, 0.01, -0.01)
        ]
        for size, sigma in itertools.product(sizes, sigmas):
            if sigma > 0:
                yield with_step(steps, index, ImageStep(blur=Blur(size, sigma)))
