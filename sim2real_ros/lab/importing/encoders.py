"""Find the model that turns an image into a few values, where a trainer exports it beside the policy."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from pathlib import Path

from sim2real_ros.inputs.errors import InputError, Where
from sim2real_ros.lab.importing.source import TrainerFiles
from sim2real_ros.policy.onnx_file import OnnxFile, read_onnx

MAX_MODELS = 16  # in a folder, that are opened in the search
_IMAGE_AXES = 4  # or more, with the batch


def image_encoders(models: Sequence[Path]) -> list[Path]:
    """Return those of the models that take one image and give one output. One that cannot be read is none."""
    found = []
    for path in models if len(models) <= MAX_MODELS else ():
        with contextlib.suppress(InputError):
            if _encodes_an_image(read_onnx(path)):
                found.append(path)
    return found


def find_encoder(source: TrainerFiles) -> OnnxFile | None:
    """Return the encoder that `--encoder` names, or else the only one beside the policy, or None."""
    named = source.answers.encoder
    found = [named] if named is not None else image_encoders(source.other_models)
    if len(found) > 1:
        listed = ", ".join(map(str, found))
        raise InputError(
            f"The source has {len(found)} image encoders: {listed}. Choose one with --encoder FILE."
        )
    if not found:
        return None
    encoder = read_onnx(found[0])
    if not _encodes_an_image(encoder):
        raise Where(encoder.path).error(f"must have one input, of {_IMAGE_AXES} or more axes, and one output")
    return encoder


def _encodes_an_image(model: OnnxFile) -> bool:
    shapes = list(model.inputs.values())
    return len(shapes) == 1 and len(shapes[0]) >= _IMAGE_AXES and len(model.outputs) == 1
