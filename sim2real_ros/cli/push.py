"""Push the simulated robot of a running stack."""

from __future__ import annotations

import argparse

from sim2real_ros.cli.flags.operator import add_graph_arguments, answer, operator_from
from sim2real_ros.cli.flags.values import duration, number_list
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.nodes.simulation.disturbances import PUSH


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `sim2real push`."""
    add = parser.add_argument
    add(
        "--force",
        type=number_list,
        required=True,
        metavar="X,Y,Z",
        help="The force in N, in the world frame.",
    )
    add("--frame", help="The link to push (default: the base).")
    add("--seconds", type=duration, help="Push for this many seconds of simulated time (default: 0.2).")
    add_graph_arguments(parser)


def run(args: argparse.Namespace) -> int:
    """Ask the simulator for the push. Return 1 if it refuses."""
    if len(args.force) != 3:
        raise InputError(f"--force takes 3 values, not {len(args.force)}.")
    x, y, z = args.force
    fields = {"x": x, "y": y, "z": z, "frame": args.frame, "seconds": args.seconds}
    with operator_from(args) as operator:
        return answer(operator.call(PUSH, fields))
