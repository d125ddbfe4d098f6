"""How a LeRobot checkpoint normalizes each feature.

From LeRobot 0.4 on, two processor pipelines do it, each with a file of statistics. Before, the policy held them as
buffers among its weights. The equations are those of `normalize_processor.py`, and of the older `normalize.py`.
"""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from sim2real_ros.inputs.errors import Where
from sim2real_ros.lab.importing.section import Section
from sim2real_ros.lab.importing.tensor_file import read_tensors
from sim2real_ros.lab.importing.trainers.lerobot_checkpoint import (
    ACTION,
    POSTPROCESSOR,
    PREPROCESSOR,
    WEIGHTS,
    Checkpoint,
    Feature,
    json_section,
)
from sim2real_ros.robot.quantities import Array, NonNegative

Modes = dict[
    str, Literal["IDENTITY", "MEAN_STD", "MIN_MAX", "QUANTILES", "QUANTILE10"]
]  # by a feature's type
Statistics = dict[str, Array]  # of one feature, by names such as `mean`
_EPSILON = 1e-8
_NEEDED = {
    "MEAN_STD": ("mean", "std"),
    "MIN_MAX": ("min", "max"),
    "QUANTILES": ("q01", "q99"),
    "QUANTILE10": ("q10", "q90"),
}
_RENAME = "rename_observations_processor"
_IDLE_STEPS = ("to_batch_processor", "device_processor")  # they change no value
_SWITCHED_STEPS = ("relative_actions_processor", "absolute_actions_processor")  # idle unless `enabled`


@dataclass(frozen=True)
class Scaling:
    """The network's value is (LeRobot's value − centre) / spread. An image has one of each for a channel."""

    centre: Array
    spread: Array
    statistics: Statistics
    place: str  # for a comment


@dataclass(frozen=True)
class Normalization:
    """The scaling of each input and of the action, and the data set's key for each input that was renamed."""

    scalings: dict[str, Scaling]
    renamed_from: dict[str, str]


@dataclass(frozen=True)
class _Store:
    """A file's statistics, by `FEATURE.NAME`, and the way in which they are applied."""

    tensors: dict[str, Array]
    path: Path
    modes: Modes
    epsilon: float
    has_buffers: bool = False  # the older layout


def read_normalization(checkpoint: Checkpoint) -> Normalization:
    """Return the normalization of either layout. Raise InputError if a statistic is missing or unusable."""
    folder = checkpoint.folder
    modes = checkpoint.config.get("normalization_mapping", Modes, {})
    if not (folder / PREPROCESSOR).exists() and not (folder / POSTPROCESSOR).exists():
        return Normalization(_from_buffers(checkpoint, modes), {})
    before = json_section(folder / PREPROCESSOR)
    after = json_section(folder / POSTPROCESSOR)
    scalings = _from_pipeline(before, "normalizer_processor", checkpoint.inputs)
    scalings |= _from_pipeline(after, "unnormalizer_processor", {ACTION: checkpoint.action})
    renamed: dict[str, str] = {}
    for step in before.items("steps"):
        if step.peek("registry_name") == _RENAME:
            renamed |= {new: old for old, new in step.get("config.rename_map", dict[str, str], {}).items()}
    return Normalization(scalings, renamed)


def _from_pipeline(pipeline: Section, name: str, features: dict[str, Feature]) -> dict[str, Scaling]:
    step = _only_working_step(pipeline, name)
    file = step.get("state_file", str, None)
    if file is not None and Path(file).name != file:
        raise (step.where / "state_file").error("must name a file in the checkpoint's folder")
    path = Path(pipeline.where.file)
    tensors = {}
    if file is not None:
        path = path.with_name(file or path.name)
        tensors = read_tensors(path, tuple(features))
    store = _Store(
        tensors, path, step.get("config.norm_map", Modes), step.get("config.eps", NonNegative, _EPSILON)
    )
    listed = step.get("config.features", dict[str, Feature])
    chosen = step.get("config.normalize_observation_keys", tuple[str, ...], tuple(listed))
    scalings = {}
    for key, feature in features.items():
        if key not in listed:
            raise (step.where / "config.features").error(
                f"lacks '{key}', which config.json has. They are not of one checkpoint."
            )
        is_chosen = key == ACTION or key in chosen
        mode = store.modes.get(listed[key].type, "IDENTITY") if is_chosen else "IDENTITY"
        scalings[key] = _scaling(store, key, key, feature, mode)
    return scalings


