"""A new deployment, made from another, in a folder of its own."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.inputs.errors import Where
from sim2real_ros.inputs.outputs import is_new_or_empty
from sim2real_ros.inputs.yaml_file import parse_yaml

FILE = "deployment.yaml"


def source_data(deployment: Deployment) -> dict[str, Any]:
    """Return a deployment's file as plain data that means the same in any folder.

    The paths that `--policy` and `--robot` gave are put in.
    """
    return dict(_with_absolute_paths(parse_yaml(deployment.text, deployment.path), deployment.settings))


def as_text(data: dict[str, Any], heading: str) -> str:
    """Return the data as YAML, under a comment."""
    body = yaml.safe_dump(data, sort_keys=False, default_flow_style=None, allow_unicode=True, width=110)
    return f"# {heading}\n{body}"


@contextlib.contextmanager
def new_folder(folder: Path, files: tuple[str, ...], last: str = FILE) -> Iterator[None]:
    """Make a new or empty folder to work in. Unless it ends with the file `last`, remove `files` from it."""
    if not is_new_or_empty(folder):
        raise Where(folder).error("already exists. Name a new or empty folder with -o.")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        yield
    finally:
        if not (folder / last).exists():
            for name in files:
                (folder / name).unlink(missing_ok=True)


def _with_absolute_paths(data: Any, value: Any) -> Any:
    """Return the YAML `data` with each path replaced by the full one in its parsed `value`."""
    if isinstance(value, Path):
        return str(value.resolve())
    if isinstance(data, dict):
        own = {}
        if dataclasses.is_dataclass(value):
            own = vars(value)
        elif isinstance(value, dict):
            own = value
        return {key: _with_absolute_paths(item, own.get(key)) for key, item in data.items()}
    if isinstance(data, list) and isinstance(value, tuple):
        return list(map(_with_absolute_paths, data, value))
    if hasattr(value, "shorthand"):  # a whole section was written as one of its fields
        return _with_absolute_paths(data, getattr(value, value.shorthand))
    return data
