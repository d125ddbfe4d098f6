"""A visual gap as JSON, as tables, and as files of features."""

from __future__ import annotations

import dataclasses
import math
from pathlib import Path
from typing import Any

import numpy as np

from sim2real_ros.inputs.files import replacing, write_whole
from sim2real_ros.inputs.text import one_line
from sim2real_ros.lab.figures.distances import mmd
from sim2real_ros.lab.visual_gap.actions import ActionGap, Shift
from sim2real_ros.lab.visual_gap.estimates import LEAST_IMAGES
from sim2real_ros.lab.visual_gap.gap import VisualGap
from sim2real_ros.lab.visual_gap.separation import LEAST_REAL

Rows = list[tuple[str, ...]]
SIDES = ("simulated", "real")
_CARES = {True: "yes", False: "no", None: "I cannot tell"}


def as_json(gap: VisualGap) -> dict[str, Any]:
    """Return every figure. One that could not be measured is NaN."""
    found = gap.separation
    simulated, real = (sample.features for sample in gap.samples)
    counts = [len(simulated), len(real)]
    differences = {}
    for name, difference in gap.differences.items():
        measures = {key: dataclasses.asdict(each) for key, each in difference.measures.items()}
        differences[name] = {"verdict": difference.verdict, "text": difference.text, **measures}
    return {
        "verdict": found.verdict,
        "kid": found.kid.value,
        "kid_interval": [found.kid.low, found.kid.high],
        "frechet_distance": found.frechet_distance,
        "mmd": mmd(simulated, real) if min(counts) > 1 else math.nan,
        "floor": dataclasses.asdict(found.floor),
        "samples": counts,
        "images": [len(images) for images in gap.sets],
        "cameras": [images.camera or None for images in gap.sets],
        "kind": gap.sets[1].kind,
        "encoder": gap.encoder,
        "size": gap.size,
        "differences": differences,
        "actions": None if gap.actions is None else _actions_json(gap.actions),
        "notes": gap.notes,
    }


def set_rows(gap: VisualGap) -> Rows:
    """Return what was compared."""
    rows: Rows = []
    for side, images, sample in zip(SIDES, gap.sets, gap.samples, strict=True):
        counts = f"{len(images)} {_label(images.kind)} images, {len(sample.features)} counted"
        rows.append((side, f"{images.path} {images.camera}".rstrip() + f": {counts}"))
    return [*rows, ("encoder", gap.encoder)]


def distance_rows(gap: VisualGap) -> Rows:
    """Return each distance that could be measured, beside the floor that it can be held against."""
    found = gap.separation
    floor = found.floor
    kid = f"{found.kid.value:.4g}"
    if math.isfinite(found.kid.high):
        kid += f" (95%: {found.kid.low:.4g} to {found.kid.high:.4g})"
    else:
        kid += " (too few images to trust)"
    rows: Rows = [("distance", "between the sets", "floor: real against real")]
    if math.isfinite(found.kid.value):
        rows.append(("KID", kid, f"{floor.kid:.4g}" if floor.samples else "-"))
    if floor.samples:
        matched = (f"{floor.frechet_distance_between_sets:.4g}", f"{floor.frechet_distance:.4g}")
        rows.append((f"Fréchet, {floor.samples} against {floor.samples}", *matched))
    if math.isfinite(found.frechet_distance):
        counts = " against ".join(str(len(sample.features)) for sample in gap.samples)
        rows.append((f"Fréchet, all {counts}", f"{found.frechet_distance:.4g}", "-"))
    return rows


def difference_rows(gap: VisualGap) -> Rows:
    """Return the verdict on each property."""
    rows: Rows = [("at {}×{}".format(*gap.size), "the real set, against the simulated one")]
    for name, difference in gap.differences.items():
        text = difference.text
        if difference.verdict == "same":
            text = f"same, {text}" if text else "same"
        elif difference.verdict == "cannot tell":
            text = f"I cannot tell: {text}"
        rows.append((_label(name), text))
    return rows


