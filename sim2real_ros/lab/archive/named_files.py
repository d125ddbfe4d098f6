"""Every file that a deployment names, and every file that those name in turn."""

from __future__ import annotations

import dataclasses
import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.deployment.simulated_cameras import Recording
from sim2real_ros.inputs.errors import Where
from sim2real_ros.inputs.folders import files_under
from sim2real_ros.inputs.xml_file import read_xml
from sim2real_ros.policy.onnx_file import read_onnx
from sim2real_ros.robot.calibration import load_calibration
from sim2real_ros.robot.loading import read_source
from sim2real_ros.robot.meshes import find_mesh
from sim2real_ros.robot.mjcf import expand_includes
from sim2real_ros.robot.xacro_file import XacroArguments, is_xacro, xacro_includes

T = TypeVar("T")
DESCRIPTION = "robot.description"


def map_paths(value: T, change: Callable[[str, Path], Path], where: Where = Where()) -> T:  # noqa: B008
    """Return `value` with each path replaced by `change(setting, path)`. A new setting is found by its type.

    A simulated camera's recording is left alone, since a run's log holds the frames that its replay needs.
    """
    changed: Any = value
    if isinstance(value, Path):
        changed = change(where.field, value)
    elif isinstance(value, tuple):
        changed = tuple(map_paths(item, change, where / index) for index, item in enumerate(value))
    elif isinstance(value, dict):
        changed = {key: map_paths(item, change, where / key) for key, item in value.items()}
    elif dataclasses.is_dataclass(value) and not isinstance(value, type | Where | Recording):
        parts = {part.name: getattr(value, part.name) for part in dataclasses.fields(value) if part.init}
        changed = dataclasses.replace(value, **map_paths(parts, change, where))
    return changed


def paths_in(value: object) -> dict[str, Path]:
    """Return every path in some settings, by the setting that names it."""
    found: dict[str, Path] = {}

    def collect(setting: str, path: Path) -> Path:
        found[setting] = path
        return path

    map_paths(value, collect)
    return found


@dataclass
class NamedFiles:
    """The files that one deployment needs."""

    settings: dict[str, Path]  # by the setting that names each
    plugins: list[Path]
    others: list[Path] = field(default_factory=list)  # weights, includes, meshes, recordings
    absent: list[str] = field(default_factory=list)  # assets, which a simulator does without
    flat: bytes | None = None  # the description as one plain file, where it is not one already


def named_files(deployment: Deployment) -> NamedFiles:
    """Return the files that a deployment's settings name, its plugins, and the files that those name."""
    settings = deployment.settings
    factories = [term.factory for term in deployment.builder.terms]
    foreign = [factory for factory in factories if not factory.__module__.startswith("sim2real_ros.")]
    plugins = {Path(inspect.getfile(factory)) for factory in foreign}
    named = NamedFiles(paths_in(settings), sorted(plugins))
    for setting, path in named.settings.items():
        if setting.endswith(".model") or path.suffix.lower() == ".onnx":
            named.others += read_onnx(path).weights
    if isinstance(settings.simulation.calibration, Path):
        for path in paths_in(load_calibration(settings.simulation.calibration)).values():
            named.others += files_under(path)
    if settings.simulation.world is not None:
        _add_assets(named, read_xml(settings.simulation.world), settings.simulation.world.resolve().parent)
    _add_description(named, settings.robot.description, settings.robot.xacro_arguments)
    return named


def description_files(path: Path, xacro_arguments: XacroArguments | None = None) -> list[Path]:
    """Return the includes and meshes of a description that is known to load."""
    named = NamedFiles({}, [])
    _add_description(named, path, xacro_arguments)
    return named.others


def _add_description(named: NamedFiles, path: Path, xacro_arguments: XacroArguments | None) -> None:
    root = read_source(path, xacro_arguments)
    included = _includes(root, path, path.parent) if root.tag == "mujoco" else []
    if included:
        expand_includes(root, path)
    if included or is_xacro(path):
        named.flat = ElementTree.tostring(root, encoding="utf-8")
    named.others += included
    if is_xacro(path):
        named.others += xacro_includes(path, xacro_arguments)
    _add_assets(named, root, path.resolve().parent)


def _includes(root: Element, main: Path, folder: Path) -> list[Path]:
    """Return an MJCF's includes, at every depth.

    The deployment has loaded, so they are all there and form no loop.
    """
    files = []
    for name in (element.get("file", "") for element in root.iter("include")):
        file = next(place / name for place in (main.parent, folder) if (place / name).is_file())
        files += [file, *_includes(read_xml(file), main, file.parent)]
    return files


def _add_assets(named: NamedFiles, root: Element, folder: Path) -> None:
    compiler = {key: value for part in root.iter("compiler") for key, value in part.attrib.items()}
    for element in root.iter():
        kind = "texturedir" if element.tag == "texture" else "meshdir"
        place = folder / compiler.get(kind, compiler.get("assetdir", ""))
        names = [value for key, value in element.attrib.items() if key.startswith("file")]
        if element.tag == "plugin":  # its file is a program of the simulator's
            continue
        if element.tag == "uri":
            names.append((element.text or "").strip())
        for name in filter(None, names):
            if file := find_mesh(name, place):
                named.others.append(file)
            elif element.tag == "uri" and "://" not in name and (place / name / "model.config").is_file():
                named.others += files_under(place / name)
            else:
                named.absent.append(name)
