"""Clear a latched stop, once its cause is gone. Nothing moves until the next `start`."""

from __future__ import annotations

import argparse

from sim2real_ros.cli.flags.operator import add_graph_arguments, answer, operator_from
from sim2real_ros.nodes.process import names


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--stand-up", action="store_true", help="first put a simulated robot back at its start"
    )
    add_graph_arguments(parser)


def run(args: argparse.Namespace) -> int:
    with operator_from(args) as operator:
        if args.stand_up:
            if answer(operator.call(names.STAND_UP)):
                return 1
            stood = operator.status()["time"]
            operator.wait_for(lambda status: status["time"] - stood > 0.2)  # until the supervisor has seen it
        return answer(operator.call(names.RESET))
