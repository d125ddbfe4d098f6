"""Hold an ONNX file against the LeRobot checkpoint that it should be an export of."""

from __future__ import annotations

import re
from collections.abc import Sequence

from sim2real_ros.inputs.errors import Where
from sim2real_ros.inputs.files import check_file, sha256
from sim2real_ros.lab.importing.template import carried_state
from sim2real_ros.lab.importing.tensor_file import is_lfs_pointer
from sim2real_ros.lab.importing.trainers.lerobot_checkpoint import RECIPE, WEIGHTS, Checkpoint
from sim2real_ros.policy.onnx_file import OnnxFile

STAMP = "lerobot_weights_sha256"  # the metadata in which the recipe names the weights that it exported
_AGAIN = f"Export this checkpoint with the script in {RECIPE}."


def check_origin(model: OnnxFile, checkpoint: Checkpoint, notes: list[str]) -> None:
    """Raise InputError if the model is of other weights, or seems to normalize its own inputs."""
    stamp = dict(model.metadata).get(STAMP)
    weights = checkpoint.folder / WEIGHTS
    if stamp is None and model.normalizes:
        raise Where(model.path).error(
            f"seems to normalize its inputs, which would then be done twice. {_AGAIN}"
        )
    if stamp is None:
        notes.append(
            f"{model.path.name} is not from the script in {RECIPE}. It is taken to be this checkpoint's network, "
            "with no normalization inside. Nothing here shows that."
        )
        return
    if weights.exists():
        check_file(weights)
    if not weights.exists() or is_lfs_pointer(weights):
        notes.append(f"Without {WEIGHTS}, nothing shows that {model.path.name} is of this checkpoint.")
    elif sha256(weights) != stamp:
        raise Where(model.path).error(f"was exported from other weights than {weights}. {_AGAIN}")


def input_ports(model: OnnxFile, checkpoint: Checkpoint) -> dict[str, str]:
    """Return the model's input for each of the checkpoint's. It goes by name, or else by a shape of its own."""
    carried = carried_state(model)
    free = {name: shape for name, shape in model.inputs.items() if name not in carried}
    ports = {}
    for key, feature in checkpoint.inputs.items():
        fitting = [name for name, shape in free.items() if _fits(shape, feature.shape)]
        named = [name for name in fitting if _words(key)[-len(_words(name)) :] == _words(name)]
        is_distinct = [other.shape for other in checkpoint.inputs.values()].count(feature.shape) == 1
        candidates = named or (fitting if is_distinct else [])
        if len(candidates) != 1:
            raise Where(model.path).error(
                f"has no input that is surely {key}, of the shape {[1, *feature.shape]}. "
                f"It has {_described(model.inputs)}. {_AGAIN}"
            )
        ports[key] = candidates[0]
        del free[candidates[0]]
    if free:
        raise Where(model.path).error(f"takes {_described(free)}, which config.json does not have. {_AGAIN}")
    return ports


def check_outputs(model: OnnxFile, checkpoint: Checkpoint) -> None:
    """Raise InputError unless the model gives a whole chunk, or with temporal ensembling one action."""
    carried = carried_state(model)
    results = [shape for name, shape in model.outputs.items() if name not in carried.values()]
    wanted = checkpoint.action.shape
    if not checkpoint.ensembles:
        wanted = (checkpoint.chunk_size, *wanted)
    if bool(carried) != checkpoint.ensembles:
        raise Where(model.path).error(
            f"was exported {'with' if carried else 'without'} temporal ensembling, unlike temporal_ensemble_coeff in "
            f"config.json. {_AGAIN}"
        )
    if len(results) != 1 or not _fits(results[0], wanted):
        raise Where(model.path).error(
            f"gives {_described(model.outputs)}, and the checkpoint's action is {[1, *wanted]}. {_AGAIN}"
        )


def _fits(port: Sequence[int | None], shape: Sequence[int]) -> bool:
    """Return whether a port has this shape, with or without a batch. An open axis fits any size."""
    wanted = (1, *shape) if len(port) > len(shape) else shape
    return len(port) == len(wanted) and all(
        size in (None, own) for size, own in zip(port, wanted, strict=True)
    )


def _words(name: str) -> list[str]:
    return re.split(r"[._/]", name)


def _described(ports: dict[str, tuple[int | None, ...]]) -> str:
    return ", ".join(f"{name!r:.80} {[size or '?' for size in shape]}" for name, shape in ports.items())
