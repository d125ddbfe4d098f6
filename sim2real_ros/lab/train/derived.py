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
    """Its file as plain data that means the same in any folder, with --policy and --robot put in."""
    return dict(_anchored(parse_yaml(deployment.text, deployment.path), deployment.settings))


def as_text(data: dict[str, Any], heading: str) -> str:
    body = yaml.safe_dump(data, sort_keys=False, default_flow_style=None, allow_unicode=True, width=110)
    return f"# {heading}\n{body}"


@contextlib.contextmanager
def new_folder(folder: Path, files: tuple[str, ...]) -> Iterator[None]:
    """Unless the work ends with a deployment file in it, its `files` are taken away again."""
    if not is_new_or_empty(folder):
        raise Where(folder).error("already exists. Name a new or empty folder with -o.")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        yield
    finally:
        for name in () if (folder / FILE).exists() else files:
            (folder / name).unlink(missing_ok=True)


def _anchored(data: Any, value: Any) -> Any:
    if isinstance(value, Path):
        return str(value.resolve())
    if isinstance(data, dict):
        own = vars(value) if dataclasses.is_dataclass(value) else value if isinstance(value, dict) else {}
        return {key: _anchored(item, own.get(key)) for key, item in data.items()}
    if isinstance(data, list) and isinstance(value, tuple):
        return list(map(_anchored, data, value))
    return _anchored(data, getattr(value, value.shorthand)) if hasattr(value, "shorthand") else data
