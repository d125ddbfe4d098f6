"""Find the model and the trainer's files, and tell by their content which trainer wrote them."""

from __future__ import annotations

import os
import re
from pathlib import Path

from sim2real_ros.inputs.errors import InputError, Where
from sim2real_ros.inputs.files import check_file, read_text
from sim2real_ros.inputs.yaml_file import MAX_BYTES, parse_yaml
from sim2real_ros.lab.importing.encoders import image_encoders
from sim2real_ros.lab.importing.model_metadata import metadata_sections
from sim2real_ros.lab.importing.section import Section
from sim2real_ros.lab.importing.source import Answers, TrainerFiles
from sim2real_ros.lab.importing.trainers import leapp, lerobot_checkpoint
from sim2real_ros.policy.onnx_file import read_onnx
from sim2real_ros.robot.description import Robot

MAX_DEPTH = 3
MAX_ENTRIES = 20_000
MAX_YAML_FILES = 100
_YAML = (".yaml", ".yml")
_MOTIONS = (".csv", ".npz")
_TORCH = (".pt", ".pth", ".jit", ".pkl")
_TORCH_ADVICE = (
    "PyTorch files are never opened. docs/how-to/convert-torchscript.md shows how to export one to ONNX."
)
_TRAINER_FILE_WORDS = ("env", "agent", "deploy", "config", "descriptor", "base", "controllers")  # in a name
# A file has a role if it holds these words as keys. The first that fits counts.
_ROLES = (
    (leapp.ROLE, ("models", "pipeline", "model_path", "data_flow")),
    ("deploy", ("joint_ids_map",)),
    ("descriptors", ("articulations", "observations")),
    ("holosoma", ("dof_names", "control_decimation", "groups")),
    ("env", ("decimation", "sim")),
    ("gym", ("default_angles", "kps")),
    ("rl_sar", ("rl_kp", "observations")),
    ("rl_sar_base", ("joint_names", "fixed_kp")),
    ("controllers", ("ros__parameters", "policy")),
    ("states", ("FSM", "motion_file")),
    ("states", ("FSM", "FixStand")),
    ("agent", ("num_steps_per_env",)),
    ("agent", ("clip_actions",)),
    ("agent", ("empirical_normalization",)),
)
# A file that a trainer keeps in a folder above: its role, its name, the role that calls for it, and how far up.
_ABOVE = (
    ("rl_sar_base", "base.yaml", "rl_sar", 3),
    ("states", "config.yaml", "deploy", 5),
    ("env", "params/env.yaml", leapp.ROLE, 2),
)


def open_source(path: Path, model: Path | None, robot: Robot, answers: Answers) -> TrainerFiles:
    """Find and parse the model and the trainer's files at `path`.

    A folder is searched, unless it is a LeRobot checkpoint. A YAML file is taken with the model beside it, and an
    ONNX file alone.
    """
    config = lerobot_checkpoint.find_config(path) if answers.kind != "template" else None
    if config is not None:
        return _open_checkpoint(config, model, robot, answers)
    if path.is_dir():
        found = _files(path)
        texts = _with_suffix(found, _YAML)
    else:
        check_file(path)
        found = _near(path)
        texts = _with_suffix([path], _YAML)
        if not texts:
            model = model or path
    if len(texts) > MAX_YAML_FILES:
        raise Where(path).error(
            f"holds over {MAX_YAML_FILES} YAML files. Name the folder of one training run."
        )
    files: dict[str, Section] = {}
    unread = []
    for file in texts:
        if not _add(files, file) and file.name != "deployment.yaml":
            unread.append(f"{file.name}: no trainer's file that this release knows")
    if texts == [path] and not files:
        raise Where(path).error("is no trainer's file that this release knows")
    _add_from_above(files)
    notes = [] if path.is_dir() else _left_beside(path, found, files)
    if leapp.ROLE in files:
        model = leapp.take_bundle(files, unread, model)
    model = model or _only_model(path, found)
    if model.suffix.lower() in _TORCH:
        raise Where(model).error(f"is not ONNX. {_TORCH_ADVICE}")
    onnx = read_onnx(model)
    described = metadata_sections(onnx, notes)
    notes += [
        f"{file.name} seems to hold training's normalizer of observations, and nothing applies it. Unless the model "
        "does, the policy will not act as trained. Export it again with the normalizer."
        for file in found
        if "normalizer" in file.stem and file.suffix == ".npz"
    ]
    motions = tuple(_with_suffix(found, _MOTIONS))
    others = tuple(file for file in _with_suffix(found, (".onnx",)) if file.resolve() != model.resolve())
    return TrainerFiles(onnx, files | described, robot, answers, motions, tuple(unread), tuple(notes), others)


