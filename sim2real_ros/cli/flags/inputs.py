"""The files that a command reads, so that it writes over none of them."""

from __future__ import annotations

import argparse
import os
from collections.abc import Iterator
from pathlib import Path

from sim2real_ros.deployment.loading import SIMULATORS, load_deployment
from sim2real_ros.inputs.folders import files_under
from sim2real_ros.lab.archive.named_files import description_files, named_files, paths_in
from sim2real_ros.policy.terms import PLUGINS_VARIABLE
from sim2real_ros.robot.calibration import load_calibration

_DATA_SUFFIXES = (".csv", ".json", ".jsonl", ".txt")  # the text that is read from a log that is a folder


def input_files(args: argparse.Namespace, *left_out: str) -> Iterator[Path]:
    """Yield every path among the arguments, but for those named in `left_out`, and every file that they name."""
    for name, value in vars(args).items():
        if name in left_out:
            continue
        values = value if isinstance(value, list) else [value]
        for path in values:
            if isinstance(path, Path):
                yield from _with_contents(path)
    plugins = os.environ.get(PLUGINS_VARIABLE, "").split(os.pathsep)
    yield from (Path(file) for file in plugins if file)
    if getattr(args, "deployment", None) is not None:
        backend = getattr(args, "backend", SIMULATORS[0])
        deployment = load_deployment(args.deployment, args.policy, args.robot, backend)
        named = named_files(deployment)
        yield from (
            camera.replay.path for camera in deployment.settings.simulation.cameras.values() if camera.replay
        )
        yield from (*named.settings.values(), *named.plugins, *named.others)
    elif getattr(args, "robot", None) is not None:
        yield from description_files(args.robot, dict(getattr(args, "xacro_arg", ())))
    if getattr(args, "calibration", None) is not None:
        for path in paths_in(load_calibration(args.calibration)).values():
            yield from _with_contents(path)


def _with_contents(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    return [file for file in files_under(path) if file.suffix.lower() in _DATA_SUFFIXES]
