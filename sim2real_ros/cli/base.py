"""Write a deployment with a plain base controller for an arm.

The base is PD control with gravity compensation, whose goal is joint positions, or it follows a trajectory.
`sim2real train` adds a residual to either.
"""

from __future__ import annotations

import argparse
from pathlib import Path

from sim2real_ros.cli.flags.deployment import add_deployment_arguments, deployment_from
from sim2real_ros.cli.flags.logs import add_log_flags, read_log
from sim2real_ros.cli.flags.values import number
from sim2real_ros.inputs.text import one_line
from sim2real_ros.lab.train.bases import write_base


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `sim2real base`."""
    add_deployment_arguments(parser)
    add = parser.add_argument
    add(
        "-o",
        "--output",
        type=Path,
        default=Path("base"),
        metavar="DIR",
        help="Write to this new folder (default: base).",
    )
    add(
        "--trajectory",
        type=Path,
        metavar="LOG",
        help="Follow this log's commands, or else its positions (default: PD control to a goal).",
    )
    add(
        "--reach",
        type=number(0.001, 100, "a distance"),
        default=0.3,
        metavar="RAD",
        help="How far a PD goal may be from the default pose, in rad (default: %(default)s).",
    )
    add(
        "--no-gravity",
        action="store_true",
        help="Compensate no gravity, for an arm whose own controller carries its weight.",
    )
    add_log_flags(parser)


def run(args: argparse.Namespace) -> int:
    """Write the base's deployment, and print its path."""
    trajectory = read_log(args.trajectory, args) if args.trajectory else None
    file = write_base(deployment_from(args), args.output, trajectory, args.reach, not args.no_gravity)
    print(one_line(f"wrote {file}"))
    return 0
