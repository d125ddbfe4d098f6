"""Push the simulated robot of a running stack."""

from __future__ import annotations

import argparse

from sim2real_ros.cli.flags.operator import add_graph_arguments, answer, operator_from
from sim2real_ros.cli.flags.values import duration, number_list
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.nodes.simulation.disturbances import PUSH


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--force", type=number_list, required=True, metavar="X,Y,Z", help="N, in the world frame"
    )
    parser.add_argument("--frame", help="the link to push (default: the base)")
    parser.add_argument("--seconds", type=duration, help="of simulated time (default: 0.2)")
    add_graph_arguments(parser)


def run(args: argparse.Namespace) -> int:
    if len(args.force) != 3:
        raise InputError(f"--force takes 3 values, not {len(args.force)}.")
    fields = {**dict(zip("xyz", args.force, strict=True)), "frame": args.frame, "seconds": args.seconds}
    with operator_from(args) as operator:
        return answer(operator.call(PUSH, fields))
