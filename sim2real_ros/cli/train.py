"""Train a residual, an adapter or a delay predictor on the randomized twin, or a perception stage on renders.

A residual corrects what all the randomized robots have in common. An adapter adds an encoder, which tells from
recent history which robot this is. The base policy stays as it is. If the result does not beat the base on
held-out robots, nothing is written, and it exits 1.

A `predictor` carries a late state forward through the commands already sent, for any delay up to --delay. It too
is written only if it helps. Besides its own flags it takes -o, --goal, --episodes, --seconds, --trials, --seed,
--json and those of the ranges.

`vision` trains a stage that locates a body in a camera's image. In place of the deployment it also takes an
MJCF scene, or a folder that it wrote before, to train on, score or predict with. Besides its own flags it takes
-o, --seed, --json, and --ranges, which is then a file of the renders' ranges.
"""

from __future__ import annotations

import argparse
from pathlib import Path

from sim2real_ros.cli._train_predictor import (
    PREDICTOR_FLAGS,
    SHARED_FLAGS,
    add_predictor_arguments,
    run_predictor,
)
from sim2real_ros.cli._train_residual import METHOD_FLAGS, RECIPE_FLAGS, add_residual_arguments, run_residual
from sim2real_ros.cli.flags.deployment import add_deployment_arguments
from sim2real_ros.cli.flags.goal import add_goal_flag
from sim2real_ros.cli.flags.study import add_range_arguments
from sim2real_ros.cli.flags.vision import add_vision_arguments, vision_flags
from sim2real_ros.cli.terminal.output import add_json_flag
from sim2real_ros.inputs.errors import InputError, require
from sim2real_ros.lab.train.recipe import Recipe

_TWIN_FLAGS = ("goal", "type", "latent", "calibration", "latency", "payload", "frame")  # not for vision


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `sim2real train`."""
    add = parser.add_argument
    add("what", choices=("residual", "adapter", "predictor", "vision"), help="What to train.")
    add_deployment_arguments(parser)
    add(
        "-o",
        "--output",
        type=Path,
        default=Path("trained"),
        metavar="DIR",
        help="Write to this new folder (default: trained).",
    )
    add_goal_flag(parser, "The policy's goal in every run (default: each run draws its own).")
    add_residual_arguments(parser)
    add_predictor_arguments(parser)
    add_range_arguments(parser)
    add_vision_arguments(parser)
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    """Train, and print the scores. Return 1 if the result does not beat the base."""
    _refuse_foreign_flags(args)
    if args.what == "vision":
        for module in ("cv2", "PIL", "scipy"):
            require(module, "vision")
        from sim2real_ros.cli._train_vision import run_vision  # here, since it needs those

        return run_vision(args)
    if args.what == "predictor":
        return run_predictor(args)
    return run_residual(args)


def _refuse_foreign_flags(args: argparse.Namespace) -> None:
    defaults: dict[str, object] = dict.fromkeys(vision_flags())
    if args.what == "vision":
        defaults = {name: getattr(Recipe, name) for name in RECIPE_FLAGS if name != "seed"}
        defaults |= dict.fromkeys(_TWIN_FLAGS)
    if args.what not in ("residual", "adapter"):
        defaults |= dict.fromkeys(METHOD_FLAGS)
    if args.what == "predictor":
        defaults |= {name: getattr(Recipe, name) for name in RECIPE_FLAGS if name not in SHARED_FLAGS}
        defaults |= dict.fromkeys(("type", "latent"))
    else:
        defaults |= dict.fromkeys(PREDICTOR_FLAGS)
    for name, default in defaults.items():
        if getattr(args, name) != default:
            raise InputError(f"`train {args.what}` takes no --{name.replace('_', '-')}.")
