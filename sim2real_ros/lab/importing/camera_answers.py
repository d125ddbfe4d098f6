"""The file of `--cameras`: what the user knows of each camera, and the trainer's files do not say."""

from __future__ import annotations

import typing
from pathlib import Path
from typing import Any

from sim2real_ros.camera.settings import CameraSettings
from sim2real_ros.deployment.fingerprint import canonical
from sim2real_ros.inputs.errors import Where, suggest
from sim2real_ros.inputs.typed import parse
from sim2real_ros.inputs.yaml_file import read_yaml

CameraKeys = dict[str, Any]  # some of the keys of an entry of `policy.cameras`, with plain values


def read_camera_answers(path: Path) -> dict[str, CameraKeys]:
    """Return the keys that the file gives for each camera, by its name."""
    where = Where(path)
    data = read_yaml(path)
    if not isinstance(data, dict) or not data or not all(isinstance(entry, dict) for entry in data.values()):
        raise where.error("must hold each camera's name, and under it any keys of an entry of policy.cameras")
    entries = parse(dict[str, dict[str, Any]], data, where)
    return {name: checked_keys(entry, where / name) for name, entry in entries.items()}


def checked_keys(entry: CameraKeys, where: Where) -> CameraKeys:
    """Return a camera's keys in one spelling, so that two sources can be compared. Raise for a bad one."""
    kinds = typing.get_type_hints(CameraSettings, include_extras=True)
    for key in entry:
        if key not in kinds:
            raise (where / key).error(f"unknown key. {suggest(key, kinds)}")
    return {key: canonical(parse(kinds[key], value, where / key)) for key, value in entry.items()}
