"""Read the files that an import is given, and write its deployment file without harming an earlier one."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from sim2real_ros.inputs.errors import InputError, Where
from sim2real_ros.inputs.files import MEGABYTE, read_text, write_whole
from sim2real_ros.lab.importing.deployment_file import Imported, import_policy
from sim2real_ros.lab.importing.draft_limits import LimitAnswers
from sim2real_ros.lab.importing.healthy_runs import measure_healthy_runs
from sim2real_ros.lab.importing.source import TrainerFiles
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.loading import load_robot

_LONGEST_PATH = 250  # characters; asking the system about a longer name raises an error
_ATTACHMENTS = ("motion-*.onnx", "samples-*/*", "samples-*")  # a folder comes after its files
_SEPARATORS = re.compile(r"""[\s,;'"\[\]]+""")
_COMMENT = re.compile(r"#.*")


def load_robot_with_limits(
    model: Path,
    limit_files: Sequence[Path],
    max_velocity: float | None,
    max_effort: float | None,
    xacro_arguments: Mapping[str, str],
) -> tuple[Robot, LimitAnswers]:
    """Return the robot, and the limits to fall back on where its description gives none.

    `limit_files` are any number of joint_limits.yaml files, and at most one other description.
    """
    tables = tuple(file for file in limit_files if file.suffix.lower() in (".yaml", ".yml"))
    descriptions = [load_robot(file, (), xacro_arguments) for file in limit_files if file not in tables]
    if len(descriptions) > 1:
        raise InputError("--limits takes one description, besides any number of joint_limits.yaml files.")
    other = descriptions[0] if descriptions else None
    return load_robot(model, tables, xacro_arguments), LimitAnswers(tables, other, max_velocity, max_effort)


def read_joint_order(text: str, robot: Robot) -> tuple[str, ...]:
    """Return the joint names that `text` lists, or that the file of that name does, or for `robot` the robot's.

    A Python or YAML list, pasted as it was printed, reads like names with commas or lines between.
    """
    if text == "robot":
        return tuple(robot.joints)
    may_be_path = "," not in text and len(text) < _LONGEST_PATH
    if may_be_path and Path(text).exists():
        text = read_text(Path(text), MEGABYTE)
    words = _SEPARATORS.split(_COMMENT.sub("", text))
    return tuple(word for word in words if word.strip("-"))


def write_deployment(
    source: TrainerFiles,
    path: Path,
    limits: LimitAnswers,
    name: str | None,
    samples: Path | None,
    force: bool,
) -> Imported:
    """Import the policy, and write its deployment to `path`. Only `force` replaces a file that differs.

    If the import is refused, what was made for it is removed again.
    """
    folder = path.parent
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)  # relative paths lead through it
    earlier = set(_attachments(folder))
    try:
        imported = import_policy(source, path, limits, name, samples, measure_healthy_runs)
        if path.exists() and not force and path.read_bytes() != imported.text.encode():
            raise Where(path).error("exists, and may hold your edits. Pass --force to replace it.")
    except InputError:
        for made in [each for each in _attachments(folder) if each not in earlier]:
            if made.is_dir():
                made.rmdir()
            else:
                made.unlink()
        if is_new:
            with contextlib.suppress(OSError):
                folder.rmdir()
        raise
    write_whole(path, imported.text)
    return imported


def _attachments(folder: Path) -> list[Path]:
    return [path for pattern in _ATTACHMENTS for path in folder.glob(pattern)]
