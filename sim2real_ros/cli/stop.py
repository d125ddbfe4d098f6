"""End the run with a ramp down to the safe state, and print its verdict."""

from __future__ import annotations

import argparse

from sim2real_ros.cli.flags.operator import add_graph_arguments, answer, operator_from
from sim2real_ros.nodes.process import names


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `sim2real stop`."""
    add_graph_arguments(parser)


def run(args: argparse.Namespace) -> int:
    """Ask for an ordinary stop, and print the reply."""
    with operator_from(args) as operator:
        return answer(operator.call(names.STOP))