def _only_working_step(pipeline: Section, name: str) -> Section:
    """Return the step of this name. Raise InputError if any other step changes a value."""
    found = []
    for step in pipeline.items("steps"):
        kind = step.get("registry_name", str, None) or step.get("class", str)
        is_off = kind in _SWITCHED_STEPS and not step.get("config.enabled", bool, False)
        if kind == name:
            found.append(step)
        elif not is_off and kind not in _IDLE_STEPS and (kind != _RENAME or found):
            raise step.where.error(
                f"is the step {kind!r:.80}, which ACT's own processors do not have. I cannot tell what it does "
                "to the values, so write the contract by hand: import the ONNX file alone for a template."
            )
    if len(found) != 1:
        raise (pipeline.where / "steps").error(f"has {len(found)} steps named {name}, and needs one")
    return found[0]


def _from_buffers(checkpoint: Checkpoint, modes: Modes) -> dict[str, Scaling]:
    path = checkpoint.folder / WEIGHTS
    tensors = read_tensors(path, ("normalize_inputs.", "unnormalize_outputs.")) if path.exists() else {}
    if not tensors and set(modes.values()) != {"IDENTITY"}:
        raise Where(checkpoint.folder).error(
            f"has no statistics: neither {PREPROCESSOR}, nor a {WEIGHTS} that holds them. "
            "Copy the whole checkpoint."
        )
    store = _Store(tensors, path, modes, _EPSILON, has_buffers=True)
    scalings = {}
    for key, feature in (checkpoint.inputs | {ACTION: checkpoint.action}).items():
        module = "unnormalize_outputs" if key == ACTION else "normalize_inputs"
        buffer = f"{module}.buffer_{key.replace('.', '_')}"
        scalings[key] = _scaling(store, buffer, key, feature, modes.get(feature.type, "IDENTITY"))
    return scalings


def _scaling(store: _Store, stored_as: str, key: str, feature: Feature, mode: str) -> Scaling:
    size = feature.shape[0]
    statistics = {}
    for name in {name for names in _NEEDED.values() for name in names}:
        values = store.tensors.get(f"{stored_as}.{name}")
        if values is not None and values.size in (1, size):
            statistics[name] = np.broadcast_to(values.astype(float), size)
    if mode == "IDENTITY":
        return Scaling(np.zeros(size), np.ones(size), statistics, f"{key} is not normalized")
    for name in _NEEDED[mode]:
        if name not in statistics:
            raise Where(store.path, f"{stored_as}.{name}").error(
                f"must hold {size} values, since {key} is normalized by {mode}. Without them I cannot tell what "
                "the network saw in training."
            )
    first, second = (statistics[name] for name in _NEEDED[mode])
    is_input = key != ACTION
    width = second if mode == "MEAN_STD" else second - first
    if mode == "MEAN_STD" or store.has_buffers:
        divisor = width + store.epsilon if is_input else width
    else:
        divisor = np.where(width == 0, store.epsilon, width)
    if (width < 0).any() or (is_input and not divisor.all()):
        raise Where(store.path, f"{stored_as}.{_NEEDED[mode][1]}").error("gives a spread that is not above 0")
    place = f"{store.path.name}, {' and '.join(_NEEDED[mode])} of {key}"
    if mode == "MEAN_STD":
        return Scaling(first, divisor, statistics, place)
    return Scaling(first + divisor / 2, divisor / 2, statistics, place)
