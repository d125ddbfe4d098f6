"""`sim2real train residual` and `train adapter`: from their flags to a recipe, and from the result to the terminal."""

from __future__ import annotations

import argparse
import dataclasses
import shlex
from typing import TYPE_CHECKING

from sim2real_ros.cli.flags.deployment import deployment_from
from sim2real_ros.cli.flags.study import chosen_ranges, new_case_runner
from sim2real_ros.cli.flags.values import count, number
from sim2real_ros.cli.terminal.output import print_json, print_table, progress
from sim2real_ros.inputs.errors import InputError, require
from sim2real_ros.inputs.text import one_line
from sim2real_ros.lab.train.derived import FILE
from sim2real_ros.lab.train.ppo.budget import DEFAULT_TIMESTEPS, Budget
from sim2real_ros.lab.train.recipe import IMITATION_ONLY, RANGES, Recipe
from sim2real_ros.lab.train.training import Training, train
from sim2real_ros.lab.trials.cases import Study

if TYPE_CHECKING:
    from sim2real_ros.lab.train.ppo.training import PpoTraining

LARGEST_LATENT = 8  # by default
METHOD_FLAGS = ("method", "timesteps", "minutes")  # each defaults to None
# The numbers of a `Recipe` that are flags of the same name: each one's parser, and its help.
RECIPE_FLAGS = {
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


def add_residual_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the flags of a residual and of an adapter."""
    add = parser.add_argument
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
    for name, (kind, text) in RECIPE_FLAGS.items():
        default = getattr(Recipe, name)
        add(f"--{name.replace('_', '-')}", type=kind, default=default, help=f"{text} (default: {default}).")
    add = parser.add_argument_group("residual: the method").add_argument
    add(
        "--method",
        choices=("imitation", "ppo"),
        help="Imitate the nominal model, or optimize the task's reward with PPO (default: imitation).",
    )
    add(
        "--timesteps",
        type=count(1, 100_000_000),
        metavar="N",
        help=f"PPO learns from this many policy steps (default: {DEFAULT_TIMESTEPS}, unless --minutes is given).",
    )
    add("--minutes", type=number(0.001, 1e5, "a number of minutes"), help="PPO learns for at most this long.")


def run_residual(args: argparse.Namespace) -> int:
    """Train, and print the scores. Return 1 if the result does not beat the base."""
    _refuse_other_methods_flags(args)
    deployment = deployment_from(args)
    recipe = _recipe(args, len(deployment.joints))
    study = Study(deployment, chosen_ranges(args, deployment), args.seconds, args.goal)
    runner = new_case_runner(args, study)
    if args.method == "ppo":
        return _run_ppo(args, runner.study, recipe)
    result = train(runner, recipe, args.output, progress)
    if args.json:
        file = args.output / FILE if result.helps else None
        print_json({"passed": result.helps, **dataclasses.asdict(result), "deployment": file})
    else:
        _print(args, result)
    return 0 if result.helps else 1


def _refuse_other_methods_flags(args: argparse.Namespace) -> None:
    if args.method != "ppo":
        for name in ("timesteps", "minutes"):
            if getattr(args, name) is not None:
                raise InputError(f"--{name} is PPO's budget, so it needs --method ppo.")
        return
    if args.what == "adapter":
        raise InputError("PPO trains no adapter, whose latent comes from the teacher. Use `train residual`.")
    for name in IMITATION_ONLY:
        if getattr(args, name) not in (None, getattr(Recipe, name)):
            raise InputError(f"--method ppo takes no --{name}. Its budget is --timesteps or --minutes.")


def _run_ppo(args: argparse.Namespace, study: Study, recipe: Recipe) -> int:
    for module in ("stable_baselines3", "onnx", "scipy"):
        require(module, "ppo")
    from sim2real_ros.lab.train.ppo.training import train_ppo  # here, since it imports PyTorch

    result = train_ppo(study, recipe, Budget(args.timesteps, args.minutes), args.output, progress)
    if args.json:
        file = args.output / FILE if result.helps else None
        figures = {"method": "ppo", **dataclasses.asdict(result), "shortfall": result.shortfall}
        print_json({"passed": result.helps, **figures, "deployment": file})
    else:
        _print_ppo(args, result)
    return 0 if result.helps else 1


def _recipe(args: argparse.Namespace, joints: int) -> Recipe:
    latent = 0
    if args.what == "adapter":
        latent = args.latent or min(joints, LARGEST_LATENT)
    elif args.latent:
        raise InputError("Only an adapter has a --latent.")
    return Recipe(latent=latent, type=args.type, **{name: getattr(args, name) for name in RECIPE_FLAGS})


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
    _print_next_step(args)


def _print_ppo(args: argparse.Namespace, result: PpoTraining) -> None:
    rows = [(f"{args.trials} held-out robots", "pass", "task error", "trips", "falls")]
    for name, score in (("base", result.before), ("with the residual", result.after)):
        error = "–" if score.error is None else f"{score.error:.3g}"
        rows.append((name, f"{score.success:.0%}", error, str(score.trips), str(score.falls)))
    print_table(rows)
    if result.chosen and result.error_change is not None:
        print(
            f"The checkpoint at {result.chosen} of {result.steps} steps changes the error by "
            f"{result.error_change:+.3g} ± {result.error_margin:.2g} (95% interval)."
        )
    if result.helps:
        _print_next_step(args)
    else:
        print(f"It does not beat the base, so nothing is written. {result.shortfall}")
        budget = "--timesteps" if args.minutes is None else "--minutes"
        print(f"Try more {budget}, or more --trials to show a small gain.")
        if 2 * (result.before.trips + result.before.falls) >= args.trials:
            print(
                "The base itself trips or falls on half of these robots or more. `sim2real stress` shows why. "
                "If it is their delay, give your robot's own with --latency."
            )


def _print_next_step(args: argparse.Namespace) -> None:
    words = ["sim2real", "stress", str(args.output / FILE), "--ranges", str(args.output / RANGES)]
    print(one_line(f"It starts in shadow, like any new policy. Next: {shlex.join(words)}"))
