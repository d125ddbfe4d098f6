"""The settings that differ from a camera's in one of the ways in which trainers commonly do."""

from __future__ import annotations

import itertools
import typing
from collections.abc import Iterator
from dataclasses import replace

from sim2real_ros.camera.settings import (
    Blur,
    CameraSettings,
    Crop,
    ImageLayout,
    ImageStep,
    Normalize,
    Pad,
    Resize,
)
from sim2real_ros.lab.checking.cameras.guess import can_stand_for

Steps = tuple[ImageStep, ...]

_IMAGENET = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
_CLIP = ((0.4815, 0.4578, 0.4082), (0.2686, 0.2613, 0.2758))
_COLOR_SCALINGS = (
    Normalize(255),
    Normalize(255, *_IMAGENET),
    Normalize(255, 0.5, 0.5),
    Normalize(255, 0.5),
    Normalize(255, *_CLIP),
    Normalize(1, *_IMAGENET),  # the division was forgotten
)
_FAR_LIMITS = (1.0, 1.5, 2.0, 2.5, 3.0, 4.0, 5.0, 6.0, 10.0)  # m
_BLURS = (Blur(3, 1.0), Blur(3, 0.8), Blur(3, 0.5), Blur(5, 1.0), Blur(5, 1.1), Blur(5, 2.0), Blur(7, 1.5))
_CROP_SHARES = (1.0, 0.95, 0.9, 0.875)  # of the side, that a centre crop keeps before a resize
_SPACINGS = (1, 2, 3, 4, 5, 6, 8, 10)
_TURNS = (
    ImageStep(flip="horizontal"),
    ImageStep(flip="vertical"),
    ImageStep(rotate=180),
    ImageStep(rotate=90),
    ImageStep(rotate=270),
)


def alternatives(settings: CameraSettings) -> list[CameraSettings]:
    """Return the valid settings that are one usual change away, and that fit the same network."""
    steps = [
        *_scalings(settings),
        *_resizes(settings),
        *_crops(settings),
        *_framings(settings),
        *_blurs(settings),
        *_clips(settings),
        *_turns(settings),
        *_reorderings(settings.steps),
    ]
    found = [
        *arrangements(settings),
        *_spacings(settings),
        *(replace(settings, steps=each) for each in steps),
    ]
    if settings.type == "depth":
        far = [step.clip[1] for step in settings.steps if step.clip] or _FAR_LIMITS
        found += [replace(settings, missing=depth) for depth in (0.0, *far) if depth >= 0]
    return [each for each in dict.fromkeys(found) if each != settings and can_stand_for(each, settings)]


def arrangements(settings: CameraSettings) -> Iterator[CameraSettings]:
    """Yield the settings that put the same values in another order."""
    if settings.channel_count == 3:
        yield replace(settings, channels="bgr" if settings.channels == "rgb" else "rgb")
    history = settings.history
    if history.length > 1:
        is_oldest_first = history.order == "oldest_first"
        yield replace(
            settings, history=replace(history, order="newest_first" if is_oldest_first else "oldest_first")
        )
    long_axes = {axis for axis, size in zip(settings.layout, settings.shape, strict=True) if size > 1}
    orders = {"".join(filter(long_axes.__contains__, settings.layout))}
    for layout in typing.get_args(ImageLayout):
        order = "".join(filter(long_axes.__contains__, layout))
        if order not in orders:
            orders.add(order)
            yield replace(settings, layout=layout)


def with_step(steps: Steps, index: int, *new: ImageStep) -> Steps:
    """Return the steps with `new`, which may be nothing, in the place of the one at `index`."""
    return (*steps[:index], *new, *steps[index + 1 :])


def of_kind(steps: Steps, *kinds: str) -> list[int]:
    """Return the indices of the steps of these kinds."""
    return [index for index, step in enumerate(steps) if step.kinds[0] in kinds]


def without(steps: Steps, *kinds: str) -> Steps:
    """Return the steps that are of none of these kinds."""
    return tuple(step for step in steps if step.kinds[0] not in kinds)


def before_first(steps: Steps, new: ImageStep, *kinds: str) -> Steps:
    """Return the steps with `new` before the first of these kinds, or else at the end."""
    index = min(of_kind(steps, *kinds), default=len(steps))
    return (*steps[:index], new, *steps[index:])


def reframed(settings: CameraSettings, crop: Crop, size: tuple[int, int] | None = None) -> Steps:
    """Return the steps with one crop of the whole frame and one resize, in place of all that crop, resize or pad."""
    steps = settings.steps
    size = size or settings.size_after(steps)
    resize = next((step.resize for step in steps if step.resize), Resize(size))
    new = []
    if (crop.width, crop.height) != settings.size:
        new.append(ImageStep(crop=crop))
    if (crop.width, crop.height) != size:
        new.append(ImageStep(resize=replace(resize, size=size)))
    return (*new, *without(steps, "crop", "resize", "pad"))


def _spacings(settings: CameraSettings) -> Iterator[CameraSettings]:
    history = settings.history
    if history.length > 1:
        yield replace(settings, history=replace(history, fill="zero" if history.fill == "first" else "first"))
        for every in (*_SPACINGS, history.every + 1, max(history.every - 1, 1), 2 * history.every):
            yield replace(settings, history=replace(history, every=every))


