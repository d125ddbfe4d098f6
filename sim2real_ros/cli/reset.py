"""Clear a latched stop, once its cause is gone. Nothing moves until the next `start`."""

from __future__ import annotations

import argparse

from sim2real_ros.cli.flags.operator import add_graph_arguments, answer, operator_from
from sim2real_ros.nodes.process import names

_SETTLE_TIME = 0.2  # s for the supervisor to see a robot that was put back


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `sim2real reset`."""
    parser.add_argument(
        "--stand-up", action="store_true", help="First put a simulated robot back at its start."
    )
    add_graph_arguments(parser)


def run(args: argparse.Namespace) -> int:
    """Ask for the reset. Return 1 if it is refused."""
    with operator_from(args) as operator:
        if args.stand_up:
            if answer(operator.call(names.STAND_UP)) != 0:
                return 1
            stood_at = operator.status()["time"]
            operator.wait_for(lambda status: status["time"] - stood_at > _SETTLE_TIME)
        return answer(operator.call(names.RESET))
