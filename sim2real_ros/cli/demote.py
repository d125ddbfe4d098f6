"""Lower the clearance, and stop any run. The way back up is new runs and a new approval."""

from __future__ import annotations

import argparse

from sim2real_ros.cli.flags.operator import MODES, add_graph_arguments, answer, operator_from
from sim2real_ros.nodes.process import names


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("mode", nargs="?", choices=MODES[:2], help="default: one gate down")
    parser.add_argument("--operator", default="", metavar="NAME")
    parser.add_argument("--reason", default="", help="for the ledger")
    add_graph_arguments(parser)


def run(args: argparse.Namespace) -> int:
    with operator_from(args) as operator:
        return answer(
            operator.call(names.DEMOTE, {"mode": args.mode, "operator": args.operator, "reason": args.reason})
        )
