"""The arguments that name a deployment."""

from __future__ import annotations

import argparse
import os
from pathlib import Path

from sim2real_ros.deployment.loading import HARDWARE, SIMULATORS, Deployment, load_deployment
from sim2real_ros.examples import example_path
from sim2real_ros.policy.terms import PLUGINS_VARIABLE


def add_file_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--policy", type=Path, metavar="ONNX", help="use this policy, not the one named")
    parser.add_argument(
        "--robot", type=Path, metavar="MODEL", help="use this URDF or MJCF, not the one named"
    )
    parser.add_argument(
        "--plugin",
        type=Path,
        action="append",
        default=[],
        metavar="PY",
        help="load your own observation terms",
    )


def add_deployment_arguments(parser: argparse.ArgumentParser, hardware: bool = False) -> None:
    parser.add_argument("deployment", type=example_path, help="a deployment file, or example:arm")
    add_file_arguments(parser)
    backends = (*SIMULATORS, HARDWARE) if hardware else SIMULATORS
    parser.add_argument("--backend", choices=backends, default=SIMULATORS[0], help="default: %(default)s")


def add_home_argument(parser: argparse.ArgumentParser) -> None:
    help_text = "where ledgers, logs and checks go (default: $SIM2REAL_HOME, or ~/.local/state/sim2real)"
    parser.add_argument("--home", type=Path, metavar="DIR", help=help_text)


def use_plugins(args: argparse.Namespace) -> None:
    """By the environment, so that child processes load them too."""
    files = [
        *os.environ.get(PLUGINS_VARIABLE, "").split(os.pathsep),
        *(str(p.resolve()) for p in args.plugin),
    ]
    os.environ[PLUGINS_VARIABLE] = os.pathsep.join(dict.fromkeys(filter(None, files)))


def deployment_from(args: argparse.Namespace) -> Deployment:
    use_plugins(args)
    return load_deployment(args.deployment, args.policy, args.robot, args.backend)
