"""The flags that set a gap's targets."""

from __future__ import annotations

import argparse

from sim2real_ros.deployment.gap_targets import GapTargets
from sim2real_ros.inputs.errors import InputError, Where
from sim2real_ros.inputs.typed import parse
from sim2real_ros.inputs.yaml_file import parse_yaml


def add_target_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--end-effector",
        action="append",
        metavar="FRAME",
        help="a link or site; repeatable (default: the tool, or each limb's tip)",
    )
    parser.add_argument(
        "--target",
        action="append",
        default=[],
        metavar="FIGURE=VALUE",
        help="in SI units, such as end_effector_rmse=0.02, or null for no target; repeatable",
    )


def gap_targets(args: argparse.Namespace) -> GapTargets:
    given = {}
    for text in args.target:
        name, _, value = text.partition("=")
        if not value.strip():
            raise InputError(f"--target needs FIGURE=VALUE, not '{text}'")
        given[name.strip()] = parse_yaml(value, "--target")
    return parse(GapTargets, given, Where("--target"))
