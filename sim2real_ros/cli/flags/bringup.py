"""The arguments that say how a deployment's processes run."""

from __future__ import annotations

import argparse

from sim2real_ros.cli.flags.deployment import (
    add_deployment_arguments,
    add_home_argument,
)
from sim2real_ros.cli.flags.ros import add_ros_arguments
from sim2real_ros.nodes.bringup.processes import Bringup


def add_bringup_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the deployment, and the flags that say where and on which clock its processes run."""
    add_deployment_arguments(parser, hardware=True)
    add_home_argument(parser)
    parser.add_argument(
        "--namespace",
        default="",
        help="Run in this ROS namespace, to have several robots on one graph (default: none).",
    )
    parser.add_argument(
        "--lockstep", action="store_true", help="Run on the simulator's clock, as fast as it goes."
    )
    add_ros_arguments(parser)


def bringup_from(args: argparse.Namespace) -> Bringup:
    """Return what the arguments of `add_bringup_arguments` ask for."""
    return Bringup(
        args.deployment,
        args.backend,
        args.policy,
        args.robot,
        args.home,
        args.namespace,
        args.lockstep,
        tuple(args.plugin),
        args.ros_args,
    )


def private_bringup_from(args: argparse.Namespace) -> Bringup:
    """Return the deployment's processes for a private graph, from the arguments that name a deployment."""
    return Bringup(args.deployment, args.backend, args.policy, args.robot, plugins=tuple(args.plugin))