def _open_checkpoint(config: Section, model: Path | None, robot: Robot, answers: Answers) -> TrainerFiles:
    folder = Path(config.where.file).parent
    found = _files(folder, depth=1)
    if model is None and not _with_suffix(found, (".onnx",)):
        raise Where(folder).error(
            f"has no ONNX model. {lerobot_checkpoint.RECIPE} has the script that exports one. "
            "If it is elsewhere, name it with --policy FILE."
        )
    onnx = read_onnx(model or _only_model(folder, found))
    return TrainerFiles(onnx, {lerobot_checkpoint.ROLE: config}, robot, answers)


def _with_suffix(files: list[Path], suffixes: tuple[str, ...]) -> list[Path]:
    return [file for file in files if file.suffix.lower() in suffixes]


def _add_from_above(files: dict[str, Section]) -> None:
    for role, name, caller, levels in _ABOVE:
        if caller not in files:
            continue
        for folder in Path(files[caller].where.file).resolve().parents[:levels]:
            if role not in files and (folder / name).is_file():
                _add(files, folder / name, only=role)


def _left_beside(path: Path, near: list[Path], files: dict[str, Section]) -> list[str]:
    """Return a note on the trainer's files that lie beside the one file that was named, if there are any."""
    taken = {"deployment.yaml", *(Path(section.where.file).name for section in files.values())}
    others = [file for file in _with_suffix(near, _YAML)[:MAX_YAML_FILES] if file.name not in taken]
    names = [file.name for file in others if any(word in file.stem for word in _TRAINER_FILE_WORDS)]
    if any(file.name == lerobot_checkpoint.WEIGHTS for file in near):
        names += [file.name for file in near if file.name == lerobot_checkpoint.CONFIG]
    if not names:
        return []
    return [
        f"Only {path.name} was named, so {', '.join(names)} went unread. Name their folder to have all compared."
    ]


def _files(folder: Path, depth: int = MAX_DEPTH) -> list[Path]:
    """Return the files under `folder`, sorted.

    Hidden files are left out: editors and macOS leave their own beside the real ones.
    """
    found: list[Path] = []
    level = [folder]
    for _ in range(depth):
        below: list[Path] = []
        for entry in (entry for each in level for entry in os.scandir(each)):
            if entry.name.startswith("."):
                continue
            if entry.is_dir(follow_symlinks=False):
                below.append(Path(entry.path))
            else:
                found.append(Path(entry.path))
            if len(found) + len(below) > MAX_ENTRIES:
                raise Where(folder).error(
                    f"holds over {MAX_ENTRIES} files. Name the folder of one training run."
                )
        level = below
    return sorted(found)


def _near(file: Path) -> list[Path]:
    """Return the files that belong with this one. Trainers keep them in one folder, or in `params` and `exported`."""
    folder = file.resolve().parent
    found = _files(file.parent, depth=1)
    sibling = {"params": "exported", "exported": "params"}.get(folder.name)
    if sibling is not None and (folder.parent / sibling).is_dir():
        found += _files(folder.parent / sibling, depth=1)
    return found


def _only_model(path: Path, files: list[Path]) -> Path:
    models = _with_suffix(files, (".onnx",))
    if len(models) == 1:
        return models[0]
    encoders = image_encoders(models)
    policies = [model for model in models if model not in encoders]
    if len(policies) == 1:
        return policies[0]
    if models:
        listed = ", ".join(map(str, models[:10]))
        raise Where(path).error(f"has {len(models)} models: {listed}. Choose one with --policy FILE.")
    checkpoints = _with_suffix(files, _TORCH)
    if checkpoints:
        raise Where(path).error(
            f"has no ONNX model, only {checkpoints[-1].name}. {_TORCH_ADVICE} Then name it with --policy FILE."
        )
    raise Where(path).error("has no ONNX model. Name it with --policy FILE.")


def _add(files: dict[str, Section], file: Path, only: str | None = None) -> bool:
    """Parse `file` and add it under its role, if it looks like a trainer's. Return whether it did.

    Any other file is left, even a broken one.
    """
    try:
        text = read_text(file, MAX_BYTES)
    except InputError:
        if any(word in file.name.lower() for word in _TRAINER_FILE_WORDS):
            raise
        return False
    keys = set(re.findall(r"""\b(\w{1,40})["']?[ \t]{0,20}:""", text))
    role = next((role for role, words in _ROLES if keys.issuperset(words)), None)
    if role is None or only not in (None, role):
        return False
    data = parse_yaml(text, file)
    section = Section(data, Where(file))
    if not isinstance(data, dict) or (role.startswith("rl_sar") and not any(section.maps())):
        raise Where(file).error("must be a map of settings, as the trainer wrote it")
    if role in files:
        raise InputError(
            f"{files[role].where.file} and {file} are of one kind. Name the one to import as the source."
        )
    files[role] = section
    return True
