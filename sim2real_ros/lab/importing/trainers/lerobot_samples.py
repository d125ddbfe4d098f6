"""Turn the steps that the export script recorded from LeRobot into reference samples.

The script knows only LeRobot's units, so its positions and targets are converted here. The samples therefore test
everything but the units.
"""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from sim2real_ros.inputs.errors import Where
from sim2real_ros.inputs.files import MEGABYTE, read_bytes
from sim2real_ros.inputs.typed import parse
from sim2real_ros.lab.importing.draft import Draft
from sim2real_ros.lab.importing.source import TrainerFiles
from sim2real_ros.lab.importing.trainers.lerobot_checkpoint import RECIPE, Checkpoint
from sim2real_ros.lab.importing.trainers.lerobot_graph import STAMP
from sim2real_ros.lab.importing.trainers.lerobot_joints import Joints
from sim2real_ros.lab.importing.trainers.lerobot_units import Unit
from sim2real_ros.logs.json_file import read_json
from sim2real_ros.policy.contract import Numbers
from sim2real_ros.policy.samples import VERSION

ENVIRONMENT_TOPIC = "environment_state"
MAX_FILES = 64
MAX_FILE_BYTES = 128 * MEGABYTE
_STEPS = "lerobot_samples/steps.json"


@dataclass(frozen=True)
class _Step:
    state: Numbers  # in LeRobot's units, as `target` is
    observation: Numbers  # normalized, as `action` is
    action: Numbers
    target: Numbers
    environment: Numbers = ()
    frames: dict[str, str] = field(default_factory=dict)  # each camera's file, by its key
    images: dict[str, str] = field(default_factory=dict)  # the file of what the network was given of it


@dataclass(frozen=True)
class _Record:
    version: Literal[1]
    weights_sha256: str
    n_action_steps: int
    steps: tuple[_Step, ...]


def attach_samples(
    source: TrainerFiles,
    draft: Draft,
    checkpoint: Checkpoint,
    joints: Joints,
    units: dict[str, Unit],
    cameras: dict[str, str],
) -> None:
    """Put the samples, with their frames, beside the deployment. `cameras` gives our name for each key."""
    path = source.model.path.parent / _STEPS
    changed = [
        name for name, keys in source.answers.cameras.items() if keys.get("steps") or "channels" in keys
    ]
    if not path.exists():
        draft.warnings.append(
            f"There is no {_STEPS} beside the model, so nothing holds the contract against LeRobot."
        )
        return
    if changed:
        draft.warnings.append(
            f"Not used: {_STEPS}, whose frames are not as --cameras has those of {changed[0]}."
        )
        return
    record = _read_record(path, source, checkpoint)
    pose = draft.by_joint("policy.default_pose")
    lines: list[dict[str, object]] = [{"version": VERSION, "joints": draft.joints}]
    for index, step in enumerate(record.steps):
        where = Where(path, "steps") / index
        if (len(step.state), len(step.target)) != (len(joints.observed), len(joints.driven)):
            raise where.error("does not have one value for each joint")
        if not step.frames.keys() == cameras.keys() >= step.images.keys():
            raise where.error("does not have the checkpoint's cameras")
        row: dict[str, object] = {
            "position": list((pose | _positions(joints.observed, step.state, units)).values()),
            "observation": step.observation,
            "action": step.action,
            "target": list((pose | _positions(joints.driven, step.target, units)).values()),
        }
        if step.environment:
            row["arrays"] = {ENVIRONMENT_TOPIC: step.environment}
        if step.frames:
            row["frames"] = {cameras[key]: file for key, file in step.frames.items()}
        if step.images:
            row["images"] = step.images
        lines.append(row)
    files = _named_files(path, record)
    files["samples.jsonl"] = "".join(json.dumps(line) + "\n" for line in lines).encode()
    digest = hashlib.sha256(b"".join(files.values())).hexdigest()
    folder = f"samples-{digest[:12]}"
    draft.attachments |= {f"{folder}/{name}": content for name, content in files.items()}
    note = "LeRobot's own steps. `sim2real check` holds all of the contract but its units against them."
    draft.set("policy.samples", f"{folder}/samples.jsonl", note)


def _read_record(path: Path, source: TrainerFiles, checkpoint: Checkpoint) -> _Record:
    record = parse(_Record, read_json(path), Where(path))
    again = f"Run the script in {RECIPE} again."
    if record.weights_sha256 != dict(source.model.metadata).get(STAMP):
        raise Where(path).error(f"was not recorded with {source.model.path.name}. Remove it. Or: {again}")
    if record.n_action_steps != checkpoint.action_steps:
        raise Where(path, "n_action_steps").error(
            f"is {record.n_action_steps}, and config.json now has {checkpoint.action_steps}. {again}"
        )
    return record


def _positions(names: list[str], values: Numbers, units: dict[str, Unit]) -> dict[str, float]:
    """Return LeRobot's values in rad, within the bounds that its bus keeps them to."""
    positions = {}
    for name, value in zip(names, values, strict=True):
        low, high = units[name].bounds
        positions[name] = units[name].position(min(max(value, low), high))
    return positions


def _named_files(path: Path, record: _Record) -> dict[str, bytes]:
    names = sorted({name for step in record.steps for name in (*step.frames.values(), *step.images.values())})
    if len(names) > MAX_FILES:
        raise Where(path).error(f"names over {MAX_FILES} files")
    for name in names:
        if Path(name).name != name or not name.endswith((".png", ".npy")):
            raise Where(path).error(f"names {name!r:.80}, which is not a PNG or NPY file in its folder")
    return {name: read_bytes(path.with_name(name), MAX_FILE_BYTES) for name in names}
