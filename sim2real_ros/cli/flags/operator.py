"""What the commands that talk to a running stack share."""

from __future__ import annotations

import argparse
from pathlib import Path

from sim2real_ros.cli.flags.ros import add_ros_arguments
from sim2real_ros.cli.flags.values import duration
from sim2real_ros.cli.terminal.output import printable
from sim2real_ros.deployment.policy_entries import MAIN
from sim2real_ros.gates.keeper import Reply
from sim2real_ros.nodes.clients.operator import Operator

MODES = ("shadow", "tethered", "powered")
TIMEOUT = 10.0  # s


def add_namespace_argument(parser: argparse.ArgumentParser) -> None:
    """Add `--namespace`, and `--ros-args`, which can set it too."""
    parser.add_argument("--namespace", default="", help="The robot's ROS namespace (default: none).")
    add_ros_arguments(parser)


def add_graph_arguments(parser: argparse.ArgumentParser, default_wait: str = "") -> None:
    """Add the flags that say where the stack is, and how long to wait for it.

    A command with a default wait of its own describes it in `default_wait`, and gets None without the flag.
    """
    add_namespace_argument(parser)
    parser.add_argument(
        "--timeout",
        type=duration,
        default=None if default_wait else TIMEOUT,
        metavar="S",
        help=f"Wait this many seconds for the stack (default: {default_wait or format(TIMEOUT, 'g')}).",
    )


def add_key_argument(parser: argparse.ArgumentParser) -> None:
    """Add `--key`."""
    parser.add_argument(
        "--key",
        type=Path,
        metavar="FILE",
        help="Sign with this private key. It is needed if the deployment lists keys.",
    )


def add_use_argument(parser: argparse.ArgumentParser) -> None:
    """Add `--use`."""
    parser.add_argument(
        "--use",
        default=MAIN,
        metavar="NAME",
        help="Do it for this one of the deployment's `policies` (default: the main one).",
    )


def operator_from(args: argparse.Namespace) -> Operator:
    """Join the graph that the arguments of `add_graph_arguments` name."""
    return Operator(args.namespace, args.timeout or TIMEOUT, ros_args=args.ros_args)


def answer(reply: Reply) -> int:
    """Print the stack's reply, and return the exit code that it stands for."""
    print(printable(reply.text), flush=True)
    return 0 if reply.ok else 1
