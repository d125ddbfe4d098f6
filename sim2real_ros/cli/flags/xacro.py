"""`--xacro-arg`, for commands that take a bare robot model."""

from __future__ import annotations

import argparse

from sim2real_ros.inputs.errors import InputError
from sim2real_ros.robot.xacro_file import is_xacro


def add_xacro_flag(parser: argparse.ArgumentParser) -> None:
    """Add `--xacro-arg`, for a command that takes a bare robot model. `xacro_arguments` reads it."""
    parser.add_argument(
        "--xacro-arg",
        type=_named_value,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="Give this argument to the xacro file of --robot. It may be repeated.",
    )


def xacro_arguments(args: argparse.Namespace) -> dict[str, str]:
    """Return the values of `--xacro-arg` by name. Raise if a name repeats, or the robot is no xacro file."""
    arguments: dict[str, str] = {}
    for name, value in args.xacro_arg:
        if name in arguments:
            raise InputError(f"--xacro-arg gives '{name}' twice.")
        arguments[name] = value
    if arguments and (args.robot is None or not is_xacro(args.robot)):
        raise InputError("--xacro-arg needs a xacro file as --robot.")
    return arguments


def _named_value(text: str) -> tuple[str, str]:
    """Parse NAME=VALUE, or xacro's own NAME:=VALUE."""
    name, equals, value = text.partition("=")
    name = name.removesuffix(":").strip()
    if not name or not equals:
        raise argparse.ArgumentTypeError(f"'{text}' is not NAME=VALUE")
    return name, value
