"""What the commands that talk to a running stack share."""

from __future__ import annotations

import argparse
from pathlib import Path

from sim2real_ros.cli.flags.values import duration
from sim2real_ros.cli.terminal.output import printable
from sim2real_ros.gates.keeper import Reply
from sim2real_ros.nodes.clients.operator import Operator

MODES = ("shadow", "tethered", "powered")


def add_graph_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--namespace", default="", help="the robot's, if it has one")
    parser.add_argument(
        "--timeout", type=duration, default=10.0, help="s to wait for the stack (default: 10)"
    )


def add_key_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--key", type=Path, metavar="FILE", help="your private key, if the deployment lists keys"
    )


def operator_from(args: argparse.Namespace) -> Operator:
    return Operator(args.namespace, args.timeout)


def answer(reply: Reply) -> int:
    print(printable(reply.text), flush=True)
    return 0 if reply.ok else 1
