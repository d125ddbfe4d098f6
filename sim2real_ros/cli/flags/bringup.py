"""The arguments that say how a deployment's processes run."""

from __future__ import annotations

import argparse

from sim2real_ros.cli.flags.deployment import add_deployment_arguments, add_home_argument
from sim2real_ros.nodes.bringup.processes import Bringup


def add_bringup_arguments(parser: argparse.ArgumentParser) -> None:
    add_deployment_arguments(parser, hardware=True)
    add_home_argument(parser)
    parser.add_argument("--namespace", default="", help="for more than one robot on a graph")
    parser.add_argument(
        "--lockstep", action="store_true", help="simulate on the simulator's clock, as fast as it goes"
    )


def bringup_from(args: argparse.Namespace) -> Bringup:
    return Bringup(
        args.deployment,
        args.backend,
        args.policy,
        args.robot,
        args.home,
        args.namespace,
        args.lockstep,
        tuple(args.plugin),
    )
