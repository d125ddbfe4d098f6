"""Name the ways in which a guess differs from the contract, and give the settings to write."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import yaml

from sim2real_ros.camera.settings import CameraSettings, ImageStep
from sim2real_ros.deployment.fingerprint import canonical
from sim2real_ros.lab.checking.cameras.guess import Guess
from sim2real_ros.lab.checking.cameras.recorded_inputs import allowance

_STEP_KINDS = {
    "crop": "crop",
    "pad": "padding",
    "flip": "orientation",
    "rotate": "orientation",
    "blur": "blur",
    "clip": "clip",
    "normalize": "normalization",
}
_MILLIMETRES = 1000


class Difference(NamedTuple):
    """One kind of mistake in some cameras' settings."""

    kind: str
    cameras: tuple[str, ...]
    text: str  # what training has, as a clause


def differences(contract: Guess, found: Guess) -> list[Difference]:
    """Return each way in which `found` differs. Cameras that differ alike share an entry."""
    cameras: dict[tuple[str, str], list[str]] = {}
    for name, settings in contract.cameras.items():
        for kind, key in _changed_keys(settings, found.cameras[name]):
            text = f"training has `{key}: {_as_yaml(getattr(found.cameras[name], key))}`"
            cameras.setdefault((kind, text), []).append(name)
    result = [Difference(kind, tuple(names), text) for (kind, text), names in cameras.items()]
    if found.swapped != contract.swapped:
        text = "training has {} in the place of {}, and the reverse. Swap them under `images`".format(
            *found.swapped
        )
        result.append(Difference("cameras swapped", found.swapped, text))
    if found.delay != contract.delay:
        when = "before" if found.delay > 0 else "after"
        text = (
            f"training used the frames of the sample {when}. Record the frames that each action was made from"
        )
        result.append(Difference("frame timing", tuple(contract.cameras), text))
    return result


def _changed_keys(ours: CameraSettings, theirs: CameraSettings) -> Iterator[tuple[str, str]]:
    """Yield each kind of mistake, with the key that mends it."""
    for kind, key in (("channel order", "channels"), ("layout", "layout"), ("depth of holes", "missing")):
        if getattr(ours, key) != getattr(theirs, key):
            yield kind, key
    for kind, part in (("frame order", "order"), ("frame spacing", "every"), ("frame fill", "fill")):
        if getattr(ours.history, part) != getattr(theirs.history, part):
            yield kind, "history"
    for kind in _step_kinds(ours, theirs):
        yield kind, "steps"


def _step_kinds(ours: CameraSettings, theirs: CameraSettings) -> list[str]:
    kinds = [kind for key, kind in _STEP_KINDS.items() if _all(ours.steps, key) != _all(theirs.steps, key)]
    ours_resize = _all(ours.steps, "resize")
    theirs_resize = _all(theirs.steps, "resize")
    methods = [
        {(each.method, each.antialias) for each in resizes} for resizes in (ours_resize, theirs_resize)
    ]
    is_reframed = "crop" in kinds or "padding" in kinds  # which changes the resize's size too
    if (all(methods) and methods[0] != methods[1]) or (ours_resize != theirs_resize and not is_reframed):
        kinds.append("resize")
    if "normalization" in kinds and ours.type == "depth":
        gain = abs(np.log(allowance(theirs) / allowance(ours)))
        if math.isclose(gain, math.log(_MILLIMETRES), abs_tol=0.01):
            kinds[kinds.index("normalization")] = "depth units"
    if not kinds and ours.steps != theirs.steps:
        kinds.append("order of steps")
    return list(dict.fromkeys(kinds))


def _all(steps: tuple[ImageStep, ...], key: str) -> list[Any]:
    return [getattr(step, key) for step in steps if getattr(step, key) is not None]


def _as_yaml(value: Any) -> str:
    text = yaml.safe_dump([canonical(value)], default_flow_style=True, sort_keys=False, width=math.inf)
    return text.strip()[1:-1]
