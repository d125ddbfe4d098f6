"""The flag of the commands that join the user's ROS graph."""

from __future__ import annotations

import argparse


def add_ros_arguments(parser: argparse.ArgumentParser) -> None:
    """Add `--ros-args`. `main` splits its words off by ROS's rules, and applies their `__ns` to `--namespace`."""
    parser.add_argument(
        "--ros-args",
        nargs=argparse.REMAINDER,
        default=(),
        metavar="…",
        help="Pass what follows to ROS, such as `-r __ns:=/left`, `-r from:=to` or `-p name:=value`.",
    )
