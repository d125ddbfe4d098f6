"""Train a residual or an adapter on the randomized twin, or a perception stage on randomized renders.

A residual corrects what all the randomized robots have in common. An adapter adds an encoder, which tells from
recent history which robot this is. The base policy stays as it is. If the result does not beat the base on
held-out robots, nothing is written, and it exits 1.

`vision` trains a stage that locates a body in a camera's image. In place of the deployment it also takes an
MJCF scene, or a folder that it wrote before, to train on, score or predict with. Besides its own flags it takes
-o, --seed, --json, and --ranges, which is then a file of the renders' ranges.
"""

from __future__ import annotations

import argparse
import dataclasses
import shlex
from pathlib import Path

from sim2real_ros.cli.flags.deployment import add_deployment_arguments, deployment_from
from sim2real_ros.cli.flags.goal import add_goal_flag
from sim2real_ros.cli.flags.study import add_range_arguments, chosen_ranges, new_case_runner
from sim2real_ros.cli.flags.values import count, number
from sim2real_ros.cli.flags.vision import add_vision_arguments, vision_flags
from sim2real_ros.cli.terminal.output import add_json_flag, print_json, print_table, progress
from sim2real_ros.inputs.errors import InputError, require
from sim2real_ros.inputs.text import one_line
from sim2real_ros.lab.train.derived import FILE
from sim2real_ros.lab.train.recipe import RANGES, Recipe
from sim2real_ros.lab.train.training import Training, train
from sim2real_ros.lab.trials.cases import Study

LARGEST_LATENT = 8  # by default
_TWIN_FLAGS = ("goal", "type", "latent", "calibration", "latency", "payload", "frame")  # not for vision
# The numbers of a `Recipe` that are flags of the same name: each one's parser, and its help.
_RECIPE_FLAGS = {
    "history": (count(2, 200), "An adapter's encoder sees this many policy steps"),
    "limit": (number(0.001, 1, "a share"), "The residual's bound, as a share of the effort limit"),
    "rise_time": (
        number(0.001, 100, "a number of seconds"),
        "The residual takes at least this many seconds from zero to its bound",
    ),
    "effort_penalty": (number(0, 1e3, "a weight"), "The weight of the residual's square in the loss"),
    "slew_penalty": (number(0, 1e6, "a weight"), "The weight of the square of its change in one step"),
    "rounds": (count(1, 100), "Run and fit this many times"),
    "episodes": (count(1, 100_000), "Run this many episodes in each round"),
    "seconds": (number(1, 600, "a number of seconds"), "Each episode lasts this many seconds"),
    "epochs": (count(2, 10_000), "Fit for this many epochs in each round"),
    "trials": (count(4, 100_000), "Score the result on this many held-out robots"),
    "seed": (count(0, 1_000_000), "The seed of the robots or renders, and of the first weights"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `sim2real train`."""
    add = parser.add_argument
    add("what", choices=("residual", "adapter", "vision"), help="What to train.")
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
    add(
        "--type",
        choices=("position", "velocity", "effort"),
        help="The command that the residual adds to (default: position if every joint has a kp, or else effort).",
    )
    add(
        "--latent",
        type=count(1, 256),
        help=f"The size of an adapter's latent (default: the number of joints, up to {LARGEST_LATENT}).",
    )
    for name, (kind, text) in _RECIPE_FLAGS.items():
        default = getattr(Recipe, name)
        add(f"--{name.replace('_', '-')}", type=kind, default=default, help=f"{text} (default: {default}).")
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
    deployment = deployment_from(args)
    recipe = _recipe(args, len(deployment.joints))
    study = Study(deployment, chosen_ranges(args, deployment), args.seconds, args.goal)
    result = train(new_case_runner(args, study), recipe, args.output, progress)
    if args.json:
        file = args.output / FILE if result.helps else None
        print_json({"passed": result.helps, **dataclasses.asdict(result), "deployment": file})
    else:
        _print(args, result)
    return 0 if result.helps else 1


def _refuse_foreign_flags(args: argparse.Namespace) -> None:
    defaults: dict[str, object] = dict.fromkeys(vision_flags())
    if args.what == "vision":
        defaults = {name: getattr(Recipe, name) for name in _RECIPE_FLAGS if name != "seed"}
        defaults |= dict.fromkeys(_TWIN_FLAGS)
    for name, default in defaults.items():
        if getattr(args, name) != default:
            raise InputError(f"`train {args.what}` takes no --{name.replace('_', '-')}.")


def _recipe(args: argparse.Namespace, joints: int) -> Recipe:
    latent = 0
    if args.what == "adapter":
        latent = args.latent or min(joints, LARGEST_LATENT)
    elif args.latent:
        raise InputError("Only an adapter has a --latent.")
    return Recipe(latent=latent, type=args.type, **{name: getattr(args, name) for name in _RECIPE_FLAGS})


def _print(args: argparse.Namespace, result: Training) -> None:
    rows = [(f"{args.trials} held-out robots", "pass", "task error", "missing effort")]
    for name, score in (("base", result.before), (f"with the {args.what}", result.after)):
        error = "–" if score.error is None else f"{score.error:.3g}"
        rows.append((name, f"{score.success:.0%}", error, f"{score.missing_effort:.1%}"))
    print_table(rows)
    if not result.helps:
        print(
            "It does not beat the base, so nothing is written. Try more --episodes, or a larger --slew-penalty."
        )
        return
    words = ["sim2real", "stress", str(args.output / FILE), "--ranges", str(args.output / RANGES)]
    print(one_line(f"It starts in shadow, like any new policy. Next: {shlex.join(words)}"))
