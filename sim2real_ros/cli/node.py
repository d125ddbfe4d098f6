"""Run one of a deployment's processes. `up` and the launch files do this for you."""

from __future__ import annotations

import argparse

from sim2real_ros.cli.flags.bringup import add_bringup_arguments, bringup_from
from sim2real_ros.nodes.bringup.lifetime import run_role
from sim2real_ros.nodes.bringup.processes import ROLES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `sim2real node`."""
    parser.add_argument("role", choices=ROLES, help="The process to run.")
    add_bringup_arguments(parser)


def run(args: argparse.Namespace) -> int:
    """Run the process until it is told to end, and return its exit code."""
    return run_role(args.role, bringup_from(args))
