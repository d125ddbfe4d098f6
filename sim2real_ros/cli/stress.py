"""Find where the policy breaks: a boundary on each axis, and its success over randomized robots.

A run fails if the supervisor stops it, the robot falls, or it fails the task in `gates.task`. The sweep of
the observation delay is the evidence for the gates' latency margin. After an interrupt, the same command
goes on where it was. It exits 1 if the nominal robot fails, or the margin or --min-success is not met.
"""

from __future__ import annotations

import argparse
import dataclasses
import itertools
import shlex
from pathlib import Path

from sim2real_ros.cli.flags.deployment import add_deployment_arguments, deployment_from
from sim2real_ros.cli.flags.goal import add_goal_flag
from sim2real_ros.cli.flags.inputs import input_files
from sim2real_ros.cli.flags.study import (
    add_range_arguments,
    add_worker_arguments,
    chosen_ranges,
    new_batches,
    new_case_runner,
)
from sim2real_ros.cli.flags.values import count, duration, number, whole_number
from sim2real_ros.cli.terminal.output import (
    add_json_flag,
    labelled,
    print_json,
    print_table,
    printable,
    progress,
)
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.inputs.outputs import refuse_to_overwrite
from sim2real_ros.inputs.text import one_line
from sim2real_ros.lab.stress.axes import StressAxis
from sim2real_ros.lab.stress.boundaries import stress
from sim2real_ros.lab.stress.evidence import keep_evidence
from sim2real_ros.lab.stress.report import LEAST_TRIALS, StressReport
from sim2real_ros.lab.stress.selection import choose_axes, choose_case, run_one_case
from sim2real_ros.lab.trials.cases import CaseRunner, Study
from sim2real_ros.safety.authority import Mode

DRAWS = 60  # randomized robots, by default
SHOWN = 5  # failures of randomized robots that are printed
# The flags that a result depends on, each with the default at which a repeated command can leave it out.
_STUDY_FLAGS = {
    "policy": None,
    "robot": None,
    "backend": "mujoco",
    "seconds": 10.0,
    "mode": "powered",
    "ranges": None,
    "calibration": None,
    "latency": None,
    "payload": None,
    "frame": None,
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `sim2real stress`."""
    add_deployment_arguments(parser)
    add = parser.add_argument
    add(
        "--seconds",
        type=duration,
        default=_STUDY_FLAGS["seconds"],
        help="Each run lasts this many seconds (default: 10).",
    )
    add_goal_flag(parser, "The policy's goal in every run (default: each run draws its own).")
    add(
        "--mode",
        choices=[mode.label for mode in Mode],
        default=_STUDY_FLAGS["mode"],
        help="Run in this mode, which cannot be shadow (default: %(default)s).",
    )
    add("--seed", type=whole_number, default=0, help="The seed of the first run (default: 0).")
    add(
        "--axis",
        action="append",
        metavar="NAME",
        help="Sweep only this axis, or `none` (default: all that apply). It may be repeated.",
    )
    add(
        "--max-delay",
        type=number(0.001, 0.5, "a number of seconds"),
        metavar="S",
        help="Sweep both delays up to this many seconds (default: 0.04, or twice a predictor's delay).",
    )
    add(
        "--trials",
        type=count(1, 1000),
        default=LEAST_TRIALS,
        help="Make this many runs at each value of an axis (default: %(default)s).",
    )
    add(
        "--draws",
        type=count(0, 1_000_000),
        help=f"Run this many randomized robots (default: {DRAWS}, or 0 with --axis).",
    )
    add(
        "--min-success",
        type=number(0, 1, "a share"),
        metavar="SHARE",
        help="Fail unless this share of the randomized robots passes, from 0 to 1.",
    )
    add("--html", type=Path, metavar="FILE", help="Write a page with plots to this file.")
    add("--replay", type=whole_number, metavar="SEED", help="Only run the case of this seed again.")
    add(
        "--value",
        type=number(-1e6, 1e6, "a number"),
        help="With --replay, the case's place on the --axis, in that axis's unit.",
    )
    add("--log", type=Path, metavar="MCAP", help="With --replay, write the run's log to this new file.")
    add_range_arguments(parser)
    add_worker_arguments(parser)
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    """Run the study, or one case of it, and print the result. Return 1 if it has a problem."""
    deployment = deployment_from(args)
    ranges = chosen_ranges(args, deployment)
    inputs = itertools.chain(input_files(args, "html", "log", "home"), [ranges.calibration])
    refuse_to_overwrite([args.html, args.log], inputs)
    study = Study(deployment, ranges, args.seconds, args.goal, Mode[args.mode.upper()])
    runner = new_case_runner(args, study)
    axes = choose_axes(runner, args.axis, args.latency, args.max_delay)
    if args.replay is not None:
        return _replay(args, runner, axes if args.axis else [])
    if args.value is not None or args.log is not None:
        raise InputError("--value and --log belong to one run: name it with --replay SEED.")
    draws = _draws(args, axes)
    with new_batches(args, runner) as batches:
        found = stress(batches, axes, args.trials, draws, args.seed, runner.twin.values | ranges.nominal)
    report = StressReport(study, found, _repeating_command(args), args.latency or None, args.min_success)
    if args.json:
        print_json(report.as_json())
    else:
        _print(report)
    if note := keep_evidence(report, args.home):
        progress(note)
    if args.html:
        report.page().save(args.html)
    return 1 if report.problems else 0


def _draws(args: argparse.Namespace, axes: list[StressAxis]) -> int:
    """Return how many randomized robots to run."""
    draws = args.draws
    if draws is None:
        draws = 0 if args.axis and axes else DRAWS
    if not draws and (args.min_success is not None or not axes):
        raise InputError("--min-success and --axis none need --draws above 0.")
    return int(draws)


def _replay(args: argparse.Namespace, runner: CaseRunner, axes: list[StressAxis]) -> int:
    case = choose_case(args.replay, axes, args.value)
    result = run_one_case(runner, case, args.log)
    if args.json:
        values, _ = runner.values(case)
        print_json({**dataclasses.asdict(result), "values": values, "log": args.log})
    elif result.passed:
        print("Passed.")
    else:
        print(one_line(f"Failed after {result.seconds:g} s. {result.failure}"))
    return 0 if result.passed else 1


def _print(report: StressReport) -> None:
    if report.found.sweeps:
        print_table(report.rows())
        print()
    failures = report.failures(every=False)
    on_axes = [failure for failure in failures if failure["axis"] is not None]
    randomized = [failure for failure in failures if failure["axis"] is None]
    if failures:
        print(one_line(f"To replay a failure, add its flags to: {report.command}"))
        rows = []
        for failure in on_axes + randomized[:SHOWN]:
            cause = "" if failure["axis"] else failure["failure"]  # an axis has it in the table above
            rows.append(("", failure["replay"].removeprefix(report.command), cause))
        print_table(rows)
        if len(randomized) > SHOWN:
            print(f"   and {len(randomized) - SHOWN} more, which --json and --html list.")
        print()
    print(printable("\n".join(report.summary) or "The nominal robot passes."))
    print_table(labelled("note:", report.doubts))


def _repeating_command(args: argparse.Namespace) -> str:
    """Return the command that repeats this study, with everything that a result depends on."""
    words = ["sim2real", "stress", str(args.deployment)]
    for name, default in _STUDY_FLAGS.items():
        value = getattr(args, name)
        if value != default:
            words += [f"--{name}", str(value)]
    if args.goal:
        words.append(f"--goal={','.join(map(repr, args.goal))}")
    for file in args.plugin:
        words += ["--plugin", str(file)]
    return shlex.join(words)