def _scalings(settings: CameraSettings) -> Iterator[Steps]:
    steps = settings.steps
    scalings: list[Normalize] = list(_COLOR_SCALINGS)
    if settings.type == "depth":
        yield (*steps, ImageStep(normalize=Normalize(0.001)))  # training has millimetres
        yield (*steps, ImageStep(normalize=Normalize(1000)))
        scalings = [Normalize(far) for far in _FAR_LIMITS]
        for low, high in (step.clip for step in steps if step.clip):
            span = high - low
            scalings += [Normalize(high), Normalize(high, 0.5), Normalize(high, 0.5, 0.5)]
            scalings += [Normalize(1, low, span), Normalize(1, low + span / 2, span)]
    last = max(of_kind(steps, "normalize"), default=len(steps))
    before = without(steps[:last], "normalize")
    yield (*before, *steps[last + 1 :])
    for scaling in scalings:
        yield (*before, ImageStep(normalize=scaling), *steps[last + 1 :])


def _resizes(settings: CameraSettings) -> Iterator[Steps]:
    steps = settings.steps
    methods = typing.get_args(typing.get_type_hints(Resize)["method"])
    for index in of_kind(steps, "resize"):
        resize = steps[index].resize
        assert resize is not None
        for method, antialias in itertools.product(methods, (False, True)):
            changed = with_step(
                steps, index, ImageStep(resize=replace(resize, method=method, antialias=antialias))
            )
            yield changed
            # On floats, a cubic resize overshoots the range that eight bits would hold it to.
            scalings = of_kind(changed, "normalize")
            if method == "cubic" and settings.type == "color" and scalings and scalings[0] > index:
                rest = with_step(changed, scalings[0])
                yield (*rest[:index], changed[scalings[0]], *rest[index:])


def _crops(settings: CameraSettings) -> Iterator[Steps]:
    """Yield each crop at the corners, the edges and the centre, and a pixel to each side."""
    steps = settings.steps
    for index in of_kind(steps, "crop"):
        crop = steps[index].crop
        assert crop is not None
        width, height = settings.size_after(steps[:index])
        spare_x = width - crop.width
        spare_y = height - crop.height
        places = [
            *itertools.product((0, spare_x // 2, spare_x), (0, spare_y // 2, spare_y)),
            (crop.top, crop.left),
        ]
        places += itertools.product(range(crop.left - 1, crop.left + 2), range(crop.top - 1, crop.top + 2))
        for left, top in places:
            yield with_step(steps, index, ImageStep(crop=replace(crop, left=left, top=top)))


def _framings(settings: CameraSettings) -> Iterator[Steps]:
    """Yield the usual ways from the frame to the network's size: squeezed, cut from the centre, or padded."""
    width, height = settings.size
    size = settings.size_after(settings.steps)
    whole = Crop(0, 0, width, height)
    yield reframed(settings, whole)
    yield reframed(settings, _centred(settings.size, size))
    filling = min(width / size[0], height / size[1])
    for share in _CROP_SHARES:
        yield reframed(settings, _centred(settings.size, (round(share * width), round(share * height))))
        scale = share * filling
        yield reframed(settings, _centred(settings.size, (round(scale * size[0]), round(scale * size[1]))))
        # torchvision's Resize of the shorter side, and then its CenterCrop.
        resized = (max(int(width / scale + 1e-6), size[0]), max(int(height / scale + 1e-6), size[1]))
        steps = reframed(settings, whole, resized)
        if resized != size and steps and steps[0].resize:
            yield (steps[0], ImageStep(crop=_centred(resized, size)), *steps[1:])

    fitting = max(width / size[0], height / size[1])
    inner = (max(int(width / fitting + 1e-6), 1), max(int(height / fitting + 1e-6), 1))
    spare_x = size[0] - inner[0]
    spare_y = size[1] - inner[1]
    if spare_x or spare_y:
        steps = reframed(settings, whole, inner)
        for left, top in ((spare_x // 2, spare_y // 2), (spare_x, spare_y), (0, 0)):
            pad = ImageStep(pad=Pad(left, top, spare_x - left, spare_y - top))
            yield before_first(steps, pad, "normalize")
            yield (*steps, pad)


def _centred(frame: tuple[int, int], size: tuple[int, int]) -> Crop:
    return Crop(round((frame[0] - size[0]) / 2), round((frame[1] - size[1]) / 2), *size)


def _blurs(settings: CameraSettings) -> Iterator[Steps]:
    steps = settings.steps
    blurs = of_kind(steps, "blur")
    yield without(steps, "blur")
    for blur in _BLURS:
        new = ImageStep(blur=blur)
        if blurs:
            yield with_step(steps, blurs[0], new)
        else:
            yield before_first(steps, new, "clip", "normalize")
            yield before_first(steps, new, "normalize")


def _clips(settings: CameraSettings) -> Iterator[Steps]:
    steps = settings.steps
    yield without(steps, "clip")
    if settings.type != "depth":
        return
    clips = of_kind(steps, "clip")
    for far in _FAR_LIMITS:
        if not clips:
            yield before_first(steps, ImageStep(clip=(0.0, far)), "normalize")
            continue
        low, high = typing.cast(tuple[float, float], steps[clips[0]].clip)
        changed = with_step(steps, clips[0], ImageStep(clip=(low, far)))
        yield changed
        # The divisor is most often the far limit, and so changes with it.
        divisor = ImageStep(normalize=Normalize(high))
        yield tuple(ImageStep(normalize=Normalize(far)) if step == divisor else step for step in changed)


def _turns(settings: CameraSettings) -> Iterator[Steps]:
    steps = without(settings.steps, "flip", "rotate")
    yield steps
    for turn in _TURNS:
        yield (turn, *steps)
        yield before_first(steps, turn, "pad", "blur", "clip", "normalize")


def _reorderings(steps: Steps) -> Iterator[Steps]:
    """Yield the steps with one that changes values moved to another place."""
    for index in of_kind(steps, "blur", "clip", "pad"):
        rest = with_step(steps, index)
        for place in range(len(steps)):
            yield (*rest[:place], steps[index], *rest[place:])