def action_rows(actions: ActionGap | None) -> Rows:
    """Return each shift of the actions, at the joint where it matters most."""
    rows: Rows = [("actions", "joint", "moves by", "counts from", "varies in the real set", "cares")]
    if actions is None:
        return rows
    shifts = {f"{_label(name)} alone": shift for name, shift in actions.by_difference.items()}
    for label, shift in {"between the sets": actions.between_sets, **shifts}.items():
        joint, unit = list(actions.units.items())[shift.worst]
        figures = [
            f"{each[shift.worst]:.2g} {unit}" for each in (shift.moves, shift.limits, actions.variation)
        ]
        rows.append((label, joint, *figures, _CARES[shift.cares]))
    return rows


def conclusions(gap: VisualGap) -> list[str]:
    """Return a sentence on the distance, and one on the actions."""
    sentences = [_distance_sentence(gap)]
    if gap.actions is None:
        return sentences
    causes = [_label(name) for name, shift in gap.actions.by_difference.items() if shift.cares]
    if gap.actions.ignores_images:
        sentences.append("No image changed the policy's actions at all. Check that it reads this camera.")
    elif causes:
        sentences.append(f"The policy's actions care about: {', '.join(causes)}.")
    elif gap.actions.cares:
        sentences.append(
            "The policy's actions differ between the sets, and no one difference above explains it."
        )
    elif gap.actions.cares is None:
        sentences.append(
            "I cannot tell whether the policy's actions care: there are too few independent images."
        )
    else:
        sentences.append(_largest_move(gap.actions))
        sentences.append("The policy's actions do not care, in its default pose.")
    return sentences


def _largest_move(actions: ActionGap) -> str:
    shift = actions.between_sets
    joint, unit = list(actions.units.items())[shift.worst]
    return (
        f"Between the sets, {joint} moves by {shift.moves[shift.worst]:.2g} {unit}. A move of up to "
        f"{shift.limits[shift.worst]:.2g} {unit} does not count here, though it may to your task."
    )


def feature_files(folder: Path) -> list[Path]:
    """Return the files that `save_features` writes."""
    return [folder / f"{side}.{suffix}" for side in SIDES for suffix in ("npy", "txt")]


def save_features(gap: VisualGap, folder: Path) -> None:
    """Write the features that the distances were measured on, and the name of each row's image."""
    for side, sample in zip(SIDES, gap.samples, strict=True):
        with replacing(folder / f"{side}.npy") as stream:
            np.save(stream, sample.features)
        write_whole(folder / f"{side}.txt", "".join(f"{one_line(name)}\n" for name in sample.names))


def _distance_sentence(gap: VisualGap) -> str:
    simulated, real = (len(sample.features) for sample in gap.samples)
    if simulated < LEAST_IMAGES or real < LEAST_REAL:
        return (
            f"I cannot tell whether the sets differ: that takes {LEAST_IMAGES} simulated and {LEAST_REAL} real "
            f"images that are independent, and there are {simulated} and {real}. "
            "Neighbouring frames of a film count as one, so record for longer, or from more poses."
        )
    return {
        "differs": "The sets differ by more than two halves of the real set do.",
        "same": "To this encoder, the sets differ no more than two halves of the real set do.",
        "cannot tell": "I cannot tell whether the sets differ: KID is over its floor, but its interval holds zero.",
    }[gap.separation.verdict]


def _actions_json(actions: ActionGap) -> dict[str, Any]:
    joints = list(actions.units)

    def by_joint(values: Any) -> dict[str, float]:
        return dict(zip(joints, values.tolist(), strict=True))

    def described(shift: Shift) -> dict[str, Any]:
        figures = {"moves": by_joint(shift.moves), "limits": by_joint(shift.limits)}
        return {"cares": shift.cares, "joint": joints[shift.worst], **figures}

    return {
        "cares": actions.cares,
        "camera": actions.camera,
        "units": dict(actions.units),
        "variation": by_joint(actions.variation),
        "between_sets": described(actions.between_sets),
        "by_difference": {name: described(shift) for name, shift in actions.by_difference.items()},
    }


def _label(name: str) -> str:
    return "colour" if name == "color" else name.replace("_", " ")
