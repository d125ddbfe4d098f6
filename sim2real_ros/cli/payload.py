"""Hang a point mass on the simulated robot of a running stack."""

from __future__ import annotations

import argparse

from sim2real_ros.cli.flags.operator import add_graph_arguments, answer, operator_from
from sim2real_ros.nodes.simulation.disturbances import PAYLOAD


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("mass", type=float, help="kg; 0 takes it off")
    parser.add_argument("--frame", help="the link that carries it (default: the base)")
    add_graph_arguments(parser)


def run(args: argparse.Namespace) -> int:
    with operator_from(args) as operator:
        return answer(operator.call(PAYLOAD, {"mass": args.mass, "frame": args.frame}))
