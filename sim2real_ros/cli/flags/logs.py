"""The flags of every command that reads users' logs."""

from __future__ import annotations

import argparse
import math
from dataclasses import replace
from pathlib import Path
from typing import Any

from sim2real_ros.cli.flags.values import per_joint_data
from sim2real_ros.cli.terminal.output import progress
from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.inputs.errors import InputError, Where
from sim2real_ros.inputs.typed import parse
from sim2real_ros.inputs.yaml_file import read_yaml
from sim2real_ros.logs import ColumnMap, read_recording
from sim2real_ros.logs.currents import currents_advice, with_efforts
from sim2real_ros.logs.recording import Recording

_SETTINGS = (
    "time",
    "time_unit",
    "rate",
    "state_topic",
    "command_topic",
    "topics",
    "stamps",
    "episode",
    "angle_unit",
    "effort_unit",
)


def add_log_flags(parser: argparse.ArgumentParser) -> None:
    """Add the flags that say how to read a log of any format."""
    add = parser.add_argument_group("reading logs").add_argument
    add(
        "--map",
        type=Path,
        metavar="YAML",
        help="Read logs by this column map. The other flags of this group override it.",
    )
    add(
        "--time",
        metavar="COLUMN",
        help="Take a CSV file's stamps from the column of this name, or number from 1 (default: found by its name).",
    )
    add("--time-unit", choices=("s", "ms", "us", "ns"), help="Read the stamps in this unit (default: s).")
    add(
        "--rate",
        type=float,
        metavar="HZ",
        help="Assume this sampling rate in Hz (default: use the log's stamps).",
    )
    add(
        "--headings",
        choices=("yes", "no"),
        help="Say whether a CSV file has a heading row (default: told from the file).",
    )
    add("--joints", metavar="A,B,…", help="Name the joints, in order, of a log that only numbers them.")
    add(
        "--column",
        action="append",
        default=[],
        metavar="OURS=THEIRS",
        help="Map a column by its name or number, as in knee.position=q3, or position='q{index}' for all --joints. "
        "It may be repeated.",
    )
    add(
        "--rename",
        action="append",
        default=[],
        metavar="LOGGED=JOINT",
        help="Rename a logged joint. It may be repeated.",
    )
    add(
        "--state-topic",
        metavar="TOPIC",
        help="Take a bag's joint states from this topic, where several carry them.",
    )
    add("--command-topic", metavar="TOPIC", help="Take a bag's position targets from this topic.")
    add(
        "--topic",
        dest="topics",
        action="append",
        metavar="TOPIC",
        help="Besides a bag's joint topics, read only this one (default: all). It may be repeated.",
    )
    add(
        "--stamps",
        choices=("header", "received"),
        help="Use this one of a bag's two times (default: header).",
    )
    add("--episode", type=int, metavar="N", help="Read this episode of a LeRobot data set.")
    add("--angle-unit", choices=("rad", "deg"), help="Read a LeRobot data set's positions in this unit.")
    add(
        "--effort-unit",
        choices=("Nm", "A", "mA"),
        help="Read efforts that state no unit in this one. In A or mA, they are motor currents (default: Nm).",
    )
    add(
        "--torque-constant",
        metavar="K",
        help="Turn currents into efforts by this, in N·m/A at the joint: one number, one for each joint in the log's "
        "order, or NAME=VALUE pairs, with commas between (default: the deployment's).",
    )
    add("--start", type=float, metavar="S", help="Skip this many seconds of the log (default: 0).")
    add(
        "--end",
        type=float,
        metavar="S",
        help="Stop this many seconds after the log's beginning (default: at its end).",
    )


def column_map(args: argparse.Namespace) -> ColumnMap:
    """Return the map in `--map`, with the other flags laid over it."""
    data: Any = {}
    if args.map:
        data = read_yaml(args.map) or {}
    if isinstance(data, dict):  # `parse` explains what is wrong with anything else
        data.update({key: getattr(args, key) for key in _SETTINGS if getattr(args, key) is not None})
        if args.joints:
            data["joints"] = [name.strip() for name in args.joints.split(",") if name.strip()]
        if args.headings:
            data["headings"] = args.headings == "yes"
        if args.torque_constant:
            data["torque_constant"] = per_joint_data("--torque-constant", args.torque_constant)
        _add_pairs(data, "columns", "--column", args.column)
        _add_pairs(data, "rename", "--rename", args.rename)
    return parse(ColumnMap, data, Where(args.map or ""))


def read_log(path: Path, args: argparse.Namespace, deployment: Deployment | None = None) -> Recording:
    """Read one log as the flags say, and tell the user what the reader had to skip or assume.

    The deployment's torque constants give efforts to the joints that have only currents.
    """
    recording = read_recording(path, column_map(args))
    if deployment is not None:
        constants = zip(deployment.joints, deployment.limits.motors.torque_constant.tolist(), strict=True)
        recording = with_efforts(recording, dict(constants), "the deployment's")
    if advice := currents_advice(recording):
        recording = replace(recording, notes=(*recording.notes, advice))
    print_notes(path, recording)
    if args.start is None and args.end is None:
        return recording
    start = args.start or 0.0
    end = math.inf if args.end is None else args.end
    if not start < end:
        raise InputError(f"--start {start:g} must be before --end {end:g}")
    return recording.between(recording.start + start, recording.start + end)


def print_notes(path: Path, recording: Recording) -> None:
    """Tell the user what the reader of a log had to skip or assume."""
    for note in recording.notes:
        progress(f"note: {path}: {note}")


def _pair(flag: str, text: str) -> tuple[str, str]:
    left, _, right = text.partition("=")
    if not left.strip() or not right.strip():
        raise InputError(f"{flag} needs two names joined by '=', not '{text}'")
    return left.strip(), right.strip()


def _add_pairs(data: dict[str, Any], key: str, flag: str, texts: list[str]) -> None:
    if not texts:
        return
    mapping = data.setdefault(key, {})
    if isinstance(mapping, dict):
        mapping.update(_pair(flag, text) for text in texts)
