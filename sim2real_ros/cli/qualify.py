"""Gather all that the next gate lacks, and stop at the approval.

It runs `check`, `drill` and `stress` if their results are missing. With a stack up, it then makes the runs, on goals
that cover the range. A run that moves the robot is first tried in simulation, and waits for you to confirm the support.
The first failure ends it. It never approves, and exits 1 unless the gate is ready for that.

A running stack settles the back end and the home folder.
"""

from __future__ import annotations

import argparse
import shlex
import subprocess
import sys
from pathlib import Path

from sim2real_ros.cli.flags.deployment import add_deployment_arguments, add_home_argument, use_plugins
from sim2real_ros.cli.flags.operator import (
    TIMEOUT,
    add_graph_arguments,
    add_key_argument,
    add_use_argument,
    operator_from,
)
from sim2real_ros.cli.flags.values import duration, number_list
from sim2real_ros.cli.terminal.output import printable
from sim2real_ros.cli.terminal.questions import ask
from sim2real_ros.deployment.policy_entries import MAIN
from sim2real_ros.lab.qualify.checks import Command
from sim2real_ros.lab.qualify.gathering import gather
from sim2real_ros.lab.qualify.rehearsal import CannotQualify
from sim2real_ros.lab.qualify.runs import Dialogue, RunOptions
from sim2real_ros.lab.qualify.subject import Subject

GLANCE = 1.0  # s. The gate manager must run on this computer, and a stack that is found later is still used.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `sim2real qualify`."""
    add_deployment_arguments(parser, hardware=True)
    add_home_argument(parser)
    add = parser.add_argument
    add(
        "--no-runs",
        action="store_true",
        help="Gather only the checks, and exit 0 if those that were made pass.",
    )
    add(
        "--goal",
        type=number_list,
        action="append",
        default=[],
        metavar="N,…",
        help="Use this goal (default: choose them). Repeat it for goals that are used in turn.",
    )
    add("--seconds", type=duration, help="Each run lasts this long (default: as `review --json` suggests).")
    add("--no-rehearsal", action="store_true", help="Do not first try each moving run in simulation.")
    add("--support-confirmed", action="store_true", help="Do not ask before each run. Refused on hardware.")
    add("--operator", default="", metavar="NAME", help="Your name, for the ledger.")
    add_key_argument(parser)
    add_use_argument(parser)
    add_graph_arguments(parser, f"{TIMEOUT:g}, or {GLANCE:g} if this computer runs none of its processes")


def run(args: argparse.Namespace) -> int:
    """Gather the evidence, and print the review. Return 1 if the gate still lacks any."""
    use_plugins(args)
    if args.use == MAIN:
        subject = Subject(args.deployment, args.policy, args.robot, args.backend, args.home, args.namespace)
    else:  # --policy replaces only the main one
        path = Path(f"{args.deployment}:{args.use}")
        subject = Subject(path, None, args.robot, args.backend, args.home, args.namespace)
    subject.load()  # a mistake in the files need not wait for the graph
    options = None
    if not args.no_runs:
        rehearse = not args.no_rehearsal
        options = RunOptions(
            args.goal, args.seconds, rehearse, args.support_confirmed, args.operator, args.key
        )
    with operator_from(args) as operator:
        try:
            dialogue = Dialogue(_say, ask)
            return (
                0 if gather(operator, subject, options, dialogue, _run_command, args.timeout or GLANCE) else 1
            )
        except CannotQualify as error:
            _say(str(error))
            return 1


def _say(text: str) -> None:
    print(printable(text), flush=True)


def _run_command(command: Command) -> None:
    """Run another command in a process of its own, since a drill has a ROS graph of its own."""
    _say(f"\n$ sim2real {shlex.join(command)}")
    code = subprocess.run(
        [sys.executable, "-m", "sim2real_ros", *command], stdin=subprocess.DEVNULL
    ).returncode
    if code:
        raise CannotQualify(f"\n`sim2real {command[0]}` did not pass, so nothing more was gathered.")
