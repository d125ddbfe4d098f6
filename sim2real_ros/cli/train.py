"""Train a bounded residual, or an adapter, on the randomized twin, and write the deployment that runs it.

A residual corrects what all the drawn robots have in common. An adapter adds an encoder, which tells from
recent history which robot this is. The base policy stays as it is. If the result does not beat the base on
held-out robots, nothing is written, and it exits 1.
"""

from __future__ import annotations

import argparse
import dataclasses
import shlex
from pathlib import Path

from sim2real_ros.cli.flags.deployment import add_deployment_arguments, deployment_from
from sim2real_ros.cli.flags.goal import add_goal_flag
from sim2real_ros.cli.flags.study import add_range_arguments, chosen_ranges, count, new_rig, number
from sim2real_ros.cli.terminal.output import add_json_flag, print_json, print_table, progress
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.inputs.text import one_line
from sim2real_ros.lab.train.derived import FILE
from sim2real_ros.lab.train.recipe import RANGES, Recipe
from sim2real_ros.lab.train.training import train
from sim2real_ros.lab.trials.cases import Study

LARGEST_LATENT = 8  # by default


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("what", choices=("residual", "adapter"))
    add_deployment_arguments(parser)
    add = parser.add_argument
    add(
        "-o",
        "--output",
        type=Path,
        default=Path("trained"),
        metavar="DIR",
        help="a new folder (default: trained)",
    )
    add_goal_flag(parser, "the policy's goal in every run (default: each run draws its own)")
    add(
        "--type",
        choices=("position", "velocity", "effort"),
        help="default: position, if every joint has a kp",
    )
    add(
        "--latent",
        type=count(1, 256),
        help=f"an adapter's size (default: the joints, up to {LARGEST_LATENT})",
    )
    for name, kind, text in (
        ("history", count(2, 200), "policy steps that an adapter's encoder sees"),
        ("limit", number(0.001, 1, "a share"), "the residual's bound, as a share of the effort limit"),
        ("rise_time", number(0.001, 100, "a number of seconds"), "its slew bound: s from zero to the limit"),
        ("effort_penalty", number(0, 1e3, "a weight"), "on the residual's square"),
        ("slew_penalty", number(0, 1e6, "a weight"), "on the square of its change in a step"),
        ("rounds", count(1, 100), "of running and fitting"),
        ("episodes", count(1, 100_000), "in each round"),
        ("seconds", number(1, 600, "a number of seconds"), "of each episode"),
        ("epochs", count(2, 10_000), "in each round"),
        ("trials", count(4, 100_000), "held-out robots"),
        ("seed", count(0, 1_000_000), "of the robots and the first weights"),
    ):
        default = getattr(Recipe, name)
        add(f"--{name.replace('_', '-')}", type=kind, default=default, help=f"{text} (default: {default})")
    add_range_arguments(parser)
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    deployment = deployment_from(args)
    if args.what == "residual" and args.latent:
        raise InputError("Only an adapter has a --latent.")
    args.latent = 0 if args.what == "residual" else args.latent or min(len(deployment.joints), LARGEST_LATENT)
    recipe = Recipe(**{name: value for name, value in vars(args).items() if name in vars(Recipe())})
    rig = new_rig(args, Study(deployment, chosen_ranges(args, deployment), args.seconds, args.goal))
    result = train(rig, recipe, args.output, progress)
    file = args.output / FILE
    if args.json:
        print_json(
            {
                "passed": result.helps,
                **dataclasses.asdict(result),
                "deployment": file if result.helps else None,
            }
        )
        return 0 if result.helps else 1
    rows = [(f"{recipe.trials} held-out robots", "pass", "task error", "missing effort")]
    for name, score in (("base", result.before), (f"with the {args.what}", result.after)):
        error = "–" if score.error is None else f"{score.error:.3g}"
        rows.append((name, f"{score.success:.0%}", error, f"{score.missing_effort:.1%}"))
    print_table(rows)
    if not result.helps:
        print(
            "It does not beat the base, so nothing is written. Try more --episodes, or a larger --slew-penalty."
        )
        return 1
    following = shlex.join(["sim2real", "stress", str(file), "--ranges", str(args.output / RANGES)])
    print(one_line(f"It starts in shadow, like any new policy. Next: {following}"))
    return 0
