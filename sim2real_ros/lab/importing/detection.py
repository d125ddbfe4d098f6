"""Find the model and the trainer's files, and tell by their content which trainer wrote them."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from pathlib import Path

from sim2real_ros.inputs.errors import InputError, Where
from sim2real_ros.inputs.files import check_file, read_text
from sim2real_ros.inputs.yaml_file import MAX_BYTES, parse_yaml
from sim2real_ros.lab.importing.draft import Draft
from sim2real_ros.lab.importing.section import Section
from sim2real_ros.lab.importing.source import Answers, TrainerFiles
from sim2real_ros.lab.importing.template import read_template, set_ports
from sim2real_ros.lab.importing.trainers.isaac_descriptors import read_isaac_descriptors
from sim2real_ros.lab.importing.trainers.isaac_env import read_isaac_env
from sim2real_ros.lab.importing.trainers.metadata import compare_with_metadata, read_metadata
from sim2real_ros.lab.importing.trainers.playground import read_playground
from sim2real_ros.lab.importing.trainers.rl_sar import read_rl_sar
from sim2real_ros.lab.importing.trainers.unitree_deploy import read_unitree_deploy
from sim2real_ros.lab.importing.trainers.unitree_gym import read_unitree_gym
from sim2real_ros.policy.onnx_file import read_onnx
from sim2real_ros.robot.description import Robot

MAX_DEPTH = 3
MAX_ENTRIES = 20_000
MAX_YAML_FILES = 100
_YAML = (".yaml", ".yml")
_TRAINER_FILE_WORDS = ("env", "deploy", "config", "descriptor", "base", "controllers")  # in a file's name
# A file has a role if it holds these words as keys. The first that fits counts.
_ROLES = {
    "deploy": ("joint_ids_map",),
    "descriptors": ("articulations", "observations"),
    "env": ("decimation", "sim"),
    "gym": ("default_angles", "kps"),
    "rl_sar": ("rl_kp", "observations"),
    "rl_sar_base": ("joint_names", "fixed_kp"),
    "controllers": ("ros__parameters", "policy"),
    "agent": ("num_steps_per_env",),
}
# In order of preference: the kind, the file that it needs, and its reader.
_READERS: list[tuple[str, str, Callable[[TrainerFiles], Draft]]] = [
    ("unitree_rl_lab", "deploy", read_unitree_deploy),
    ("unitree_rl_mjlab", "deploy", read_unitree_deploy),
    ("isaac_lab", "descriptors", read_isaac_descriptors),
    ("rl_sar", "rl_sar", read_rl_sar),
    ("unitree_rl_gym", "gym", read_unitree_gym),
    ("metadata", "metadata", read_metadata),
    ("metadata", "controllers", read_metadata),
    ("isaac_lab", "env", read_isaac_env),
]
KINDS = (*dict.fromkeys(kind for kind, _, _ in _READERS), "template")


def open_source(path: Path, model: Path | None, robot: Robot, answers: Answers) -> TrainerFiles:
    """Find and parse the model and the trainer's files at `path`.

    A folder is searched. A YAML file is taken with the model beside it, and an ONNX file alone.
    """
    if path.is_dir():
        found = _files(path)
        texts = [file for file in found if file.suffix.lower() in _YAML]
    else:
        check_file(path)
        if path.suffix.lower() in _YAML:
            texts = [path]
            found = _near(path)
        else:
            texts = []
            found = []
            model = model or path
    if len(texts) > MAX_YAML_FILES:
        raise Where(path).error(
            f"holds over {MAX_YAML_FILES} YAML files. Name the folder of one training run."
        )
    files: dict[str, Section] = {}
    for file in texts:
        _add(files, file)
    if texts == [path] and not files:
        raise Where(path).error("is no trainer's file that this release knows")
    if "rl_sar" in files and "rl_sar_base" not in files:
        for folder in Path(files["rl_sar"].where.file).resolve().parents[:3]:
            if (folder / "base.yaml").is_file() and "rl_sar_base" not in files:
                _add(files, folder / "base.yaml")
    return TrainerFiles(read_onnx(model or _only_model(path, found)), files, robot, answers)


def read_source(source: TrainerFiles) -> Draft:
    """Read the source into a draft, with the preset or else the first reader that fits its files."""
    answers = source.answers
    described = "joint_names" in dict(source.model.metadata)
    present = set(source.files)
    if described:
        present.add("metadata")
    readers = [read for kind, role, read in _READERS if role in present and answers.kind in (None, kind)]
    if answers.preset is not None:
        draft = read_playground(source)
    elif readers:
        draft = readers[0](source)
    elif answers.kind in (None, "template"):
        draft = read_template(source)
    else:
        raise InputError(f"--kind {answers.kind}: the source has no file of that kind.")
    if described and answers.kind is None and draft.kind != "metadata":
        compare_with_metadata(source, draft)
    source.check_answers(draft)
    set_ports(source, draft)
    return draft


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
    """Return the files among which to look for a YAML file's model.

    Trainers keep the model beside the file, or in `exported` beside `params`.
    """
    folder = file.resolve().parent
    exported = folder.parent / "exported"
    found = _files(file.parent, depth=1)
    if folder.name == "params" and exported.is_dir():
        found += _files(exported, depth=1)
    return found


def _only_model(path: Path, files: list[Path]) -> Path:
    models = [file for file in files if file.suffix.lower() == ".onnx"]
    if len(models) == 1:
        return models[0]
    if models:
        listed = ", ".join(map(str, models[:10]))
        raise Where(path).error(f"has {len(models)} models: {listed}. Choose one with --policy FILE.")
    checkpoints = any(file.suffix in (".pt", ".pth", ".pkl") for file in files)
    advice = "Export the checkpoint to ONNX, or name it" if checkpoints else "Name it"
    raise Where(path).error(f"has no ONNX model. {advice} with --policy FILE.")


def _add(files: dict[str, Section], file: Path) -> None:
    """Parse `file` and add it under its role, if it looks like a trainer's.

    Any other file is ignored, even a broken one.
    """
    try:
        text = read_text(file, MAX_BYTES)
    except InputError:
        if any(word in file.name.lower() for word in _TRAINER_FILE_WORDS):
            raise
        return
    keys = set(re.findall(r"""\b(\w{1,40})["']?[ \t]{0,20}:""", text))
    role = next((role for role, words in _ROLES.items() if keys.issuperset(words)), None)
    if role is None:
        return
    data = parse_yaml(text, file)
    section = Section(data, Where(file))
    if not isinstance(data, dict) or (role.startswith("rl_sar") and not any(section.maps())):
        raise Where(file).error("must be a map of settings, as the trainer wrote it")
    if role in files:
        raise InputError(
            f"{files[role].where.file} and {file} are of one kind. Name the one to import as the source."
        )
    files[role] = section
