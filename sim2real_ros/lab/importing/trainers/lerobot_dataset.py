"""The data set that a LeRobot policy was trained on. It alone names the joints, and gives the rate."""

from __future__ import annotations

import contextlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sim2real_ros.inputs.errors import InputError, Where
from sim2real_ros.inputs.typed import parse
from sim2real_ros.lab.importing.section import Section
from sim2real_ros.lab.importing.trainers.lerobot_checkpoint import (
    ACTION,
    STATE,
    TRAINING,
    Checkpoint,
    json_section,
)
from sim2real_ros.lab.importing.trainers.lerobot_statistics import Normalization
from sim2real_ros.logs.lerobot_names import flattened_names
from sim2real_ros.policy.contract import Numbers
from sim2real_ros.robot.quantities import Positive

_INFO = "meta/info.json"
_SAME = 1e-3  # of a value's spread: statistics that differ by less were only rounded


@dataclass(frozen=True)
class Dataset:
    """What `meta/info.json` says of the policy's features."""

    info: Section
    fps: float
    names: dict[str, list[str]]  # of the values of the state and of the action, where it gives them


def open_dataset(
    checkpoint: Checkpoint, normalization: Normalization, given: Path | None, notes: list[str]
) -> Dataset | None:
    """Return the data set that `--dataset` names, or else the one of training if it is on this computer."""
    path = _given_info(given) if given is not None else _found_info(checkpoint)
    if path is None:
        return None
    info = json_section(path)
    features = info.get("features", dict[str, dict[str, Any]])
    names = {}
    for key, feature in ((STATE, checkpoint.inputs[STATE]), (ACTION, checkpoint.action)):
        own = normalization.renamed_from.get(key, key)
        where = info.where / "features" / own
        if own not in features:
            raise where.error("is missing, so the policy was not trained on this data set")
        shape = parse(tuple[int, ...], features[own].get("shape"), where / "shape")
        if shape != feature.shape:
            raise (where / "shape").error(
                f"is {list(shape)}, and the policy's is {list(feature.shape)}. It was trained on another data set."
            )
        labels = flattened_names(features[own].get("names"))
        if len(labels) == feature.shape[0]:
            names[key] = labels
    _compare_statistics(path.with_name("stats.json"), normalization, given is not None, notes)
    if given is None:
        notes.append(f"The joints' names and the rate are from {path}.")
    return Dataset(info, info.get("fps", Positive), names)


def dataset_request(checkpoint: Checkpoint) -> str:
    """Return the sentences that ask for the data set."""
    name = _trained_on(checkpoint).peek("repo_id")
    which = f"the data set {name!r:.100}" if isinstance(name, str) else "the data set of training"
    return (
        f"A LeRobot checkpoint holds neither the joints' names nor the rate. Pass --dataset with the folder of "
        f"{which}, of which only {_INFO} is needed."
    )


def _given_info(given: Path) -> Path:
    for path in (given / _INFO, given / "info.json", given):
        if path.is_file():
            return path
    raise Where("--dataset").error(f"{given} is not the folder of a LeRobot data set, which has {_INFO}")


def _trained_on(checkpoint: Checkpoint) -> Section:
    path = checkpoint.folder / TRAINING
    training = json_section(path) if path.exists() else Section({}, Where(path))
    return training / "dataset" if "dataset" in training else training


def _found_info(checkpoint: Checkpoint) -> Path | None:
    """Look in the checkpoint's folder, and then where LeRobot keeps the data set that `train_config.json` names."""
    dataset = _trained_on(checkpoint)
    folders = [checkpoint.folder]
    root = dataset.get("root", str, None)
    name = dataset.peek("repo_id")
    if root is not None:
        folders.append(Path(root) / dataset.get("subfolder", str, ""))
    elif isinstance(name, str):
        cache = os.environ.get("XDG_CACHE_HOME", "~/.cache")
        hub_home = os.environ.get("HF_HOME", f"{cache}/huggingface")
        folders.append(Path(os.environ.get("HF_LEROBOT_HOME", f"{hub_home}/lerobot")).expanduser() / name)
    for folder in folders:
        with contextlib.suppress(OSError):  # a path of the training computer may be closed to this user
            if (folder / _INFO).is_file():
                return folder / _INFO
    return None


def _compare_statistics(path: Path, normalization: Normalization, is_named: bool, notes: list[str]) -> None:
    """Hold the data set's statistics against the checkpoint's, since other data may have another joint order."""
    stated = json_section(path).data if path.exists() else {}
    compared = False
    for key in (STATE, ACTION):
        scaling = normalization.scalings[key]
        own = normalization.renamed_from.get(key, key)
        theirs = parse(dict[str, Any], stated.get(own, {}), Where(path, own))
        for name in sorted(theirs.keys() & scaling.statistics.keys()):
            values = np.array(parse(Numbers, theirs[name], Where(path, own) / name))
            kept = scaling.statistics[name]
            compared = True
            if values.shape == kept.shape and np.allclose(values, kept, 1e-5, _SAME * scaling.spread.max()):
                continue
            found = (
                f"{path}: the {name} of {own} is not the checkpoint's, so the data set is not as in training."
            )
            if not is_named:
                raise InputError(
                    f"{found} If its joints and rate are still training's, name it with --dataset."
                )
            notes.append(
                f"{found} The checkpoint's statistics are used. Check the joints' order and the rate."
            )
            return
    if not compared:
        notes.append(f"No statistics in {path} show that the policy was trained on that data set.")
