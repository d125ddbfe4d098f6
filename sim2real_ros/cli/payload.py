"""Hang a point mass on the simulated robot of a running stack."""

from __future__ import annotations

import argparse

from sim2real_ros.cli.flags.operator import add_graph_arguments, answer, operator_from
from sim2real_ros.nodes.simulation.disturbances import PAYLOAD


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `sim2real payload`."""
    parser.add_argument("mass", type=float, help="The mass in kg. 0 takes it off.")
    parser.add_argument("--frame", help="The link that carries it (default: the base).")
    add_graph_arguments(parser)


def run(args: argparse.Namespace) -> int:
    """Ask the simulator for the payload. Return 1 if it refuses."""
    with operator_from(args) as operator:
        return answer(operator.call(PAYLOAD, {"mass": args.mass, "frame": args.frame}))
