"""`sim2real train predictor`: from its flags to a recipe, and from the result to the terminal."""

from __future__ import annotations

import argparse
import dataclasses
import shlex

from sim2real_ros.cli.flags.deployment import deployment_from
from sim2real_ros.cli.flags.study import chosen_ranges, new_case_runner
from sim2real_ros.cli.flags.values import number
from sim2real_ros.cli.terminal.output import print_json, print_table, progress
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.inputs.text import one_line
from sim2real_ros.lab.predictor.contract import PredictorRecipe
from sim2real_ros.lab.predictor.scores import FEWEST_TRIALS, Comparison, HeldOutError
from sim2real_ros.lab.predictor.training import PredictorTraining, train_predictor
from sim2real_ros.lab.train.derived import FILE
from sim2real_ros.lab.train.recipe import RANGES
from sim2real_ros.lab.trials.cases import Study
from sim2real_ros.policy.contract import LONGEST_INFERENCE, LONGEST_PREDICTION
from sim2real_ros.safety.authority import Mode

PREDICTOR_FLAGS = ("delay", "mode", "no_odometry", "inference_time")  # each is None unless it is given
SHARED_FLAGS = ("episodes", "seconds", "trials", "seed")  # of a residual's, those that a predictor takes too
_MOST_ROBOTS = 0.8  # a share


def add_predictor_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the flags that only a predictor takes."""
    add = parser.add_argument_group("a predictor").add_argument
    add(
        "--delay",
        type=number(0.001, LONGEST_PREDICTION, "a number of seconds"),
        metavar="S",
        help="The longest delay to cover, from a reading to the motors' answer, with the twin's own. Required.",
    )
    add("--mode", choices=("tethered", "powered"), help="Run in this mode (default: powered).")
    add(
        "--no-odometry",
        action="store_true",
        default=None,
        help="Estimate the base's velocity from onboard sensors, in training and in the written deployment.",
    )
    add(
        "--inference-time",
        type=number(0, LONGEST_INFERENCE, "a number of seconds"),
        metavar="SECONDS",
        help="Put this policy.inference_time in the written deployment. It is part of the --delay.",
    )


def run_predictor(args: argparse.Namespace) -> int:
    """Train, and print the scores. Return 1 if the predictor does not help."""
    if args.delay is None:
        raise InputError("`train predictor` needs --delay, the longest delay to cover, in seconds.")
    if args.trials < FEWEST_TRIALS:
        raise InputError(f"--trials must be at least {FEWEST_TRIALS}, or no gain could be told from chance.")
    deployment = deployment_from(args)
    if args.no_odometry:
        deployment = deployment.without_odometry()
    if args.inference_time is not None:
        deployment = deployment.with_inference_time(args.inference_time)
    mode = Mode[(args.mode or "powered").upper()]
    study = Study(deployment, chosen_ranges(args, deployment), args.seconds, args.goal, mode)
    recipe = PredictorRecipe(args.delay, args.episodes, args.trials, args.seed)
    result = train_predictor(new_case_runner(args, study), recipe, args.output, progress)
    if args.json:
        file = args.output / FILE if result.helps else None
        print_json({"passed": result.helps, **dataclasses.asdict(result), "deployment": file})
    else:
        _print(args, result)
    return 0 if result.helps else 1


def _print(args: argparse.Namespace, result: PredictorTraining) -> None:
    _print_error(result.error)
    print()
    heading = (
        f"{args.trials} held-out robots",
        "delay",
        "survive (95% interval)",
        "meet the task too",
        "task error",
        "",
    )
    print_table([heading, *_rows(result.delayed), *_rows(result.undelayed)])
    print()
    if result.helps:
        success = result.delayed.after.success.value
        if success < _MOST_ROBOTS:
            print(
                f"It helps, but only {success:.0%} of the robots meet the task at {1e3 * args.delay:g} ms. "
                "`stress` finds the longest delay that it copes with."
            )
        words = ["sim2real", "stress", str(args.output / FILE), "--ranges", str(args.output / RANGES)]
        print(one_line(f"It starts in shadow, like any new policy. Next: {shlex.join(words)}"))
    elif result.undelayed.verdict == "worse":
        print("The predictor harms the robot without the delay, so nothing is written. Try more --episodes.")
    else:
        print(
            f"The predictor does not help at {1e3 * args.delay:g} ms by more than chance, so nothing is written. "
            "If the base passes, it needs none. Otherwise try more --trials or --episodes, or a shorter --delay."
        )


def _print_error(error: HeldOutError) -> None:
    rows = [(name, f"{late:.3g}", f"{error.predicted[name]:.3g}") for name, late in error.late.items()]
    print_table([("held-out RMS error", "as measured", "as predicted"), *rows])
    if error.delay is None:
        print("The requests changed too little for the predictor to infer any delay.")
    else:
        print(f"The inferred delay is off by {1e3 * error.delay:.1f} ms RMS.")


def _rows(comparison: Comparison) -> list[tuple[str, ...]]:
    rows: list[tuple[str, ...]] = []
    for name, score, verdict in (
        ("base", comparison.before, ""),
        ("with the predictor", comparison.after, comparison.verdict),
    ):
        shares = (score.survival, score.success)
        rates = [f"{share.value:.0%} ({share.low:.0%} to {share.high:.0%})" for share in shares]
        error = "–" if score.error is None else f"{score.error:.3g}"
        rows.append((name, f"{1e3 * comparison.delay:g} ms", *rates, error, verdict))
    return rows
