"""Replay an archive's runs with its own files, and no others."""

from __future__ import annotations

import importlib
import platform
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from sim2real_ros import __version__
from sim2real_ros.deployment.loading import Deployment, resolve
from sim2real_ros.deployment.settings import parse_settings
from sim2real_ros.inputs.errors import InputError, Where
from sim2real_ros.inputs.xml_file import read_xml
from sim2real_ros.lab.archive.manifest import PackedDeployment, PackedRun
from sim2real_ros.lab.archive.named_files import map_paths
from sim2real_ros.lab.archive.unpacking import Unpacked
from sim2real_ros.record.reader import RunLog, read_run
from sim2real_ros.record.replay import Replay, replay, with_logged_capsules
from sim2real_ros.robot.xacro_file import is_xacro


@dataclass(frozen=True)
class ReplayedRun:
    """Whether one run replayed to the bit, and how many cycles and steps were compared."""

    log: str
    identical: bool | None  # None: the archive says that it cannot be replayed
    cycles: int = 0
    steps: int = 0
    remark: str = ""


def replay_runs(archive: Unpacked) -> Iterator[ReplayedRun]:
    """Replay each run in the archive, and yield its result."""
    for run in archive.manifest.runs:
        if run.no_replay is not None:
            yield ReplayedRun(run.log, None, remark=run.no_replay)
            continue
        try:
            yield _replay_run(archive, run)
        except InputError as error:
            yield ReplayedRun(run.log, False, remark=str(error).replace(f"{archive.folder}/", ""))
        except (KeyError, IndexError, TypeError, ValueError) as error:
            yield ReplayedRun(run.log, False, remark=f"the log does not fit its deployment ({error!r})")


def _replay_run(archive: Unpacked, run: PackedRun) -> ReplayedRun:
    assert run.deployment is not None
    log = read_run(archive.folder / run.log)
    packed = archive.manifest.deployments[run.deployment]
    try:
        deployment = _deployment(archive.folder, packed, log)
    except InputError as error:
        message = str(error)
        if packed.plugins:
            plugins = ", ".join(packed.plugins)
            message += f" The archive holds {plugins}: unpack it, and read that before you load it."
        raise InputError(message) from error
    result = replay(log, deployment)
    remark = "" if result.identical else _difference(result, log)
    return ReplayedRun(run.log, result.identical, result.requested.compared, result.applied.compared, remark)


def _deployment(folder: Path, packed: PackedDeployment, log: RunLog) -> Deployment:
    def inside(setting: str, _: Path) -> Path:
        if setting not in packed.files:
            raise Where(log.path, setting).error("names a file that the archive does not hold")
        return folder / packed.files[setting]

    settings = map_paths(parse_settings(log.deployment_text, log.path), inside)
    description = settings.robot.description
    if is_xacro(description) or read_xml(description).find(".//include") is not None:
        raise Where(description).error("is not one plain file, and nothing in an archive is expanded")
    deployment = resolve(settings, log.path, log.deployment_text, log.header["backend"])
    return with_logged_capsules(deployment, log)


def _difference(result: Replay, log: RunLog) -> str:
    """Describe the first difference, and what has changed that the last bit of a result can depend on."""
    parts = [
        f"{name} differs {found.different} times from number {found.first} on, by up to {found.largest:.3g}"
        for name, found in vars(result).items()
        if found.different
    ]
    then = log.header["versions"]
    now = {"sim2real_ros": __version__, "machine": platform.machine()}
    now |= {name: importlib.import_module(name).__version__ for name in ("numpy", "onnxruntime")}
    changed = [
        f"{name} was {then.get(name)} and is {now.get(name)}"
        for name in now
        if then.get(name) != now.get(name)
    ]
    return "; ".join([*parts[:1], *changed]) or "nothing was compared"
