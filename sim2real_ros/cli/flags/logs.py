"""The flags of every command that reads users' logs."""

from __future__ import annotations

import argparse
import math
from pathlib import Path
from typing import Any

from sim2real_ros.cli.terminal.output import progress
from sim2real_ros.inputs.errors import InputError, Where
from sim2real_ros.inputs.typed import parse
from sim2real_ros.inputs.yaml_file import read_yaml
from sim2real_ros.logs import ColumnMap, read_recording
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
)


def add_log_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading logs")
    add = group.add_argument
    add("--map", type=Path, metavar="YAML", help="a column map; the flags below override it")
    add("--time", metavar="COLUMN", help="the time column of a CSV file")
    add("--time-unit", choices=("s", "ms", "us", "ns"), help="the unit of the stamps (default: s)")
    add("--rate", type=float, metavar="HZ", help="the sampling rate of a log without stamps")
    add("--joints", metavar="A,B,…", help="joint names in the log's order, where it only numbers them")
    add(
        "--column",
        action="append",
        default=[],
        metavar="OURS=THEIRS",
        help="such as knee.position=q3, or position='q{index}' for all --joints; repeatable",
    )
    add("--rename", action="append", default=[], metavar="LOGGED=JOINT", help="rename a joint; repeatable")
    add("--state-topic", metavar="TOPIC", help="a bag's joint states, where several topics carry them")
    add("--command-topic", metavar="TOPIC", help="a bag's position targets")
    add("--topic", dest="topics", action="append", help="besides joint topics, read only these; repeatable")
    add("--stamps", choices=("header", "received"), help="which of a bag's times to use (default: header)")
    add("--episode", type=int, metavar="N", help="the episode of a LeRobot data set")
    add("--angle-unit", choices=("rad", "deg"), help="the unit of a LeRobot data set's positions")
    add("--start", type=float, metavar="S", help="skip this many seconds")
    add("--end", type=float, metavar="S", help="stop this many seconds after the log's beginning")


def column_map(args: argparse.Namespace) -> ColumnMap:
    data: Any = (read_yaml(args.map) if args.map else None) or {}
    if isinstance(data, dict):
        data.update({key: getattr(args, key) for key in _SETTINGS if getattr(args, key) is not None})
        if args.joints:
            data["joints"] = [name.strip() for name in args.joints.split(",") if name.strip()]
        for key, flag, pairs in (("columns", "--column", args.column), ("rename", "--rename", args.rename)):
            if pairs and isinstance(data.setdefault(key, {}), dict):
                data[key].update(_pair(flag, text) for text in pairs)
    return parse(ColumnMap, data, Where(args.map or ""))


def read_log(path: Path, args: argparse.Namespace) -> Recording:
    """Read one log as the flags say, and tell the user what the reader had to skip or assume."""
    recording = read_recording(path, column_map(args))
    print_notes(path, recording)
    if args.start is None and args.end is None:
        return recording
    start = args.start or 0.0
    end = math.inf if args.end is None else args.end
    if not start < end:
        raise InputError(f"--start {start:g} must be before --end {end:g}")
    return recording.between(recording.start + start, recording.start + end)


def print_notes(path: Path, recording: Recording) -> None:
    for note in recording.notes:
        progress(f"note: {path}: {note}")


def _pair(flag: str, text: str) -> tuple[str, str]:
    left, _, right = text.partition("=")
    if not left.strip() or not right.strip():
        raise InputError(f"{flag} needs two names joined by '=', not '{text}'")
    return left.strip(), right.strip()
